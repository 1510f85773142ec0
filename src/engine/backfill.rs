//! A running match that asks for players. The request stands until it is cancelled or the match
//! ends, and fills each seat as it falls empty.
//!
//! The matcher sees a [`Vacancy`] for the players who are durably still there. Whenever those
//! change it gets a new one, and a proposal for an old one is stale. Newcomers are assigned at
//! once, with no ready check.

use std::sync::Arc;

use prost::Message;

use super::matches::{Match, Seat, Turnover, Venue, bots_in, seats_in};
use super::orders::LONGEST_HOLD;
use super::request::{Served, Step};
use super::{Effect, Origin, Peer, Shard, Timer};
use crate::matcher::{Proposal, Stayer, Vacancy};
use crate::model::{Key, Ticket, Time, limits};
use crate::wire::journal::{BackfillAsked, Backfilled, Fact};
use crate::wire::{self, Body, Code, Problem, RosterQuery};

#[derive(Default)]
pub(super) struct Backfill {
    /// Absent while no seat is empty, or no player is left to match against.
    vacancy: Option<Arc<Vacancy>>,
    /// When the present spell of empty seats began.
    since: Option<Time>,
    /// Requests that wait for the roster to change, and until when.
    watchers: Vec<Origin>,
    held_until: Time,
}

impl Shard {
    pub(super) fn ask_backfill(
        &mut self,
        origin: Origin,
        slot: u32,
        request: &wire::Backfill,
    ) -> Served {
        let game = &self.hosted[slot as usize].game;
        if request.wanted {
            self.check_backfill(game)?;
        }
        if request.wanted != self.backfills.contains_key(&slot) {
            let asked = BackfillAsked { match_id: game.id.number(), wanted: request.wanted };
            self.write(Fact::BackfillAsked(asked), Effect::ReviewSeats(slot));
            if request.wanted {
                self.backfills.insert(slot, Backfill::default());
            } else {
                self.stop_backfill(slot);
            }
        }
        Ok(self.answer_after_writes(origin, self.roster(slot)))
    }

    pub(super) fn read_roster(&mut self, origin: Origin, slot: u32, query: &RosterQuery) -> Served {
        let unchanged = query.after == Some(self.hosted[slot as usize].game.revision());
        let Some(backfill) = self.backfills.get_mut(&slot).filter(|_| unchanged) else {
            return Ok(self.answer_after_writes(origin, self.roster(slot)));
        };
        if backfill.watchers.is_empty() {
            backfill.held_until = self.now + LONGEST_HOLD;
            self.timers.insert((backfill.held_until, Timer::Roster(slot)));
        }
        backfill.watchers.push(origin);
        Ok(Step::Written)
    }

    fn roster(&self, slot: u32) -> Body {
        let game = &self.hosted[slot as usize].game;
        Body::Roster(wire::MatchRoster {
            r#match: Some(game.view()),
            revision: game.revision(),
            backfilling: self.backfills.contains_key(&slot),
        })
    }

    pub(super) fn answer_watchers(&mut self, slot: u32) {
        if let Some(backfill) = self.backfills.get_mut(&slot) {
            let (watchers, until) = (std::mem::take(&mut backfill.watchers), backfill.held_until);
            self.tell_roster(slot, watchers, until);
        }
    }

    pub(super) fn stop_backfill(&mut self, slot: u32) {
        if let Some(Backfill { watchers, held_until, .. }) = self.backfills.remove(&slot) {
            self.tell_roster(slot, watchers, held_until);
        }
    }

    fn tell_roster(&mut self, slot: u32, watchers: Vec<Origin>, held_until: Time) {
        self.timers.remove(&(held_until, Timer::Roster(slot)));
        for origin in watchers {
            // The wait was asked for, and is not the node's slowness.
            self.answer_after_writes(Origin { received: self.now, ..origin }, self.roster(slot));
        }
    }

