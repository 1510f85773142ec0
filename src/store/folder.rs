//! The journal's directory: its file names, and files that appear whole or not at all.

use std::fmt;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::disk::{Disk, LocalDisk, Pen};
use super::error::{At, StoreError};
use super::format;
use crate::model::Time;

const DRAFT: &str = ".draft";
const NOTE: &str = ".note";
/// A few seconds of log at full load.
const SEGMENT_BYTES: usize = 16 << 20;

pub struct Folder {
    disk: Box<dyn Disk>,
    pub(super) segment_bytes: usize,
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
    file: Box<dyn Pen>,
    name: String,
    path: PathBuf,
}

impl Folder {
    /// The journal in `data_dir`, unless another process has it.
    pub fn lock(data_dir: &Path) -> Result<Self, StoreError> {
        LocalDisk::lock(data_dir).map(Self::of)
    }

    /// With segments of the usual size.
    pub fn of(disk: impl Disk + 'static) -> Self {
        Self::on(disk, SEGMENT_BYTES)
    }

    /// The size of segments may change from one start to the next.
    pub fn on(disk: impl Disk + 'static, segment_bytes: usize) -> Self {
        Self { disk: Box::new(disk), segment_bytes }
    }

    pub(super) fn path_of(&self, name: Name) -> PathBuf {
        self.disk.path().join(name.to_string())
    }

    pub(super) fn list(&self) -> Result<Vec<Name>, StoreError> {
        let names = self.disk.list().at(self.disk.path())?;
        let mut names: Vec<_> = names.iter().filter_map(|name| Name::parse(name)).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// The numbers of the segments, in order.
    pub(super) fn segments(&self) -> Result<Vec<u64>, StoreError> {
        let number = |name| if let Name::Segment(number) = name { Some(number) } else { None };
        Ok(self.list()?.into_iter().filter_map(number).collect())
    }

    /// A segment from a byte on, unless it has been trimmed.
    pub(super) fn read_segment(
        &self,
        number: u64,
        offset: u64,
    ) -> Result<Option<Box<dyn Read>>, StoreError> {
        let name = Name::Segment(number);
        match self.disk.read_from(&name.to_string(), offset) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => file.map(Some).at(&self.path_of(name)),
        }
    }

    pub(super) fn size(&self, name: Name) -> Result<u64, StoreError> {
        self.disk.size(&name.to_string()).at(&self.path_of(name))
    }

    pub(super) fn read(&self, name: Name) -> Result<Box<dyn Read>, StoreError> {
        self.disk.read(&name.to_string()).at(&self.path_of(name))
    }

    pub(super) fn cut(&self, name: Name, length: usize) -> Result<(), StoreError> {
        self.disk.cut(&name.to_string(), length as u64).at(&self.path_of(name))
    }

    pub(super) fn remove(&self, name: Name) -> Result<(), StoreError> {
        self.disk.remove(&name.to_string()).at(&self.path_of(name))
    }

    /// Makes the names durable as they are now.
    pub(super) fn sync(&self) -> Result<(), StoreError> {
        self.disk.sync().at(self.disk.path())
    }

    pub(super) fn remove_drafts(&self) -> Result<(), StoreError> {
        let names = self.disk.list().at(self.disk.path())?;
        let mut drafts = names.iter().filter(|name| name.ends_with(DRAFT));
        drafts.try_for_each(|name| self.disk.remove(name).at(&self.disk.path().join(name)))
    }

    /// The text of a note, if it has been written.
    pub(super) fn note(&self, subject: &str) -> Result<Option<String>, StoreError> {
        let name = format!("{subject}{NOTE}");
        match self.disk.read(&name).and_then(std::io::read_to_string) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => text.map(Some).at(&self.disk.path().join(name)),
        }
    }

    pub(super) fn write_note(&self, subject: &str, text: &str) -> Result<(), StoreError> {
        let (draft, name) = (format!("{subject}{DRAFT}"), format!("{subject}{NOTE}"));
        let write = || {
            let mut file = self.disk.create(&draft)?;
            file.write_all(text.as_bytes())?;
            file.sync()?;
            self.disk.rename(&draft, &name)
        };
        write().at(&self.disk.path().join(&name))?;
        self.sync()
    }

    /// Starts a file, with its header. `purpose` keeps concurrent drafts apart.
    pub(super) fn draft(&self, purpose: &str) -> Result<Draft, StoreError> {
        let name = format!("{purpose}{DRAFT}");
        let path = self.disk.path().join(&name);
        let mut draft = Draft { file: self.disk.create(&name).at(&path)?, name, path };
        draft.write(&format::header())?;
        Ok(draft)
    }

    pub(super) fn publish(&self, draft: Draft, name: Name) -> Result<Box<dyn Pen>, StoreError> {
        self.disk.rename(&draft.name, &name.to_string()).at(&draft.path)?;
        self.sync()?;
        Ok(draft.file)
    }
}

impl Draft {
    pub fn reserve(&mut self, bytes: usize) -> Result<(), StoreError> {
        self.file.reserve(bytes).at(&self.path)
    }

    /// Syncs as it goes, so that the log's own syncs never queue behind a long flush.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        self.file.write_all(bytes).and_then(|()| self.file.sync()).at(&self.path)
    }
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let name = match text.split_once('.')? {
            (number, "log") => Self::Segment(number.parse().ok()?),
            (number, "checkpoint") => Self::Checkpoint(number.parse().ok()?),
            (numbers, "outcomes") => {
                let (number, until) = numbers.split_once('-')?;
                Self::Outcomes(number.parse().ok()?, Time(until.parse().ok()?))
            }
            _ => return None,
        };
        // Somebody's `1.log` is not ours.
        Some(name).filter(|name| name.to_string() == text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Outcomes(number, until) => write!(formatter, "{number:010}-{}.outcomes", until.0),
            Self::Checkpoint(number) => write!(formatter, "{number:010}.checkpoint"),
            Self::Segment(number) => write!(formatter, "{number:010}.log"),
        }
    }
}
