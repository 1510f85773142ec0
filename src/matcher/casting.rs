//! Gives every player of a growing group a team and a role, as near to their favourites as can be.
//!
//! A **slot** is one role on one team. A newcomer takes the cheapest chain of moves that ends in a
//! slot with room, which keeps the whole casting the cheapest there is for its parties' teams.
//! A party's members stay on their team, and a lone player may move to any.

use super::load::Load;
use crate::model::{Choices, Quota};

const UNREACHED: i16 = i16::MAX;

#[derive(Default)]
pub struct Casting {
    roles: usize,
    /// The seats of each slot when the group was empty, and those that are free now.
    seats: Vec<u8>,
    free: Vec<u8>,
    players: Vec<Player>,
    /// Each change to a player's slot, with the slot before, so that it can be undone.
    moves: Vec<(usize, Option<usize>)>,
    /// For each slot, the cost of the cheapest chain found to it, and who moves into it last.
    chains: Vec<(i16, usize)>,
    /// Roles in which no chain can make room, a bit each. Adding players cannot change that.
    full: u32,
}

#[derive(Clone, Copy)]
struct Player {
    choices: Choices,
    in_party: bool,
    slot: Option<usize>,
}

/// A point to return to.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    players: usize,
    moves: usize,
    full: u32,
}

/// Any other role costs more than the step from one to the next, because first choices count most.
fn cost(choices: &Choices, rank: usize) -> i16 {
    if rank == 0 || choices.indifferent { 0 } else { 3 + rank as i16 }
}

impl Casting {
    /// The players in `seated` hold seats that cannot be given out.
    pub fn reset(&mut self, quotas: &[Quota], teams: usize, seated: &[Load]) {
        self.roles = quotas.len();
        self.seats.clear();
        for team in 0..teams {
            let held = |role| seated.get(team).map_or(0, |load| load.lineup.count(role));
            let left =
                |(role, quota): (usize, &Quota)| quota.seats.saturating_sub(held(role)) as u8;
            self.seats.extend(quotas.iter().enumerate().map(left));
        }
        self.free.clone_from(&self.seats);
        self.players.clear();
        self.moves.clear();
        self.full = 0;
    }

    pub fn mark(&self) -> Mark {
        Mark { players: self.players.len(), moves: self.moves.len(), full: self.full }
    }

    pub fn undo(&mut self, mark: Mark) {
        while self.moves.len() > mark.moves {
            let (player, slot) = self.moves.pop().expect("there are moves");
            self.place(player, slot);
        }
        self.players.truncate(mark.players);
        self.full = mark.full;
    }

    pub fn has_full_roles(&self) -> bool {
        self.full != 0
    }

    /// Whether a player is already known to fit nowhere.
    pub fn has_no_room_for(&self, choices: &Choices) -> bool {
        choices.roles.iter().all(|role| self.full >> role & 1 == 1)
    }

    /// Adds a player, on a party's team or alone on any. After a failure, only `undo` may follow
    /// for a party.
    pub fn push(&mut self, choices: Choices, team: Option<usize>) -> bool {
        self.players.push(Player { choices, in_party: team.is_some(), slot: None });
        let cast = self.cast(self.players.len() - 1, team);
        if !cast {
            self.players.pop();
        }
        cast
    }

    /// Casts everyone again, with each party's members on the team given for them.
    pub fn recast(&mut self, teams: impl Iterator<Item = usize>) -> bool {
        self.full = 0;
        (0..self.players.len()).for_each(|player| self.shift(player, None));
        teams
            .take(self.players.len())
            .enumerate()
            .all(|(player, team)| self.cast(player, self.players[player].in_party.then_some(team)))
    }

    /// A player's team and role.
    pub fn seat(&self, player: usize) -> (usize, u8) {
        let slot = self.players[player].slot.expect("everyone is cast");
        (slot / self.roles, (slot % self.roles) as u8)
    }

    /// How many players are not in their favourite role.
    pub fn disappointed(&self) -> usize {
        (0..self.players.len()).filter(|&player| self.cost_now(player) > 0).count()
    }

