//! The embedded journal: one log for the node, in a directory that one process owns.
//!
//! `docs/journal.md` describes the files. An [`Appender`] returns only once its batch is on disk.
//! A [`Checkpointer`] replaces full segments with what still matters in them, which keeps disk use
//! and recovery time in proportion to the live state.

mod appender;
mod checkpoint;
mod disk;
mod error;
mod folder;
pub mod format;
mod history;
mod open;
#[cfg(test)]
mod tests;

pub use appender::{Appender, Segment, Spares};
pub use checkpoint::Checkpointer;
pub use disk::{Disk, LocalDisk, Pen};
pub use error::StoreError;
pub use folder::Folder;
pub use format::Batch;
pub use open::{Opened, open};
