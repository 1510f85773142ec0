//! Replaces complete segments with what still matters in them.
//!
//! Open records go in a new checkpoint. Outcomes go in a file of their own, which is never copied
//! again and is deleted when they expire. The checkpoint's rename is the one step that counts: a
//! crash before it leaves the old files in force, and a crash after it only leaves litter.
//!
//! The segments themselves stay for as long as those who follow the log need them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use prost::Message;

use super::error::StoreError;
use super::folder::{Draft, Folder, Name};
use super::format::Batch;
use super::history::{History, Kept, decode, read_file};
use super::log::start_of;
use crate::model::{Time, limits};
use crate::wire::journal::{Fact, Finished, Record};

const FRAME_BYTES: usize = 1 << 20;

pub struct Checkpointer {
    pub(super) folder: Arc<Folder>,
    /// The least log between two checkpoints. More makes them cheaper, and recovery slower.
    pub min_segments: u64,
    /// With none, a segment goes as soon as a checkpoint has replaced it.
    pub retention: Option<Retention>,
}

/// Which replaced segments stay.
pub struct Retention {
    /// Any with a record at or after this position, which the player store has yet to save.
    pub unsaved: Arc<AtomicU64>,
    /// And the newest, up to this size, for readers of events.
    pub bytes: u64,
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
        if last.saturating_sub(base)
            < self.min_segments.max(size / self.folder.segment_bytes as u64)
        {
            return self.trim(base);
        }
        self.take(last)
    }

    pub fn take(&self, last: u64) -> Result<(), StoreError> {
        let folder = &*self.folder;
        let (mut open, mut outcomes) =
            (Output::new(folder, "checkpoint")?, Output::new(folder, "outcomes")?);
        let end = History::through(folder, last)?.sift(|kept| match kept {
            Kept::Outcome(record @ Record { fact: Some(Fact::Finished(finished)), .. }, _) => {
                let kept =
                    Finished { tickets: Vec::new(), lineup: Bytes::new(), ..finished.clone() };
                outcomes
                    .push(&Record { fact: Some(Fact::Finished(kept)), ..*record }.encode_to_vec())
            }
            Kept::Outcome(_, bytes) => outcomes.push(&bytes),
            Kept::Open(bytes) => open.push(&bytes),
        })?;
        open.push(&Record { at: end.clock.0, ..Record::default() }.encode_to_vec())?;
        folder.publish(
            outcomes.end(end.position)?,
            Name::Outcomes(last, end.clock + limits::RETENTION),
        )?;
        folder.publish(open.end(end.position)?, Name::Checkpoint(last))?;
        remove_litter(folder, last, end.clock)?;
        self.trim(last)
    }

    /// Leaves only what is open at the end of segment `last`, and the outcomes that have not expired
    /// by `clock`. It is for a copy that nobody follows.
    pub(super) fn collapse(&self, last: u64, clock: Time) -> Result<(), StoreError> {
        let folder = &*self.folder;
        if History::through(folder, last)?.base < last {
            self.take(last)?
        } else {
            self.trim(last)?
        }
        for name in folder.list()?.into_iter().filter(|name| matches!(name, Name::Outcomes(..))) {
            let mut kept = Output::new(folder, "outcomes")?;
            let position = read_file(folder, name, None, 0, &mut |bytes| {
                let expired = Time(decode(&bytes)?.at) + limits::RETENTION < clock;
                if expired { Ok(()) } else { kept.push(&bytes) }
            })?;
            folder.publish(kept.end(position)?, name)?;
        }
        Ok(())
    }

    /// Deletes, oldest first, those of the segments through `base` that nobody needs.
    fn trim(&self, base: u64) -> Result<(), StoreError> {
        let folder = &*self.folder;
        let mut segments = folder.segments()?;
        segments.retain(|&number| number <= base);
        let size = |&number: &u64| folder.size(Name::Segment(number));
        let mut bytes = segments.iter().map(size).sum::<Result<u64, _>>()?;
        for number in segments {
            if let Some(retention) = &self.retention {
                let unsaved = retention.unsaved.load(Ordering::Acquire);
                let saved = start_of(folder, number + 1)?.is_some_and(|end| end <= unsaved);
                if bytes <= retention.bytes || !saved {
                    break;
                }
            }
            bytes -= size(&number)?;
            // One at a time, so that a power cut leaves no gap.
            folder.remove(Name::Segment(number)).and_then(|()| folder.sync())?;
        }
        Ok(())
    }
}

/// Deletes the checkpoints before the one numbered `base`, and what it does not vouch for.
pub(super) fn remove_litter(folder: &Folder, base: u64, clock: Time) -> Result<(), StoreError> {
    let litter = |name: &Name| match *name {
        Name::Outcomes(number, until) => number > base || until < clock,
        Name::Checkpoint(number) => number < base,
        Name::Segment(_) => false,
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
