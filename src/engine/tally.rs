//! A shard's counts since the node started.

use std::collections::BTreeMap;
use std::sync::Arc;

use hdrhistogram::Histogram;

use super::Shard;
use super::history::Quality;
use crate::model::{Ticket, Time};
use crate::wire::Reason;

#[derive(Clone, Debug)]
pub struct Tally {
    pub joined: u64,
    pub refused: u64,
    pub matches: u64,
    pub matched: u64,
    pub closed: BTreeMap<Reason, u64>,
    /// Matches that fell through.
    pub voided: BTreeMap<Reason, u64>,
    /// Proposals that had stopped being possible by the time they came.
    pub stale_proposals: u64,
    /// Microseconds from join to match.
    pub waits: Histogram<u64>,
    pub(super) quality: Quality,

    /// Tickets whose home this is, now.
    pub waiting: usize,
    /// Matches hosted here, now.
    pub running: usize,
    /// Listings, timers and held-back work, now.
    pub bookkeeping: usize,
}

/// A histogram of microseconds, up to a day, accurate to one part in a hundred.
pub fn histogram() -> Histogram<u64> {
    Histogram::new_with_max(86_400_000_000, 2).expect("the bounds are valid")
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            joined: 0,
            refused: 0,
            matches: 0,
            matched: 0,
            closed: BTreeMap::new(),
            voided: BTreeMap::new(),
            stale_proposals: 0,
            waits: histogram(),
            quality: Quality::default(),
            waiting: 0,
            running: 0,
            bookkeeping: 0,
        }
    }
}

impl Tally {
    pub(super) fn count_seated(&mut self, tickets: &[Arc<Ticket>], now: Time) {
        self.matched += tickets.len() as u64;
        for ticket in tickets {
            self.waits.saturating_record((now - ticket.joined).as_micros() as u64);
            self.quality.count_wait(now - ticket.joined);
        }
    }
}

impl Shard {
    pub fn tally(&self) -> Tally {
        let (waiting, running) = (self.entries.len(), self.hosted.len());
        let bookkeeping = self.index.len()
            + self.timers.len()
            + self.parked.len()
            + self.effects.len()
            + self.departed.len()
            + self.backfills.len()
            + self.revoking.len()
            + self.hardships.len();
        Tally { waiting, running, bookkeeping, ..self.tally.clone() }
    }
}
