//! Two sets of rules that take turns in one queue.
//!
//! Turns follow the node's clock, so every shard of the queue changes at once, a restart keeps the
//! order, and a replay has the same turns as a node.

use std::sync::Arc;
use std::time::Duration;

use super::{Queue, Time};

#[derive(Clone, Debug)]
pub struct Alternation {
    /// The length of a turn.
    pub every: Duration,
    /// By [`RuleSet`]. They admit the same tickets.
    pub sets: [Arc<Queue>; 2],
    /// Which of them the queue that holds this follows.
    pub in_force: RuleSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleSet {
    A,
    B,
}

impl RuleSet {
    pub const BOTH: [Self; 2] = [Self::A, Self::B];

    pub fn name(self) -> &'static str {
        ["a", "b"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::BOTH.into_iter().find(|set| set.name() == name)
    }
}

impl Alternation {
    /// Whose turn it is, and when that ends.
    pub fn turn(&self, now: Time) -> (RuleSet, Time) {
        let turns = now.0 / self.every.as_micros() as u64;
        (RuleSet::BOTH[(turns % 2) as usize], now.next_multiple(self.every))
    }
}

impl Queue {
    /// The stamp of what happens under these rules, if they alternate.
    pub fn rule_set(&self) -> Option<String> {
        self.alternation.as_ref().map(|alternation| alternation.in_force.name().to_owned())
    }

    /// The queue as it is in one set's turns. One that does not alternate is the same in both.
    pub fn under(&self, set: RuleSet) -> Self {
        let Some(alternation) = &self.alternation else { return self.clone() };
        // A replay and a reload change the last four after the configuration is read.
        Self {
            alternation: Some(Alternation { in_force: set, ..alternation.clone() }),
            ready_check: self.ready_check,
            match_lease: self.match_lease,
            number: self.number,
            retired: self.retired,
            ..Self::clone(&alternation.sets[set as usize])
        }
    }
}
