//! The doors: what all must do alike, and what is special to each.

mod auth;
mod conformance;
mod http;
mod peer;
mod websocket;
