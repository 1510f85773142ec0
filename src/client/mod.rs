//! The Rust client. `docs/client.md` is its manual.
//!
//! ```no_run
//! use muster::client::{Client, Options, solo};
//!
//! # async fn play(token: String) -> Result<(), muster::client::Error> {
//! let client = Client::connect(Options::new("play.example.com:7440"), token).await?;
//! let mut ticket = client.play(solo("ada", "duel")).await?;
//! let found = ticket.matched().await?;
//! println!("room {} in {}", found.room, found.datacenter());
//! # Ok(())
//! # }
//! ```
//!
//! [`Client`] gives a future for each request and a [`TicketHandle`] for each ticket. It is built
//! on [`Link`], which hands every answer and notice to one function, and suits a gateway that
//! keeps its own table of tickets. Both reconnect, send unanswered requests again and resume their
//! tickets. A [`PartyHandle`] follows a player's party, and a [`GameServer`] hosts matches.

mod backfill;
mod connector;
mod error;
mod game_server;
mod handle;
mod latency;
mod link;
mod party;
mod requests;
mod session;
pub mod sim;
mod stream;

pub use connector::{Connector, Options, Trust};
pub use error::Error;
pub use game_server::{GameServer, Order, Orders, Slots};
pub use handle::TicketHandle;
pub use latency::measure_latency;
pub use link::Link;
pub use party::{PartyEvent, PartyHandle};
pub use requests::{Client, solo};
pub use session::Event;