    fn check_backfill(&self, game: &Match) -> Result<(), Problem> {
        let (queue, venue) = (self.rules.queue_of(self.id), &game.venue);
        let site = venue.datacenter.as_deref().map(|name| self.rules.datacenter_named(name));
        if venue.queue != queue.name
            || venue.region != self.rules.region_of(self.id).name
            || site == Some(None)
        {
            Err(Code::WrongState.because("the rules no longer have the match's queue or place"))
        } else if game.players().count() + queue.seats() > limits::MATCH_ENTRANTS {
            let most = limits::MATCH_ENTRANTS;
            Err(Code::WrongState.because(format!("a match takes {most} players in its whole life")))
        } else {
            Ok(())
        }
    }

    /// Gives the matcher a match's empty seats as they are at `at`, if it asks for players.
    pub(super) fn review_seats(&mut self, slot: u32, at: Time) {
        let Some(backfill) = self.backfills.get(&slot) else { return };
        let (game, queue) = (&self.hosted[slot as usize].game, self.rules.queue_of(self.id));
        if self.check_backfill(game).is_err() {
            return self.stop_backfill(slot);
        }
        let stayers = game.seats.iter().filter(|seat| self.stays(game, seat)).map(|seat| {
            let (ticket, member) = game.occupant(seat);
            Stayer { ticket, member, team: seat.team.into(), role: game.role_in(queue, seat) }
        });
        let site = game.venue.datacenter.as_deref().and_then(|n| self.rules.datacenter_named(n));
        let request = (game.id, backfill.since.unwrap_or(at), site);
        // Nobody gets a second seat in one match, or a result would count twice for them.
        let vacancy = Vacancy::new(request, game.venue.teams.len(), stayers, queue)
            .map(|vacancy| Arc::new(vacancy.barring(game.players())));
        self.backfills.entry(slot).and_modify(|backfill| {
            (backfill.since, backfill.vacancy) = (vacancy.as_ref().map(|v| v.since), vacancy);
        });
    }

    /// Whether a seat's player has not durably left it.
    pub(super) fn stays(&self, game: &Match, seat: &Seat) -> bool {
        let (ticket, member) = game.occupant(seat);
        let holder = self.directory.players.holder(Key::of(ticket.player_id(member)));
        holder.is_some_and(|holder| Arc::ptr_eq(&holder, ticket))
    }

    /// The longest waiter first.
    pub(super) fn vacancies(&self) -> Vec<Arc<Vacancy>> {
        let open = self.backfills.values().filter_map(|backfill| backfill.vacancy.clone());
        let mut vacancies: Vec<_> = open.collect();
        vacancies.sort_by_key(|vacancy| (vacancy.since, vacancy.id));
        vacancies
    }

    /// Seats the picks of a valid proposal, unless the match or any of them has moved on.
    pub(super) fn fill(&mut self, vacancy: &Arc<Vacancy>, proposal: &Proposal) {
        let current = |slot: &u32| {
            let open = self.backfills.get(slot).and_then(|backfill| backfill.vacancy.as_ref());
            open.is_some_and(|open| Arc::ptr_eq(open, vacancy))
        };
        let Some(slot) = self.slot_of(vacancy.id).filter(current).filter(|_| self.claim(proposal))
        else {
            self.tally.stale_proposals += 1;
            return;
        };
        let view = self.view_with(&self.hosted[slot as usize].game, proposal);
        let picked = || proposal.picks.iter().map(|pick| &pick.listing.ticket);
        let before = &self.hosted[slot as usize].game;
        let game = before.refilled(&view, |id| picked().find(|ticket| ticket.id() == id).cloned());
        let game = Arc::new(game.expect("the view seats only the stayers and the picks"));
        let backfilled = Backfilled {
            match_id: game.id.number(),
            r#match: view.encode_to_vec().into(),
            tickets: picked().map(|ticket| ticket.id().to_owned()).collect(),
        };
        self.hosted[slot as usize].game = Arc::clone(&game);
        self.backfills.entry(slot).and_modify(|backfill| backfill.vacancy = None);
        self.write(Fact::Backfilled(backfilled), Effect::Welcome(game, proposal.picks.len()));
        self.answer_watchers(slot);
    }

