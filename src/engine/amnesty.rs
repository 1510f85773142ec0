//! Notices when silence may be the service's fault. A fault is noted for the whole node, and waives
//! the penalties of every ready check that was open at the time.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Shard, Timer};
use crate::model::Time;

/// A timer or a sync that is this late means that the node stalled.
const STALL: Duration = Duration::from_secs(1);
/// How often a shard with open checks proves that it is running.
const PULSE: Duration = Duration::from_millis(500);
/// Fewer checks than this can all hang on a player who has walked away.
const MASS: usize = 5;

/// Recent ready checks, by the second in which they opened.
#[derive(Default)]
pub(super) struct Cohorts {
    seconds: BTreeMap<u64, Cohort>,
    pulsing: bool,
}

#[derive(Default)]
struct Cohort {
    opened: usize,
    unsettled: usize,
}

fn second(time: Time) -> u64 {
    time.0 / 1_000_000
}

impl Cohorts {
    pub fn settle(&mut self, opened: Time) {
        if let Some(cohort) = self.seconds.get_mut(&second(opened)) {
            cohort.unsettled -= 1;
        }
    }

    /// Whether, from some second up to `latest`, most checks are still hanging.
    fn mostly_hang(&self, latest: Time) -> bool {
        let (mut opened, mut unsettled) = (0, 0);
        self.seconds.range(..=second(latest)).rev().any(|(_, cohort)| {
            opened += cohort.opened;
            unsettled += cohort.unsettled;
            unsettled >= MASS && unsettled * 2 > opened
        })
    }
}

impl Shard {
    /// Notes a fault if something that was due at `due` is happening much later.
    pub(super) fn notice_delay(&self, due: Time) {
        if self.now - due >= STALL {
            self.directory.note_fault(self.now);
        }
    }

    pub(super) fn watch_check(&mut self, opened: Time) {
        let cohort = self.cohorts.seconds.entry(second(opened)).or_default();
        cohort.opened += 1;
        cohort.unsettled += 1;
        if !std::mem::replace(&mut self.cohorts.pulsing, true) {
            self.timers.insert((self.now + PULSE, Timer::Pulse));
        }
    }

    pub(super) fn pulse(&mut self, due: Time) {
        self.notice_delay(due);
        self.look_for_mass_silence();
        let seconds = &mut self.cohorts.seconds;
        while seconds
            .first_key_value()
            .is_some_and(|(&at, cohort)| cohort.unsettled == 0 && at < second(self.now))
        {
            seconds.pop_first();
        }
        self.cohorts.pulsing = !seconds.is_empty();
        if self.cohorts.pulsing {
            self.timers.insert((self.now + PULSE, Timer::Pulse));
        }
    }

    /// Players answer within seconds, so most checks are settled by half their window.
    pub(super) fn look_for_mass_silence(&self) {
        let half = self.rules.queue_of(self.id).ready_check.unwrap_or_default() / 2;
        if self
            .now
            .0
            .checked_sub(half.as_micros() as u64)
            .is_some_and(|latest| self.cohorts.mostly_hang(Time(latest)))
        {
            self.directory.note_fault(self.now);
        }
    }
}
