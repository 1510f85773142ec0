//! When a worker refuses joins because it cannot keep up.
//!
//! A beat that ends late with much done is *strained*. A burst strains a few, and is served in full.
//! Once strain has lasted, a beat that has taken its fill of requests refuses joins. Requests are
//! then still read as they come, so a cancel or an accept waits behind no backlog.

use std::time::Duration;

use crate::model::Time;

/// A beat's fill at first. It is half of what a gateway may have unanswered, which leaves room for
/// its other requests.
const FULL: usize = 1024;
/// The least fill, so that a worker which is slow for some other reason still takes joins.
const LEAST_FILL: usize = 64;
/// A beat this late with a full load is strained.
const LATE: Duration = Duration::from_millis(4);
/// The fill shrinks after a beat this late. A client can send only so much for each that it is read,
/// so long beats would leave it a backlog.
const TOO_LATE: Duration = Duration::from_millis(25);
/// Long enough to work off the backlog from a restart or a failover.
const PATIENCE: Duration = Duration::from_secs(1);
/// This many unstrained beats in a row end it. Fewer may only be a wait for the journal.
const CALM_BEATS: u32 = 8;

#[derive(Default)]
pub(super) struct Shedding {
    strained_since: Option<Time>,
    calm_beats: u32,
    /// The requests after which a beat refuses joins, once strain has lasted.
    fill: Option<usize>,
    /// Taken in this beat.
    requests: usize,
    /// Since the node started.
    pub refused: u64,
}

impl Shedding {
    /// `activity` counts the beat's packets and commits.
    pub fn end_beat(&mut self, now: Time, lateness: Duration, activity: usize) {
        let full = self.requests.max(activity) >= FULL;
        if lateness >= LATE && full || self.is_full() {
            self.calm_beats = 0;
            self.strained_since.get_or_insert(now);
        } else if self.calm_beats < CALM_BEATS {
            self.calm_beats += 1;
        } else {
            self.strained_since = None;
        }
        let has_lasted = self.strained_since.is_some_and(|since| now - since >= PATIENCE);
        self.fill = has_lasted.then_some(match self.fill {
            None => FULL,
            Some(fill) if lateness >= TOO_LATE => LEAST_FILL.max(fill - fill / 8),
            Some(fill) if self.is_full() => FULL.min(fill + fill / 16),
            Some(fill) => fill,
        });
        self.requests = 0;
    }

    /// Whether this beat admits no more joins.
    pub fn is_full(&self) -> bool {
        self.fill.is_some_and(|fill| self.requests >= fill)
    }

    pub fn count_request(&mut self) {
        self.requests += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers `joins` in each of `beats` beats of 20 ms, and returns how many the last admitted.
    fn offer(state: &mut (Shedding, Time), beats: usize, joins: usize, late: Duration) -> usize {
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
            assert_eq!(offer(state, 40, 5000, LATE), 5000);
            offer(state, 10, 100, Duration::ZERO);
        }
    }

    #[test]
    fn a_worker_that_keeps_its_beat_or_is_late_with_little_to_do_refuses_nothing() {
        assert_eq!(offer(&mut Default::default(), 500, 5000, Duration::ZERO), 5000);
        let state = &mut Default::default();
        offer(state, 500, 100, LATE);
        assert_eq!(offer(state, 1, 5000, LATE), 5000);
    }

    #[test]
    fn lasting_strain_sheds_until_the_load_falls() {
        let state = &mut Default::default();
        assert_eq!(offer(state, 60, 5000, LATE), FULL);
        assert_eq!(offer(state, 60, 5000, Duration::ZERO), FULL);
        offer(state, 10, 500, Duration::ZERO);
        assert_eq!(offer(state, 1, 5000, LATE), 5000);
    }

    #[test]
    fn a_slow_worker_takes_less_in_each_beat_until_it_is_quick_again() {
        let state = &mut Default::default();
        assert_eq!(offer(state, 100, 5000, TOO_LATE), LEAST_FILL);
        assert_eq!(offer(state, 100, 5000, LATE), FULL);
    }
}
