//! When a worker refuses joins because it cannot keep up.
//!
//! A beat that ends late with much done is *strained*. A burst strains a few, and is served in full.
//! Once strain has lasted, a beat that has taken its fill of requests refuses joins. Requests are
//! then still read as they come, so a cancel or an accept waits behind no backlog.

use std::time::Duration;

use crate::model::Time;

/// Some milliseconds of work. It is half of what a gateway may have unanswered, which leaves room for
/// its other requests.
const REQUESTS_PER_BEAT: usize = 1024;
/// Long enough to work off the backlog from a restart or a failover.
const PATIENCE: Duration = Duration::from_secs(1);
/// This many unstrained beats in a row end it. Fewer may only be a wait for the journal.
const CALM_BEATS: u32 = 8;

#[derive(Default)]
pub(super) struct Shedding {
    strained_since: Option<Time>,
    calm_beats: u32,
    is_on: bool,
    /// Taken in this beat.
    requests: usize,
    /// Since the node started.
    pub refused: u64,
}

impl Shedding {
    /// `activity` counts the beat's packets and commits.
    pub fn end_beat(&mut self, now: Time, late: bool, activity: usize) {
        let full = self.requests.max(activity) >= REQUESTS_PER_BEAT;
        if late && full || self.is_full() {
            self.calm_beats = 0;
            self.strained_since.get_or_insert(now);
        } else if self.calm_beats < CALM_BEATS {
            self.calm_beats += 1;
        } else {
            self.strained_since = None;
        }
        self.is_on = self.strained_since.is_some_and(|since| now - since >= PATIENCE);
        self.requests = 0;
    }

    /// Whether this beat admits no more joins.
    pub fn is_full(&self) -> bool {
        self.is_on && self.requests >= REQUESTS_PER_BEAT
    }

    pub fn count_request(&mut self) {
        self.requests += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers `joins` in each of `beats` beats of 20 ms, and returns how many the last admitted.
    fn offer(state: &mut (Shedding, Time), beats: usize, joins: usize, late: bool) -> usize {
        let ((shedding, now), mut admitted) = (state, 0);
        for _ in 0..beats {
            admitted = 0;
            while admitted < joins && !shedding.is_full() {
                shedding.count_request();
                admitted += 1;
            }
            *now = *now + Duration::from_millis(20);
            shedding.end_beat(*now, late, 0);
        }
        admitted
    }

    #[test]
    fn bursts_are_served_in_full() {
        let state = &mut Default::default();
        for _ in 0..10 {
            assert_eq!(offer(state, 40, 5000, true), 5000);
            offer(state, 10, 100, false);
        }
    }

    #[test]
    fn a_worker_that_keeps_its_beat_or_is_late_with_little_to_do_refuses_nothing() {
        assert_eq!(offer(&mut Default::default(), 500, 5000, false), 5000);
        let state = &mut Default::default();
        offer(state, 500, 100, true);
        assert_eq!(offer(state, 1, 5000, true), 5000);
    }

    #[test]
    fn lasting_strain_sheds_until_the_load_falls() {
        let state = &mut Default::default();
        assert_eq!(offer(state, 60, 5000, true), REQUESTS_PER_BEAT);
        assert_eq!(offer(state, 60, 5000, false), REQUESTS_PER_BEAT);
        offer(state, 10, 500, false);
        assert_eq!(offer(state, 1, 5000, true), 5000);
    }
}
