//! Gives every player of a growing group a team and a role, as near to their favourites as can be.
//!
//! A **slot** is one role on one team. A newcomer takes the cheapest chain of moves that ends in a
//! slot with room, which keeps the whole casting the cheapest there is for its parties' teams.
//! A party's members stay on their team, and a lone player may move to any.

use super::load::Load;
use crate::model::{Choices, Quota, limits};

const UNREACHED: i16 = i16::MAX;

#[derive(Default)]
pub struct Casting {
    roles: usize,
    /// Each slot's team and role.
    places: Vec<(u8, u8)>,
    /// The seats of each slot when the group was empty, and those that are free now.
    seats: Vec<u8>,
    free: Vec<u8>,
    /// Each team's free seats.
    room: Vec<u8>,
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
    /// Of its role there.
    cost: i16,
}

/// What a dearer chain need not repeat.
struct Offers {
    /// The cheapest yet to every team's slot of each role.
    roles: [i16; limits::ROLES],
    /// The cheapest yet to a slot with room.
    finished: i16,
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
        self.places.clear();
        for team in 0..teams {
            let held = |role| seated.get(team).map_or(0, |load| load.lineup.count(role));
            let left =
                |(role, quota): (usize, &Quota)| quota.seats.saturating_sub(held(role)) as u8;
            self.places.extend((0..quotas.len()).map(|role| (team as u8, role as u8)));
            self.seats.extend(quotas.iter().enumerate().map(left));
        }
        self.free.clone_from(&self.seats);
        self.room.clear();
        self.room.extend(self.seats.chunks(self.roles).map(|team| team.iter().sum::<u8>()));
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
        self.players.push(Player { choices, in_party: team.is_some(), slot: None, cost: 0 });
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
        (self.team(slot), self.places[slot].1)
    }

    /// How many players are not in their favourite role.
    pub fn disappointed(&self) -> usize {
        self.players.iter().filter(|player| player.cost > 0).count()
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
        let cheapest = self.find_chains(player, team);
        let ends = (0..self.free.len())
            .filter(|&slot| self.chains[slot].0 == cheapest && self.free[slot] > 0);
        let mut next = self.emptiest(ends).filter(|_| cheapest != UNREACHED);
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

    /// Bellman and Ford's shortest paths, from a player who has no slot. The casting is already the
    /// cheapest, so no chain gets cheaper on its way to a slot with room. One that is as dear as a
    /// finished chain is therefore dropped. Returns the cost of the cheapest that finishes.
    fn find_chains(&mut self, player: usize, team: Option<usize>) -> i16 {
        self.chains.clear();
        self.chains.resize(self.free.len(), (UNREACHED, 0));
        let mut offers = Offers { roles: [UNREACHED; limits::ROLES], finished: UNREACHED };
        let mut changed = self.relax(player, team, 0, &mut offers);
        while std::mem::take(&mut changed) {
            for mover in 0..self.players.len() {
                let Player { in_party, slot: Some(slot), cost, .. } = self.players[mover] else {
                    continue;
                };
                if self.chains[slot].0 < offers.finished {
                    let team = in_party.then(|| self.team(slot));
                    changed |= self.relax(mover, team, self.chains[slot].0 - cost, &mut offers);
                }
            }
        }
        offers.finished
    }

    /// Extends a chain by each move that one player could make. Says whether any was an improvement.
    fn relax(
        &mut self,
        mover: usize,
        team: Option<usize>,
        so_far: i16,
        offers: &mut Offers,
    ) -> bool {
        let (choices, mut changed) = (&self.players[mover].choices, false);
        for (rank, &role) in choices.roles.iter().enumerate() {
            let (total, offer) =
                (so_far + cost(choices, rank), &mut offers.roles[usize::from(role)]);
            if total > offers.finished {
                break;
            }
            if total >= *offer {
                continue;
            }
            *offer = if team.is_none() { total } else { *offer };
            for slot in self.slots(role, team) {
                if total < self.chains[slot].0 {
                    (self.chains[slot], changed) = ((total, mover), true);
                    offers.finished = if self.free[slot] > 0 { total } else { offers.finished };
                }
            }
        }
        changed
    }

    fn slots(&self, role: u8, team: Option<usize>) -> impl Iterator<Item = usize> + use<> {
        let roles = self.roles;
        let teams = team.map_or(0..self.room.len(), |team| team..team + 1);
        teams.map(move |team| team * roles + usize::from(role))
    }

    /// The slot whose team has the most free seats, so that a match with bots is shared evenly.
    fn emptiest(&self, slots: impl Iterator<Item = usize>) -> Option<usize> {
        slots.max_by_key(|&slot| self.room[self.team(slot)])
    }

    fn team(&self, slot: usize) -> usize {
        self.places[slot].0.into()
    }

    fn shift(&mut self, player: usize, slot: Option<usize>) {
        self.moves.push((player, self.players[player].slot));
        self.place(player, slot);
    }

    fn place(&mut self, player: usize, slot: Option<usize>) {
        if let Some(left) = std::mem::replace(&mut self.players[player].slot, slot) {
            self.free[left] += 1;
            let team = self.team(left);
            self.room[team] += 1;
        }
        if let Some(taken) = slot {
            self.free[taken] -= 1;
            let team = self.team(taken);
            self.room[team] -= 1;
            let (player, role) = (&mut self.players[player], self.places[taken].1);
            let rank = player.choices.roles.iter().position(|&choice| choice == role);
            player.cost = cost(&player.choices, rank.unwrap_or(0));
        }
    }
}
