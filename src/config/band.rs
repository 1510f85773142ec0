//! The forms of `rating_band` and `latency_band`.

use std::time::Duration;

use humantime_serde::Serde;
use serde::Deserialize;

use super::either::Either;
use super::fault::{Fault, require, within};
use crate::model::{Band, Ramp, limits};

/// By default half a minute of waiting is as bad as 60 points of imbalance.
const WAIT_PRICE: f64 = 2.0;
/// A gap at which the stronger player wins nine games in ten.
const MAX: f64 = 400.0;
/// If waiting were free, no match would be good enough.
const LOWEST_PRICE: f64 = 1e-6;
/// The gap between the lowest and the highest rating there can be.
const WIDEST: f64 = 2.0 * limits::RATING;

#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct RatingBand(Option<Either<f64, RatingTable>>);

#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub(super) struct LatencyBand(Either<f64, RampTable>);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct RatingTable {
    start: Option<f64>,
    per_second: Option<f64>,
    per_uncertainty: Option<f64>,
    wait_price: Option<f64>,
    max: Option<f64>,
    steps: Option<Vec<(Serde<Duration>, f64)>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct RampTable {
    start: f64,
    per_second: f64,
    max: f64,
}

impl RatingBand {
    pub fn check(self, key: &str) -> Result<Band, Fault> {
        let ramp = match self.0 {
            None => return Ok(Band::Adaptive { wait_price: WAIT_PRICE, max: MAX }),
            Some(Either::Number(width)) => fixed(width, key)?,
            Some(Either::Full(table)) => return table.check().map_err(|fault| fault.under(key)),
        };
        Ok(Band::Linear { ramp, per_uncertainty: 0.0 })
    }
}

impl LatencyBand {
    pub fn check(self, key: &str) -> Result<Ramp, Fault> {
        match self.0 {
            Either::Number(limit) => fixed(limit, key),
            Either::Full(table) => table.check().map_err(|fault| fault.under(key)),
        }
    }
}

fn fixed(limit: f64, key: &str) -> Result<Ramp, Fault> {
    within(limit, 0.0..=WIDEST, key).map(Ramp::fixed)
}

impl RatingTable {
    fn check(self) -> Result<Band, Fault> {
        let Self { start, per_second, per_uncertainty, wait_price, max, steps } = self;
        if let Some(steps) = steps {
            let alone =
                [start, per_second, per_uncertainty, wait_price, max].iter().all(Option::is_none);
            require(alone, "steps", || "goes with no other key")?;
            return stepped(steps);
        }
        let widens = [start, per_second, per_uncertainty].iter().any(Option::is_some);
        require(
            !widens || wait_price.is_none(),
            "wait_price",
            || "goes with no other key but `max`",
        )?;
        if !widens {
            let wait_price = wait_price.unwrap_or(WAIT_PRICE);
            return Ok(Band::Adaptive {
                wait_price: within(wait_price, LOWEST_PRICE..=WIDEST, "wait_price")?,
                max: within(max.unwrap_or(MAX), 0.0..=WIDEST, "max")?,
            });
        }
        let given = |value: Option<f64>, key| value.ok_or_else(|| Fault::at(key, "is missing"));
        let table = RampTable {
            start: given(start, "start")?,
            per_second: given(per_second, "per_second")?,
            max: given(max, "max")?,
        };
        let per_uncertainty =
            within(per_uncertainty.unwrap_or(0.0), 0.0..=100.0, "per_uncertainty")?;
        Ok(Band::Linear { ramp: table.check()?, per_uncertainty })
    }
}

impl RampTable {
    fn check(self) -> Result<Ramp, Fault> {
        let start = within(self.start, 0.0..=WIDEST, "start")?;
        Ok(Ramp {
            start,
            per_second: within(self.per_second, 0.0..=WIDEST, "per_second")?,
            max: within(self.max, start..=WIDEST, "max")?,
        })
    }
}

fn stepped(steps: Vec<(Serde<Duration>, f64)>) -> Result<Band, Fault> {
    let steps = steps.into_iter().map(|(after, width)| {
        within(width, 0.0..=WIDEST, "steps").map(|width| (after.as_secs_f64(), width))
    });
    let steps: Vec<_> = steps.collect::<Result<_, _>>()?;
    require(steps.first().is_some_and(|step| step.0 == 0.0), "steps", || "must start at \"0s\"")?;
    require(
        steps.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1),
        "steps",
        || "each step must be later than the one before, and no narrower",
    )?;
    Ok(Band::Stepped(steps))
}
