//! Enters each durable record in the books, and checks that it may follow those before it.

use std::collections::BTreeMap;

use muster::model::{Role, Time};
use muster::wire::journal::{self, Fact, Record};
use muster::wire::{self, Command, Reason};
use prost::Message;

use super::{Audit, Game, Progress, Promise, Room, Ticket};
use crate::plan::{MATCH_LEASE, Provisioner};

impl Audit {
    /// `now` is when the record became durable.
    pub fn logged(&mut self, record: &Record, now: Time) {
        self.position += 1;
        let at = Time(record.at);
        match &record.fact {
            Some(Fact::Joined(joined)) => self.joined(joined, at, record.date),
            Some(Fact::Closed(closed)) => self.closed(&closed.ticket, closed.reason(), at),
            Some(Fact::Proposed(proposed)) => self.formed(view(&proposed.r#match), at, now),
            Some(Fact::Accepted(accepted)) => self.accepted(accepted),
            Some(Fact::Voided(voided)) => self.voided(voided, at, record.date),
            Some(Fact::Attempted(attempted)) => self.attempted(attempted, at),
            Some(Fact::Reclaimed(reclaimed)) => self.reclaimed(reclaimed),
            Some(Fact::Matched(matched)) => self.matched(matched, at, now),
            Some(Fact::Left(left)) => self.freed(left.match_id, std::slice::from_ref(&left.player)),
            Some(Fact::Arrived(arrived)) => self.freed(arrived.match_id, &arrived.absent),
            Some(Fact::BackfillAsked(asked)) => {
                self.live(asked.match_id).asks_for_players = asked.wanted
            }
            Some(Fact::Backfilled(filled)) => {
                self.backfilled(filled.match_id, view(&filled.r#match), at)
            }
            Some(Fact::Finished(finished)) => self.finished(finished, at),
            Some(Fact::PartyChanged(party)) => self.regrouped(party),
            Some(Fact::ServerChanged(server)) => {
                let instance = server.registration.as_ref().map(|known| known.instance);
                self.instances.extend(instance.map(|instance| (server.id.clone(), instance)));
            }
            _ => {}
        }
    }

    fn joined(&mut self, joined: &journal::Joined, at: Time, date: u64) {
        let request = wire::Ticket::decode(&joined.ticket[..]).unwrap();
        let id = request.id.clone();
        Promise::Repeats.demand(!self.tickets.contains_key(&id), || format!("{id} joins twice"));
        let makers = self.requests_about(&id).map(|(_, request)| request).filter(|request| {
            matches!(request.call.command, Command::Join(_) | Command::QueueParty(_))
        });
        let first = makers.min_by_key(|request| request.at).expect("somebody asked for it");
        let (asked, call) = (first.at, first.call.clone());
        let ticket = Ticket {
            request,
            stored: joined.stored.clone(),
            asked,
            joined: at,
            tethered: !joined.tethered.is_empty(),
            by_party: matches!(call.command, Command::QueueParty(_)),
            game: None,
            failed_allocations: 0,
            end: None,
            reported: Progress::Unknown,
            spent: false,
            lost: Vec::new(),
        };
        if call.caller.role == Role::Player {
            let first = &ticket.request.players[0];
            Promise::Authority.demand(first.rating == call.caller.rating, || {
                format!("{} is believed to be rated {:?}", first.id, first.rating)
            });
        }
        let consented =
            !ticket.by_party || self.parties.values().any(|party| *party == ticket.players());
        Promise::Authority.demand(consented, || format!("no party has the players of {id}"));
        for player in ticket.players() {
            self.check_unlocked(&player, date);
            if let Some(other) = self.holders.insert(player.clone(), id.clone()) {
                Promise::Exclusivity.broken(format!("{player} is on {other} and on {id}"));
            }
        }
        self.tickets.insert(id, ticket);
    }

    fn closed(&mut self, id: &str, reason: Reason, at: Time) {
        let game = &self.ticket(id).game;
        Promise::Durability.demand(game.is_none(), || format!("{id} closes while in {game:?}"));
        self.check_cause(id, reason, at);
        self.end_ticket(id, reason);
        self.tally.saw(format!("closed: {reason}"));
    }

    fn end_ticket(&mut self, id: &str, reason: Reason) {
        let earlier = self.ticket(id).end.replace(reason);
        Promise::Durability
            .demand(earlier.is_none(), || format!("{id} ends as {earlier:?} and as {reason}"));
        self.holders.retain(|_, ticket| ticket != id);
    }

    fn formed(&mut self, view: wire::Match, at: Time, now: Time) {
        let id = view.id.clone();
        self.take_room(self.room(&view.datacenter, view.room), &id);
        let (offered, accepted, outstanding, ranks) = Default::default();
        let known = (now, self.starts);
        let game = Game {
            view,
            earlier: Vec::new(),
            asks_for_players: false,
            formed: at,
            known,
            offered,
            accepted,
            attempts: 0,
            outstanding,
            lease_end: None,
            end: None,
            ranks,
        };
        game.tickets().iter().for_each(|ticket| self.seat(ticket, &id));
        self.check_match(&game.view, at);
        if game.view.teams.iter().any(|team| team.bots > 0) {
            self.tally.saw("match with bots");
        }
        if game.view.seats().any(|seat| seat.role.is_some()) {
            self.tally.saw("match with roles");
        }
        let reused = self.games.insert(id.clone(), game).is_some();
        Promise::Repeats.demand(!reused, || format!("two matches are named {id}"));
    }

    pub(super) fn seat(&mut self, name: &str, id: &str) {
        let ticket = self.ticket(name);
        let backed_out = ticket.spent || ticket.end == Some(Reason::Cancelled);
        Promise::Cancellation.demand(!backed_out, || format!("{name} cancelled, and is in {id}"));
        let other = ticket.game.replace(id.to_owned());
        Promise::Exclusivity.demand(other.is_none(), || format!("{name} is in {other:?} and {id}"));
        Promise::Exclusivity
            .demand(ticket.lost.is_empty(), || format!("{name} lost a player, and is in {id}"));
        Promise::Durability
            .demand(ticket.end.is_none(), || format!("{name} ended, and is in {id}"));
    }

    fn accepted(&mut self, accepted: &journal::Accepted) {
        let (game, player) = (self.live(accepted.match_id), &accepted.player);
        let first = game.accepted.insert(player.clone());
        Promise::Repeats.demand(first, || format!("{player} accepts {} twice", game.view.id));
        self.check_accept(accepted.match_id, player);
    }

    fn voided(&mut self, voided: &journal::Voided, at: Time, date: u64) {
        let (game, reason) = (self.live(voided.match_id), voided.reason());
        let (id, tickets) = (game.view.id.clone(), game.tickets());
        Promise::Durability
            .demand(game.lease_end.is_none(), || format!("{id} is assigned, then void"));
        self.check_void(&self.games[&id], reason, &voided.penalised, at);
        for ticket in tickets {
            let ticket = self.ticket(&ticket);
            ticket.game = None;
            ticket.failed_allocations += u32::from(reason == Reason::AllocationFailed);
        }
        self.end_game(voided.match_id, reason);
        voided.penalised.iter().for_each(|player| self.count_penalty(player, date));
        self.tally.saw(format!("voided: {reason}"));
    }

    fn attempted(&mut self, attempted: &journal::Attempted, at: Time) {
        let room = self.room(&attempted.datacenter, attempted.room);
        let game = self.live(attempted.match_id);
        game.attempts += 1;
        let (id, number) = (game.view.id.clone(), game.attempts);
        Promise::Repeats.demand(number == attempted.attempt, || format!("{id} repeats an attempt"));
        game.outstanding.insert(number, room.clone());
        (game.view.datacenter, game.view.room) = (attempted.datacenter.clone(), attempted.room);
        if number == 1 {
            self.check_readiness(&self.games[&id]);
        } else {
            self.take_room(room, &id);
            self.check_site(&self.games[&id].view, at);
            self.tally.saw("second attempt");
        }
    }

    fn reclaimed(&mut self, reclaimed: &journal::Reclaimed) {
        let (id, attempt) = (name(reclaimed.match_id), reclaimed.attempt);
        self.ordered(&id, attempt, true);
        let room = self.games.get_mut(&id).and_then(|game| game.outstanding.remove(&attempt));
        let room =
            room.unwrap_or_else(|| Promise::Repeats.broken(format!("{id} is reclaimed twice")));
        self.rooms.remove(&room);
    }

    fn matched(&mut self, matched: &journal::Matched, at: Time, now: Time) {
        let view = view(&matched.r#match);
        if !self.games.contains_key(&view.id) {
            self.formed(view.clone(), at, now);
        }
        let game = self.live(matched.match_id);
        let same = wire::Match { server: None, ..view.clone() } == game.view
            && matched.attempt == game.attempts;
        Promise::Rules.demand(same, || format!("{:?} is assigned as {view:?}", game.view));
        let first = game.lease_end.replace(at + MATCH_LEASE).is_none();
        Promise::Repeats.demand(first, || format!("{} is assigned twice", view.id));
        game.view = view.clone();
        self.check_none_lost(&view);
        if matched.attempt == 0 {
            self.check_readiness(&self.games[&name(matched.match_id)]);
        }
    }

    fn freed(&mut self, number: u64, players: &[String]) {
        let tickets = self.live(number).tickets();
        self.holders
            .retain(|player, ticket| !players.contains(player) || !tickets.contains(ticket));
    }

    fn finished(&mut self, finished: &journal::Finished, at: Time) {
        let (id, reason) = (name(finished.match_id), finished.reason());
        let ended = self.games.get(&id).and_then(|game| game.end);
        Promise::Results
            .demand(ended.is_none(), || format!("{id} ends as {ended:?} and as {reason}"));
        self.check_finish(&self.games[&id], finished, at);
        self.check_none_lost(&self.games[&id].view);
        if reason == Reason::Finished {
            self.count_game(&id, &finished.leavers);
        }
        let game = self.live(finished.match_id);
        game.ranks.clone_from(&finished.ranks);
        game.tickets().iter().for_each(|ticket| self.end_ticket(ticket, reason));
        self.end_game(finished.match_id, reason);
        self.tally.saw(format!("ended: {reason}"));
    }

    /// A room that a provisioner was asked about stays out of use until it is reclaimed.
    fn end_game(&mut self, number: u64, reason: Reason) {
        let game = self.live(number);
        game.end = Some(reason);
        if game.attempts == 0 {
            self.rooms.retain(|_, id| *id != name(number));
        }
    }

    fn regrouped(&mut self, party: &journal::PartyChanged) {
        let members: Vec<_> = party.members.iter().map(|member| member.id.clone()).collect();
        let before = self.parties.remove(&party.party).unwrap_or_default();
        let elsewhere = self.parties.values().flatten().find(|player| members.contains(player));
        Promise::Exclusivity
            .demand(elsewhere.is_none(), || format!("{elsewhere:?} is in two parties"));
        if let Some(id) = before.first().and_then(|leader| self.holders.get(leader)) {
            let ticket = &self.tickets[id];
            let assigned =
                ticket.game.as_ref().is_some_and(|id| self.games[id].lease_end.is_some());
            let outlives =
                ticket.by_party && !assigned && members != before && ticket.players() == before;
            Promise::Authority.demand(!outlives, || format!("{id} outlives its party's roster"));
        }
        self.past_parties.insert((party.code.clone(), members.clone()));
        self.parties.insert(party.party, members);
    }

    /// A match goes no further with a player who is in another group.
    fn check_none_lost(&self, view: &wire::Match) {
        let lost = view
            .seats()
            .find(|seat| self.tickets[&seat.ticket].lost.contains(&seat.id) && self.stays(seat));
        Promise::Exclusivity
            .demand(lost.is_none(), || format!("{lost:?} was lost, and stays in {}", view.id));
    }

    pub(super) fn stays(&self, seat: &wire::Seat) -> bool {
        self.holders.get(&seat.id) == Some(&seat.ticket)
    }

    fn room(&self, datacenter: &Option<String>, number: u32) -> Room {
        (datacenter.clone().filter(|_| self.plan.provisioner == Provisioner::Servers), number)
    }

    fn take_room(&mut self, room: Room, id: &str) {
        Promise::Rooms.demand(room.1 < self.plan.rooms, || format!("there is no room {room:?}"));
        if let Some(other) = self.rooms.insert(room.clone(), id.to_owned()) {
            Promise::Rooms.broken(format!("{other} and {id} share {room:?}"));
        }
    }

    pub(super) fn live(&mut self, number: u64) -> &mut Game {
        let game = self.games.get_mut(&name(number)).filter(|game| game.end.is_none());
        game.unwrap_or_else(|| {
            Promise::Repeats.broken(format!("m{number} changes while it is not live"))
        })
    }

    pub(super) fn ticket(&mut self, id: &str) -> &mut Ticket {
        durable(&mut self.tickets, id)
    }
}

#[track_caller]
pub(super) fn durable<'a, T>(books: &'a mut BTreeMap<String, T>, id: &str) -> &'a mut T {
    let Some(entry) = books.get_mut(id) else {
        Promise::Durability.broken(format!("{id} is in use before it is durable"))
    };
    entry
}

pub(super) fn name(number: u64) -> String {
    format!("m{number}")
}

fn view(bytes: &[u8]) -> wire::Match {
    wire::Match::decode(bytes).unwrap()
}
