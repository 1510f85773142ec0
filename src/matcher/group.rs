//! A match being put together, which grows and shrinks at its end and is always seatable.

use std::iter::repeat_n;

use super::Roles;
use super::backfill::Vacancy;
use super::balance::Balance;
use super::casting::{Casting, Mark};
use super::load::Load;
use super::packing::Packing;
use super::pool::Pool;
use super::sieve::Welcome;
use super::vetoes::Vetoes;
use crate::model::{Choices, Scale};

/// Teams on which a party tries its roles before the other parties are moved.
const TEAMS_TRIED: usize = 4;

#[derive(Default)]
pub struct Group {
    /// Places in the pool.
    pub places: Vec<usize>,
    teams: usize,
    /// The players of a running match, by team.
    seated: Vec<Load>,
    packing: Packing,
    /// Used if the queue has roles.
    casting: Casting,
    marks: Vec<Mark>,
    /// Used if the pool has a sieve, unless `reads_tickets`.
    welcome: Welcome,
    /// Used if `reads_tickets`: for a running match, and in a picky pool with no sieve.
    vetoes: Vetoes,
    reads_tickets: bool,
    balance: Balance,
}

pub enum Misfit {
    /// No party of this size would fit.
    Size,
    Rules,
}

/// A ticket of the pool, with its place in a match.
#[derive(Clone)]
pub struct Seat {
    pub at: usize,
    pub team: usize,
    pub roles: Roles,
}

impl Group {
    pub fn start_round(&mut self, pool: &Pool) {
        self.places.clear();
        self.welcome.start_round(if pool.sieve.is_some() { pool.entries.len() } else { 0 });
    }

    pub fn reset(&mut self, scale: Scale, vacancy: Option<&Vacancy>, pool: &Pool) {
        let queue = pool.queue;
        if let Some(sieve) = pool.sieve.as_ref().filter(|_| !self.reads_tickets) {
            self.places.iter().for_each(|&at| self.welcome.pop(at, sieve));
        }
        self.places.clear();
        self.marks.clear();
        self.teams = scale.teams;
        self.seated.clear();
        self.seated.extend(vacancy.iter().flat_map(|vacancy| &vacancy.loads));
        let held = |team| self.seated.get(team).map_or(0, |load: &Load| load.players);
        let sizes = scale.sizes(&queue.teams).enumerate();
        self.packing.reset(sizes.map(|(team, size)| size.saturating_sub(held(team))));
        if !queue.format.roles.is_empty() {
            self.casting.reset(&queue.format.roles, scale.teams, &self.seated);
        }
        self.reads_tickets = (pool.picky && pool.sieve.is_none()) || vacancy.is_some();
        if self.reads_tickets {
            self.vetoes.reset(vacancy, &queue.format);
        }
    }

    pub fn vacant(&self) -> usize {
        self.packing.vacant()
    }

    pub fn seated(&self) -> &[Load] {
        &self.seated
    }

    /// How many players are not in their favourite role.
    pub fn disappointed(&self) -> usize {
        self.casting.disappointed()
    }

    /// False if a veto keeps the ticket out, or its roles are known to be taken.
    pub fn admits(&self, at: usize, pool: &Pool) -> bool {
        if self.casting.has_full_roles()
            && pool.choices(at).iter().any(|member| self.casting.has_no_room_for(member))
        {
            false
        } else if self.reads_tickets {
            self.vetoes.admits(&pool.entries[at].listing.ticket, &pool.queue.format)
        } else {
            pool.sieve.as_ref().is_none_or(|sieve| self.welcome.admits(at, sieve))
        }
    }

    /// Adds a ticket that the group admits.
    pub fn push(&mut self, at: usize, pool: &Pool) -> Result<(), Misfit> {
        let (listing, queue) = (pool.entries[at].listing, pool.queue);
        if !self.packing.push(listing.size.into()) {
            return Err(Misfit::Size);
        }
        if !queue.format.roles.is_empty() {
            let mark = self.casting.mark();
            if !self.cast(pool.choices(at), pool) {
                self.packing.pop();
                return Err(Misfit::Rules);
            }
            self.marks.push(mark);
        }
        if self.reads_tickets {
            self.vetoes.push(&listing.ticket, &queue.format);
        } else if let Some(sieve) = &pool.sieve {
            self.welcome.push(at, sieve);
        }
        self.places.push(at);
        Ok(())
    }

    pub fn pop(&mut self, pool: &Pool) {
        let at = self.places.pop().expect("a pop follows a push");
        self.packing.pop();
        if let Some(mark) = self.marks.pop() {
            self.casting.undo(mark);
        }
        if self.reads_tickets {
            self.vetoes.pop(&pool.entries[at].listing.ticket);
        } else if let Some(sieve) = &pool.sieve {
            self.welcome.pop(at, sieve);
        }
    }

    /// Finds roles for the ticket that was packed last. A failure changes nothing.
    fn cast(&mut self, members: &[Choices], pool: &Pool) -> bool {
        let (casting, packing) = (&mut self.casting, &self.packing);
        if let [alone] = members {
            return casting.push(*alone, None);
        }
        let (mark, packed) = (casting.mark(), packing.last_team());
        let join = |casting: &mut Casting, team| {
            let joined = members.iter().all(|&member| casting.push(member, Some(team)));
            if !joined {
                casting.undo(mark);
            }
            joined
        };
        let mut teams = (packed..self.teams).chain(0..packed).take(TEAMS_TRIED);
        if teams.any(|team| join(casting, team)) {
            return true;
        }
        let sizes = self.places.iter().map(|&at| pool.entries[at].size());
        let teams = sizes.zip(packing.teams()).flat_map(|(size, team)| repeat_n(team, size));
        let moved = packing.moved_others() && casting.recast(teams) && join(casting, packed);
        if !moved {
            casting.undo(mark);
        }
        moved
    }

    /// Writes the fairest seating into `seats`, and returns the teams that it makes.
    pub fn seat(&mut self, pool: &Pool, company_weight: f64, seats: &mut Vec<Seat>) -> &[Load] {
        seats.clear();
        self.balance.tickets.clear();
        let mut cast = 0;
        for (&at, mut team) in self.places.iter().zip(self.packing.teams()) {
            let (listing, mut roles) = (pool.entries[at].listing, Roles::new());
            if !pool.queue.format.roles.is_empty() {
                team = self.casting.seat(cast).0;
                let players = cast..cast + usize::from(listing.size);
                cast = players.end;
                roles.extend(players.map(|player| self.casting.seat(player).1));
            }
            self.balance.tickets.push((Load::of(listing, &roles, pool.queue), team));
            seats.push(Seat { at, team, roles });
        }
        self.balance.split(self.teams, &self.seated, company_weight);
        seats.iter_mut().zip(&self.balance.tickets).for_each(|(seat, dealt)| seat.team = dealt.1);
        &self.balance.teams
    }
}