    fn cost_now(&self, player: usize) -> i16 {
        let (choices, role) = (&self.players[player].choices, self.seat(player).1);
        cost(choices, choices.roles.iter().position(|&choice| choice == role).unwrap_or(0))
    }

    fn cast(&mut self, player: usize, team: Option<usize>) -> bool {
        let choices = self.players[player].choices;
        if self.has_no_room_for(&choices) {
            return false;
        }
        let favourites =
            &choices.roles[..if choices.indifferent { choices.roles.len() } else { 1 }];
        let slots = favourites.iter().flat_map(|&role| self.slots(role, team));
        if let Some(slot) = self.emptiest(slots.filter(|&slot| self.free[slot] > 0)) {
            self.shift(player, Some(slot));
            return true;
        }
        self.find_chains(player, team);
        let open = (0..self.free.len()).filter(|&slot| self.free[slot] > 0);
        let cheapest = open.clone().map(|slot| self.chains[slot].0).min();
        let ends = open.filter(|&slot| Some(self.chains[slot].0) == cheapest);
        let mut next = self.emptiest(ends).filter(|_| cheapest != Some(UNREACHED));
        if next.is_none() {
            let reached =
                |role| self.slots(role, None).all(|slot| self.chains[slot].0 != UNREACHED);
            let roles = (0..self.roles as u8).filter(|&role| reached(role));
            self.full |= roles.fold(0, |full, role| full | 1 << role);
            return false;
        }
        while let Some(slot) = next {
            let mover = self.chains[slot].1;
            next = self.players[mover].slot;
            self.shift(mover, Some(slot));
        }
        true
    }

    /// Bellman and Ford's shortest paths, from a player who has no slot.
    fn find_chains(&mut self, player: usize, team: Option<usize>) {
        self.chains.clear();
        self.chains.resize(self.free.len(), (UNREACHED, 0));
        // The cheapest offer yet to every team's slot of a role, which a dearer one need not repeat.
        let mut offers = [UNREACHED; crate::model::limits::ROLES];
        let mut relax = |this: &mut Self, mover: usize, team: Option<usize>, so_far: i16| {
            let (choices, mut changed) = (this.players[mover].choices, false);
            for (rank, &role) in choices.roles.iter().enumerate() {
                let (total, offer) =
                    (so_far + cost(&choices, rank), &mut offers[usize::from(role)]);
                if total >= *offer {
                    continue;
                }
                *offer = if team.is_none() { total } else { *offer };
                for slot in this.slots(role, team) {
                    if total < this.chains[slot].0 {
                        (this.chains[slot], changed) = ((total, mover), true);
                    }
                }
            }
            changed
        };
        let mut changed = relax(self, player, team, 0);
        while std::mem::take(&mut changed) {
            for mover in 0..self.players.len() {
                let Player { in_party, slot: Some(slot), .. } = self.players[mover] else {
                    continue;
                };
                if self.chains[slot].0 != UNREACHED {
                    let so_far = self.chains[slot].0 - self.cost_now(mover);
                    changed |= relax(self, mover, in_party.then_some(slot / self.roles), so_far);
                }
            }
        }
    }

    fn slots(&self, role: u8, team: Option<usize>) -> impl Iterator<Item = usize> + use<> {
        let roles = self.roles;
        let teams = team.map_or(0..self.free.len() / roles, |team| team..team + 1);
        teams.map(move |team| team * roles + usize::from(role))
    }

    /// The slot whose team has the most free seats, so that a match with bots is shared evenly.
    fn emptiest(&self, slots: impl Iterator<Item = usize>) -> Option<usize> {
        let team = |slot: usize| &self.free[slot - slot % self.roles..][..self.roles];
        slots.max_by_key(|&slot| team(slot).iter().sum::<u8>())
    }

    fn shift(&mut self, player: usize, slot: Option<usize>) {
        self.moves.push((player, self.players[player].slot));
        self.place(player, slot);
    }

    fn place(&mut self, player: usize, slot: Option<usize>) {
        if let Some(left) = std::mem::replace(&mut self.players[player].slot, slot) {
            self.free[left] += 1;
        }
        if let Some(taken) = slot {
            self.free[taken] -= 1;
        }
    }
}
