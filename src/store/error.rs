//! Why the journal cannot go on.

use std::io;
use std::path::{Path, PathBuf};

use super::format::VERSION;
use crate::engine::Illegal;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the data directory {0} is in use by another process")]
    InUse(PathBuf),
    #[error(
        "the disk is full: cannot write {0}. Nothing unsaved was acknowledged; free some space and start again"
    )]
    Full(PathBuf),
    #[error("{path}: {error}")]
    Io { path: PathBuf, error: io::Error },
    #[error("{path} has format version {found}, and this build reads version {VERSION}")]
    Version { path: PathBuf, found: u32 },
    #[error("{path} is damaged at byte {offset}: {what}. Restore the data directory from a backup")]
    Damaged { path: PathBuf, offset: u64, what: &'static str },
    #[error(
        "{0} is missing, or the checkpoint that replaced it. Restore the data directory from a backup"
    )]
    Missing(PathBuf),
    #[error("the journal holds a record that passes its checksum but cannot be read: {0}")]
    Unreadable(prost::DecodeError),
    #[error("the player store in {path} has failed: {error}")]
    Players { path: PathBuf, error: fjall::Error },
    #[error(
        "the player store in {0} does not belong with this journal: one of them was removed, or is from another time. Restore both from the same backup"
    )]
    OutOfStep(PathBuf),
    #[error("the records that come next have been trimmed from the log")]
    Trimmed,
    #[error(
        "the player store has followed this journal to position {position}, and it ends at {end}: it was rewound. The next start goes on from {position}"
    )]
    Ahead { position: u64, end: u64 },
    #[error(transparent)]
    Illegal(#[from] Illegal),
}

pub(super) trait At<T> {
    /// Names the file in an error.
    fn at(self, path: &Path) -> Result<T, StoreError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| StoreError::io(error, path))
    }
}

impl StoreError {
    pub(super) fn io(error: io::Error, path: &Path) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull
            | io::ErrorKind::QuotaExceeded
            | io::ErrorKind::FileTooLarge => Self::Full(path.into()),
            _ => Self::Io { path: path.into(), error },
        }
    }
}
