//! Limits that loosen as a ticket waits.

use std::fmt;

/// A limit that grows at a steady rate up to a ceiling.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ramp {
    pub start: f64,
    pub per_second: f64,
    pub max: f64,
}

impl Ramp {
    pub fn fixed(limit: f64) -> Self {
        Self { start: limit, per_second: 0.0, max: limit }
    }

    /// The limit after `waited` seconds.
    pub fn at(&self, waited: f64) -> f64 {
        (self.start + self.per_second * waited).min(self.max)
    }
}

/// The rating spread, highest ticket minus lowest, that a ticket accepts.
#[derive(Clone, Debug, PartialEq)]
pub enum Band {
    /// Also a fixed band, whose ramp is flat.
    Linear {
        ramp: Ramp,
        /// How much wider the band starts for each point of uncertainty.
        per_uncertainty: f64,
    },
    /// Seconds waited and the band from then on. The first is at zero, and both columns ascend.
    Stepped(Vec<(f64, f64)>),
    /// The matcher weighs each match against what waiting is expected to cost.
    Adaptive {
        /// Rating points that a second of waiting is worth.
        wait_price: f64,
        max: f64,
    },
}

impl Band {
    /// The band of a ticket after `waited` seconds.
    pub fn at(&self, waited: f64, uncertainty: f64) -> f64 {
        match self {
            Self::Linear { ramp, per_uncertainty } => {
                (ramp.at(waited) + per_uncertainty * uncertainty).min(ramp.max)
            }
            Self::Stepped(steps) => steps[steps.partition_point(|step| step.0 <= waited) - 1].1,
            Self::Adaptive { max, .. } => *max,
        }
    }

    /// The spread that no match exceeds.
    pub fn max(&self) -> f64 {
        match self {
            Self::Linear { ramp, .. } => ramp.max,
            Self::Stepped(steps) => steps[steps.len() - 1].1,
            Self::Adaptive { max, .. } => *max,
        }
    }
}

/// As the value of `rating_band` in a configuration.
impl fmt::Display for Band {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Linear { ramp: Ramp { start, per_second, max }, per_uncertainty } => {
                write!(out, "{{ start = {start}, per_second = {per_second}, ")?;
                if *per_uncertainty > 0.0 {
                    write!(out, "per_uncertainty = {per_uncertainty}, ")?;
                }
                write!(out, "max = {max} }}")
            }
            Self::Stepped(steps) => {
                let step = |(after, width): &(f64, f64)| format!("[\"{after}s\", {width}]");
                write!(out, "{{ steps = [{}] }}", Vec::from_iter(steps.iter().map(step)).join(", "))
            }
            Self::Adaptive { wait_price, max } => {
                write!(out, "{{ wait_price = {wait_price}, max = {max} }}")
            }
        }
    }
}
