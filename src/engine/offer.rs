//! A home's side of a match: it keeps each ticket's followers told until the ticket is assigned or
//! comes back.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::home::Entry;
use super::matches::Match;
use super::void::Setback;
use super::{Output, Peer, Shard, Timer};
use crate::model::{Pass, Role, SessionId, Ticket, Time};
use crate::wire::{self, Body, Notice, ReadyCheck, Reason, State};

/// A cancel that comes this soon after an offer may have been sent before the offer arrived.
const CROSSING: Duration = Duration::from_secs(1);
/// A ticket closes when this many of its matches have got no server.
const MAX_FAILURES: u8 = 3;
/// It sits out this long after the first of them, and twice as long after the second.
const FIRST_REST: Duration = Duration::from_secs(1);

/// How far an unfinished match has durably got.
#[derive(Debug)]
pub struct Offer {
    pub(super) game: Arc<Match>,
    /// Absent once the match is being allocated.
    pub(super) check: Option<Count>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Count {
    pub accepted: usize,
    pub players: usize,
    pub deadline: Time,
}

/// An offer as one ticket has it.
pub(super) struct Offered {
    pub offer: Arc<Offer>,
    /// A request that arrives before this time may have been sent in ignorance of the offer.
    pub known: Time,
}

/// What a ticket has been through.
#[derive(Default)]
pub(super) struct Hardship {
    /// Why its last match fell through.
    pub setback: Reason,
    /// Its matches that got no server.
    failures: u8,
    /// It backs off after each of those.
    pub rests_until: Option<Time>,
}

/// A connection, a ticket of which it hears, and the member whose own connection it is.
type Listener<'a> = (SessionId, &'a Ticket, Option<usize>);

impl Offer {
    pub(super) fn state(&self) -> State {
        if self.check.is_some() { State::Proposed } else { State::Allocating }
    }

    pub(super) fn ready_check(&self, now: Time) -> Option<ReadyCheck> {
        self.check.map(|count| ReadyCheck {
            match_id: self.game.id.to_string(),
            accepted: count.accepted as u32,
            players: count.players as u32,
            seconds_left: count.deadline.seconds_since(now),
        })
    }
}

impl Entry {
    /// The ticket's offer goes out in an answer to `reader`. One who answers for the whole ticket
    /// has asked for it, and knows at once. The other members of a party may take longer.
    pub fn show_offer(&mut self, reader: Role, now: Time) {
        let known = match reader {
            Role::Player if self.ticket.size() > 1 => now + CROSSING,
            Role::Player | Role::Backend => now,
            Role::Server | Role::Operator => Time::NEVER,
        };
        if let Some(offered) = &mut self.offered {
            offered.known = offered.known.min(known);
        }
    }

    pub fn offer(&self) -> Option<&Arc<Offer>> {
        self.offered.as_ref().map(|offered| &offered.offer)
    }
}

impl Shard {
    pub(super) fn spread_offer(&mut self, offer: &Arc<Offer>) {
        self.directory.locate(&offer.game);
        self.tell_homes(&offer.game, || Peer::Offered(Arc::clone(offer)));
    }

    pub(super) fn take_offer(&mut self, offer: &Arc<Offer>) {
        let game = &*offer.game;
        for ticket in self.own_tickets(game) {
            let entry = &mut self.entries[ticket.slot as usize];
            if let Some(offered) = &mut entry.offered {
                offered.offer = Arc::clone(offer);
            } else {
                let heard = entry.audience().next().is_some();
                let known = if heard { self.now + CROSSING } else { Time::NEVER };
                entry.offered = Some(Box::new(Offered { offer: Arc::clone(offer), known }));
                entry.lacks_room = false;
                self.relist(ticket.slot);
            }
        }
        for group in self.listeners(game).chunk_by(|a, b| a.0 == b.0) {
            let notice = Notice {
                state: offer.state().into(),
                ready_check: offer.ready_check(self.now),
                ..Notice::default()
            };
            self.notify_group(group, notice);
        }
        self.own_tickets(game).for_each(|ticket| self.unpark(ticket.slot));
    }

