//! The node's clock, as a value.

use std::ops::{Add, Sub};
use std::time::Duration;

/// Microseconds that the node has been running, summed over all its starts.
///
/// It stands still while the node is down and ignores the wall clock, so neither moves a deadline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

impl Time {
    pub const NEVER: Self = Self(u64::MAX);
    /// The limit of a journal or a trace. Unix times fit, and so do its seconds in 32 bits, with
    /// years to spare for deadlines.
    pub const LATEST: Self = Self(4_000_000_000_000_000);

    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e6).round() as u64)
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// Seconds since `earlier`, or zero if it is not.
    pub fn seconds_since(self, earlier: Self) -> f64 {
        Self(self.0.saturating_sub(earlier.0)).seconds()
    }

    /// The time `span` earlier, or zero.
    pub fn before(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.as_micros() as u64))
    }

    /// The first multiple of `period` after this time.
    pub fn next_multiple(self, period: Duration) -> Self {
        let period = period.as_micros() as u64;
        Self((self.0 / period + 1) * period)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_micros() as u64))
    }
}

impl Sub for Time {
    type Output = Duration;

    /// Zero if `earlier` is not.
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

/// Milliseconds since 1970. A node reads the wall clock once as it starts, and counts on from there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub u64);

impl Add<Duration> for Date {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis() as u64))
    }
}

impl Sub for Date {
    type Output = Duration;

    /// Zero if `earlier` is not.
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}
