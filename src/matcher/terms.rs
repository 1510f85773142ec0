//! What a set of tickets will agree to. The search and the validator both ask here.

use super::Listing;
use crate::model::{Queue, Sites, Time};

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    low: f64,
    high: f64,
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
        let rescued = queue.rescue_after.is_some_and(|after| listing.joined + after <= now);
        let within = |limit| listing.ticket.sites_within(sites, limit);
        Self {
            low: listing.rating,
            high: listing.rating,
            narrowest: band,
            rescue: if rescued { band } else { 0.0 },
            sites: queue.latency_band.map_or(Sites(u64::MAX), |band| within(band.at(waited))),
        }
    }

    /// The terms of both sets together.
    pub fn and(&self, other: &Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            narrowest: self.narrowest.min(other.narrowest),
            rescue: self.rescue.max(other.rescue),
            sites: self.sites & other.sites,
        }
    }

    pub fn spread(&self) -> f64 {
        self.high - self.low
    }

    /// The widest spread that is allowed.
    pub fn band(&self) -> f64 {
        self.narrowest.max(self.rescue)
    }

    pub fn hold(&self) -> bool {
        self.spread() <= self.band() && !self.sites.is_empty()
    }
}
