//! What a match's players are worth together, given who else is waiting around them.
//!
//! A ticket's own worth ignores its neighbours. But nine close players will soon have a good match,
//! and ten who could play now run no risk of a timeout. So the tickets that go on waiting are seen as
//! **huddles**: neighbours in rating who will play together. A huddle costs more the wider it is and
//! the more players it lacks. A pool's cost is a soft minimum over the ways to cut it into huddles,
//! and a match is worth the pool's cost with its players less the cost without them.

use tinyvec::ArrayVec;

use super::balance::HAND;
use super::pool::{Entry, Pool};
use crate::model::Queue;

/// A match is seldom worth more than this many times its tickets' own worths.
pub const HEADROOM: f64 = 1.2;
/// Where tickets are worth fewer rounds of waiting than this, each round brings new neighbours.
pub const FEWEST_ROUNDS: f64 = 3.0;
/// Players farther off than this many matches' seats make no difference.
const SIDE: f64 = 1.2;
/// A match with more tickets than this in and around it spans a pile that cannot play. Huddles say
/// nothing of those, and would take long to say it.
const MOST_NEIGHBOURS: usize = 16 * HAND;
/// How much dearer a cut may be, in usual worths, and still count for 1/e as much.
const SOFTNESS: f64 = 0.38;
/// The weight of a ticket's worth beyond the usual, in a huddle that lacks everyone.
const HASTE: f64 = 1.4;
/// A cut that is this much dearer than the best counts for under a hundredth of it.
const NEGLIGIBLE: f32 = 5.0;

/// What each player of a huddle costs, in units of usual worth. The values were fitted by
/// temporal-difference learning, and then by search, on simulated arrivals.
#[derive(Clone, Copy)]
struct Tariff {
    /// Whatever the huddle, for a player and for a ticket.
    player: f64,
    ticket: f64,
    /// For the share of the seats that is empty, and for its square.
    lack: f64,
    lack_squared: f64,
    /// For waiting on with every seat filled.
    full: f64,
    /// For half of the huddle's spread, in points.
    spread: f64,
}

const TWOS: Tariff =
    Tariff { player: 0.56, ticket: -0.47, lack: 1.8, lack_squared: -0.3, full: 0.33, spread: 1.1 };
const FIVES: Tariff = Tariff {
    player: 0.635,
    ticket: -0.4,
    lack: 0.95,
    lack_squared: 0.65,
    full: 0.18,
    spread: 0.82,
};

#[derive(Default)]
pub struct Huddles {
    neighbours: Vec<Neighbour>,
    /// For the first so many neighbours, the soft minimum of their cuts' costs.
    costs: Vec<f32>,
}

/// A ticket, with its numbers in units of the softness.
#[derive(Clone, Copy)]
struct Neighbour {
    size: usize,
    rating: f32,
    usual: f32,
    haste: f32,
    in_match: bool,
}

/// What a huddle with some number of players costs, for its spread and for its members' numbers.
#[derive(Clone, Copy, Default)]
struct Rates {
    spread: f32,
    usual: f32,
    haste: f32,
}

/// Whether neighbours in rating can be counted on to make a match of two even teams.
/// In a duel they can, but it gains nothing.
pub fn applies_to(queue: &Queue) -> bool {
    let format = &queue.format;
    matches!(&queue.teams[..], [one, other] if one.size == other.size && (4..=HAND).contains(&queue.seats()))
        && (format.roles.is_empty() && format.overlap.is_empty() && queue.latency_band.is_none())
}

impl Tariff {
    fn of(seats: usize) -> Self {
        // The fits for other sizes lie close to a line in 1/seats.
        let share = (1.0 / seats as f64 - 0.1) / 0.15;
        let mix = |part: fn(&Self) -> f64| part(&FIVES) + share * (part(&TWOS) - part(&FIVES));
        Self {
            player: mix(|tariff| tariff.player),
            ticket: mix(|tariff| tariff.ticket),
            lack: mix(|tariff| tariff.lack),
            lack_squared: mix(|tariff| tariff.lack_squared),
            full: mix(|tariff| tariff.full),
            spread: mix(|tariff| tariff.spread),
        }
    }

    fn rates(&self, players: usize, seats: usize) -> Rates {
        let lack = (seats - players) as f64 / seats as f64;
        let usual = if players == seats {
            self.full
        } else {
            lack * (self.lack + self.lack_squared * lack)
        };
        Rates {
            spread: (self.spread * players as f64 / 2.0) as f32,
            usual: usual as f32,
            haste: (HASTE * lack) as f32,
        }
    }
}

