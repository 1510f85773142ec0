//! Whom one ticket could play with now, counted by the validator's own rules, one rule at a time.

use super::terms::Terms;
use super::vetoes::Vetoes;
use super::{Bucket, Listing};
use crate::model::{Queue, Sites, Time};

/// Tickets read on each side of the rating: many matches' worth, in a fraction of a millisecond.
const REACH: usize = 1000;

/// Players on other tickets. Each count is of those in the count before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prospects {
    /// On the tickets that are nearest in rating.
    pub considered: usize,
    pub within_rating_band: usize,
    pub within_latency_band: usize,
    pub unvetoed: usize,
    /// Rating points to the nearest ticket.
    pub nearest: Option<f64>,
}

impl Prospects {
    /// `buckets` are an index's snapshot, which need not hold `own`.
    pub fn of(own: &Listing, buckets: &[Bucket], queue: &Queue, sites: Sites, now: Time) -> Self {
        let lower = |listing: &&Listing| listing.rating < own.rating;
        let split = buckets.partition_point(|bucket| lower(&&bucket[0])).saturating_sub(1);
        let upto = &buckets[..buckets.len().min(split + 1)];
        let below = upto.iter().flat_map(|bucket| bucket.iter()).rev().filter(lower);
        let above = buckets[split..].iter().flat_map(|bucket| bucket.iter()).skip_while(lower);
        let others = below.take(REACH).chain(above.take(REACH));

        let (terms, mut vetoes) = (Terms::of(own, queue, sites, now), Vetoes::default());
        vetoes.push(&own.ticket, &queue.format);
        let mut found = Self::default();
        for other in others.filter(|other| other.ticket.key != own.ticket.key) {
            let (both, size) = (terms.and(&Terms::of(other, queue, sites, now)), other.size.into());
            let count = |holds: bool| if holds { size } else { 0 };
            found.considered += size;
            found.within_rating_band += count(both.spread() <= both.band());
            found.within_latency_band += count(both.hold());
            found.unvetoed += count(both.hold() && vetoes.admits(&other.ticket, &queue.format));
            found.nearest = Some(found.nearest.map_or(both.spread(), |gap| gap.min(both.spread())));
        }
        found
    }
}
