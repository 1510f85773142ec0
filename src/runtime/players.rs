//! The thread that follows the log into the player store, and answers the shards' questions.
//!
//! Each pass takes the records before the questions. A question that was asked because a record
//! is durable therefore finds that record noted.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::Hub;
use super::hub::Mail;
use crate::engine::Input;
use crate::model::ShardId;
use crate::players::Query;
use crate::store::{PlayerStore, StoreError};
use crate::wire::journal::Record;

/// Between two slices of the store's own work.
const REST: Duration = Duration::from_millis(1);
/// How often an idle store learns how far the log has gone. A shared one saves that, so that a node
/// that takes over has little to read.
const IDLE: Duration = Duration::from_millis(100);
/// Records that may wait for the thread before the journal does, and so joins are refused.
const MAX_UNSEEN: usize = 100_000;

#[derive(Default)]
pub(super) struct Desk {
    tray: Mutex<Tray>,
    filled: Condvar,
    emptied: Condvar,
    /// Set if the thread always returns within its store's timeout, so the journal need not wait.
    prompt: AtomicBool,
    /// The store's position and state, for metrics.
    pub saved: AtomicU64,
    pub up: AtomicBool,
}

#[derive(Default)]
struct Tray {
    records: Vec<(u64, Record)>,
    queries: Vec<(ShardId, Query)>,
    /// The end of the durable log.
    position: u64,
}

impl Desk {
    /// Takes those records of a durable batch that concern players, and the position after it.
    pub fn hand_over(
        &self,
        records: impl Iterator<Item = (u64, Record)>,
        position: u64,
        hub: &Hub,
    ) {
        let mut tray = self.tray.lock();
        while tray.records.len() > MAX_UNSEEN
            && !self.prompt.load(Ordering::Relaxed)
            && !hub.is_stopping()
        {
            self.emptied.wait_for(&mut tray, IDLE);
        }
        tray.records.extend(records);
        tray.position = position;
        if !tray.records.is_empty() {
            self.interrupt();
        }
    }

    /// Empties `queries`.
    pub fn ask(&self, queries: &mut Vec<(ShardId, Query)>) {
        self.tray.lock().queries.append(queries);
        self.interrupt();
    }

    pub fn interrupt(&self) {
        self.filled.notify_one();
    }

    fn take(&self, spare: &mut Tray, patience: Duration) {
        let mut tray = self.tray.lock();
        if tray.records.is_empty() && tray.queries.is_empty() {
            self.filled.wait_for(&mut tray, patience);
        }
        spare.position = tray.position;
        std::mem::swap(&mut *tray, spare);
        self.emptied.notify_one();
    }
}

pub fn follow_players(hub: &Hub, mut store: PlayerStore) -> Result<(), StoreError> {
    let (desk, saved) = (&hub.players, store.saved());
    desk.prompt.store(store.rereads(), Ordering::Relaxed);
    let (mut tray, mut answers) = (Tray::default(), Vec::new());
    let mut outboxes: Vec<Vec<Mail>> = hub.mailboxes.iter().map(|_| Vec::new()).collect();
    while !hub.is_stopping() {
        let busy = store.work()?;
        desk.saved.store(saved.load(Ordering::Relaxed), Ordering::Relaxed);
        desk.up.store(store.is_up(), Ordering::Relaxed);
        hub.directory.store_is_behind.store(store.is_behind(), Ordering::Relaxed);

        desk.take(&mut tray, if busy { REST } else { IDLE });
        store.note(tray.records.drain(..), tray.position);
        let (shards, queries): (Vec<_>, _) = tray.queries.drain(..).unzip();
        store.answer(queries, &mut answers)?;
        for (shard, answer) in shards.into_iter().zip(answers.drain(..)) {
            outboxes[hub.worker_of(shard)].push(Mail::Input(shard, Input::Fetched(answer)));
        }
        hub.post_all(&mut outboxes);
    }
    Ok(())
}
