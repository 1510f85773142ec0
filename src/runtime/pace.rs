//! When a worker reads its sockets, and how fast it commits what the matcher proposed.
//!
//! Waking a thread or syncing the journal costs as much as tens of requests. So a worker that is
//! busy works to a *beat*: it reads its sockets once a beat, and naps in between. One that is not
//! answers each packet as it comes. Every worker keeps the same beat, so they share syncs.

use std::collections::VecDeque;
use std::time::Duration;

use super::shedding::Shedding;
use crate::matcher::Proposal;
use crate::model::{ShardId, Time};

/// The longest that a packet waits to be read.
const BEAT: Duration = Duration::from_millis(4);
/// Packets and commits in one beat that make a worker busy.
const BUSY: usize = 6;
/// Tickets committed in a beat. The least keeps a small round from dragging on. The most keeps a
/// pass to some milliseconds when a backlog is worked off.
const PICKS: std::ops::RangeInclusive<usize> = 32..=2048;

#[derive(Default)]
pub(super) struct Pace {
    next_beat: Time,
    /// What has been done in this beat.
    activity: usize,
    /// Tickets that may still be committed in this beat.
    allowance: usize,
    rounds: VecDeque<Round>,
    pub shedding: Shedding,
}

/// A round's proposals would hold up every answer, and flood their clients, if they were committed
/// at once. They are spread over most of the time until the next round.
struct Round {
    shard: ShardId,
    proposals: std::vec::IntoIter<Proposal>,
    picks: usize,
    finish_by: Time,
}

impl Pace {
    /// Starts a pass.
    pub fn advance(&mut self, now: Time) {
        if now < self.next_beat {
            return;
        }
        self.shedding.end_beat(now, now - self.next_beat, self.activity);
        let mut ahead = 0;
        let needs = self.rounds.iter().map(|round| {
            ahead += round.picks;
            (ahead as f64 / (round.finish_by - now).div_duration_f64(BEAT).max(1.0)).ceil() as usize
        });
        self.allowance = needs.max().unwrap_or(0).clamp(*PICKS.start(), *PICKS.end());
        (self.next_beat, self.activity) = (now.next_multiple(BEAT), 0);
    }

    pub fn count(&mut self, activity: usize) {
        self.activity += activity;
    }

    /// Until when the sockets are left unread, if they are.
    pub fn naps_until(&self) -> Option<Time> {
        (self.activity >= BUSY).then_some(self.next_beat)
    }

    /// When there is next something to commit.
    pub fn next_commit(&self) -> Option<Time> {
        (!self.rounds.is_empty()).then_some(self.next_beat)
    }

    pub fn add_round(
        &mut self,
        shard: ShardId,
        proposals: Vec<Proposal>,
        now: Time,
        tick: Duration,
    ) {
        let picks = proposals.iter().map(|proposal| proposal.picks.len()).sum();
        self.rounds.push_back(Round {
            shard,
            proposals: proposals.into_iter(),
            picks,
            finish_by: now + tick.mul_f64(0.8),
        });
    }

    /// The next proposal that this beat has time for, or none in its place at the end of a round.
    pub fn next_proposal(&mut self) -> Option<(ShardId, Option<Proposal>)> {
        let round =
            self.rounds.front_mut().filter(|round| self.allowance > 0 || round.picks == 0)?;
        let (shard, proposal) = (round.shard, round.proposals.next());
        match &proposal {
            Some(Proposal { picks, .. }) => {
                round.picks -= picks.len();
                self.allowance = self.allowance.saturating_sub(picks.len());
                self.activity += 1;
            }
            None => drop(self.rounds.pop_front()),
        }
        Some((shard, proposal))
    }
}
