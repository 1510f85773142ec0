//! Splits a match into the fairest teams that its parties allow.
//!
//! The one move is to deal the tickets of two teams again, trying every way. That is exact for two
//! teams with up to [`HAND`] tickets between them. In a larger match, the strongest and the weakest
//! team repeat it with the others until neither gains.

use smallvec::SmallVec;

use super::packing::Packing;
use super::pool::Pool;
use crate::model::Queue;

/// Tickets dealt at once. Each one more doubles the work.
const HAND: usize = 12;
/// A deal must narrow a gap by this many rating points, so that rounding cannot cause a cycle.
const GAIN: f64 = 1e-6;
/// Deals for each ticket, after which a large match is left as it is.
const DEALS_PER_TICKET: usize = 3;

#[derive(Default)]
pub struct Balance {
    tickets: Vec<Ticket>,
    teams: Vec<Load>,
    /// The load of each subset of a hand.
    subsets: Vec<Load>,
    /// Where the next hand starts among the tickets.
    cut: usize,
}

struct Ticket {
    load: Load,
    team: usize,
}

/// What some tickets add up to.
#[derive(Clone, Copy, Default)]
struct Load {
    players: usize,
    strength: f64,
}

impl Load {
    fn plus(self, other: Self) -> Self {
        Self { players: self.players + other.players, strength: self.strength + other.strength }
    }

    fn minus(self, other: Self) -> Self {
        Self { players: self.players - other.players, strength: self.strength - other.strength }
    }

    fn mean(self) -> f64 {
        self.strength / self.players as f64
    }
}

impl Balance {
    /// The team of each ticket in `group`.
    pub fn split(
        &mut self,
        group: &[usize],
        packing: &Packing,
        pool: &Pool,
        queue: &Queue,
    ) -> impl Iterator<Item = u8> + use<'_> {
        let origin = pool.entries[group[0]].rating;
        self.teams.clear();
        self.teams.resize(queue.teams.len(), Load::default());
        self.tickets.clear();
        self.cut = 0;
        for (&at, team) in group.iter().zip(packing.teams()) {
            let entry = &pool.entries[at];
            let strength = (entry.rating - origin) * entry.size as f64;
            let load = Load { players: entry.size, strength };
            self.teams[team] = self.teams[team].plus(load);
            self.tickets.push(Ticket { load, team });
        }
        if self.teams.len() == 2 && group.len() <= HAND {
            self.deal(0, 1);
        } else if self.teams.len() < group.len() {
            self.level();
        }
        self.tickets.iter().map(|ticket| ticket.team as u8)
    }

    fn level(&mut self) {
        let mut order: SmallVec<[usize; 16]> = (0..self.teams.len()).collect();
        let mut deals = (DEALS_PER_TICKET * self.tickets.len()).min(8 * order.len() * order.len());
        loop {
            order.sort_by(|&a, &b| self.teams[a].mean().total_cmp(&self.teams[b].mean()));
            let last = order.len() - 1;
            let pairs = (0..last).flat_map(|step| [(0, last - step), (step, last)]).skip(1);
            let gained = pairs.take(deals).any(|(weak, strong)| {
                deals -= 1;
                self.deal(order[weak], order[strong])
            });
            if !gained {
                return;
            }
        }
    }

    /// Deals a hand of two teams' tickets between them, and says whether that narrowed their gap.
    fn deal(&mut self, first: usize, second: usize) -> bool {
        let count = self.tickets.len();
        let mut hand: SmallVec<[usize; HAND]> = SmallVec::new();
        let (mut kept, mut held) = (self.teams[first], [0, 0]);
        let small = self.tickets.iter().filter(|t| t.team == first || t.team == second).count();
        for at in (self.cut..count).chain(0..self.cut) {
            let ticket = &self.tickets[at];
            let side = usize::from(ticket.team == second);
            let in_play = ticket.team == first || ticket.team == second;
            if in_play && (small <= HAND || held[side] < HAND / 2 - 1) {
                held[side] += 1;
                hand.push(at);
            }
        }
        self.cut = (hand[hand.len() - 1] + 1) % count;
        // Between equal teams that are dealt whole, every deal has a mirror image.
        if small <= HAND && self.teams[first].players == self.teams[second].players {
            hand.pop();
        }
        for &at in hand.iter().filter(|&&at| self.tickets[at].team == first) {
            kept = kept.minus(self.tickets[at].load);
        }
        self.subsets.clear();
        self.subsets.push(kept);
        for &at in &hand {
            let (load, len) = (self.tickets[at].load, self.subsets.len());
            self.subsets.extend_from_within(..);
            self.subsets[len..].iter_mut().for_each(|subset| *subset = subset.plus(load));
        }
        let (before, both) = (self.teams[first], self.teams[first].plus(self.teams[second]));
        let fair = both.mean() * before.players as f64;
        let (mut best, mut least) = (None, (before.strength - fair).abs() - GAIN);
        for (subset, load) in self.subsets.iter().enumerate() {
            let excess = (load.strength - fair).abs();
            if (load.players == before.players) & (excess < least) {
                (best, least) = (Some(subset), excess);
            }
        }
        let Some(subset) = best else { return false };
        for (bit, &at) in hand.iter().enumerate() {
            self.tickets[at].team = if subset >> bit & 1 == 1 { first } else { second };
        }
        self.teams[first] = self.subsets[subset];
        self.teams[second] = both.minus(self.subsets[subset]);
        true
    }
}
