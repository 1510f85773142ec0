//! The writing end of the log.
//!
//! Segments are filled with zeros ahead of time. A sync then changes no file metadata, which makes
//! it three times as cheap, and a full disk shows before any record is at stake.

use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use super::disk::Pen;
use super::error::{At, StoreError};
use super::folder::{Folder, Name};
use super::format::{Batch, HEADER};

const ZEROS: usize = 1 << 20;

pub struct Segment {
    number: u64,
    file: Box<dyn Pen>,
    path: PathBuf,
    capacity: usize,
    used: usize,
}

/// Makes each next segment. That is slow, so it belongs on a thread of its own.
pub struct Spares {
    pub(super) folder: Arc<Folder>,
    pub(super) next: u64,
}

pub struct Appender {
    pub(super) segment: Segment,
    /// Of the next record.
    pub(super) position: u64,
}

impl Spares {
    pub fn make(&mut self) -> Result<Segment, StoreError> {
        let (number, name) = (self.next, Name::Segment(self.next));
        let mut draft = self.folder.draft("segment")?;
        let capacity = self.folder.segment_bytes;
        let zeros = vec![0; ZEROS.min(capacity)];
        for _ in 0..capacity.div_ceil(ZEROS) {
            draft.write(&zeros)?;
        }
        let (mut file, path) = (self.folder.publish(draft, name)?, self.folder.path_of(name));
        file.seek(SeekFrom::Start(HEADER as u64)).at(&path)?;
        self.next += 1;
        Ok(Segment { number, file, path, capacity, used: 0 })
    }
}

impl Appender {
    /// Of the next record.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Whether the batch should go in a new segment. One larger than a whole segment just grows it.
    pub fn needs_spare(&self, batch: &Batch) -> bool {
        self.segment.used > 0 && self.segment.used + batch.size() > self.segment.capacity
    }

    /// Moves on to `spare`, and returns the number of the segment that is now complete.
    pub fn roll(&mut self, spare: Segment) -> u64 {
        std::mem::replace(&mut self.segment, spare).number
    }

    /// Returns once the batch is on disk, and empties it. After an error, what is on disk is
    /// unknown, and the caller must stop.
    pub fn append(&mut self, batch: &mut Batch) -> Result<(), StoreError> {
        let Segment { file, path, used, .. } = &mut self.segment;
        file.write_all(batch.frame(self.position)).and_then(|()| file.sync()).at(path)?;
        *used += batch.size();
        self.position += u64::from(batch.count());
        batch.clear();
        Ok(())
    }
}
