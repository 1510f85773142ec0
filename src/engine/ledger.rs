//! Works out which records of a log still matter.
//!
//! A record is about a ticket, a match, an attempt, a server, a party or a pause, and matters until
//! that ends. The record of the ending is an *outcome*: it stands alone, and matters for the
//! retention period. So a log can be replaced by its open records and its recent outcomes. A
//! checkpoint writes those down, and recovery loads them. Only places are kept here, which is why
//! the log is read twice.

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::model::{Key, Stub, Time};
use crate::wire::journal::{Accepted, Arrived, Backfilled, Fact, Left, Matched, Proposed, Record};

/// A record's place in the order that it was applied.
type Place = u64;

#[derive(Default)]
pub struct Ledger {
    applied: Place,
    clock: Time,
    tickets: HashMap<Key, Place>,
    /// For each open ticket: its wish to leave, and each player's latest latency report.
    amendments: HashMap<Key, SmallVec<[(Key, Place); 1]>>,
    matches: HashMap<u64, SmallVec<[Place; 2]>>,
    /// Subjects for which only the latest record matters.
    latest: HashMap<Subject, Place>,
}

#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Attempt(u64, u32),
    Backfill(u64),
    Server(Key),
    Party(u64),
    Pause(Key),
}

pub fn is_outcome(record: &Record) -> bool {
    matches!(
        record.fact,
        Some(Fact::Closed(_) | Fact::Finished(_) | Fact::Voided(_) | Fact::Measured(_))
    )
}

impl Ledger {
    /// Returns the record's place.
    pub fn apply(&mut self, record: &Record) -> Place {
        self.clock = self.clock.max(Time(record.at));
        if let Some(fact) = &record.fact {
            self.note(fact);
        }
        self.applied += 1;
        self.applied - 1
    }

    fn note(&mut self, fact: &Fact) {
        let place = self.applied;
        match fact {
            Fact::RatingSet(_) | Fact::Pardoned(_) | Fact::Erased(_) => {}
            Fact::Joined(joined) => {
                let key = joined.key.first_chunk().copied().unwrap_or_default();
                self.tickets.insert(Key::from_bytes(key), place);
            }
            Fact::LatencyReported(reported) => {
                let report = reported.report.clone().unwrap_or_default();
                self.amend(&report.ticket, &report.player);
            }
            // No player has an empty id.
            Fact::Leaving(leaving) => self.amend(&leaving.ticket, ""),
            Fact::Closed(closed) => self.end_tickets(&closed.stub),
            // `Matched` says all that the ready check's records said.
            Fact::Proposed(Proposed { match_id, .. }) | Fact::Matched(Matched { match_id, .. }) => {
                self.matches.insert(*match_id, smallvec![place]);
            }
            Fact::Accepted(Accepted { match_id, .. })
            | Fact::Left(Left { match_id, .. })
            | Fact::Backfilled(Backfilled { match_id, .. })
            | Fact::Arrived(Arrived { match_id, .. }) => {
                self.matches.entry(*match_id).or_default().push(place)
            }
            Fact::BackfillAsked(asked) => {
                self.replace(Subject::Backfill(asked.match_id), asked.wanted)
            }
            Fact::Voided(voided) => drop(self.matches.remove(&voided.match_id)),
            Fact::Finished(finished) => {
                self.matches.remove(&finished.match_id);
                self.replace(Subject::Backfill(finished.match_id), false);
                self.end_tickets(&finished.stubs);
            }
            Fact::Attempted(tried) => {
                self.replace(Subject::Attempt(tried.match_id, tried.attempt), true)
            }
            Fact::Reclaimed(freed) => {
                self.replace(Subject::Attempt(freed.match_id, freed.attempt), false)
            }
            Fact::ServerChanged(server) => {
                self.replace(Subject::Server(Key::of(&server.id)), server.registration.is_some())
            }
            Fact::PartyChanged(party) => {
                self.replace(Subject::Party(party.party), !party.members.is_empty())
            }
            Fact::PauseChanged(change) => {
                self.replace(Subject::Pause(Key::of(&change.queue)), change.paused)
            }
            Fact::Measured(_) => {}
        }
    }

    fn amend(&mut self, ticket: &str, topic: &str) {
        let (ticket, topic) = (Key::of(ticket), Key::of(topic));
        // Another shard may have played the ticket to its end while this was being written.
        if self.tickets.contains_key(&ticket) {
            let amendments = self.amendments.entry(ticket).or_default();
            amendments.retain(|amendment| amendment.0 != topic);
            amendments.push((topic, self.applied));
        }
    }

    fn replace(&mut self, subject: Subject, stays_open: bool) {
        if stays_open {
            self.latest.insert(subject, self.applied);
        } else {
            self.latest.remove(&subject);
        }
    }

    /// The latest time in any record.
    pub fn clock(&self) -> Time {
        self.clock
    }

    /// Says whether the record in a place is still open. It must be asked in ascending order, and
    /// about every open one.
    pub fn sieve(&self) -> impl FnMut(Place) -> bool + use<> {
        let mut open: Vec<Place> = self.tickets.values().copied().collect();
        open.extend(self.amendments.values().flatten().map(|(_, place)| place));
        open.extend(self.matches.values().flatten());
        open.extend(self.latest.values());
        open.sort_unstable();
        let mut open = open.into_iter().peekable();
        move |place| open.next_if_eq(&place).is_some()
    }

    fn end_tickets(&mut self, stubs: &[u8]) {
        for stub in Stub::unpack(stubs) {
            self.tickets.remove(&stub.key);
            self.amendments.remove(&stub.key);
        }
    }
}
