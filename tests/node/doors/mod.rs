//! The doors: what all must do alike, and what is special to each.

mod auth;
mod conformance;
mod http;
pub mod peer;
mod websocket;
