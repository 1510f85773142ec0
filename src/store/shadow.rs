//! Follows a journal that another node writes, so that taking over leaves little to read.
//!
//! Outcomes go to recovery as they come. The other records are kept, encoded, for as long as the
//! [`Ledger`] finds them open, and go to recovery at the takeover.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;

use super::error::StoreError;
use super::folder::{Folder, Name};
use super::history::{End, History, decode, read_file};
use super::log::{Log, start_of};
use super::open::{Opened, go_on, restore_outcomes};
use crate::engine::{Ledger, Recovery, is_outcome};
use crate::model::{Time, limits};

/// Ended records are dropped when they could be half of those kept, and at least this many.
const SLACK: usize = 50_000;

pub struct Shadow {
    log: Log,
    position: u64,
    state: State,
}

struct State {
    recovery: Recovery,
    ledger: Ledger,
    /// By their places in the ledger.
    records: Vec<(u64, Box<[u8]>)>,
    /// How many were open when that was last worked out.
    open: usize,
    swept: Time,
}

impl Shadow {
    /// Reads the latest checkpoint. It fails if the holder replaces that meanwhile.
    pub fn load(folder: Folder, mut recovery: Recovery) -> Result<Self, StoreError> {
        let base = History::through(&folder, 0)?.base;
        restore_outcomes(&folder, base, &mut recovery)?;
        let (ledger, records, open, swept) = Default::default();
        let mut state = State { recovery, ledger, records, open, swept };
        let position = match base {
            0 => 0,
            _ => read_file(&folder, Name::Checkpoint(base), None, 0, &mut |bytes| {
                state.apply(&bytes)
            })?,
        };
        Ok(Self { log: Log::new(Arc::new(folder)), position, state })
    }

    /// Of the next record.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Reads up to `end`. After an error it can go on, unless that is [`StoreError::Trimmed`].
    pub fn follow(&mut self, end: u64) -> Result<(), StoreError> {
        let Self { log, position, state } = self;
        let reached = log.read_encoded(*position..end, |at, bytes| {
            state.apply(&bytes)?;
            *position = at + 1;
            Ok(ControlFlow::Continue(()))
        });
        *position = reached?.filter(|&reached| reached >= end).ok_or(StoreError::Trimmed)?;
        Ok(())
    }

    /// Goes on as the journal's writer, on a `folder` that may be written. The log must have been
    /// followed to its end.
    pub fn take_over(self, folder: Folder) -> Result<(Opened, Recovery), StoreError> {
        let Self { position, mut state, .. } = self;
        state.drop_ended();
        for (_, bytes) in state.records {
            state.recovery.restore(&decode(&bytes.into())?)?;
        }
        let mut last = History::through(&folder, 0)?.base;
        for segment in folder.segments()?.into_iter().rev() {
            if segment > last && start_of(&folder, segment)?.is_some() {
                last = segment;
            }
        }
        let opened = go_on(folder, last, End { position, clock: state.ledger.clock() })?;
        Ok((opened, state.recovery))
    }
}

impl State {
    fn apply(&mut self, bytes: &Bytes) -> Result<(), StoreError> {
        let record = decode(bytes)?;
        let place = self.ledger.apply(&record);
        if is_outcome(&record) {
            self.recovery.restore(&record)?;
        } else {
            // A copy, since the original would keep its whole frame in memory.
            self.records.push((place, bytes[..].into()));
        }
        if self.records.len() > self.open + self.open.max(SLACK) {
            self.drop_ended();
        }
        if Time(record.at) - self.swept > limits::SWEEP_INTERVAL {
            self.swept = Time(record.at);
            self.recovery.sweep(self.swept);
        }
        Ok(())
    }

    fn drop_ended(&mut self) {
        let mut is_open = self.ledger.sieve();
        self.records.retain(|&(place, _)| is_open(place));
        self.open = self.records.len();
    }
}
