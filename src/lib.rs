//! Muster, a game matchmaking server.
//!
//! Games and gateways need only [`client`] and [`wire`]. The modules are listed from the bottom up,
//! and each imports only from those before it.

// The demo compiles the example game server, which names this crate as its users do.
extern crate self as muster;

mod cache;

pub mod wire;

pub mod claim;

pub mod rating;

pub mod model;

pub mod config;

pub mod matcher;

pub mod players;

pub mod engine;

pub mod store;

pub mod runtime;

pub mod fleet;

pub mod door;

pub mod node;

pub mod replay;

pub mod client;

pub mod cli;
