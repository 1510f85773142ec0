//! What runs the engine in real time: workers that own shards, and the threads that serve them.
//!
//! Threads talk only through the [`Hub`]: mail to a worker, records to the journal, snapshots to
//! the matcher, and questions to the player store and the event stream.

mod clock;
mod drain;
mod events;
mod hub;
mod journal;
#[cfg(feature = "kafka")]
mod kafka;
mod mailbox;
mod matching;
pub mod metrics;
mod outage;
mod pace;
mod players;
mod shedding;
mod worker;

pub use clock::Clock;
pub use events::serve_events;
pub use hub::{Hub, Stopped};
pub use journal::{keep_house, make_spares, write_journal};
#[cfg(feature = "kafka")]
pub use kafka::{Publisher, check_kafka};
pub use matching::run_matcher;
pub use outage::cut_off;
pub use players::follow_players;
pub use worker::Worker;

/// One that runs on the caller's thread.
pub(crate) fn tokio_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
