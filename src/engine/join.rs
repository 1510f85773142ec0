//! A ticket's way in.

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use smallvec::SmallVec;

use super::directory::{Conflict, Known};
use super::home::{Entry, Phase};
use super::presence::{Link, Presence};
use super::request::{Served, Step};
use super::{Effect, Origin, Service, Shard};
use crate::claim::GiveBack;
use crate::model::{Caller, Key, Placement, Role, Roster, Ticket, check_ticket};
use crate::players::About;
use crate::wire::journal::{Fact, Joined};
use crate::wire::{self, Body, Code, Problem};

/// Records that may wait for the disk before joins are refused. Other commands still get through.
const MAX_UNSYNCED: u64 = 50_000;
/// The same for questions to the player store, which answers this many in a tenth of a second.
const MAX_ASKED: usize = 20_000;
const RETRY: Duration = Duration::from_secs(1);

impl Shard {
    /// `links` are the members' connections, if a party is being queued.
    pub(super) fn join(
        &mut self,
        origin: Origin,
        caller: &Caller,
        request: &mut wire::Ticket,
        links: Option<&[Link]>,
    ) -> Served {
        check_ticket(request)?;
        let key = Key::of(&request.id);
        let mut players: SmallVec<[Key; 5]> =
            request.players.iter().map(|player| Key::of(&player.id)).collect();
        self.directory.prefetch([key], &players);
        for player in &mut request.players {
            self.trust_measurements(&player.id, &mut player.latency);
        }
        // A repeat is answered even if the rules would now refuse its ticket.
        let placement = Placement::of(request, &self.rules);
        if let Some(known) = self.directory.ticket(key, self.now) {
            return self.join_again(origin, caller, &request.id, &players, known);
        }
        let placement = placement?;
        let home = placement.home(&self.rules);
        if home != self.id {
            return Ok(Step::Forward(home));
        }
        self.check_pauses(&placement)?;
        self.check_load()?;

        let slot = self.entries.vacant_key() as u32;
        let ticket = Arc::new(Ticket::new(request, key, self.now, (home, slot), &self.rules));
        match self.directory.enrol(&ticket, &mut players) {
            Ok(()) => {}
            // Another shard took the id a moment ago.
            Err(Conflict::Id) => return self.join(origin, caller, request, links),
            Err(Conflict::Player(busy)) => return Err(player_busy(&ticket, busy)),
        }
        let own = [Link::Tethered(origin.session)];
        let links = links.or((caller.role == Role::Player && origin.connected).then_some(&own));
        let presence = links.map(Presence::of);
        let tethered = presence.iter().flat_map(|presence| presence.tethered()).collect();
        self.entries.insert(Entry::new(ticket, placement, presence));
        self.follow(slot, origin, caller);

        let key = key.to_bytes().to_vec().into();
        let ticket = request.encode_to_vec().into();
        let joined = Joined { key, ticket, tethered, ..Joined::default() };
        let ticket = &self.entries[slot as usize].ticket;
        if ticket.needs_ratings() || self.rules.penalises() {
            self.fetch(origin, About::Ticket(Arc::clone(ticket)), Some((slot, joined)));
        } else {
            self.write_join(slot, joined, origin);
        }
        Ok(Step::Written)
    }

    pub(super) fn write_join(&mut self, slot: u32, joined: Joined, joiner: Origin) {
        self.take_holds(slot);
        self.write(Fact::Joined(joined), Effect::Open { slot, joiner });
    }

    /// Refuses a join that has taken its players, but is not in the journal.
    pub(super) fn turn_away(&mut self, slot: u32, joiner: Origin, problem: Problem) {
        self.directory.strike_off(&self.entries.remove(slot as usize).ticket);
        self.refuse(joiner, problem);
        self.unpark(slot);
    }

    pub(super) fn check_load(&self) -> Result<(), Problem> {
        if self.service != Service::Open {
            let problem = Code::Unavailable.because("the node is stopping, and takes no joins");
            return Err(problem.retry_after(RETRY));
        }
        if self.entries.len() >= self.rules.max_waiting {
            return Err(overloaded("the queue is full"));
        }
        self.check_backlog()
    }

    pub(super) fn check_backlog(&self) -> Result<(), Problem> {
        if self.written - self.durable >= MAX_UNSYNCED {
            Err(overloaded("the journal is behind"))
        } else if self.asked.len() >= MAX_ASKED {
            Err(overloaded("the player store is behind"))
        } else {
            Ok(())
        }
    }

    /// A known id is the same ticket if it has the same players.
    fn join_again(
        &mut self,
        origin: Origin,
        caller: &Caller,
        id: &str,
        players: &[Key],
        known: Known,
    ) -> Served {
        let roster = Roster::of(players.iter().copied());
        let same = match &known {
            Known::Waiting(ticket) => ticket.roster() == roster,
            Known::Seated(game) => {
                game.tickets.iter().any(|t| t.id() == id && t.roster() == roster)
            }
            Known::Ended(_, ended) => *ended == roster,
        };
        if !same {
            return Err(Code::IdTaken.because(format!("ticket {id:?} has other players")));
        }
        let mut step = self.report(known, id, caller, Some(origin))?;
        if let Step::Answer(Body::Status(status)) = &mut step {
            status.repeat = true;
        }
        Ok(step)
    }

    /// The join is durable.
    pub(super) fn acknowledge(&mut self, slot: u32, joiner: Origin) {
        if self.refuse_if_barred(slot, joiner) {
            return;
        }
        self.tally.joined += 1;
        let status = self.first_status(slot);
        self.answer(joiner, Body::Status(status));
        // The rest of a party have yet to learn that it is queued.
        if self.entries[slot as usize].followers().iter().any(|&session| session != joiner.session)
        {
            self.notify_waiting(slot);
        }
        self.open(slot);
        self.unpark(slot);
    }

    /// Puts a ticket in play.
    pub(super) fn open(&mut self, slot: u32) {
        self.timers.extend(self.widening(slot));
        self.entries[slot as usize].phase = Phase::Queued;
        self.review_presence(slot);
        // A ticket may be recovered in the middle of a match, which then holds its word.
        if self.entries[slot as usize].offered.is_none() {
            self.give_back(slot);
        }
    }

    pub(super) fn give_back(&mut self, slot: u32) {
        match self.entries[slot as usize].ticket.word.give_back() {
            GiveBack::Opened => self.relist(slot),
            GiveBack::Closed => self.close(slot),
        }
    }
}

pub(super) fn overloaded(detail: &str) -> Problem {
    Code::Overloaded.because(detail).retry_after(RETRY)
}

pub(super) fn player_busy(ticket: &Ticket, busy: Key) -> Problem {
    let player = ticket.player_ids().find(|id| Key::of(id) == busy).unwrap_or_default();
    Code::PlayerBusy.because(format!("player {player:?} has another ticket or match"))
}
