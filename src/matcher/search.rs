//! Gathers one match, around a ticket or into a running match.
//!
//! 1. Shortlist the nearest tickets of each party size that would play there.
//! 2. Rank them by distance, plus what is held against them, less a credit for time waited.
//! 3. Take them in that order while the rules hold, and back out of dead ends.
//! 4. If they refused each other and more are in reach, try again with a longer shortlist.
//!
//! Every search is paid for in steps, so a round's work is bounded whatever the pool holds.

use super::backfill::Vacancy;
use super::group::{Group, Misfit, Seat};
use super::huddle::{self, Huddles};
use super::load::{self, gap};
use super::pool::{Entry, Pool};
use super::terms::Terms;
use crate::cache::prefetch;
use crate::model::{Label, Scale};

/// Rating points of distance that a second of waiting makes up for, under a band.
const CREDIT_PER_SECOND: f64 = 1.0;
/// Seconds of waiting that a role other than the favourite is as bad as.
const DISAPPOINTMENT_SECONDS: f64 = 3.0;
/// Tickets shortlisted beyond those needed, so that there is a choice.
const SPARE: usize = 2;
/// Every search may take this many steps for each seat.
const STEPS_PER_SEAT: usize = 12;
/// Further steps that a round's searches share: a few milliseconds.
const RESERVE: usize = 1 << 17;
/// The most of those that one search may use.
const RESERVE_PER_SEARCH: usize = 1 << 12;
/// Tickets that looking ahead may pass before each costs a step.
const FREE_LOOKS: usize = 24;
/// The steps that splitting a match into teams costs, for each ticket.
const STEPS_PER_SEATING: usize = 4;
/// The steps that valuing a match among its neighbours takes from the reserve, for each seat.
const STEPS_PER_VALUATION: usize = 6;

/// What to look for.
#[derive(Clone, Copy)]
pub struct Quest<'a> {
    pub start: Start<'a>,
    /// The terms of the ticket or the match.
    pub terms: Terms,
    /// The farthest that a ticket may be from the middle of those.
    pub reach: f64,
    pub scale: Scale,
    pub aim: Aim,
}

#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// A place in the pool.
    Seed(usize),
    Running(&'a Vacancy, Label),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// Every seat.
    Full,
    /// As many seats as can be had.
    Partial,
    /// Every seat, for less than the tickets are worth. Unless it is urgent, the seed is the lowest.
    Saving {
        wait_price: f64,
        /// Looks on for the match that saves most, unless it has one that is plainly good.
        choosy: bool,
    },
}

impl Aim {
    /// Above one if the seed's match is valued among its neighbours.
    pub fn headroom(self, seed: &Entry, pool: &Pool) -> f64 {
        let Self::Saving { wait_price, choosy: true } = self else { return 1.0 };
        let round = wait_price * pool.queue.tick.as_secs_f64();
        let lasting = seed.usual >= huddle::FEWEST_ROUNDS * round;
        if lasting && huddle::applies_to(pool.queue) { huddle::HEADROOM } else { 1.0 }
    }
}

/// A match that a search found.
#[derive(Clone, Default)]
pub struct Found {
    pub seats: Vec<Seat>,
    /// What the match saves its players, in rating points, if that was the aim.
    pub saving: f64,
    /// Whether it costs less than one more round of waiting, so that no other need be compared.
    pub bargain: bool,
}

#[derive(Default)]
pub struct Search {
    pub found: Found,
    group: Group,
    huddles: Huddles,
    /// Ranks and places in the pool, best first.
    shortlist: Vec<(f64, usize)>,
    /// The greatest worth on it.
    top_worth: f64,
    /// The most that a match may be worth, as a multiple of its tickets' own worths.
    headroom: f64,
    seats: usize,
    seating: Vec<Seat>,
    /// The party sizes that have led to a dead end from the current group or a part of it.
    barred: Vec<usize>,
    /// How often a ticket or a match has been turned away for anything but its size.
    refusals: usize,
    steps: usize,
    reserve: usize,
}

/// What the group so far agrees to, and is worth.
#[derive(Clone, Copy)]
struct Sum {
    terms: Terms,
    worth: f64,
}

impl Sum {
    fn and(&self, entry: &Entry) -> Self {
        let worth = self.worth + entry.worth * entry.size() as f64;
        Self { terms: self.terms.and(&entry.terms), worth }
    }
}

impl Search {
    pub fn start_round(&mut self, pool: &Pool) {
        self.group.start_round(pool);
        self.reserve = RESERVE;
    }

    pub fn has_reserve(&self) -> bool {
        self.reserve > 0
    }

