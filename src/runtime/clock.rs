//! The only source of the engine's time on a live node.

use std::time::{Duration, Instant};

use crate::model::Time;

/// Goes on from the time in the journal, so that downtime counts against no deadline.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    started: Instant,
    base: Time,
}

impl Clock {
    pub fn resume(base: Time) -> Self {
        Self { started: Instant::now(), base }
    }

    pub fn now(&self) -> Time {
        self.at(Instant::now())
    }

    pub fn at(&self, instant: Instant) -> Time {
        self.base + instant.saturating_duration_since(self.started)
    }

    pub fn until(&self, time: Time) -> Duration {
        time - self.now()
    }
}
