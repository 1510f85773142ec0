//! Queues that an operator has paused. Such a queue forms no match and takes no ticket for itself
//! alone. Its tickets keep their ages, and may still match in other queues that they named.
//!
//! The steward journals each change, and every shard sees it in the directory once it is durable.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;

use super::request::{Served, Step};
use super::{Directory, Effect, Origin, Peer, STEWARD, Shard};
use crate::model::{Caller, Date, Placement};
use crate::wire::journal::{Fact, PauseChanged};
use crate::wire::{Body, Code, Pause, Problem, QueuePause};

/// Nobody knows when a pause will end. This is soon enough for a player, and no load on the node.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// By the queue's name, so that a pause outlasts a change of rules.
#[derive(Default)]
pub(super) struct Pauses(ArcSwap<BTreeMap<String, Pause>>);

impl Pauses {
    pub fn of(&self, queue: &str) -> Option<Pause> {
        self.0.load().get(queue).cloned()
    }

    /// Returns whether the queue was in that state already. Only the steward and recovery call it.
    pub fn apply(&self, change: &PauseChanged, date: Date) -> bool {
        let mut pauses = BTreeMap::clone(&self.0.load());
        let before = if change.paused {
            pauses.insert(change.queue.clone(), Pause { by: change.by.clone(), date_ms: date.0 })
        } else {
            pauses.remove(&change.queue)
        };
        self.0.store(Arc::new(pauses));
        before.is_some() == change.paused
    }
}

impl Directory {
    pub fn is_paused(&self, queue: &str) -> bool {
        self.pauses.0.load().contains_key(queue)
    }
}

impl Shard {
    pub(super) fn set_pause(&mut self, origin: Origin, by: &Caller, wish: &QueuePause) -> Served {
        if self.id != STEWARD {
            return Ok(Step::Forward(STEWARD));
        }
        self.rules.find_queue(&wish.queue)?;
        let QueuePause { queue, paused } = wish.clone();
        let change = PauseChanged { queue, paused, by: by.subject.clone() };
        let effect = Effect::Pause(origin, Box::new(change.clone()), self.date());
        self.write(Fact::PauseChanged(change), effect);
        Ok(Step::Written)
    }

    /// The change is durable.
    pub(super) fn apply_pause(&mut self, origin: Origin, change: &PauseChanged, date: Date) {
        let repeat = self.directory.pauses.apply(change, date);
        if !repeat {
            for shard in self.rules.shards() {
                self.tell(shard, Peer::PauseChanged);
            }
        }
        self.answer(origin, if repeat { Body::DONE_BEFORE } else { Body::DONE });
    }

    pub(super) fn is_paused(&self) -> bool {
        self.directory.is_paused(&self.rules.queue_of(self.id).name)
    }

    /// Whether every queue that a ticket of this home named is paused.
    pub(super) fn is_held(&self, placement: &Placement) -> bool {
        let holds = |&queue: &u8| self.directory.is_paused(&self.rules.queues[queue as usize].name);
        placement.queues.iter().all(holds)
    }

    pub(super) fn check_pauses(&self, placement: &Placement) -> Result<(), Problem> {
        if !self.is_held(placement) {
            return Ok(());
        }
        let detail =
            format!("an operator has paused queue {:?}", self.rules.queue_of(self.id).name);
        Err(Code::QueuePaused.because(detail).retry_after(RETRY_AFTER))
    }
}
