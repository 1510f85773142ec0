//! Works out which records of a log still matter.
//!
//! A record is about a ticket or a match, and matters until that ends. The record of the ending is
//! an *outcome*: it stands alone, and matters for the retention period. So a log can be replaced
//! by its open records and its recent outcomes. A checkpoint writes those down, and recovery loads
//! them. Only places are kept here, which is why the log is read twice.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::model::{Key, Stub, Time};
use crate::wire::journal::{Fact, Record};

/// A record's place in the order that it was applied.
type Place = u64;

#[derive(Default)]
pub struct Ledger {
    applied: Place,
    clock: Time,
    tickets: HashMap<Key, Place>,
    /// For each open ticket, the latest report of each player that made one.
    latencies: HashMap<Key, SmallVec<[(Key, Place); 1]>>,
    matches: HashMap<u64, SmallVec<[Place; 2]>>,
}

pub fn is_outcome(record: &Record) -> bool {
    matches!(record.fact, Some(Fact::Closed(_) | Fact::Finished(_)))
}

impl Ledger {
    pub fn apply(&mut self, record: &Record) {
        let place = self.applied;
        self.applied += 1;
        self.clock = self.clock.max(Time(record.at));
        match &record.fact {
            None => {}
            Some(Fact::Joined(joined)) => {
                let key = joined.key.first_chunk().copied().unwrap_or_default();
                self.tickets.insert(Key::from_bytes(key), place);
            }
            Some(Fact::LatencyReported(reported)) => {
                let report = reported.report.clone().unwrap_or_default();
                let (ticket, player) = (Key::of(report.ticket), Key::of(report.player));
                // Another shard may have played the ticket to its end while this was being written.
                if self.tickets.contains_key(&ticket) {
                    let reports = self.latencies.entry(ticket).or_default();
                    reports.retain(|report| report.0 != player);
                    reports.push((player, place));
                }
            }
            Some(Fact::Closed(closed)) => self.end_tickets(&closed.stub),
            Some(Fact::Matched(matched)) => {
                self.matches.entry(matched.match_id).or_default().push(place)
            }
            Some(Fact::Left(left)) => self.matches.entry(left.match_id).or_default().push(place),
            Some(Fact::Finished(finished)) => {
                self.matches.remove(&finished.match_id);
                self.end_tickets(&finished.stubs);
            }
        }
    }

    /// The latest time in any record.
    pub fn clock(&self) -> Time {
        self.clock
    }

    /// Says of each record, in the order that they were applied, whether it is still open.
    pub fn into_sieve(self) -> impl FnMut() -> bool {
        let mut open: Vec<Place> = self.tickets.into_values().collect();
        open.extend(self.latencies.into_values().flatten().map(|(_, place)| place));
        open.extend(self.matches.into_values().flatten());
        open.sort_unstable();
        let (mut open, mut places) = (open.into_iter().peekable(), 0..);
        move || places.next().is_some_and(|place| open.next_if_eq(&place).is_some())
    }

    fn end_tickets(&mut self, stubs: &[u8]) {
        for stub in Stub::unpack(stubs) {
            self.tickets.remove(&stub.key);
            self.latencies.remove(&stub.key);
        }
    }
}