    /// Says whether it found a match, which is then in `found`.
    pub fn gather(&mut self, quest: &Quest, pool: &Pool) -> bool {
        (self.found.saving, self.found.bargain) = (0.0, false);
        self.found.seats.clear();
        let mut sum = Sum { terms: quest.terms, worth: 0.0 };
        match quest.start {
            Start::Running(vacancy, _) => self.group.reset(quest.scale, Some(vacancy), pool),
            Start::Seed(_) => self.group.reset(quest.scale, None, pool),
        }
        self.seats = self.group.vacant();
        self.headroom = 1.0;
        if let Start::Seed(seed) = quest.start {
            self.headroom = quest.aim.headroom(&pool.entries[seed], pool);
            sum = sum.and(&pool.entries[seed]);
            if !sum.terms.hold() || self.group.push(seed, pool).is_err() {
                return false;
            }
        }
        // A saving that is hard to find now will be looked for again, from other seeds too.
        let last_chance = matches!(quest.start, Start::Seed(at) if pool.entries[at].last_round);
        let patient = last_chance || !matches!(quest.aim, Aim::Saving { .. });
        let loan = if patient { self.reserve.min(RESERVE_PER_SEARCH) } else { 0 };
        self.steps = STEPS_PER_SEAT * self.seats + loan;
        for depth in std::iter::successors(Some(1), |depth| Some(depth * 4)) {
            let more = self.draw_shortlist(quest, depth, pool);
            self.refusals = 0;
            self.barred.clear();
            // Half of the steps are kept for the longer shortlist.
            let kept = if more { self.steps / 2 } else { 0 };
            self.steps -= kept;
            self.extend(0, &sum, quest, pool);
            self.steps += kept;
            if !self.found.seats.is_empty() || !more || self.refusals == 0 || self.steps <= 1 {
                break;
            }
        }
        let spent = STEPS_PER_SEAT * self.seats + loan - self.steps;
        self.reserve = self.reserve.saturating_sub(spent.saturating_sub(2 * self.seats));
        !self.found.seats.is_empty()
    }

