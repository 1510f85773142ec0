//! What a home shard keeps for each of its tickets, and where it lists them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::directory::SmallReason;
use super::offer::Offered;
use super::presence::Presence;
use super::request::{Served, Step, member_of};
use super::review::Told;
use super::{Effect, Origin, Peer, Shard, Timer};
use crate::matcher::Listing;
use crate::model::{Placement, SessionId, Ticket, Time, check_latency};
use crate::wire::journal::{Fact, LatencyReported};
use crate::wire::{LatencyReport, Need, Reason};

/// The cursor of [`super::entries::Entries`] that finds timeouts.
pub(super) const DEADLINE: usize = 0;

pub(super) struct Entry {
    pub ticket: Arc<Ticket>,
    pub placement: Placement,
    pub phase: Phase,
    /// Set once the ticket has asked to leave. If another shard holds its word, that one decides.
    pub leaving: Option<SmallReason>,
    /// Whether its shards have been told to list it.
    pub listed: bool,
    /// Whether it has been told that no room was free.
    pub lacks_room: bool,
    pub told: Told,
    /// The backend connection that hears of it.
    pub gateway: Option<SessionId>,
    /// Its players' own connections, if any has ever followed it.
    pub presence: Option<Box<Presence>>,
    /// The unfinished match that it is in.
    pub offered: Option<Box<Offered>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Its `Joined` record is not durable yet.
    Joining,
    Queued,
    /// Its `Closed` record is not durable yet.
    Closing,
}

impl Entry {
    pub fn new(ticket: Arc<Ticket>, placement: Placement, presence: Option<Box<Presence>>) -> Self {
        ticket.region.store(placement.region, Ordering::Relaxed);
        Self {
            presence,
            offered: None,
            ticket,
            placement,
            phase: Phase::Joining,
            leaving: None,
            listed: false,
            lacks_room: false,
            told: Told::default(),
            gateway: None,
        }
    }

    /// Whether the ticket's state is ahead of the journal, so that nothing may be said of it.
    pub fn unsettled(&self) -> bool {
        self.phase != Phase::Queued
    }

    pub fn away(&self) -> bool {
        self.presence.as_ref().is_some_and(|presence| presence.away())
    }
}

impl Shard {
    pub(super) fn listing(&self, ticket: Arc<Ticket>) -> Listing {
        Listing::new(ticket, self.rules.queue_of(self.id))
    }

    /// Whether a listing from a snapshot is still in the index.
    pub(super) fn lists(&self, listing: &Listing) -> bool {
        let ticket = &listing.ticket;
        if ticket.home != self.id {
            return self.index.contains(listing);
        }
        // The entry is needed soon anyway, so asking it saves a search.
        self.entries.of(ticket).is_some_and(|entry| {
            entry.listed && entry.placement.shards(&self.rules).contains(&self.id)
        })
    }

    /// Just after the last instant at which the oldest ticket may match.
    pub(super) fn next_timeout(&self) -> Option<Time> {
        Some(
            self.entries.joined_at(DEADLINE)?
                + self.rules.queue_of(self.id).max_wait
                + Duration::from_micros(1),
        )
    }

    pub(super) fn time_out(&mut self, most: usize) {
        let cutoff = self.now.before(self.rules.queue_of(self.id).max_wait);
        for _ in 0..most {
            let Some(slot) = self.entries.pass(DEADLINE, cutoff) else { break };
            self.withdraw(slot, Reason::Timeout);
        }
    }

    /// Lists or unlists a ticket everywhere, to suit its state.
    pub(super) fn relist(&mut self, slot: u32) {
        let entry = &self.entries[slot as usize];
        let in_play =
            entry.phase == Phase::Queued && entry.leaving.is_none() && entry.offered.is_none();
        let resting =
            self.hardships.get(&slot).is_some_and(|hardship| hardship.rests_until.is_some());
        self.set_listed(slot, in_play && !entry.away() && !resting);
    }

    fn set_listed(&mut self, slot: u32, listed: bool) {
        let entry = &mut self.entries[slot as usize];
        if std::mem::replace(&mut entry.listed, listed) == listed {
            return;
        }
        let message = if listed { Peer::List } else { Peer::Unlist };
        for shard in entry.placement.shards(&self.rules) {
            let ticket = Arc::clone(&self.entries[slot as usize].ticket);
            self.tell(shard, message(ticket));
        }
    }

    /// Takes a ticket out of every index and timer.
    pub(super) fn shelve(&mut self, slot: u32) {
        self.set_listed(slot, false);
        self.stop_grace(slot);
        if let Some(timer) = self.widening(slot) {
            self.timers.remove(&timer);
        }
        if let Some(until) = self.hardships.remove(&slot).and_then(|hardship| hardship.rests_until)
        {
            self.timers.remove(&(until, Timer::Rest(slot)));
        }
    }

    /// When a ticket is next listed in more regions.
    pub(super) fn widening(&self, slot: u32) -> Option<(Time, Timer)> {
        let entry = &self.entries[slot as usize];
        Some((
            entry.ticket.joined + entry.placement.next_widening(&self.rules)?,
            Timer::Widen(slot),
        ))
    }

    pub(super) fn widen(&mut self, slot: u32) {
        let entry = &self.entries[slot as usize];
        self.place(
            slot,
            entry.placement.after_waiting(self.now - entry.ticket.joined, &self.rules),
        );
        self.timers.extend(self.widening(slot));
    }

    pub(super) fn place(&mut self, slot: u32, placement: Placement) {
        if placement != self.entries[slot as usize].placement {
            self.set_listed(slot, false);
            let entry = &mut self.entries[slot as usize];
            entry.placement = placement;
            entry.ticket.region.store(placement.region, Ordering::Relaxed);
            self.relist(slot);
        }
    }

    pub(super) fn report_latency(
        &mut self,
        origin: Origin,
        ticket: &Ticket,
        report: &mut LatencyReport,
    ) -> Served {
        if let Some(step) = self.defer(ticket) {
            return Ok(step);
        }
        check_latency(&report.latency)?;
        self.trust_measurements(&report.player, &mut report.latency);
        ticket.set_latency(member_of(ticket, &report.player)?, &report.latency, &self.rules);
        self.follow_latency(ticket.slot);
        let entry = &self.entries[ticket.slot as usize];
        if entry.offered.is_none() && self.obstacle(entry) == Some(Need::Latency) {
            self.notify_waiting(ticket.slot);
        }
        let fact = Fact::LatencyReported(LatencyReported { report: Some(report.clone()) });
        self.write(fact, Effect::Done(origin));
        Ok(Step::Written)
    }

    /// Moves a ticket that named no region to the one that is now nearest.
    pub(super) fn follow_latency(&mut self, slot: u32) {
        let entry = &self.entries[slot as usize];
        self.place(slot, entry.placement.after_probing(&entry.ticket, &self.rules));
    }

    pub(super) fn report_no_room(&mut self, ticket: &Arc<Ticket>) {
        if let Some(entry) = self.entries.of_mut(ticket).filter(|entry| entry.listed)
            && !std::mem::replace(&mut entry.lacks_room, true)
        {
            self.notify_waiting(ticket.slot);
        }
    }
}