    /// Tells the followers of this home's tickets their match, and forgets the tickets.
    pub(super) fn seat(&mut self, game: &Match, mut view: Option<wire::Match>) {
        self.warm_entries(game.tickets.iter().map(|ticket| &**ticket));
        let listeners = self.listeners(game);
        let mut groups = listeners.chunk_by(|a, b| a.0 == b.0).peekable();
        while let Some(group) = groups.next() {
            // After a backfill, `game` has only the newcomers and cannot give the view.
            let given = if groups.peek().is_some() { view.clone() } else { view.take() };
            let mut view = given.unwrap_or_else(|| game.view());
            self.issue_passes(&mut view, |seat| {
                group.iter().any(|&(_, ticket, member)| match member {
                    Some(member) => ticket.player_id(member) == seat.id,
                    None => ticket.id() == seat.ticket,
                })
            });
            self.notify_group(
                group,
                Notice { state: State::Assigned.into(), r#match: Some(view), ..Notice::default() },
            );
        }
        for ticket in self.own_tickets(game) {
            self.shelve(ticket.slot);
            self.record_wait(ticket, true);
            self.entries.remove(ticket.slot as usize);
            self.unpark(ticket.slot);
        }
    }

    /// Signs a join token for each seat that the reader is entitled to, if the match has a server.
    pub(super) fn issue_passes(
        &self,
        view: &mut wire::Match,
        entitled: impl Fn(&wire::Seat) -> bool,
    ) {
        let Some(server) = &view.server else { return };
        for seat in
            view.teams.iter_mut().flat_map(|team| &mut team.players).filter(|seat| entitled(seat))
        {
            let pass = Pass { player: &*seat.id, match_id: &*view.id, server: &*server.id };
            seat.token = Some(self.directory.keys.passes.sign(&pass));
        }
    }

    /// Queues this home's tickets again, with their ages, or closes those that must go.
    pub(super) fn take_back(&mut self, setback: &Setback) {
        for ticket in self.own_tickets(&setback.game) {
            let slot = ticket.slot;
            let entry = &mut self.entries[slot as usize];
            let hardship = self.hardships.entry(slot).or_default();
            (entry.offered, hardship.setback) = (None, setback.reason);
            let mut dismissal = setback
                .dismissed
                .iter()
                .find(|(key, _)| *key == ticket.key)
                .map(|&(_, reason)| reason);
            if setback.reason == Reason::AllocationFailed {
                hardship.failures += 1;
                dismissal = entry
                    .leaving
                    .map(Reason::from)
                    .or((hardship.failures >= MAX_FAILURES).then_some(setback.reason));
                let until = self.now + FIRST_REST * (1 << (hardship.failures - 1));
                hardship.rests_until = Some(until);
                self.timers.insert((until, Timer::Rest(slot)));
            }
            if let Some(reason) = dismissal {
                entry.leaving = Some(reason.into());
                self.withdraw(slot, reason);
            }
            self.give_back(slot);
            if !self.entries[slot as usize].unsettled() {
                self.notify_waiting(slot);
            }
            self.unpark(slot);
        }
    }

    pub(super) fn stop_resting(&mut self, slot: u32) {
        self.hardships.entry(slot).or_default().rests_until = None;
        self.relist(slot);
    }

    fn own_tickets<'a>(&self, game: &'a Match) -> impl Iterator<Item = &'a Arc<Ticket>> + use<'a> {
        let home = self.id;
        game.tickets.iter().filter(move |ticket| ticket.home == home)
    }

    /// Sorted by connection, so that a gateway hears of a match once.
    fn listeners<'a>(&self, game: &'a Match) -> SmallVec<[Listener<'a>; 16]> {
        let mut listeners = SmallVec::<[Listener<'a>; 16]>::new();
        for ticket in self.own_tickets(game) {
            let audience = self.entries[ticket.slot as usize].audience();
            listeners.extend(audience.map(|(session, member)| (session, &**ticket, member)));
        }
        listeners.sort_by_key(|&(session, ..)| session);
        listeners
    }

    fn notify_group(&mut self, group: &[Listener<'_>], notice: Notice) {
        let tickets = group.iter().map(|(_, ticket, _)| ticket.id().to_owned()).collect();
        self.out
            .actions
            .push(Output::Notify(group[0].0, Body::Notice(Notice { tickets, ..notice })));
    }
}
