//! The adaptive policy's one estimate: a ticket's **worth**, which is what each of its players can
//! expect to pay, in rating points, if it goes on waiting. A match that costs less is a good one.
//!
//! Among λ arrivals a second per rating point, a match of spread s takes a time in proportion to
//! 1/(λs) to gather. The sum of spread and priced waiting is least when both are in proportion to
//! √(price/λ), and equal. So:
//!
//! 1. Worth starts as √(price/λ), times a factor that grows with the size of the match.
//! 2. Roles, latency and vetoes make some kinds of ticket harder to seat than λ says. Where there
//!    are any, the queue and each kind have a factor too. It rises while their players pay more in
//!    waiting than in spread, and falls while they pay less.
//! 3. A wait far beyond the estimate shows that it was too low, and raises it.
//! 4. Near the deadline, worth rises to what a timeout costs.

use super::Listing;
use super::arrivals::Arrivals;
use super::pool::Pool;
use crate::model::{Label, Queue, Sites};

/// Kinds of ticket are hashed into this many factors.
const KINDS: usize = 256;
/// The bounds of a factor. Hardness beyond them is left to the wait itself to reveal.
const EASIEST: f32 = 0.7;
const HARDEST: f32 = 3.0;
/// How far one ticket moves its kind's factor and the queue's, which is steadier for having more.
const KIND_STEP: f32 = 0.02;
const QUEUE_STEP: f32 = 0.002;
/// With a right estimate, about one ticket in fifty waits this many times its worth.
const SURPRISE: f64 = 4.0;
/// The chance of a timeout falls by a factor of e for each such share of a usual wait that is left.
const DEADLINE_HORIZON: f64 = 0.37;
/// Where tickets refuse each other, most searches fail. In a pool larger than this, a ticket
/// searches when it arrives, once in so many rounds, and at its deadline.
const CROWD: usize = 64;
const ROUNDS_BETWEEN_SEARCHES: f64 = 8.0;

pub struct Outlook {
    pub arrivals: Arrivals,
    overall: f32,
    kinds: [f32; KINDS],
}

impl Default for Outlook {
    fn default() -> Self {
        Self { arrivals: Arrivals::default(), overall: 1.0, kinds: [1.0; KINDS] }
    }
}

impl Outlook {
    /// Sets the worth of every entry. They must still be in ascending order of rating.
    /// The last round was `elapsed` seconds ago.
    pub fn appraise(&self, pool: &mut Pool, wait_price: f64, elapsed: f64) {
        let (queue, refusing) = (pool.queue, pool.is_refusing());
        let size_factor = size_factor(queue.seats());
        let scale = size_factor * (wait_price / self.arrivals.rate()).sqrt();
        let (max_wait, tick) = (queue.max_wait.as_secs_f64(), queue.tick.as_secs_f64());
        let (max, crowded) = (queue.rating_band.max(), pool.entries.len() > CROWD);
        let mut sparseness = self.arrivals.sparseness();
        for entry in &mut pool.entries {
            let mut usual = scale * sparseness(entry.rating());
            if refusing {
                usual *=
                    f64::from(self.overall * self.kinds[kind(entry.listing, queue, pool.sites)]);
            }
            usual = usual.max(wait_price * tick);
            let (paid, left) = (wait_price * entry.waited, wait_price * (max_wait - entry.waited));
            let worth = usual + (paid - SURPRISE * usual).max(0.0) / 2.0;
            // A timeout costs the rest of the wait, and then a little more than the worst match.
            let timeout = left + max + wait_price * tick;
            // Close to an exponential, and much quicker.
            let risk =
                (1.0 - left / (8.0 * DEADLINE_HORIZON * size_factor * usual)).max(0.0).powi(8);
            entry.worth = (worth + (timeout - worth) * risk).min(timeout);
            if refusing {
                let turn = |waited: f64| (waited / (ROUNDS_BETWEEN_SEARCHES * tick)).floor();
                let fresh = entry.waited <= elapsed;
                let due = fresh || turn(entry.waited) != turn(entry.waited - elapsed);
                entry.resting = crowded && !due && entry.waited + tick <= max_wait;
                entry.urgent = (crowded && fresh) || entry.worth > 2.0 * usual;
            }
        }
    }

    /// Learns from a matched ticket, each of whose players pays `cost` for the match's quality.
    pub fn learn(&mut self, at: usize, pool: &Pool, cost: f64, wait_price: f64) {
        if !pool.is_refusing() {
            return;
        }
        let (entry, queue) = (&pool.entries[at], pool.queue);
        // Half a round's wait is nobody's choice.
        let paid = wait_price * (entry.waited - queue.tick.as_secs_f64() / 2.0).max(0.0);
        let error = ((paid - cost) / entry.worth).clamp(-SURPRISE, SURPRISE) as f32;
        let own = &mut self.kinds[kind(entry.listing, queue, pool.sites)];
        for (factor, step) in [(own, KIND_STEP), (&mut self.overall, QUEUE_STEP)] {
            *factor = (*factor * (1.0 + step * error)).clamp(EASIEST, HARDEST);
        }
    }
}

/// Fitted to the best factors in simulations of steady arrivals: 0.78 for a duel, 1.5 for 5v5.
fn size_factor(seats: usize) -> f64 {
    0.2 + 0.41 * (seats as f64).sqrt()
}

fn kind(listing: &Listing, queue: &Queue, sites: Sites) -> usize {
    let mut kind = Label(listing.size.into());
    if let Some(band) = queue.latency_band {
        kind = kind.then(Label(listing.ticket.sites_within(sites, band.start).0));
    }
    if listing.has_wishes
        && let Some(wishes) = &listing.ticket.wishes
    {
        let attributes = queue.format.same.iter().chain(&queue.format.overlap);
        let values = attributes.flat_map(|attribute| wishes.values(attribute.label));
        let labels = values.map(|pair| pair.1).chain(wishes.roles(0).take(2));
        kind = labels.chain(wishes.platform.filter(|_| !wishes.crossplay)).fold(kind, Label::then);
    }
    kind.0 as usize % KINDS
}
