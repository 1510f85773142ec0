//! The matcher thread. Shards publish snapshots to it, and it mails back proposals.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use parking_lot::{Condvar, Mutex};

use super::Hub;
use super::hub::Mail;
use crate::matcher::{Matcher, Snapshot};
use crate::model::{ShardId, limits};

pub(super) struct Rounds {
    /// By shard. A shard publishes again only after its round has ended.
    snapshots: Box<[ArcSwapOption<Snapshot>]>,
    rung: Mutex<bool>,
    bell: Condvar,
}

impl Default for Rounds {
    fn default() -> Self {
        let snapshots = (0..limits::SHARDS).map(|_| ArcSwapOption::empty()).collect();
        Self { snapshots, rung: Mutex::new(false), bell: Condvar::new() }
    }
}

impl Rounds {
    pub fn publish(&self, shard: ShardId, snapshot: Snapshot) {
        self.snapshots[shard.index()].store(Some(Arc::new(snapshot)));
        self.interrupt();
    }

    pub fn interrupt(&self) {
        *self.rung.lock() = true;
        self.bell.notify_one();
    }

    fn wait(&self) {
        let mut rung = self.rung.lock();
        self.bell.wait_while(&mut rung, |rung| !*rung);
        *rung = false;
    }
}

pub fn run_matcher(hub: &Hub) {
    let mut matchers = Vec::new();
    while !hub.is_stopping() {
        let added = hub.rules().shards().skip(matchers.len());
        matchers.extend(added.map(|shard| (shard, Matcher::default())));
        for (shard, matcher) in &mut matchers {
            // Taking the snapshot frees it after the round, so the shard need not copy its buckets.
            let snapshot = hub.rounds.snapshots[shard.index()].swap(None);
            if let Some(proposals) = snapshot.map(|snapshot| matcher.round(&snapshot)) {
                hub.mailboxes[hub.worker_of(*shard)].post([Mail::Proposals(*shard, proposals)]);
            }
        }
        hub.rounds.wait();
    }
}
