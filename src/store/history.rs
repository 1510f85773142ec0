//! Reads the log from its latest checkpoint on. Recovery and checkpoints both read it this way.

use std::io::{BufReader, Read};

use bytes::Bytes;
use prost::Message;

use super::error::StoreError;
use super::folder::{Folder, Name};
use super::format::{Next, Reader};
use crate::engine::{Ledger, is_outcome};
use crate::model::Time;
use crate::wire::journal::Record;

/// A checkpoint, if there is one, and the segments after it.
pub(super) struct History<'a> {
    folder: &'a Folder,
    names: Vec<Name>,
    /// How much of the last file to read, if not all.
    length: Option<usize>,
    /// The number of the checkpoint, or zero.
    pub base: u64,
}

/// Where a history ends.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub position: u64,
    pub clock: Time,
}

/// A record that still matters.
pub(super) enum Kept<'a> {
    Outcome(&'a Record, Bytes),
    Open(Bytes),
}

impl<'a> History<'a> {
    /// Up to and including the segment numbered `last`.
    pub fn through(folder: &'a Folder, last: u64) -> Result<Self, StoreError> {
        let base = folder.list()?.into_iter().filter_map(|name| match name {
            Name::Checkpoint(number) => Some(number),
            _ => None,
        });
        let base = base.max().unwrap_or(0);
        let checkpoint = (base > 0).then_some(Name::Checkpoint(base));
        let names = checkpoint.into_iter().chain((base + 1..=last).map(Name::Segment)).collect();
        Ok(Self { folder, names, length: None, base })
    }

    /// Leaves out what follows the first `length` bytes of the last segment.
    pub fn ending_at(self, length: Option<usize>) -> Self {
        Self { length, ..self }
    }

    /// Gives `keep` every outcome, and then every record that is still open.
    pub fn sift(
        &self,
        mut keep: impl FnMut(Kept<'_>) -> Result<(), StoreError>,
    ) -> Result<End, StoreError> {
        let mut ledger = Ledger::default();
        let position = self.read(|bytes| {
            let record = decode(&bytes)?;
            ledger.apply(&record);
            if is_outcome(&record) { keep(Kept::Outcome(&record, bytes)) } else { Ok(()) }
        })?;
        let clock = ledger.clock();
        let (mut is_open, mut places) = (ledger.sieve(), 0..);
        drop(ledger);
        self.read(|bytes| {
            if places.next().is_some_and(&mut is_open) { keep(Kept::Open(bytes)) } else { Ok(()) }
        })?;
        Ok(End { position, clock })
    }

    fn read(
        &self,
        mut each: impl FnMut(Bytes) -> Result<(), StoreError>,
    ) -> Result<u64, StoreError> {
        self.names.iter().try_fold(0, |position, name| {
            let length = self.length.filter(|_| self.names.last() == Some(name));
            read_file(self.folder, *name, length, position, &mut each)
        })
    }
}

/// Reads one file, whose first frame must be at `position`, and returns the position after it.
///
/// A checkpoint or a file of outcomes numbers its own records from zero. It ends with an empty
/// frame, which shows that it is complete and holds the position at which the log goes on.
pub(super) fn read_file(
    folder: &Folder,
    name: Name,
    length: Option<usize>,
    mut position: u64,
    each: &mut impl FnMut(Bytes) -> Result<(), StoreError>,
) -> Result<u64, StoreError> {
    let path = folder.path_of(name);
    let file = folder.read(name)?.take(length.map_or(u64::MAX, |length| length as u64));
    let mut reader = Reader::new(BufReader::with_capacity(1 << 16, file), &path)?;
    let is_segment = matches!(name, Name::Segment(_));
    loop {
        match reader.read()? {
            Next::Frame(frame) if frame.count == 0 && !is_segment => return Ok(frame.position),
            Next::Frame(frame) if frame.position == position => {
                frame.records().try_for_each(&mut *each)?;
                position += u64::from(frame.count);
            }
            Next::Frame(_) => return Err(reader.damaged("records before this point are missing")),
            Next::End if is_segment => return Ok(position),
            Next::End => return Err(reader.damaged("it is cut short")),
            Next::Broken => return Err(reader.damaged("a frame fails its checksum")),
        }
    }
}

pub(super) fn decode(bytes: &Bytes) -> Result<Record, StoreError> {
    Record::decode(bytes.clone()).map_err(StoreError::Unreadable)
}
