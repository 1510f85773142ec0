//! Which node of a group may write its journal, as logic with no I/O.
//!
//! The store keeps one [`Head`] for each group. Every change to the journal is a [`Step`], which
//! the store applies only if the head is the one that the step expects. So:
//!
//! - A step that is sent twice is applied once.
//! - A takeover is a step, after which none of the old holder's can apply.
//! - A store that has gone back in time shows an earlier head, and the [`Chain`] sends it the
//!   missing steps again.
//!
//! No clocks are compared. The holder takes a step at least five times a lease. A standby may take
//! over once its own [`Watch`] has seen the same head for a whole lease.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Key, Time};

/// The default is that of a group which has never had a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// Counts takeovers.
    pub epoch: u64,
    /// Drawn at random for each takeover, since a rewound store can see an epoch twice.
    pub tenure: u64,
    /// Counts the tenure's steps, those that were refused included.
    pub serial: u64,
    /// Counts the steps that were refused after a sending had gone unanswered. A store may have
    /// applied such a step and been rewound since, so a standby may have read it.
    pub doubts: u64,
    /// The end of the log.
    pub position: u64,
    /// The tenure before this one, and the position at which that ended.
    pub follows: (u64, u64),
    /// Zero once the holder has handed over.
    pub lease_ms: u64,
}

#[derive(Clone)]
pub struct Step<C> {
    pub before: Head,
    pub after: Head,
    pub change: C,
    /// Whether it has been acknowledged, and so must apply whatever other groups have done.
    pub acknowledged: bool,
    size: usize,
}

/// The store's answer to a step.
#[derive(Clone, Debug)]
pub struct Reply {
    pub head: Head,
    /// It refused the step, since other groups have taken some of this group's players.
    pub raided: bool,
    /// It refused the step for these players, whom other groups hold.
    pub busy: Vec<Key>,
}

/// What a [`Reply`] means for a holder that may go on.
#[derive(Debug, PartialEq, Eq)]
pub enum Heard {
    Progress,
    /// The store has lost this many acknowledged steps, which are to be sent again.
    Rewound {
        steps: usize,
    },
    /// The newest step is forgotten, since other groups hold these players.
    Barred(Vec<Key>),
}

/// A holder's latest steps.
pub struct Chain<C> {
    steps: VecDeque<Step<C>>,
    /// How many of them the store is known to have.
    stored: usize,
    head: Head,
    serial: u64,
    doubts: u64,
    /// Whether a sending has gone unanswered since the newest step was added.
    unanswered: bool,
    size: usize,
    capacity: usize,
}

/// Why a holder may write no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ended {
    #[error("another node has taken over the group")]
    Deposed,
    #[error("the log in Valkey was rewound to position {0}, and this node cannot repair it")]
    Rewound(u64),
    #[error("other groups have taken some of this group's players")]
    LostPlayers,
    #[error("the node is stopping")]
    Stopping,
}

/// A standby's view of the holder.
#[derive(Default)]
pub struct Watch {
    /// The latest head, and since when it has been seen.
    seen: Option<(Head, Time)>,
    excused_until: Time,
}

impl Head {
    pub fn lease(&self) -> Duration {
        Duration::from_millis(self.lease_ms)
    }

    /// Whether the log under this head starts with the first `position` records under `earlier`.
    pub fn continues(&self, earlier: &Self, position: u64) -> bool {
        let later = if self.tenure == earlier.tenure {
            self.serial >= earlier.serial
        } else {
            self.follows.0 == earlier.tenure && self.follows.1 >= position
        };
        later && self.doubts == earlier.doubts
    }
}

