//! Gathers one match around a seed.
//!
//! 1. Shortlist the seed's nearest neighbours of each party size that would play with it.
//! 2. Rank them by distance, less a credit for time waited.
//! 3. Take them in that order while the terms hold and the parties fit, and back out of dead ends.
//! 4. If neighbours refused each other and more are in reach, try again with a longer shortlist.
//!
//! Every search is paid for in steps, so a round's work is bounded whatever the pool holds.

use super::packing::Packing;
use super::pool::Pool;
use super::terms::Terms;
use crate::model::Queue;

/// Rating points of distance that a second of waiting makes up for.
const CREDIT_PER_SECOND: f64 = 1.0;
/// Neighbours shortlisted beyond those needed, so that the credit has some to choose from.
const SPARE: usize = 2;
/// Every seed may take this many steps for each seat.
const STEPS_PER_SEAT: usize = 12;
/// Further steps that a round's seeds share: a few milliseconds.
const RESERVE: usize = 1 << 18;
/// The most of those that one seed may use.
const RESERVE_PER_SEED: usize = 1 << 12;

#[derive(Default)]
pub struct Search {
    /// Ranks and places in the pool, best first.
    shortlist: Vec<(f64, usize)>,
    group: Vec<usize>,
    packing: Packing,
    /// The party sizes that have led to a dead end from the current group or a part of it.
    barred: Vec<usize>,
    /// How often the terms have turned a neighbour away.
    refusals: usize,
    steps: usize,
    reserve: usize,
}

impl Search {
    pub fn start_round(&mut self) {
        self.reserve = RESERVE;
    }

    /// The places in the pool of the match last gathered.
    pub fn group(&self) -> &[usize] {
        &self.group
    }

    pub fn packing(&self) -> &Packing {
        &self.packing
    }

    pub fn gather(&mut self, seed: usize, pool: &Pool, queue: &Queue) -> bool {
        self.packing.reset(queue);
        let loan = self.reserve.min(RESERVE_PER_SEED);
        self.steps = STEPS_PER_SEAT * self.packing.vacant() + loan;
        self.group.clear();
        self.group.push(seed);
        let found = self.packing.push(pool.entries[seed].size) && self.complete(seed, pool);
        self.reserve -= loan.saturating_sub(self.steps);
        found
    }

    fn complete(&mut self, seed: usize, pool: &Pool) -> bool {
        let mut depth = 1;
        loop {
            let more = self.draw_shortlist(seed, depth, pool);
            self.refusals = 0;
            self.barred.clear();
            // Half of the steps are kept for the longer shortlist.
            let kept = if more { self.steps / 2 } else { 0 };
            self.steps -= kept;
            let found = self.extend(0, &pool.entries[seed].terms, pool);
            self.steps += kept;
            if found || !more || self.refusals == 0 || self.steps == 0 {
                return found;
            }
            depth *= 4;
        }
    }

    /// Says whether it left anyone out for want of room.
    fn draw_shortlist(&mut self, seed: usize, depth: usize, pool: &Pool) -> bool {
        let (entry, vacant) = (&pool.entries[seed], self.packing.vacant());
        let distance = |at: Option<usize>| {
            at.map_or(f64::INFINITY, |at| (pool.entries[at].rating - entry.rating).abs())
        };
        let mut more = false;
        self.shortlist.clear();
        for &size in pool.sizes.iter().filter(|&&size| size <= vacant) {
            let lane = &pool.lanes[size];
            let (mut below, mut above) = (lane.below(seed), lane.above(seed));
            let mut wanted = (vacant / size + SPARE) * depth;
            while wanted > 0 {
                let (down, up) = (distance(below), distance(above));
                let nearest = if down <= up { below } else { above };
                let Some(at) = nearest.filter(|_| down.min(up) <= entry.terms.band()) else {
                    break;
                };
                if down <= up {
                    below = lane.below(at);
                } else {
                    above = lane.above(at);
                }
                let other = &pool.entries[at];
                if entry.terms.and(&other.terms).hold() {
                    let credit = CREDIT_PER_SECOND * f64::from(other.waited);
                    self.shortlist.push((down.min(up) - credit, at));
                    wanted -= 1;
                } else if !self.spend(1) {
                    break;
                }
            }
            more |= wanted == 0;
        }
        self.shortlist.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        more
    }

    /// Fills the vacant seats from the shortlist, starting at `from`.
    fn extend(&mut self, from: usize, terms: &Terms, pool: &Pool) -> bool {
        if self.packing.vacant() == 0 {
            return true;
        }
        let barred = self.barred.len();
        for next in from..self.shortlist.len() {
            let at = self.shortlist[next].1;
            let entry = &pool.entries[at];
            if entry.size > self.packing.vacant() || self.barred.contains(&entry.size) {
                continue;
            }
            if !self.spend(1) {
                break;
            }
            let together = terms.and(&entry.terms);
            if !together.hold() {
                self.refusals += 1;
                continue;
            }
            let refusals = self.refusals;
            if self.packing.push(entry.size) {
                self.group.push(at);
                if self.extend(next + 1, &together, pool) {
                    return true;
                }
                self.group.pop();
                self.packing.pop();
            }
            // Only sizes were at fault, so another party of this size would fare no better.
            if self.refusals == refusals {
                self.barred.push(entry.size);
            }
            if !self.has_supply(next + 1, terms, pool) {
                break;
            }
        }
        self.barred.truncate(barred);
        false
    }

    /// Whether the rest of the shortlist has enough willing players for the vacant seats.
    fn has_supply(&mut self, from: usize, terms: &Terms, pool: &Pool) -> bool {
        let mut supply = 0;
        for &(_, at) in &self.shortlist[from..] {
            let entry = &pool.entries[at];
            if self.barred.contains(&entry.size) {
                continue;
            }
            if terms.and(&entry.terms).hold() {
                supply += entry.size;
            } else {
                self.refusals += 1;
            }
            if supply >= self.packing.vacant() {
                return true;
            }
        }
        false
    }

    fn spend(&mut self, steps: usize) -> bool {
        let affordable = steps <= self.steps;
        self.steps = self.steps.saturating_sub(steps);
        affordable
    }
}
