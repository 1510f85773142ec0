//! The writing end of the log.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::disk::Pen;
use super::error::{At, StoreError};
use super::folder::{Folder, Name};
use super::format::Batch;
use super::history::decode;
use crate::engine::{Hold, Holds};
use crate::wire::journal::{Fact, Record};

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
        draft.reserve(capacity)?;
        let (file, path) = (self.folder.publish(draft, name)?, self.folder.path_of(name));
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
        self.append_holding(batch, &mut Holds::default()).map(drop)
    }

    /// The same with the batch's holds, which it empties too. Returns the holds that other groups
    /// barred, one for each ticket. The joins of those tickets are not in the log.
    pub fn append_holding(
        &mut self,
        batch: &mut Batch,
        holds: &mut Holds,
    ) -> Result<Vec<Hold>, StoreError> {
        let Segment { file, path, used, .. } = &mut self.segment;
        let (end, mut barred) = (self.position + u64::from(batch.count()), BTreeMap::new());
        loop {
            let busy = file.commit(batch.frame(self.position), end, holds).at(path)?;
            if busy.is_empty() {
                break;
            }
            let busy = BTreeSet::from_iter(busy);
            let refused = holds.taken.iter().filter(|hold| busy.contains(&hold.player));
            barred.extend(refused.map(|hold| (hold.ticket.to_bytes(), *hold)));
            holds.taken.retain(|hold| !barred.contains_key(&hold.ticket.to_bytes()));
            *batch = without_joins(batch, |ticket| barred.contains_key(ticket))?;
        }
        (*used, self.position) = (*used + batch.size(), end);
        batch.clear();
        holds.clear();
        Ok(barred.into_values().collect())
    }

    /// Leaves out the positions before `position`. After a rewound log has lost records, those who
    /// read them must not take new ones for those.
    pub fn skip_to(&mut self, position: u64) -> Result<(), StoreError> {
        while self.position < position {
            self.append(&mut Batch::gap(
                (position - self.position).try_into().unwrap_or(u32::MAX),
            ))?;
        }
        Ok(())
    }
}

/// Each record keeps its position, so a join becomes a record with no fact.
fn without_joins(batch: &Batch, is_barred: impl Fn(&[u8]) -> bool) -> Result<Batch, StoreError> {
    let mut rest = Batch::default();
    for bytes in batch.records() {
        match decode(&bytes)? {
            Record { fact: Some(Fact::Joined(joined)), at, date } if is_barred(&joined.key) => {
                rest.push(&Record { at, date, fact: None });
            }
            _ => rest.push_encoded(&bytes),
        }
    }
    Ok(rest)
}