impl Huddles {
    /// The worth of the full match that these free entries would make, for all of its players.
    pub fn worth(&mut self, places: &[usize], pool: &Pool) -> Option<f64> {
        let (seats, members) = (pool.queue.seats(), || places.iter().map(|&at| &pool.entries[at]));
        let tariff = Tariff::of(seats);
        let usual = members().map(|entry| entry.usual).sum::<f64>() / places.len() as f64;
        let unit = SOFTNESS * usual;
        let mut rates = [Rates::default(); HAND + 1];
        (1..=seats).for_each(|players| rates[players] = tariff.rates(players, seats));
        let widest = (pool.queue.rating_band.max() / unit) as f32;

        self.survey(places, pool, unit);
        if self.neighbours.len() > MOST_NEIGHBOURS {
            return None;
        }
        self.costs.clear();
        self.costs.push(0.0);
        let with = self.carry_on(&rates[..=seats], widest);
        let below = self.neighbours.iter().take_while(|neighbour| !neighbour.in_match).count();
        self.neighbours.retain(|neighbour| !neighbour.in_match);
        self.costs.truncate(below + 1);
        let without = self.carry_on(&rates[..=seats], widest);

        let own = |entry: &Entry| {
            let haste = if entry.last_round { entry.worth - entry.usual } else { 0.0 };
            entry.size() as f64 * (tariff.player * entry.usual + haste)
                + tariff.ticket * entry.usual
        };
        Some(unit * (with - without) + members().map(own).sum::<f64>())
    }

    /// Lists the free entries in and around the match.
    fn survey(&mut self, places: &[usize], pool: &Pool, unit: f64) {
        let (first, side) = (&pool.entries[places[0]], (SIDE * pool.queue.seats() as f64) as usize);
        let outward = |from: usize, step: &dyn Fn(usize) -> Option<usize>| {
            let (mut at, mut players) = (from, 0);
            while let Some(next) =
                step(at).filter(|&next| players < side && pool.entries[next].class == first.class)
            {
                (at, players) = (next, players + pool.entries[next].size());
            }
            at
        };
        let (low, high) =
            places.iter().fold((usize::MAX, 0), |(low, high), &at| (low.min(at), high.max(at)));
        let (low, high) =
            (outward(low, &|at| pool.free.below(at)), outward(high, &|at| pool.free.above(at)));
        let all = std::iter::successors(Some(low), |&at| {
            pool.free.above(at).filter(|&next| next <= high)
        });
        self.neighbours.clear();
        // A party from before a reload may be too large for any team.
        let all = all.filter(|&at| 2 * pool.entries[at].size() <= pool.queue.seats());
        self.neighbours.extend(all.take(MOST_NEIGHBOURS + 1).map(|at| {
            let entry = &pool.entries[at];
            let players = entry.size() as f64 / unit;
            Neighbour {
                size: entry.size(),
                rating: ((entry.rating() - first.rating()) / unit) as f32,
                usual: (entry.usual * players) as f32,
                haste: ((entry.worth - entry.usual) * players) as f32,
                in_match: places.contains(&at),
            }
        }));
    }

    /// Carries `costs` on to the last neighbour, and returns the last of them.
    fn carry_on(&mut self, rates: &[Rates], widest: f32) -> f64 {
        let team = rates.len() / 2;
        for last in self.costs.len() - 1..self.neighbours.len() {
            let (mut players, mut usual, mut haste) = (0, 0.0, 0.0);
            // The cost for each length of the last huddle, and the least of them.
            let (mut cuts, mut least) = (ArrayVec::<[f32; HAND]>::new(), f32::MAX);
            // A bit for each number of players that whole parties can put on one team.
            let mut fillings = 1u32;
            for (member, before) in self.neighbours[..=last].iter().zip(&self.costs).rev() {
                let spread = self.neighbours[last].rating - member.rating;
                fillings = (fillings | fillings << member.size) & ((2 << team) - 1);
                players += member.size;
                if spread > widest || players - fillings.ilog2() as usize > team {
                    break;
                }
                (usual, haste) = (usual + member.usual, haste + member.haste);
                let rates = rates[players];
                let cost =
                    before + rates.spread * spread + rates.usual * usual + rates.haste * haste;
                cuts.push(cost);
                least = least.min(cost);
            }
            let near = cuts.iter().map(|cost| least - cost).filter(|&worse| worse > -NEGLIGIBLE);
            self.costs.push(least - near.map(f32::exp).sum::<f32>().ln());
        }
        self.costs[self.neighbours.len()].into()
    }
}
