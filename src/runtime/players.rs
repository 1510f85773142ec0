//! The thread that follows the log into the player store, and answers the shards' questions.
//!
//! Each pass takes the records before the questions. A question that was asked because a record
//! is durable therefore finds that record noted.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::Hub;
use super::hub::Mail;
use crate::engine::Input;
use crate::model::ShardId;
use crate::players::{Follower, Query};
use crate::store::{PlayerStore, StoreError};
use crate::wire::journal::Record;

/// A backlog is applied this many profiles at a time, with a rest between, so that a burst of
/// results takes neither the thread nor its core from joins for more than half a millisecond.
const SLICE: usize = 96;
const REST: Duration = Duration::from_millis(1);
/// With this many records in the backlog, slices grow.
const BACKLOG_PER_SLICE: usize = 4000;
/// How often an idle follower learns how far the log has gone.
const IDLE: Duration = Duration::from_secs(1);
/// Records that may wait for the thread before the journal does, and so joins are refused.
const MAX_UNSEEN: usize = 100_000;

#[derive(Default)]
pub(super) struct Desk {
    tray: Mutex<Tray>,
    filled: Condvar,
    emptied: Condvar,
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
        while tray.records.len() > MAX_UNSEEN && !hub.is_stopping() {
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

pub fn follow_players(hub: &Hub, mut follower: Follower<PlayerStore>) -> Result<(), StoreError> {
    let mut tray = Tray::default();
    let mut outboxes: Vec<Vec<Mail>> = hub.mailboxes.iter().map(|_| Vec::new()).collect();
    while !hub.is_stopping() {
        hub.players.take(&mut tray, if follower.backlog() > 0 { REST } else { IDLE });
        tray.records.drain(..).for_each(|(position, record)| follower.note(position, record));
        follower.skip_to(tray.position);
        for (shard, query) in tray.queries.drain(..) {
            let answer = Input::Fetched(follower.answer(query)?);
            outboxes[hub.worker_of(shard)].push(Mail::Input(shard, answer));
        }
        hub.post_all(&mut outboxes);
        follower.work(SLICE * (1 + follower.backlog() / BACKLOG_PER_SLICE))?;
        PlayerStore::keep_up(&mut follower)?;
    }
    Ok(())
}
