//! Builds a node's shards from the records that a [`super::Ledger`] found to matter.
//!
//! Records state decisions, so nothing is matched again. They are read under today's rules: a
//! waiting ticket that those no longer admit is closed, and a running match runs on regardless.
//! Timers that players or servers must beat start afresh, in [`super::Input::Start`].

mod matches;
mod rooms;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use prost::Message;

use super::directory::{Digest, Ending, Known, player_keys};
use super::groups::Sharing;
use super::home::Entry;
use super::matches::{Stage, Venue};
use super::presence::Presence;
use super::{Attempt, Directory, Keys, STEWARD, Shard};
use crate::claim::STRIPES;
use crate::model::{Date, Key, MatchId, Placement, Rules, Stub, Ticket, Time, check_ticket};
use crate::wire::journal::{Attempted, Fact, Joined, Leaving, Record};
use crate::wire::{self, LatencyReport, Reason};

/// The records describe a state that no node could have been in.
#[derive(Debug, thiserror::Error)]
#[error("the journal is inconsistent: {0}")]
pub struct Illegal(&'static str);

pub struct Recovery {
    rules: Arc<Rules>,
    directory: Arc<Directory>,
    shards: Vec<Shard>,
    venues: BTreeSet<Arc<Venue>>,
    /// Rooms are taken last, when it is known which of a match's is its present one.
    attempts: BTreeMap<Attempt, Attempted>,
    proposed: BTreeMap<MatchId, Unfinished>,
    parties: Vec<wire::journal::PartyChanged>,
}

struct Unfinished {
    /// Whether its room is a registered server's slot.
    slot: bool,
    accepted: Vec<String>,
}

impl Recovery {
    /// New matches are numbered after `last_match`, and after any that is restored.
    pub fn new(rules: Arc<Rules>, keys: Keys, last_match: u64) -> Self {
        let directory = Directory::new(&rules, keys, last_match, STRIPES);
        Self::around(rules, Arc::new(directory))
    }

    fn around(rules: Arc<Rules>, directory: Arc<Directory>) -> Self {
        let shard = |id| Shard::new(id, Arc::clone(&rules), Arc::clone(&directory));
        let shards = rules.shards().map(shard).collect();
        let (venues, attempts, proposed, parties) = Default::default();
        Self { rules, directory, shards, venues, attempts, proposed, parties }
    }

    /// For a replay, a test, or a journal that is only being checked. Its keys are no secret, and
    /// its matches are numbered from one.
    pub fn simulated(rules: Arc<Rules>) -> Self {
        // One thread contends with nobody, and fewer stripes stay in its cache.
        let directory = Directory::new(&rules, Keys::new(&[0; 32]), 0, 2);
        Self::around(rules, Arc::new(directory))
    }

    /// Takes the outcomes in order, and then the open records in order.
    pub fn restore(&mut self, record: &Record) -> Result<(), Illegal> {
        let at = possible(Time(record.at))?;
        let Some(fact) = &record.fact else { return Ok(()) };
        match fact {
            Fact::Joined(joined) => self.ticket(joined, at)?,
            Fact::LatencyReported(reported) => {
                self.latency(reported.report.as_ref().ok_or(Illegal("an empty report"))?)?
            }
            Fact::Leaving(leaving) => self.wish(leaving),
            Fact::Closed(closed) => self.outcomes(&closed.stub, closed.reason(), at),
            Fact::Proposed(proposed) => self.proposal(proposed)?,
            Fact::Accepted(accepted) => {
                let unfinished = self.proposed.get_mut(&match_id(accepted.match_id)?);
                unfinished
                    .ok_or(Illegal("an accept with no check"))?
                    .accepted
                    .push(accepted.player.clone());
            }
            Fact::Voided(voided) => self.directory.remember_match(
                match_id(voided.match_id)?,
                Ending::voided(voided.reason()),
                at,
            ),
            Fact::Attempted(attempted) => {
                self.attempts.insert(
                    Attempt { id: match_id(attempted.match_id)?, number: attempted.attempt },
                    attempted.clone(),
                );
            }
            Fact::Matched(matched) => self.assignment(matched)?,
            Fact::Left(left) => {
                let (shard, slot) = self
                    .host_of(match_id(left.match_id)?)
                    .ok_or(Illegal("a leaver with no match"))?;
                shard.restore_departure(slot, std::slice::from_ref(&left.player), at);
            }
            Fact::Arrived(arrived) => {
                let (shard, slot) = self
                    .host_of(match_id(arrived.match_id)?)
                    .ok_or(Illegal("a roster with no match"))?;
                shard.hosted[slot as usize].stage =
                    Stage::Running(Some(Digest::of(&[], &arrived.absent)));
                shard.restore_departure(slot, &arrived.absent, at);
            }
            Fact::BackfillAsked(asked) => {
                let (shard, slot) = self
                    .host_of(match_id(asked.match_id)?)
                    .ok_or(Illegal("a request for players with no match"))?;
                shard.backfills.entry(slot).or_default();
                shard.review_seats(slot, at);
            }
            Fact::Backfilled(backfilled) => self.newcomers(backfilled, at)?,
            Fact::Finished(finished) => {
                self.outcomes(&finished.stubs, finished.reason(), at);
                self.directory.remember_match(
                    match_id(finished.match_id)?,
                    Ending::of(finished),
                    at,
                );
            }
            Fact::Measured(measured) => self.directory.note_measured(measured, &self.rules, at),
            Fact::ServerChanged(server) => self.server(server),
            Fact::PartyChanged(party) => self.parties.push(party.clone()),
            Fact::PauseChanged(change) => {
                _ = self.directory.pauses.apply(change, Date(record.date))
            }
            Fact::Reclaimed(_) | Fact::RatingSet(_) | Fact::Pardoned(_) | Fact::Erased(_) => {}
        }
        Ok(())
    }

    /// Forgets the outcomes that are past their retention.
    pub fn sweep(&self, now: Time) {
        self.directory.sweep(now);
    }

    /// Makes the node one of a cluster, whose other groups have taken the `lost` players.
    pub fn join_cluster(&mut self, lost: &BTreeSet<Key>) {
        self.shards.iter_mut().for_each(|shard| shard.sharing = Some(Sharing::new(lost.clone())));
    }

    /// Says what the date is at a time. Without this, time zero is the start of 1970.
    pub fn set_date(&mut self, date: Date, now: Time) {
        self.shards.iter_mut().for_each(|shard| shard.calendar = (date, now));
    }

    /// `now` is the node's time. Each shard's first input must be [`super::Input::Start`].
    pub fn finish(mut self, now: Time) -> Result<(Arc<Directory>, Vec<Shard>), Illegal> {
        possible(now)?;
        self.shards.iter_mut().for_each(|shard| shard.now = now);
        for (attempt, attempted) in std::mem::take(&mut self.attempts).into_iter().rev() {
            self.attempt(attempt, attempted)?;
        }
        for (id, unfinished) in std::mem::take(&mut self.proposed) {
            self.unfinished(id, &unfinished)?;
        }
        self.parties.iter().for_each(|party| self.shards[STEWARD.index()].restore_party(party));
        Ok((self.directory, self.shards))
    }

    fn outcomes(&self, stubs: &[u8], reason: Reason, at: Time) {
        Stub::unpack(stubs).for_each(|stub| self.directory.remember(stub, reason, at));
    }

    fn ticket(&mut self, joined: &Joined, at: Time) -> Result<(), Illegal> {
        let request =
            wire::Ticket::decode(&joined.ticket[..]).ok().filter(|t| check_ticket(t).is_ok());
        let request = request.ok_or(Illegal("an unreadable ticket"))?;
        let placement = Placement::of(&request, &self.rules).ok();
        let home = placement.map_or(STEWARD, |placement| placement.home(&self.rules));
        let entries = &mut self.shards[home.index()].entries;
        let place = (home, entries.vacant_key() as u32);
        let ticket = Arc::new(Ticket::new(&request, Key::of(&request.id), at, place, &self.rules));
        ticket.set_stored(&joined.stored, &self.rules);
        self.directory
            .enrol(&ticket, &mut player_keys(&ticket))
            .map_err(|_| Illegal("two tickets share an id or a player"))?;
        let presence = Presence::recovered(ticket.size(), &joined.tethered);
        entries.insert(Entry::new(ticket, placement.unwrap_or_default(), presence));
        Ok(())
    }

    fn latency(&mut self, report: &LatencyReport) -> Result<(), Illegal> {
        // A report may have been written just after another shard's match.
        if let Some(ticket) = self.waiting(&report.ticket) {
            let member =
                ticket.member_named(&report.player).ok_or(Illegal("a stranger's latency"))?;
            ticket.set_latency(member, &report.latency, &self.rules);
            self.shards[ticket.home.index()].follow_latency(ticket.slot);
        }
        Ok(())
    }

    fn wish(&mut self, leaving: &Leaving) {
        if let Some(ticket) = self.waiting(&leaving.ticket) {
            let home = &mut self.shards[ticket.home.index()];
            home.entries[ticket.slot as usize].leaving = Some(leaving.reason().into());
            home.withdraw(ticket.slot, leaving.reason());
        }
    }

    fn waiting(&self, id: &str) -> Option<Arc<Ticket>> {
        match self.directory.ticket(Key::of(id), Time::default())? {
            Known::Waiting(ticket) => Some(ticket),
            Known::Seated(_) | Known::Ended(..) => None,
        }
    }
}

fn possible(time: Time) -> Result<Time, Illegal> {
    (time <= Time::LATEST).then_some(time).ok_or(Illegal("a time that no node has reached"))
}

fn match_id(number: u64) -> Result<MatchId, Illegal> {
    MatchId::new(number).ok_or(Illegal("a match has no id"))
}
