//! Finds the price of waiting that gives a queue its best matches within a studio's targets.
//!
//! 1. The trace is replayed as configured, and at prices that double from very low to very high.
//! 2. If a price next to the best makes closer matches but misses a target, the gap between the
//!    two is halved a few times.
//!
//! Whatever is recommended was itself replayed. Nothing is interpolated.

use std::io;
use std::sync::Arc;

use super::summary::{Figures, rating_range};
use super::{Summary, Target, Trace, replay};
use crate::model::{Band, Rules};

/// Powers of two. On a scale of 400 points, a second is worth from 0.06 points to 128.
const DOUBLINGS: std::ops::RangeInclusive<i32> = -4..=7;
const USUAL_SCALE: f64 = 400.0;
/// These bring the price within a tenth of the one at which a target is lost.
const HALVINGS: usize = 3;

/// What was tried for one queue.
pub struct Tuning {
    pub(super) queue: String,
    pub(super) targets: Vec<Target>,
    /// The configured band, then the others by ceiling and price.
    pub(super) trials: Vec<Trial>,
}

pub(super) struct Trial {
    pub band: Band,
    pub figures: Figures,
}

pub struct Tuner<'a> {
    pub rules: &'a Rules,
    pub trace: &'a Trace,
    pub targets: &'a [Target],
    /// The values of `max` to try. If there is none, each queue keeps its own.
    pub ceilings: &'a [f64],
}

impl Tuner<'_> {
    /// Tunes one queue, if it has tickets, and leaves the others as they are. `configured` is the
    /// replay with no change. `progress` is told each band, and how much of its replay is done.
    pub fn tune(
        &self,
        configured: &Summary,
        queue: usize,
        mut progress: impl FnMut(&Band, f64),
    ) -> io::Result<Option<Tuning>> {
        let (own, rows) = (&self.rules.queues[queue], &configured.outcomes.queues[queue]);
        if rows.is_empty() {
            return Ok(None);
        }
        let first = Trial { band: own.rating_band.clone(), figures: Figures::of(rows.iter()) };
        let mut tuning =
            Tuning { queue: own.name.clone(), targets: self.targets.to_vec(), trials: vec![first] };
        let (low, high) = rating_range(rows, 0.05);
        let own_ceiling = [own.rating_band.max()];
        for &max in if self.ceilings.is_empty() { &own_ceiling } else { self.ceilings } {
            // Ratings may be on any scale, and a ceiling may be far beyond it.
            let unit = Some(max.min(high - low) / USUAL_SCALE).filter(|&unit| unit > 1e-4);
            let mut attempt = |price: f64| {
                let band = Band::Adaptive { wait_price: two_digits(price), max };
                self.trial(queue, band, &mut progress).map(|trial| (price, trial))
            };
            let prices = DOUBLINGS.map(|power| unit.unwrap_or(1.0) * 2f64.powi(power));
            let mut trials = prices.map(&mut attempt).collect::<io::Result<Vec<_>>>()?;
            for _ in 0..HALVINGS {
                let Some(at) = tuning.best_of(trials.iter().map(|(_, trial)| trial)) else { break };
                let tempting = |other: &usize| {
                    trials.get(*other).is_some_and(|t| t.1.mismatch() < trials[at].1.mismatch())
                };
                let Some(other) = [at.wrapping_sub(1), at + 1].into_iter().find(tempting) else {
                    break;
                };
                trials.insert(at.max(other), attempt((trials[other].0 * trials[at].0).sqrt())?);
            }
            tuning.trials.extend(trials.into_iter().map(|(_, trial)| trial));
        }
        Ok(Some(tuning))
    }

    fn trial(
        &self,
        queue: usize,
        band: Band,
        mut progress: impl FnMut(&Band, f64),
    ) -> io::Result<Trial> {
        let mut rules = self.rules.clone();
        let own = Arc::make_mut(&mut rules.queues[queue]);
        (own.rating_band, own.alternation) = (band.clone(), None);
        let summary = Summary::of(replay(&rules, self.trace, |_, done| {
            progress(&band, done);
            Ok(())
        })?);
        Ok(Trial { band, figures: Figures::of(summary.outcomes.queues[queue].iter()) })
    }
}

impl Trial {
    /// The mean of spread and team gap, which is what the adaptive policy trades against waiting.
    pub fn mismatch(&self) -> Option<f32> {
        Some((self.figures.spread? + self.figures.gap?) / 2.0)
    }
}

impl Tuning {
    /// The place of the trial with the closest matches, among those that meet every target.
    pub(super) fn best(&self) -> Option<usize> {
        self.best_of(self.trials.iter())
    }

    pub(super) fn accepts(&self, trial: &Trial) -> bool {
        self.targets.iter().all(|target| target.is_met(&trial.figures))
    }

    fn best_of<'a>(&self, trials: impl Iterator<Item = &'a Trial>) -> Option<usize> {
        let accepted = trials.enumerate().filter(|(_, trial)| self.accepts(trial));
        let scored = accepted.filter_map(|(at, trial)| Some((at, trial.mismatch()?)));
        scored.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
    }
}

fn two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().expect("it is a number")
}
