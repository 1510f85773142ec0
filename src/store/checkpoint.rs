//! Replaces complete segments with what still matters in them.
//!
//! Open records go in a new checkpoint. Outcomes go in a file of their own, which is never copied
//! again and is deleted when they expire. The checkpoint's rename is the one step that counts: a
//! crash before it leaves the old files in force, and a crash after it only leaves litter.

use std::sync::Arc;

use prost::Message;

use super::error::StoreError;
use super::folder::{Draft, Folder, Name};
use super::format::Batch;
use super::history::{History, Kept};
use crate::model::{Time, limits};
use crate::wire::journal::Record;

/// Recovery reads at least this many segments in well under a second.
const MIN_SEGMENTS: u64 = 4;
const FRAME_BYTES: usize = 1 << 20;

pub struct Checkpointer {
    pub(super) folder: Arc<Folder>,
}

struct Output {
    draft: Draft,
    batch: Batch,
    written: u64,
}

impl Checkpointer {
    /// Takes a checkpoint through the complete segment `last`, if the log since the previous one
    /// is as large as that one. So each record is copied about once, however much is open.
    pub fn consider(&self, last: u64) -> Result<(), StoreError> {
        let base = History::through(&self.folder, last)?.base;
        let size = if base == 0 { 0 } else { self.folder.size(Name::Checkpoint(base))? };
        if last.saturating_sub(base) < MIN_SEGMENTS.max(size / self.folder.segment_bytes as u64) {
            return Ok(());
        }
        self.take(last)
    }

    pub fn take(&self, last: u64) -> Result<(), StoreError> {
        let folder = &*self.folder;
        let (mut open, mut outcomes) =
            (Output::new(folder, "checkpoint")?, Output::new(folder, "outcomes")?);
        let end = History::through(folder, last)?.sift(|kept| match kept {
            Kept::Outcome(_, bytes) => outcomes.push(&bytes),
            Kept::Open(bytes) => open.push(&bytes),
        })?;
        open.push(&Record { at: end.clock.0, fact: None }.encode_to_vec())?;
        folder.publish(
            outcomes.end(end.position)?,
            Name::Outcomes(last, end.clock + limits::RETENTION),
        )?;
        folder.publish(open.end(end.position)?, Name::Checkpoint(last))?;
        remove_litter(folder, last, end.clock)
    }
}

/// Deletes what the checkpoint numbered `base` has replaced, and what it does not vouch for.
pub(super) fn remove_litter(folder: &Folder, base: u64, clock: Time) -> Result<(), StoreError> {
    let litter = |name: &Name| match *name {
        Name::Outcomes(number, until) => number > base || until < clock,
        Name::Checkpoint(number) => number < base,
        Name::Segment(number) => number <= base,
    };
    folder.list()?.into_iter().filter(litter).try_for_each(|name| folder.remove(name))
}

impl Output {
    fn new(folder: &Folder, purpose: &str) -> Result<Self, StoreError> {
        Ok(Self { draft: folder.draft(purpose)?, batch: Batch::default(), written: 0 })
    }

    fn push(&mut self, record: &[u8]) -> Result<(), StoreError> {
        self.batch.push_encoded(record);
        if self.batch.size() >= FRAME_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        if self.batch.count() > 0 {
            self.draft.write(self.batch.frame(self.written))?;
            self.written += u64::from(self.batch.count());
            self.batch.clear();
        }
        Ok(())
    }

    fn end(mut self, next_position: u64) -> Result<Draft, StoreError> {
        self.flush()?;
        self.draft.write(self.batch.frame(next_position))?;
        Ok(self.draft)
    }
}
