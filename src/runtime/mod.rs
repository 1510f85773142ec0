//! What runs the engine in real time: workers that own shards, and the threads that serve them.
//!
//! Threads talk only through the [`Hub`]: mail to a worker, records to the journal, and snapshots
//! to the matcher.

mod clock;
mod hub;
mod journal;
mod mailbox;
mod matching;
pub mod metrics;
mod worker;

pub use clock::Clock;
pub use hub::{Hub, Stopped};
pub use journal::{keep_house, make_spares, write_journal};
pub use matching::run_matcher;
pub use worker::Worker;
