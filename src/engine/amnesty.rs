//! Notices when silence may be the service's fault. A fault is noted for the whole node, and waives
//! the penalties of every ready check that was open at the time.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Peer, Shard, Timer};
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

/// An accept may be stuck in any shard's mailbox, and a shard that is stalled cannot say so. While
/// checks are open, the node's shards therefore take turns to ask all the others for a sign of life.
#[derive(Default)]
pub(super) struct RollCall {
    called: Time,
    absent: usize,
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

    pub(super) fn note_outage(&mut self, span: Duration) {
        self.calendar.0 = self.calendar.0 + span;
        self.directory.note_fault(self.now);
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
        self.look_for_faults();
        self.call_roll();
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

    fn call_roll(&mut self) {
        let mut roll = self.directory.roll_call.lock();
        if roll.absent == 0 && self.now - roll.called >= PULSE / 2 {
            *roll = RollCall { called: self.now, absent: self.rules.shards().count() };
            drop(roll);
            self.rules.shards().for_each(|shard| self.tell(shard, Peer::RollCall));
        }
    }

    pub(super) fn answer_roll(&self) {
        let mut roll = self.directory.roll_call.lock();
        roll.absent -= 1;
        self.notice_delay(roll.called);
    }

    /// Notes the faults that are still going on.
    pub(super) fn look_for_faults(&self) {
        if let RollCall { called, absent: 1.. } = *self.directory.roll_call.lock() {
            self.notice_delay(called);
        }
        if let Some(&(_, written, _)) = self.effects.front() {
            self.notice_delay(written);
        }
        self.look_for_mass_silence();
    }

    /// Players answer within seconds, so most checks are settled by half their window.
    fn look_for_mass_silence(&self) {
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