    /// Says whether it left anyone out for want of room.
    fn draw_shortlist(&mut self, quest: &Quest, depth: usize, pool: &Pool) -> bool {
        let middle = quest.terms.low.midpoint(quest.terms.high);
        let (place, centre) = match quest.start {
            Start::Seed(seed) => (seed, (pool.entries[seed].class, middle)),
            Start::Running(_, class) => {
                let below = |entry: &Entry| (entry.class, entry.rating()) < (class, middle);
                (pool.entries.partition_point(below), (class, middle))
            }
        };
        let (vacant, mut more) = (self.group.vacant(), false);
        self.shortlist.clear();
        self.top_worth = 0.0;
        for (size, lane) in pool.lanes.iter().filter(|lane| lane.0 <= vacant) {
            let upward = matches!(quest.aim, Aim::Saving { .. }) && !pool.entries[place].urgent;
            let mut below = if upward { None } else { lane.below(place) };
            let on_place = self.group.places.is_empty() && lane.contains(place);
            let mut above = if on_place { Some(place) } else { lane.above(place) };
            let mut wanted = (vacant / size + SPARE) * depth;
            while wanted > 0 {
                let (down, up) = (pool.distance(below, centre), pool.distance(above, centre));
                let (nearest, distance) = if down <= up { (below, down) } else { (above, up) };
                let Some(at) = nearest.filter(|_| distance <= quest.reach) else { break };
                if down <= up {
                    below = lane.below(at);
                } else {
                    above = lane.above(at);
                }
                let entry = &pool.entries[at];
                if self.admits(&quest.terms.and(&entry.terms), at, pool) {
                    self.shortlist.push((distance + handicap(entry, quest, pool), at));
                    prefetch(entry.listing);
                    self.top_worth = self.top_worth.max(entry.worth);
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

    fn admits(&self, together: &Terms, at: usize, pool: &Pool) -> bool {
        together.hold() && self.group.admits(at, pool)
    }

    /// Fills the vacant seats from the shortlist, starting at `from`. Says whether to stop.
    fn extend(&mut self, from: usize, sum: &Sum, quest: &Quest, pool: &Pool) -> bool {
        let (vacant, barred) = (self.group.vacant(), self.barred.len());
        if vacant == 0 {
            return self.consider(sum, quest, pool);
        }
        // Looking ahead pays once something has failed, and before the first step.
        let mut doubtful = from == 0 && matches!(quest.aim, Aim::Saving { .. });
        for next in from..self.shortlist.len() {
            let at = self.shortlist[next].1;
            let entry = &pool.entries[at];
            if entry.size() > vacant || self.barred.contains(&entry.size()) {
                continue;
            }
            let (together, refusals) = (sum.and(entry), self.refusals);
            if !self.spend(1)
                || together.terms.spread() >= self.widest(sum, quest)
                || (std::mem::take(&mut doubtful) && !self.can_finish(next, sum, quest, pool))
            {
                break;
            }
            let welcome = self.admits(&together.terms, at, pool);
            match if welcome { self.group.push(at, pool) } else { Err(Misfit::Rules) } {
                Ok(()) if self.extend(next + 1, &together, quest, pool) => return true,
                Ok(()) => self.group.pop(pool),
                Err(Misfit::Size) => {}
                Err(Misfit::Rules) => {
                    self.refusals += 1;
                    continue;
                }
            }
            // If only sizes were at fault, another party of this size would fare no better.
            if self.refusals == refusals {
                self.barred.push(entry.size());
            }
            doubtful = quest.aim != Aim::Partial;
        }
        self.barred.truncate(barred);
        quest.aim == Aim::Partial
            && !self.group.places.is_empty()
            && self.consider(sum, quest, pool)
    }

    /// The spread at which no match with this group in it could beat the best so far.
    fn widest(&self, sum: &Sum, quest: &Quest) -> f64 {
        let Aim::Saving { .. } = quest.aim else { return f64::INFINITY };
        let at_best = sum.worth + self.group.vacant() as f64 * self.top_worth;
        2.0 * (self.headroom * at_best - self.found.saving) / self.seats as f64
    }

    /// Whether the rest of the shortlist has enough willing players for the vacant seats, and, if
    /// the aim is a saving, has them near enough to beat the best match so far.
    fn can_finish(&mut self, from: usize, sum: &Sum, quest: &Quest, pool: &Pool) -> bool {
        let (mut supply, vacant) = (0, self.group.vacant());
        let widest = self.widest(sum, quest);
        for next in from..self.shortlist.len() {
            if next - from >= FREE_LOOKS && !self.spend(1) {
                break;
            }
            let at = self.shortlist[next].1;
            let entry = &pool.entries[at];
            if entry.size() > vacant || self.barred.contains(&entry.size()) {
                continue;
            }
            let together = sum.terms.and(&entry.terms);
            if together.spread() >= widest {
                break;
            }
            if self.admits(&together, at, pool) {
                supply += entry.size();
            } else {
                self.refusals += 1;
            }
            if supply >= vacant {
                return true;
            }
        }
        false
    }

    /// Seats the group, and keeps it if it is the best match so far. Says whether to stop.
    fn consider(&mut self, sum: &Sum, quest: &Quest, pool: &Pool) -> bool {
        self.refusals += 1;
        if sum.terms.spread() >= self.widest(sum, quest) {
            return false;
        }
        self.spend(STEPS_PER_SEATING * self.group.places.len());
        let entries = || self.group.places.iter().map(|&at| &pool.entries[at]);
        let fussiness = fussiness(entries().map(|entry| entry.waited).fold(0.0, f64::max), pool);
        let company_weight = fussiness * pool.queue.format.party_mismatch;
        let rematches = pool.queue.format.avoid_rematch.map_or(0.0, |_| {
            let worst = |a: &Entry| {
                entries().map(|b| a.last_match.penalty(b.last_match)).fold(0.0, f64::max)
            };
            entries().map(|entry| fussiness * worst(entry) * entry.size() as f64).sum()
        });
        let (disappointed, before) = (self.group.disappointed(), self.group.seated().to_vec());
        let teams = self.group.seat(pool, company_weight, &mut self.seating);
        if !load::is_fair(teams, &before, pool.queue) {
            return false;
        }
        let cost = sum.terms.spread().midpoint(gap(teams, |team| team.rating));
        let mut stop = true;
        if let Aim::Saving { wait_price, choosy } = quest.aim {
            let each = cost + company_weight * gap(teams, |team| team.company);
            let roles = wait_price * DISAPPOINTMENT_SECONDS * disappointed as f64;
            let cost = each * self.seats as f64 + rematches + roles;
            let bargain = cost <= wait_price * pool.queue.tick.as_secs_f64() * self.seats as f64;
            let mut saving = self.headroom * sum.worth - cost;
            if self.headroom > 1.0 && !bargain && saving > self.found.saving {
                saving = self.huddles.worth(&self.group.places, pool).unwrap_or(sum.worth) - cost;
                self.reserve = self.reserve.saturating_sub(STEPS_PER_VALUATION * self.seats);
            }
            if saving <= self.found.saving {
                return !choosy;
            }
            (self.found.saving, self.found.bargain) = (saving, bargain);
            stop = !choosy || self.found.bargain;
        }
        std::mem::swap(&mut self.found.seats, &mut self.seating);
        stop
    }

    fn spend(&mut self, steps: usize) -> bool {
        let affordable = steps <= self.steps;
        self.steps = self.steps.saturating_sub(steps);
        affordable
    }
}

/// Rating points that are added to a ticket's distance when it is ranked.
fn handicap(entry: &Entry, quest: &Quest, pool: &Pool) -> f64 {
    if let Aim::Saving { .. } = quest.aim {
        // All of this is in the saving, whose bound needs the shortlist in order of rating.
        return 0.0;
    }
    let credit = CREDIT_PER_SECOND * entry.waited;
    let Start::Seed(seed) = quest.start else { return -credit };
    let seed = &pool.entries[seed];
    let mismatch = seed.size().abs_diff(entry.size()) as f64;
    let dislike =
        seed.last_match.penalty(entry.last_match) + mismatch * pool.queue.format.party_mismatch;
    dislike * fussiness(seed.waited, pool) - credit
}

/// Rematches and unlike parties count for less as a ticket waits, and for nothing at its deadline.
fn fussiness(waited: f64, pool: &Pool) -> f64 {
    1.0 - waited / pool.queue.max_wait.as_secs_f64()
}
