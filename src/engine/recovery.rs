//! Builds a node's shards from the records that a [`super::Ledger`] found to matter.
//!
//! Records state decisions, so nothing is matched again. They are read under today's rules: a
//! waiting ticket that those no longer admit is closed, and a running match runs on regardless.

use std::collections::BTreeSet;
use std::sync::Arc;

use prost::Message;

use super::directory::{Known, Verdict};
use super::home::Entry;
use super::matches::{Match, Seat, Venue};
use super::{Directory, Shard};
use crate::model::{
    Key, MatchId, Placement, Queues, Rules, ShardId, Stub, Ticket, Time, check_ticket,
};
use crate::wire::journal::{Fact, Joined, Left, Matched, Record};
use crate::wire::{self, LatencyReport, Reason};

/// Takes in whatever the rules no longer have a shard for.
const SHELTER: ShardId = ShardId(0);

/// The records describe a state that no node could have been in.
#[derive(Debug, thiserror::Error)]
#[error("the journal is inconsistent: {0}")]
pub struct Illegal(&'static str);

pub struct Recovery {
    rules: Arc<Rules>,
    directory: Arc<Directory>,
    shards: Vec<Shard>,
    venues: BTreeSet<Arc<Venue>>,
}

impl Recovery {
    /// New matches are numbered after `last_match`, and after any that is restored.
    pub fn new(rules: Arc<Rules>, last_match: u64) -> Self {
        let directory = Arc::new(Directory::new(rules.rooms, last_match));
        let shard = |id| Shard::new(id, Arc::clone(&rules), Arc::clone(&directory));
        let shards = rules.shards().map(shard).collect();
        Self { rules, directory, shards, venues: BTreeSet::new() }
    }

    /// Takes the outcomes in order, and then the open records in order.
    pub fn restore(&mut self, record: &Record) -> Result<(), Illegal> {
        let at = Time(record.at);
        match &record.fact {
            None => {}
            Some(Fact::Joined(joined)) => self.ticket(joined, at)?,
            Some(Fact::LatencyReported(reported)) => {
                self.latency(reported.report.as_ref().ok_or(Illegal("an empty report"))?)?;
            }
            Some(Fact::Matched(matched)) => self.game(matched)?,
            Some(Fact::Left(left)) => self.leaver(left),
            Some(Fact::Closed(closed)) => self.outcomes(&closed.stub, closed.reason(), at),
            Some(Fact::Finished(finished)) => {
                let verdict = Verdict::of(&finished.ranks, &finished.leavers);
                self.outcomes(&finished.stubs, verdict.reason(), at);
                self.directory.remember_match(match_id(finished.match_id)?, verdict, at);
            }
        }
        Ok(())
    }

    /// Each shard's first input must be [`super::Input::Start`].
    pub fn finish(self) -> (Arc<Directory>, Vec<Shard>) {
        (self.directory, self.shards)
    }

    fn outcomes(&self, stubs: &[u8], reason: Reason, at: Time) {
        Stub::unpack(stubs).for_each(|stub| self.directory.remember(stub, reason, at));
    }

    fn ticket(&mut self, joined: &Joined, at: Time) -> Result<(), Illegal> {
        let request =
            wire::Ticket::decode(&joined.ticket[..]).ok().filter(|t| check_ticket(t).is_ok());
        let request = request.ok_or(Illegal("an unreadable ticket"))?;
        let placement = Placement::of(&request, &self.rules).ok();
        let home = placement.map_or(SHELTER, |placement| placement.home(&self.rules));
        let entries = &mut self.shards[home.index()].entries;
        let place = (home, entries.vacant_key() as u32);
        let ticket = Arc::new(Ticket::new(&request, Key::of(&request.id), at, place, &self.rules));
        self.directory
            .enrol(&ticket)
            .map_err(|_| Illegal("two tickets share an id or a player"))?;
        let nowhere = Placement { queues: Queues::new(), region: 0, roams: false };
        entries.insert(Entry::new(ticket, placement.unwrap_or(nowhere), joined.tethered));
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

    fn game(&mut self, matched: &Matched) -> Result<(), Illegal> {
        let view = wire::Match::decode(&matched.r#match[..])
            .map_err(|_| Illegal("an unreadable match"))?;
        let (tickets, seats) = self.seats(&view)?;
        let (id, room) = (match_id(matched.match_id)?, view.room);
        // A room beyond today's `rooms` is nobody else's to take.
        if room < self.rules.rooms && !self.directory.rooms.take_slot(room as usize, id.0) {
            return Err(Illegal("two matches share a room"));
        }
        let place = self.rules.queue_named(&view.queue).zip(self.rules.region_named(&view.region));
        let host = place.map_or(SHELTER, |(queue, region)| self.rules.shard(queue, region));
        let venue = self.venue(view);
        let shard = &mut self.shards[host.index()];
        let slot = shard.hosted.vacant_key() as u32;
        let game =
            Match { id, host, slot, room, venue, tickets: tickets.into(), seats: seats.into() };
        self.directory.publish(shard.host(game, Time(matched.lease_end)));
        Ok(())
    }

    /// Takes a match's tickets from their homes. Their words stay held.
    fn seats(&mut self, view: &wire::Match) -> Result<(Vec<Arc<Ticket>>, Vec<Seat>), Illegal> {
        let (mut tickets, mut seats) = (Vec::<Arc<Ticket>>::new(), Vec::new());
        for (team, number) in view.teams.iter().zip(0..=u8::MAX) {
            for seat in &team.players {
                let known = tickets.iter().position(|ticket| ticket.id() == seat.ticket);
                let place = known.unwrap_or(tickets.len());
                if known.is_none() {
                    let ticket =
                        self.waiting(&seat.ticket).ok_or(Illegal("a ticket is matched twice"))?;
                    self.shards[ticket.home.index()].entries.remove(ticket.slot as usize);
                    tickets.push(ticket);
                }
                let member =
                    tickets[place].member_named(&seat.id).ok_or(Illegal("a stranger's seat"))?;
                seats.push(Seat { team: number, ticket: place as u8, member: member as u8 });
            }
        }
        Ok((tickets, seats))
    }

    fn venue(&mut self, view: wire::Match) -> Arc<Venue> {
        let wire::Match { queue, region, datacenter, teams, .. } = view;
        let teams = teams.into_iter().map(|team| team.name).collect();
        let venue = Arc::new(Venue { queue, region, datacenter, teams });
        self.venues.get(&venue).cloned().unwrap_or_else(|| {
            self.venues.insert(Arc::clone(&venue));
            venue
        })
    }

    fn leaver(&self, left: &Left) {
        let player = Key::of(&left.player);
        if let Some(ticket) = self.directory.players.holder(player)
            && let Some(Known::Seated(game)) = self.directory.ticket(ticket.key, Time::default())
            && game.id.number() == left.match_id
        {
            self.directory.players.release(player, &ticket);
        }
    }

    fn waiting(&self, id: &str) -> Option<Arc<Ticket>> {
        match self.directory.ticket(Key::of(id), Time::default())? {
            Known::Waiting(ticket) => Some(ticket),
            Known::Seated(_) | Known::Ended(..) => None,
        }
    }
}

fn match_id(number: u64) -> Result<MatchId, Illegal> {
    MatchId::new(number).ok_or(Illegal("a match has no id"))
}

impl Shard {
    /// Puts restored tickets in play. Every connection is gone, so the tethered ones are away.
    pub(super) fn start(&mut self) {
        let slots: Vec<u32> = self.entries.iter().map(|(slot, _)| slot as u32).collect();
        for slot in slots {
            self.review_presence(slot);
            if self.entries[slot as usize].placement.queues.is_empty() {
                self.withdraw(slot, Reason::RulesChanged);
            }
            self.open(slot);
        }
    }
}
