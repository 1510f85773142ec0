//! The journal: one log for the node, in a directory that one process owns or in [`valkey`].
//!
//! `docs/journal.md` describes the files. An [`Appender`] returns only once its batch is on disk.
//! A [`Checkpointer`] replaces full segments with what still matters in them, which keeps disk use
//! and recovery time in proportion to the live state. A [`Log`] reads records back by position, for
//! events and for the [`PlayerStore`].

mod appender;
mod backup;
mod checkpoint;
mod disk;
mod error;
mod folder;
pub mod format;
mod history;
mod lease;
mod log;
mod open;
mod players;
mod shadow;
mod term;
#[cfg(test)]
mod tests;
pub mod valkey;

pub use appender::{Appender, Segment, Spares};
pub use backup::{back_up, restore};
pub use checkpoint::{Checkpointer, Retention};
pub use disk::{Disk, LocalDisk, Pen, reserve_with_zeros};
pub use error::StoreError;
pub use folder::Folder;
pub use format::Batch;
pub use lease::{Chain, Ended, Head, Heard, Reply, Step, Watch};
pub use log::Log;
pub use open::{Opened, open};
pub use players::{Imported, PlayerSite, PlayerStore};
pub use shadow::Shadow;
pub use term::Term;
