//! The `[queue.NAME.alternate]` table: what differs in a queue's second rule set.

use std::sync::Arc;
use std::time::Duration;

use humantime_serde::Serde;
use serde::Deserialize;

use super::band::{LatencyBand, RatingBand};
use super::fault::{Fault, require, sensible};
use super::format::SmallerStep;
use super::queue::{self, Party};
use crate::model::{Alternation, Queue, Region, RuleSet};

/// It has no key that decides who may join, since a ticket may wait through both sets' turns.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of settings")]
pub(super) struct Section {
    every: Serde<Duration>,
    tick: Option<Serde<Duration>>,
    rescue_after: Option<String>,
    rating_band: Option<RatingBand>,
    latency_band: Option<LatencyBand>,
    party_rating: Option<Party>,
    avoid_rematch: Option<String>,
    party_mismatch: Option<f64>,
    min_win_chance: Option<f64>,
    smaller: Option<Vec<SmallerStep>>,
    bots_after: Option<Serde<Duration>>,
}

impl Section {
    /// `a` is what the queue's own table, `base`, came to.
    pub fn check(
        self,
        base: queue::Section,
        a: &Queue,
        regions: &[Region],
    ) -> Result<Alternation, Fault> {
        let b = queue::Section {
            tick: self.tick.or(base.tick),
            rescue_after: self.rescue_after.or(base.rescue_after),
            rating_band: self.rating_band.unwrap_or(base.rating_band),
            latency_band: self.latency_band.or(base.latency_band),
            party_rating: self.party_rating.unwrap_or(base.party_rating),
            avoid_rematch: self.avoid_rematch.or(base.avoid_rematch),
            party_mismatch: self.party_mismatch.unwrap_or(base.party_mismatch),
            min_win_chance: self.min_win_chance.or(base.min_win_chance),
            smaller: self.smaller.unwrap_or(base.smaller),
            bots_after: self.bots_after.or(base.bots_after),
            ..base
        };
        let b = b.check(&a.name, a.number, regions)?;
        let ceiling = |queue: &Queue| queue.latency_band.map(|band| band.max);
        require(
            ceiling(a) == ceiling(&b),
            "latency_band",
            || "must have the same `max` in both rule sets, since that decides who may join",
        )?;
        let every = sensible(*self.every, "every")?;
        require(
            every >= a.tick.max(b.tick),
            "every",
            || "is shorter than the tick, so a turn could have no round",
        )?;
        Ok(Alternation { every, sets: [a.clone(), b].map(Arc::new), in_force: RuleSet::A })
    }
}
