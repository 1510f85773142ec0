//! The rating and latency bands of a set of tickets. The search and the validator both ask here.

use super::Listing;
use crate::model::{Queue, Sites, Time};

const ANYWHERE: Sites = Sites(u64::MAX);

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub low: f64,
    pub high: f64,
    /// The narrowest band of any ticket.
    narrowest: f64,
    /// The widest band of a ticket that has waited long enough to be rescued.
    rescue: f64,
    /// The data centres inside everyone's latency band. Full in a queue that has no such band.
    pub sites: Sites,
}

impl Terms {
    pub fn of(listing: &Listing, queue: &Queue, sites: Sites, now: Time) -> Self {
        let waited = now.seconds_since(listing.joined);
        let band = queue.rating_band.at(waited, listing.uncertainty.into());
        let within = |limit| listing.ticket.sites_within(sites, limit);
        let sites = queue.latency_band.map_or(ANYWHERE, |band| within(band.at(waited)));
        Self {
            sites,
            ..Self::new((listing.rating, listing.rating), band, listing.joined, queue, now)
        }
    }

    /// The terms of a running match, which accepts at least the spread that it has.
    pub fn of_running((low, high): (f64, f64), since: Time, queue: &Queue, now: Time) -> Self {
        let band = queue.rating_band.at(now.seconds_since(since), 0.0);
        Self::new((low, high), band.max(high - low), since, queue, now)
    }

    fn new((low, high): (f64, f64), band: f64, since: Time, queue: &Queue, now: Time) -> Self {
        let rescued = queue.rescue_after.is_some_and(|after| since + after <= now);
        Self {
            low,
            high,
            narrowest: band,
            rescue: if rescued { band } else { 0.0 },
            sites: ANYWHERE,
        }
    }

    /// The same terms, for a match that must play in one of `sites`.
    pub fn at(self, sites: Sites, queue: &Queue) -> Self {
        Self { sites: queue.latency_band.map_or(ANYWHERE, |_| self.sites & sites), ..self }
    }

    /// The terms of both sets together.
    pub fn and(&self, other: &Self) -> Self {
        // Unlike `f64::min`, these are one instruction each, and nothing here is NaN.
        let min = |a: f64, b: f64| if a < b { a } else { b };
        let max = |a: f64, b: f64| if a > b { a } else { b };
        Self {
            low: min(self.low, other.low),
            high: max(self.high, other.high),
            narrowest: min(self.narrowest, other.narrowest),
            rescue: max(self.rescue, other.rescue),
            sites: self.sites & other.sites,
        }
    }

    pub fn spread(&self) -> f64 {
        self.high - self.low
    }

    /// The widest spread that is allowed.
    pub fn band(&self) -> f64 {
        if self.narrowest > self.rescue { self.narrowest } else { self.rescue }
    }

    pub fn hold(&self) -> bool {
        self.spread() <= self.band() && !self.sites.is_empty()
    }
}
