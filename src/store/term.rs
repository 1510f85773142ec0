//! How long the holder of a lease may act without asking again.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct Term(Mutex<State>);

struct State {
    until: Instant,
    /// All the time for which it has lapsed, before being extended.
    lapsed: Duration,
}

impl Term {
    pub fn until(until: Instant) -> Self {
        Self(Mutex::new(State { until, lapsed: Duration::ZERO }))
    }

    /// For how long it has now been over, if it is.
    pub fn overdue(&self) -> Option<Duration> {
        Instant::now().checked_duration_since(self.0.lock().until)
    }

    pub fn lapsed(&self) -> Duration {
        self.0.lock().lapsed
    }

    /// `instant` on a clock that stands still whenever the term has lapsed.
    pub fn running(&self, instant: Instant) -> Instant {
        let State { until, lapsed } = *self.0.lock();
        instant.min(until) - lapsed
    }

    pub(super) fn extend(&self, until: Instant) {
        let (mut state, now) = (self.0.lock(), Instant::now());
        if until > now.max(state.until) {
            let lapsed = state.lapsed + now.saturating_duration_since(state.until);
            *state = State { until, lapsed };
        }
    }

    pub(super) fn end(&self) {
        let mut state = self.0.lock();
        state.until = state.until.min(Instant::now());
    }
}
