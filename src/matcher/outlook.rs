//! A ticket's **worth** under the adaptive policy: what each of its players can expect to pay, in
//! rating points, if it goes on waiting. A match that costs less is a good one.
//!
//! Among λ arrivals a second per rating point, a match of spread s takes a time in proportion to
//! 1/(λs) to gather. The sum of spread and priced waiting is least when both are in proportion to
//! √(price/λ), and equal. So:
//!
//! 1. Worth starts as √(price/λ), times a factor that grows with the size of the match.
//! 2. Party size, roles, latency and vetoes make some kinds of ticket harder to seat than λ says.
//!    A kind whose players pay more than that in waiting is worth what they pay.
//! 3. A wait far beyond the estimate shows that it was too low, and raises it.
//! 4. With t seconds left, the best match still to come has a spread in proportion to 1/(λt), at any
//!    price. Worth rises with that, up to what a timeout costs.

use super::arrivals::Arrivals;
use super::pool::{Entry, Pool};
use super::{Listing, huddle};
use crate::model::{Label, Queue, Sites};

/// Kinds of ticket share this many factors. Where only party size tells them apart, each has its own.
const KINDS: usize = 256;
/// Hardness beyond this is left to the wait itself to reveal.
const HARDEST: f64 = 9.0;
/// So much of a hardness may be chance, and acting on that costs more than it saves.
const CHANCE: f64 = 0.2;
/// How far one ticket moves its kind's factor and the queue's, which is steadier for having more.
const KIND_STEP: f64 = 0.01;
const QUEUE_STEP: f64 = 0.004;
/// With a right estimate, about one ticket in fifty waits this many times its worth.
const SURPRISE: f64 = 4.0;
/// The weight of the deadline, for each unit of the size factor, and fitted in the same way.
const DEADLINE: f64 = 0.7;
/// The same for a match of more than two that has no huddles to tell how many players it lacks.
const DEADLINE_UNFORESEEN: f64 = 1.6;
/// A ticket that is worth this many times the usual is too easily passed over by others' searches.
const URGENT: f64 = 1.3;
/// Where tickets refuse each other, most searches fail. In a pool larger than this, a ticket
/// searches when it arrives, once in so many rounds, and at its deadline.
const CROWD: usize = 64;
pub const ROUNDS_BETWEEN_SEARCHES: u32 = 8;

pub struct Outlook {
    pub arrivals: Arrivals,
    /// What the queue's players pay in waiting, as a share of the worth that λ gives them.
    overall: f64,
    /// The same for each kind, as a share of that.
    kinds: [f64; KINDS],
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
        let size_factor = size_factor(queue);
        let scale = size_factor * (wait_price / self.arrivals.rate()).sqrt();
        let (max_wait, tick) = (queue.max_wait.as_secs_f64(), queue.tick.as_secs_f64());
        let (max, crowded) = (queue.rating_band.max(), pool.entries.len() > CROWD);
        let foreseen = queue.seats() <= 2 || huddle::applies_to(queue);
        let deadline = if foreseen { DEADLINE } else { DEADLINE_UNFORESEEN };
        let mut sparseness = self.arrivals.sparseness();
        for entry in &mut pool.entries {
            entry.kind =
                if refusing { kind(entry.listing, queue, pool.sites) } else { entry.listing.size };
            let (paid, left) = (wait_price * entry.waited, wait_price * (max_wait - entry.waited));
            // A timeout costs the rest of the wait, and then a little more than the worst match.
            let timeout = left + max + wait_price * tick;
            let usual = scale * sparseness(entry.rating()) * self.hardness(entry);
            let usual = usual.min(timeout).max(wait_price * tick);
            let gathering = deadline * size_factor * usual * usual;
            let last_chance = gathering / (left + gathering / timeout);
            let worth = (usual * usual + last_chance * last_chance).sqrt();
            entry.worth = (worth + (paid - SURPRISE * usual).max(0.0) / 2.0).min(timeout);
            entry.usual = usual;
            if entry.last_round {
                entry.worth = timeout;
            }
            entry.urgent =
                (refusing || !foreseen) && (entry.last_round || entry.worth > URGENT * usual);
            if refusing {
                let period = f64::from(ROUNDS_BETWEEN_SEARCHES) * tick;
                let turn = |waited: f64| (waited / period).floor();
                let fresh = entry.waited <= elapsed;
                let due = fresh || turn(entry.waited) != turn(entry.waited - elapsed);
                entry.resting = crowded && !due && !entry.last_round;
                entry.urgent |= crowded && fresh;
            }
        }
    }

    /// Learns from the wait of a ticket that was matched.
    pub fn learn(&mut self, entry: &Entry, queue: &Queue, wait_price: f64) {
        // Half a round's wait is nobody's choice.
        let paid = wait_price * (entry.waited - queue.tick.as_secs_f64() / 2.0).max(0.0);
        let share = (paid / entry.usual).min(SURPRISE) * self.hardness(entry);
        let own = &mut self.kinds[usize::from(entry.kind)];
        *own += KIND_STEP * (share / self.overall - *own);
        self.overall = (self.overall + QUEUE_STEP * (share - self.overall)).clamp(1.0, HARDEST);
    }

    fn hardness(&self, entry: &Entry) -> f64 {
        (self.overall * self.kinds[usize::from(entry.kind)] - CHANCE).clamp(1.0, HARDEST)
    }
}

/// Fitted to the best factors in simulations of steady arrivals: 0.78 for a duel, 1.5 for 5v5.
fn size_factor(queue: &Queue) -> f64 {
    let (seats, teams) = (queue.seats() as f64, queue.teams.len() as f64);
    // Many small teams cannot be made even, so their gap adds to the cost of a spread.
    let uneven = 0.35 * (teams - 2.0).max(0.0) / seats;
    (0.2 + 0.41 * seats.sqrt()) * (1.0 + uneven)
}

fn kind(listing: &Listing, queue: &Queue, sites: Sites) -> u8 {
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
    kind.0 as u8
}
