//! The adaptive policy's one estimate: a ticket's **worth**, which is what each of its players can
//! expect to pay, in rating points, if it goes on waiting. A match that costs less is a good one.
//!
//! Among λ arrivals a second per rating point, a match of spread s takes a time in proportion to
//! 1/(λs) to gather. The sum of spread and priced waiting is least when both are in proportion to
//! √(price/λ), and equal. So:
//!
//! 1. Worth starts as √(price/λ), times a factor that grows with the size of the match.
//! 2. Roles, latency, vetoes and awkward parties make some kinds of ticket harder to seat than λ
//!    says. Each kind has a factor too, which rises while its players pay more in waiting than in
//!    spread, and falls while they pay less.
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
    pub fn appraise(&self, pool: &mut Pool, wait_price: f64) {
        let queue = pool.queue;
        let scale = 1.0 * size_factor(queue.seats()) * (wait_price / self.arrivals.rate()).sqrt();
        let (max_wait, max) = (queue.max_wait.as_secs_f64(), queue.rating_band.max());
        let one_round = wait_price * queue.tick.as_secs_f64();
        let mut sparseness = self.arrivals.sparseness();
        for entry in &mut pool.entries {
            let hardness = self.overall * self.kinds[kind(entry.listing, queue, pool.sites)];
            let usual = (scale * sparseness(entry.terms.low) * f64::from(hardness)).max(one_round);
            let (paid, left) = (wait_price * entry.waited, wait_price * (max_wait - entry.waited));
            let worth = usual + 0.5 * (paid - 4.0 * usual).max(0.0);
            // A timeout costs the rest of the wait, and then as much as the worst match would.
            let timeout = left + max;
            let risk = (1.0 - left / (8.0 * 0.4 * usual)).max(0.0).powi(8);
            entry.worth = (worth + (timeout - worth) * risk).min(timeout);
        }
    }

    /// Learns from a matched ticket, each of whose players pays `cost` for the match's quality.
    pub fn learn(&mut self, at: usize, pool: &Pool, cost: f64, wait_price: f64) {
        let (entry, queue) = (&pool.entries[at], pool.queue);
        // Half a round's wait is nobody's choice.
        let paid = wait_price * (entry.waited - queue.tick.as_secs_f64() / 2.0).max(0.0);
        let error = ((paid - 1.0 * cost) / entry.worth).min(4.0) as f32;
        let factor = &mut self.kinds[kind(entry.listing, queue, pool.sites)];
        *factor = (*factor * (1.0 + 0.0 * error)).clamp(EASIEST, HARDEST);
        self.overall = (self.overall * (1.0 + 0.0 * error)).clamp(EASIEST, HARDEST);
    }
}

/// Found by simulating steady arrivals in matches of 2 to 100 players.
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
