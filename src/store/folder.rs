//! The journal's directory: its lock, its file names, and files that appear whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::error::{At, StoreError};
use super::format;
use crate::model::Time;

const DRAFT: &str = "draft";

/// Holding one proves that no other process has the journal.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

/// A file of the journal. They sort in the order that recovery reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    /// The outcomes that the checkpoint of this number left out, and when the last expires.
    Outcomes(u64, Time),
    /// The records still open at the end of the segment of this number.
    Checkpoint(u64),
    Segment(u64),
}

/// A file that gets its name when it is complete.
pub(super) struct Draft {
    file: File,
    path: PathBuf,
}

impl Folder {
    pub fn lock(data_dir: &Path) -> Result<Self, StoreError> {
        let path = data_dir.join("journal");
        fs::create_dir_all(&path).at(&path)?;
        sync_directory(data_dir)?;
        let lock = File::create(path.join("lock")).at(&path)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(data_dir.into())),
            Err(TryLockError::Error(error)) => Err(error).at(&path),
        }
    }

    pub(super) fn path_of(&self, name: Name) -> PathBuf {
        self.path.join(match name {
            Name::Outcomes(number, until) => format!("{number:010}-{}.outcomes", until.0),
            Name::Checkpoint(number) => format!("{number:010}.checkpoint"),
            Name::Segment(number) => format!("{number:010}.log"),
        })
    }

    pub(super) fn list(&self) -> Result<Vec<Name>, StoreError> {
        let mut names: Vec<_> = self.paths()?.iter().filter_map(|path| Name::parse(path)).collect();
        names.sort_unstable();
        Ok(names)
    }

    pub(super) fn remove(&self, name: Name) -> Result<(), StoreError> {
        let path = self.path_of(name);
        fs::remove_file(&path).at(&path)
    }

    pub(super) fn remove_drafts(&self) -> Result<(), StoreError> {
        let is_draft =
            |path: &&PathBuf| path.extension().is_some_and(|extension| extension == DRAFT);
        self.paths()?.iter().filter(is_draft).try_for_each(|path| fs::remove_file(path).at(path))
    }

    /// Starts a file, with its header. `purpose` keeps concurrent drafts apart.
    pub(super) fn draft(&self, purpose: &str) -> Result<Draft, StoreError> {
        let path = self.path.join(purpose).with_extension(DRAFT);
        let mut draft = Draft { file: File::create(&path).at(&path)?, path };
        draft.write(&format::header())?;
        Ok(draft)
    }

    pub(super) fn publish(&self, draft: Draft, name: Name) -> Result<File, StoreError> {
        draft.file.sync_all().at(&draft.path)?;
        fs::rename(&draft.path, self.path_of(name)).at(&draft.path)?;
        sync_directory(&self.path)?;
        Ok(draft.file)
    }

    fn paths(&self) -> Result<Vec<PathBuf>, StoreError> {
        let entries = fs::read_dir(&self.path).at(&self.path)?;
        entries.map(|entry| Ok(entry.at(&self.path)?.path())).collect()
    }
}

impl Draft {
    /// Syncs as it goes, so that the log's own syncs never queue behind a long flush.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        self.file.write_all(bytes).and_then(|()| self.file.sync_data()).at(&self.path)
    }
}

impl Name {
    fn parse(path: &Path) -> Option<Self> {
        let stem = path.file_stem()?.to_str()?;
        match path.extension()?.to_str()? {
            "log" => stem.parse().ok().map(Self::Segment),
            "checkpoint" => stem.parse().ok().map(Self::Checkpoint),
            "outcomes" => {
                let (number, until) = stem.split_once('-')?;
                Some(Self::Outcomes(number.parse().ok()?, Time(until.parse().ok()?)))
            }
            _ => None,
        }
    }
}

/// Makes the names in a directory durable. Windows cannot open a directory, and journals them itself.
fn sync_directory(path: &Path) -> Result<(), StoreError> {
    if cfg!(unix) {
        File::open(path).and_then(|directory| directory.sync_all()).at(path)
    } else {
        Ok(())
    }
}
