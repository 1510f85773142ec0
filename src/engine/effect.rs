//! Writing a record, and holding back what it allows until it is durable.

use std::sync::Arc;

use super::{Attempt, Input, Order, Origin, Output, Reply, Shard};
use super::{capacity, directory, matches, offer, party, registry, request, void, warm};
use crate::model::{Date, Key, MatchId, ShardId, Time};
use crate::wire::journal::{Fact, PauseChanged, Record};
use crate::wire::{self, Body, Reason};

/// What a record allows once it is durable.
pub(super) enum Effect {
    Open {
        slot: u32,
        joiner: Origin,
    },
    Release {
        slot: u32,
        reason: Reason,
    },
    Offer(Arc<offer::Offer>),
    /// One more accept, for the match in this slot.
    Count(u32),
    Announce {
        slot: u32,
        view: Box<wire::Match>,
    },
    Return {
        slot: u32,
        setback: Arc<void::Setback>,
    },
    FreePlayers {
        slot: u32,
        players: Vec<String>,
    },
    ReviewSeats(u32),
    /// For this many of the match's last tickets.
    Welcome(Arc<matches::Match>, usize),
    FreeMatch {
        slot: u32,
        ending: directory::Ending,
        /// Digested already, for the record.
        players: Box<[Key]>,
    },
    Order(Order),
    Revoke(Attempt),
    /// To a host: the attempt has no server to run on.
    Revoked(ShardId, Attempt),
    Vacate(MatchId, capacity::Berth),
    Enlist(Arc<wire::GameServer>),
    Dismiss(Box<registry::Server>),
    /// The change to the party in this slot.
    Regroup {
        slot: u32,
        change: Box<party::Change>,
    },
    Pause(Origin, Box<PauseChanged>, Date),
    Answer(Origin, Box<Body>),
    Done(Origin),
}

impl Shard {
    /// Journals a fact, and holds back what it allows.
    pub(super) fn write(&mut self, fact: Fact, effect: Effect) {
        self.record(fact);
        self.after_writes(effect);
    }

    pub(super) fn record(&mut self, fact: Fact) {
        self.out.records.push(Record { at: self.now.0, date: self.date().0, fact: Some(fact) });
        self.written += 1;
    }

    pub(super) fn date(&self) -> Date {
        self.date_at(self.now)
    }

    pub(super) fn date_at(&self, time: Time) -> Date {
        self.calendar.0 + (time - self.calendar.1)
    }

    /// Holds an effect back until every record so far is durable.
    pub(super) fn after_writes(&mut self, effect: Effect) {
        self.effects.push_back((self.written, self.now, effect));
    }

    pub(super) fn apply_effects(&mut self) {
        loop {
            let next = self.effects.iter().take(warm::EFFECTS);
            let due = next.take_while(|(needs, ..)| *needs <= self.durable).count();
            if due == 0 {
                return;
            }
            self.warm_effects(due);
            (0..due).for_each(|_| self.apply_next_effect());
        }
    }

    fn apply_next_effect(&mut self) {
        let (_, at, effect) = self.effects.pop_front().expect("it is due");
        self.notice_delay(at);
        match effect {
            Effect::Open { slot, joiner } => self.acknowledge(slot, joiner),
            Effect::Release { slot, reason } => self.release(slot, reason, at),
            Effect::Offer(offer) => self.spread_offer(&offer),
            Effect::Count(slot) => self.spread_count(slot),
            Effect::Announce { slot, view } => self.announce(slot, *view),
            Effect::Return { slot, setback } => self.return_tickets(slot, &setback, at),
            Effect::FreePlayers { slot, players } => self.free_players(slot, &players, at),
            Effect::ReviewSeats(slot) => self.review_seats(slot, at),
            Effect::Welcome(game, count) => self.welcome(&game, count, at),
            Effect::FreeMatch { slot, ending, players } => {
                self.free_match(slot, ending, &players, at)
            }
            Effect::Order(order) => self.send_order(order),
            Effect::Revoke(attempt) => self.send_revocation(attempt),
            Effect::Revoked(host, attempt) => {
                self.out.actions.push(Output::Send(host, Input::Reply(attempt, Reply::Revoked)))
            }
            Effect::Vacate(id, berth) => self.vacate(id, berth),
            Effect::Enlist(server) => self.enlist(&server),
            Effect::Dismiss(server) => self.dismiss(*server),
            Effect::Regroup { slot, change } => self.regroup(slot, *change),
            Effect::Pause(origin, change, date) => self.apply_pause(origin, &change, date),
            Effect::Answer(origin, body) => self.answer(origin, *body),
            Effect::Done(origin) => self.answer(origin, Body::DONE),
        }
    }

    /// Answers with what is true once this shard's records so far are durable.
    pub(super) fn answer_after_writes(&mut self, origin: Origin, body: Body) -> request::Step {
        self.after_writes(Effect::Answer(origin, Box::new(body)));
        request::Step::Written
    }
}