impl<C> Chain<C> {
    /// Its first step is the takeover. It keeps steps whose sizes add up to `capacity`.
    pub fn take_over(
        found: Head,
        tenure: u64,
        lease: Duration,
        change: C,
        capacity: usize,
    ) -> Self {
        let (follows, lease_ms) = ((found.tenure, found.position), lease.as_millis() as u64);
        let head = Head { epoch: found.epoch + 1, tenure, serial: 0, follows, lease_ms, ..found };
        let first = Step { before: found, after: head, change, acknowledged: false, size: 0 };
        let (steps, doubts) = ([first].into(), found.doubts);
        Self { steps, stored: 0, head, serial: 0, doubts, unanswered: false, size: 0, capacity }
    }

    /// As it will be once every step is stored.
    pub fn head(&self) -> Head {
        self.head
    }

    /// Adds a step, once the one before is stored. `after` is [`Self::head`] as the step leaves it.
    pub fn push(&mut self, change: C, size: usize, after: Head) {
        assert!(self.next().is_none(), "steps are taken one at a time");
        while self.size + size > self.capacity
            && let Some(oldest) = self.steps.pop_front()
        {
            (self.size, self.stored) = (self.size - oldest.size, self.stored - 1);
        }
        (self.serial, self.unanswered) = (self.serial + 1, false);
        let after = Head { serial: self.serial, doubts: self.doubts, ..after };
        let before = std::mem::replace(&mut self.head, after);
        self.steps.push_back(Step { before, after, change, acknowledged: false, size });
        self.size += size;
    }

    /// The step to send, until the store has them all.
    pub fn next(&self) -> Option<&Step<C>> {
        self.steps.get(self.stored)
    }

    /// Takes the store's answer to [`Self::next`].
    pub fn hear(&mut self, Reply { head, raided, busy }: Reply) -> Result<Heard, Ended> {
        let heads = self.steps.iter().map(|step| step.before).chain([self.head]);
        let behind = heads.rev().position(|own| own == head).ok_or_else(|| self.parted(head))?;
        let stored = self.steps.len() - behind;
        let known = std::mem::replace(&mut self.stored, stored);
        self.steps.range_mut(known.min(stored)..stored).for_each(|step| step.acknowledged = true);
        if raided {
            Err(Ended::LostPlayers)
        } else if !busy.is_empty() {
            let refused = self.steps.pop_back().expect("a step was refused");
            (self.head, self.size) = (refused.before, self.size - refused.size);
            self.doubts += u64::from(self.unanswered);
            Ok(Heard::Barred(busy))
        } else if stored < known {
            Ok(Heard::Rewound { steps: known - stored })
        } else {
            Ok(Heard::Progress)
        }
    }

    /// [`Self::next`] was sent, and may or may not have been applied.
    pub fn hear_nothing(&mut self) {
        self.unanswered = true;
    }

    /// Why the store has a head that is not in this chain.
    fn parted(&self, found: Head) -> Ended {
        let acknowledged = self.steps.back().filter(|step| !step.acknowledged);
        let acknowledged = acknowledged.map_or(self.head, |pending| pending.before);
        let (follows, at) = found.follows;
        if found.epoch < self.head.epoch || found.tenure == self.head.tenure {
            Ended::Rewound(found.position)
        } else if found.epoch == acknowledged.epoch
            || (follows == acknowledged.tenure && at < acknowledged.position)
        {
            // The other node took over a rewound log, and may not know.
            Ended::Rewound(at)
        } else {
            Ended::Deposed
        }
    }
}

impl Watch {
    /// Takes the head that the store has just given. Returns whether its holder's lease is over.
    pub fn see(&mut self, head: Head, now: Time) -> bool {
        let since = self.seen.filter(|(seen, _)| *seen == head).map_or(now, |seen| seen.1);
        self.seen = Some((head, since));
        now >= since.max(self.excused_until) + head.lease()
    }

    /// The store was slow or away, perhaps for the holder too, and only the holder can repair one
    /// that comes back rewound. So its silence does not count before `until`.
    pub fn excuse(&mut self, until: Time) {
        self.excused_until = self.excused_until.max(until);
    }
}