    /// The match without those who have left, and with the picks, who also displace bots.
    fn view_with(&self, game: &Match, proposal: &Proposal) -> wire::Match {
        let queue = self.rules.queue_of(self.id);
        let seats = game.seats.iter().filter(|seat| self.stays(game, seat)).copied().collect();
        let mut view = Match { seats, ..game.clone() }.view();
        for pick in &proposal.picks {
            let (ticket, place) = (&pick.listing.ticket, usize::from(pick.team));
            let (team, role) = (&mut view.teams[place], |member| pick.roles.get(member));
            team.players.extend(ticket.player_ids().enumerate().map(|(member, id)| wire::Seat {
                id: id.to_owned(),
                ticket: ticket.id().to_owned(),
                role: role(member).map(|&role| queue.format.roles[usize::from(role)].name.clone()),
                token: None,
            }));
            team.bots = team.bots.min((queue.teams[place].size - team.players.len()) as u32);
        }
        view
    }

    /// It is durable that the match's last `count` tickets are in it.
    pub(super) fn welcome(&mut self, game: &Arc<Match>, count: usize, at: Time) {
        self.directory.publish(game);
        let tickets = game.tickets[game.tickets.len() - count..].into();
        let newcomers = Arc::new(Match { tickets, seats: Box::default(), ..Match::clone(game) });
        self.tally.count_seated(&newcomers.tickets, self.now);
        self.tell_homes(&newcomers, || Peer::Seated(Arc::clone(&newcomers), Some(game.view())));
        self.review_seats(game.slot, at);
    }

    /// The seats that a result rates. Of those who came late or were replaced, the only ones that
    /// count are the named leavers and those who are still there.
    pub(super) fn rated_seats<'a>(
        &self,
        game: &'a Match,
        leavers: &[String],
    ) -> impl Iterator<Item = &'a Seat> + Clone {
        let named = move |seat: &Seat| {
            let (ticket, member) = game.occupant(seat);
            leavers.iter().any(|leaver| leaver == ticket.player_id(member))
        };
        let founders = game.founders().len();
        let seated = game.seats.iter().filter(move |seat| {
            usize::from(seat.ticket) < founders || named(seat) || self.stays(game, seat)
        });
        let replaced = game.turnover.iter().flat_map(|turnover| &turnover.replaced);
        seated.chain(replaced.filter(move |seat| named(seat)))
    }
}

impl Match {
    /// The tickets with which it began.
    pub(super) fn founders(&self) -> &[Arc<Ticket>] {
        let later = self.turnover.as_ref().map_or(0, |turnover| turnover.newcomers);
        &self.tickets[..self.tickets.len() - later]
    }

    fn revision(&self) -> u32 {
        (self.tickets.len() - self.founders().len()) as u32
    }

    /// The match as `view` shows it after a backfill, if `find` has each ticket that is new to it.
    pub(super) fn refilled(
        &self,
        view: &wire::Match,
        find: impl Fn(&str) -> Option<Arc<Ticket>>,
    ) -> Option<Self> {
        let mut tickets = self.tickets.to_vec();
        let (seats, roles) = seats_in(view, &mut tickets, find)?;
        let Turnover { mut replaced, .. } = self.turnover.as_deref().cloned().unwrap_or_default();
        let kept = |old: &Seat| {
            seats.iter().any(|seat| (seat.ticket, seat.member) == (old.ticket, old.member))
        };
        replaced.extend(self.seats.iter().filter(|old| !kept(old)));
        let newcomers = tickets.len() - self.founders().len();
        Some(Self {
            venue: Arc::new(Venue { roles, ..Venue::clone(&self.venue) }),
            tickets: tickets.into(),
            seats,
            bots: bots_in(view),
            turnover: Some(Box::new(Turnover { newcomers, replaced })),
            ..self.clone()
        })
    }
}
