//! All that a shard does because time has passed, and when it next has any of that to do.

use super::{Service, Shard};
use crate::model::Time;
use crate::wire::Reason;

/// After a stall or a restart, a great many can be due at once. The rest stay due.
const TIMERS_PER_TICK: usize = 512;

/// One that names a slot in one of the shard's slabs is removed before that slot is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    Grace(u32),
    Rest(u32),
    Widen(u32),
    /// A long poll of the ticket in this slot runs out.
    Watch(u32),
    /// The end of a match's present stage.
    Stage(u32),
    /// Answers those who wait for a match's roster to change.
    Roster(u32),
    Revoke(u32),
    Server(u32),
    Party(u32),
    /// Watches for stalls and mass silence while ready checks are open.
    Pulse,
    /// Looks for waiting tickets that have news.
    Review,
    /// Goes on from this slot with looking over the tickets after a reload.
    Sift(u32),
}

impl Shard {
    /// When the driver next owes this shard an [`super::Input::Tick`].
    pub fn next_deadline(&self) -> Option<Time> {
        [self.round.due(), self.timers.first().map(|&(due, _)| due), self.next_timeout()]
            .into_iter()
            .flatten()
            .min()
            .filter(|_| self.service != Service::Closing)
    }

    pub(super) fn tick(&mut self) {
        if self.round.due().is_some_and(|due| due <= self.now) {
            self.start_round();
        }
        self.time_out(TIMERS_PER_TICK);
        for _ in 0..TIMERS_PER_TICK {
            let Some(&(due, timer)) = self.timers.first().filter(|(due, _)| *due <= self.now)
            else {
                break;
            };
            self.timers.pop_first();
            match timer {
                Timer::Sift(from) => self.sift(from),
                Timer::Review => self.review_tickets(),
                Timer::Grace(slot) => self.withdraw(slot, Reason::Disconnected),
                Timer::Rest(slot) => self.stop_resting(slot),
                Timer::Watch(slot) => self.unpark(slot),
                Timer::Widen(slot) => self.widen(slot),
                Timer::Stage(slot) => self.end_stage(slot, due),
                Timer::Roster(slot) => self.answer_watchers(slot),
                Timer::Revoke(slot) => self.send_revocation(self.revoking[slot as usize].attempt),
                Timer::Server(slot) => self.review_server(slot, due),
                Timer::Party(slot) => self.expire_party(slot),
                Timer::Pulse => self.pulse(due),
            }
        }
    }
}
