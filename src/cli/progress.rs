//! Says now and then how far a long run has come. A short run says nothing.

use std::fmt::Arguments;
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(2);
/// The clock is read once in this many steps.
const STRIDE: u32 = 256;

pub(super) struct Progress {
    steps: u32,
    shown: Instant,
}

impl Progress {
    pub fn start() -> Self {
        Self { steps: 0, shown: Instant::now() }
    }

    pub fn step(&mut self, state: Arguments<'_>) {
        self.steps = (self.steps + 1) % STRIDE;
        if self.steps == 0 && self.shown.elapsed() >= PERIOD {
            self.shown = Instant::now();
            tracing::info!("{state}");
        }
    }
}
