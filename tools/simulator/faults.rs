//! What goes wrong, and a count of it.

use std::collections::BTreeMap;
use std::fmt;

use rand::RngExt;

use crate::node::Part;
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    PowerCut,
    TornWrite,
    RulesChanged,
    NodePaused,
    ShardStalled,
    JournalStalled,
    MatcherStalled,
    PlayerStoreStalled,
    ShardMessageDelayed,
    MessageLost,
    MessageLate,
    MessageRepeated,
    ConnectionDropped,
    CutOffFromValkey,
    StepLate,
    StepReplyLost,
    ValkeyRewound,
    StandbyKilled,
    HandedOver,
    RivalSilent,
    ServerDied,
    ServerCutOff,
    AllocationRefused,
    AllocationReplyLost,
}

const KINDS: usize = Fault::AllocationReplyLost as usize + 1;

/// What a broad set of seeds must lead to, or the simulator has lost its reach.
const SIGHTS: &[&str] = &[
    "locked out",
    "rating read",
    "crash in the middle of disk work",
    "checkpoint",
    "closed: cancelled",
    "closed: timeout",
    "closed: disconnected",
    "closed: declined",
    "closed: unanswered",
    "closed: party_changed",
    "closed: rules_changed",
    "voided: allocation_failed",
    "ended: finished",
    "ended: lease_expired",
    "ended: server_lost",
    "second attempt",
    "penalty",
    "too late",
    "backfill",
    "match with bots",
    "match with roles",
    "takeover",
    "deposed node fenced",
    "rewind repaired",
    "join barred",
    "closed: joined_elsewhere",
    "voided: joined_elsewhere",
];

#[derive(Default)]
pub struct Tally {
    faults: BTreeMap<Fault, u64>,
    sights: BTreeMap<String, u64>,
}

impl Tally {
    pub fn count(&mut self, fault: Fault, times: usize) {
        if times > 0 {
            *self.faults.entry(fault).or_default() += times as u64;
        }
    }

    pub fn saw(&mut self, sight: impl Into<String>) {
        *self.sights.entry(sight.into()).or_default() += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        other.faults.iter().for_each(|(&fault, &times)| self.count(fault, times as usize));
        for (sight, times) in &other.sights {
            *self.sights.entry(sight.clone()).or_default() += times;
        }
    }

    pub fn assert_varied(&self) {
        assert_eq!(self.faults.len(), KINDS, "some kind of fault never struck");
        for &sight in SIGHTS {
            assert!(self.sights.contains_key(sight), "no run led to `{sight}`");
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{:>10} faults", self.faults.values().sum::<u64>())?;
        for (fault, times) in &self.faults {
            writeln!(formatter, "{times:>10}   {fault:?}")?;
        }
        self.sights.iter().try_for_each(|(sight, times)| writeln!(formatter, "{times:>10} {sight}"))
    }
}

impl World {
    pub fn suffer(&mut self, fault: Fault) {
        self.trace(format_args!("FAULT {fault:?}"));
        self.tally.count(fault, 1);
    }

    /// Decides whether a small fault strikes now.
    pub fn mishap(&mut self, fault: Fault) -> bool {
        // There are far fewer allocations than messages.
        let rare = matches!(fault, Fault::AllocationRefused | Fault::AllocationReplyLost);
        let chance = self.plan.mishap * if rare { 5.0 } else { 1.0 };
        let strikes = self.is_stormy() && self.dice.random_bool(chance);
        if strikes {
            self.suffer(fault);
        }
        strikes
    }

    /// Deals large faults, at random times until the storm ends.
    pub fn strike(&mut self) {
        let Some(mean) = self.plan.blows else { return };
        self.after(0..2 * mean.as_millis() as u64, |world| {
            if world.is_stormy() {
                world.deal_blow();
                world.strike();
            }
        });
    }

    fn deal_blow(&mut self) {
        let span = if self.chance(50) { self.span(50..1000) } else { self.span(1000..6000) };
        match self.dice.random_range(0..16_u8) {
            _ if self.plan.clustered && self.chance(35) => self.harm_the_cluster(span),
            0 | 1 | 13.. => self.harm_a_server(span),
            2 => self.light_fuse(0..40),
            // The next append is written, but not synced.
            3 | 4 => self.light_fuse(1..2),
            _ if self.node.is_none() => {}
            5 => self.crash(false),
            6 => self.crash(true),
            7 => self.pause_node(span),
            8 | 9 => self.stall_a_shard(span),
            10 => self.stall_journal(span),
            11 => self.stall_helper(Fault::MatcherStalled, Part::Matcher, span),
            12 => self.stall_helper(Fault::PlayerStoreStalled, |_| Part::Players, span),
        }
    }
}
