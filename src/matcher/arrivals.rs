//! How fast players have been arriving around each rating.
//!
//! The rate changes through the day, so it is taken from the last hundred tickets or so. The shape
//! of the ratings hardly does, so it is taken from the last two thousand.

use super::Listing;
use crate::model::Time;

/// Tickets after which the weight of older ones in the rate has fallen to 1/e.
const RATE_MEMORY: f64 = 100.0;
/// A new queue counts as having been empty for this many seconds, so its first players do not wait
/// for a crowd that may never come.
const QUIET_START: f64 = 30.0;
/// Ratings kept, and the most that one round may replace.
const SAMPLE: usize = 2048;
const SAMPLE_PER_ROUND: usize = SAMPLE / 4;
/// The density at a rating is measured over a window that holds at least this many of the sample.
const NEIGHBOURS: usize = 6;
/// A lone rating is spread over what this many seconds of waiting are worth, either way.
const FIRST_WINDOW: f64 = 200.0;
/// Places in the sorted sample between knots, away from its ends.
const KNOT_STEP: usize = 64;

pub struct Arrivals {
    /// When the last round was.
    pub seen_until: Option<Time>,
    /// Players and seconds, both fading as tickets arrive.
    players: f64,
    seconds: f64,
    /// A ring of ratings, and how many have ever been put in it.
    sample: Vec<f64>,
    sampled: usize,
    sampled_at_fit: usize,
    /// Ratings in ascending order, each with the square root of the rating points per share of
    /// the arrivals there.
    knots: Vec<(f64, f64)>,
}

impl Default for Arrivals {
    fn default() -> Self {
        Self {
            seen_until: None,
            players: 0.0,
            seconds: QUIET_START,
            sample: Vec::new(),
            sampled: 0,
            sampled_at_fit: 0,
            knots: Vec::new(),
        }
    }
}

impl Arrivals {
    /// Takes in the tickets that joined since the last round, and returns the seconds since then.
    pub fn observe(&mut self, fresh: &[&Listing], now: Time, wait_price: f64) -> f64 {
        let first = || fresh.iter().map(|listing| listing.joined).min().unwrap_or(now);
        let elapsed = now.seconds_since(self.seen_until.replace(now).unwrap_or_else(first));
        if fresh.is_empty() {
            self.seconds += elapsed;
            return elapsed;
        }
        let kept = (-(fresh.len() as f64) / RATE_MEMORY).exp();
        let players: usize = fresh.iter().map(|listing| usize::from(listing.size)).sum();
        self.players = self.players * kept + players as f64;
        self.seconds = self.seconds * kept + elapsed;

        let stride = fresh.len().div_ceil(SAMPLE_PER_ROUND);
        for listing in fresh.iter().skip(stride / 2).step_by(stride) {
            match self.sample.get_mut(self.sampled % SAMPLE) {
                Some(oldest) => *oldest = listing.rating,
                None => self.sample.push(listing.rating),
            }
            self.sampled += 1;
        }
        if self.sampled - self.sampled_at_fit > self.sample.len() / 8 {
            self.fit(wait_price);
        }
        elapsed
    }

    /// Players a second.
    pub fn rate(&self) -> f64 {
        self.players / self.seconds
    }

    /// Gives the square root of the rating points per share of the arrivals, for ratings that are
    /// asked about in ascending order.
    pub fn sparseness(&self) -> impl FnMut(f64) -> f64 {
        let mut knots = &self.knots[..];
        move |rating| {
            while knots.len() > 1 && knots[1].0 <= rating {
                knots = &knots[1..];
            }
            match *knots {
                [(low, from), (high, to), ..] if low < rating => {
                    from + (to - from) * (rating - low) / (high - low)
                }
                [(_, nearest), ..] => nearest,
                [] => f64::INFINITY,
            }
        }
    }

    fn fit(&mut self, wait_price: f64) {
        self.sampled_at_fit = self.sampled;
        let mut sorted = self.sample.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let (len, count) = (sorted.len(), sorted.len() as f64);
        // It narrows as in Silverman's rule, with a floor that fades as the sample grows.
        let quartiles = sorted[len * 3 / 4] - sorted[len / 4];
        let window =
            (0.7 * quartiles * count.powf(-0.2)).max(wait_price * FIRST_WINDOW / count.sqrt());
        self.knots.clear();
        let mut place = 0;
        while place < len {
            let (rating, wanted) = (sorted[place], NEIGHBOURS.min(len));
            let near = &sorted[(place + 1).saturating_sub(wanted)..len.min(place + wanted)];
            let widths = near.windows(wanted).map(|w| (rating - w[0]).max(w[wanted - 1] - rating));
            let width = widths.fold(f64::MAX, f64::min).max(window);
            let inside = sorted.partition_point(|other| other - rating <= width)
                - sorted.partition_point(|other| rating - other > width);
            self.knots.push((rating, (2.0 * width * count / inside as f64).sqrt()));
            // The density changes fastest at the ends.
            place += (place.min(len - place) / 2).clamp(1, KNOT_STEP);
        }
    }
}
