//! The journal thread, which commits every worker's records in groups, and the slow chores that
//! are kept off it.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Hub;
use super::hub::Mail;
use crate::engine::{Holds, Input, Outputs, histogram};
use crate::model::{ShardId, limits};
use crate::players::concerns_players;
use crate::store::{Appender, Batch, Checkpointer, Segment, Spares, StoreError};
use crate::wire::journal::Record;

/// The least time between the starts of two syncs. Syncing flat out would cost most of a core.
const PACE: Duration = Duration::from_millis(1);
/// How long a busy worker's records wait for those of the others, which start their beats with it.
const GATHER: Duration = Duration::from_millis(1);
/// A quiet node writes its clock this often, which bounds the age that a crash takes from a ticket.
const CLOCK_INTERVAL: Duration = Duration::from_secs(1);
/// How soon a segment goes once nobody needs it. Looking costs a listing of the directory.
const TRIM_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Submissions {
    pending: Mutex<Group>,
    arrived: Condvar,
    /// Microseconds per write and sync.
    pub sync_times: Mutex<Histogram<u64>>,
}

#[derive(Default)]
pub(super) struct Group {
    batch: Batch,
    holds: Holds,
    /// What to tell each shard once the batch is durable.
    marks: Vec<(ShardId, u64)>,
    /// The records that concern players, by their places in the batch.
    for_players: Vec<(u32, Record)>,
    /// Other workers' records are likely to follow.
    gathers: bool,
}

impl Group {
    /// Takes a shard's new records, with which it has `written` this many.
    pub fn add(&mut self, shard: ShardId, out: &mut Outputs, written: u64) {
        self.holds.append(&mut out.holds);
        for record in out.records.drain(..) {
            self.batch.push(&record);
            if concerns_players(&record) {
                self.for_players.push((self.batch.count() - 1, record));
            }
        }
        self.marks.pop_if(|(marked, _)| *marked == shard);
        self.marks.push((shard, written));
    }
}

impl Default for Submissions {
    fn default() -> Self {
        Self {
            pending: Mutex::default(),
            arrived: Condvar::new(),
            sync_times: Mutex::new(histogram()),
        }
    }
}

impl Submissions {
    /// Empties a worker's group into the next that will be synced.
    pub fn submit(&self, group: &mut Group, others_follow: bool) {
        if group.marks.is_empty() {
            return;
        }
        let mut pending = self.pending.lock();
        pending.gathers |= others_follow;
        let before = pending.batch.count();
        let moved = group.for_players.drain(..).map(|(place, record)| (before + place, record));
        pending.for_players.extend(moved);
        pending.batch.append(&mut group.batch);
        pending.holds.append(&mut group.holds);
        pending.marks.append(&mut group.marks);
        drop(pending);
        self.interrupt();
    }

    pub fn interrupt(&self) {
        self.arrived.notify_one();
    }

    /// Waits for records, and then until `earliest`.
    fn take(&self, group: &mut Group, earliest: Instant) {
        let mut pending = self.pending.lock();
        if pending.marks.is_empty() {
            self.arrived.wait_for(&mut pending, CLOCK_INTERVAL);
        }
        let mut early = earliest.saturating_duration_since(Instant::now());
        if pending.gathers {
            early = early.max(GATHER);
        }
        MutexGuard::unlocked(&mut pending, || std::thread::sleep(early));
        pending.gathers = false;
        std::mem::swap(&mut *pending, group);
    }
}

/// Takes new segments from `spares`, and reports each complete one to `complete`.
pub fn write_journal(
    hub: &Hub,
    mut appender: Appender,
    spares: &Receiver<Segment>,
    complete: &Sender<u64>,
) -> Result<(), StoreError> {
    let (mut group, mut earliest) = (Group::default(), Instant::now());
    while !hub.is_stopping() {
        hub.journal.take(&mut group, earliest);
        if group.marks.is_empty() {
            if hub.directory.is_empty() {
                continue;
            }
            group.batch.push(&Record { at: hub.clock.now().0, ..Record::default() });
        }
        let started = Instant::now();
        if appender.needs_spare(&group.batch) {
            // If either thread has ended, it has reported why.
            let Ok(spare) = spares.recv() else { break };
            complete.send(appender.roll(spare)).ok();
        }
        let first = appender.position();
        for barred in appender.append_holding(&mut group.batch, &mut group.holds)? {
            hub.post(barred.home, Input::Barred(barred));
        }
        // Whoever hears of a record must find it counted, so shards hear last.
        let records = group.for_players.drain(..);
        let records = records.map(|(place, record)| (first + u64::from(place), record));
        hub.players.hand_over(records, appender.position(), hub);
        hub.durable.store(appender.position(), Ordering::Release);
        report_durable(hub, &mut group.marks);
        hub.journal.sync_times.lock().saturating_record(started.elapsed().as_micros() as u64);
        earliest = started + PACE;
    }
    Ok(())
}

/// Sends each shard its highest mark, in one post a worker.
fn report_durable(hub: &Hub, marks: &mut Vec<(ShardId, u64)>) {
    marks.sort_unstable_by_key(|&(shard, count)| {
        (hub.worker_of(shard), shard, std::cmp::Reverse(count))
    });
    marks.dedup_by_key(|mark| mark.0);
    for marks in marks.chunk_by(|a, b| hub.worker_of(a.0) == hub.worker_of(b.0)) {
        let mail = marks.iter().map(|&(shard, count)| Mail::Input(shard, Input::Durable(count)));
        hub.mailboxes[hub.worker_of(marks[0].0)].post(mail);
    }
    marks.clear();
}

/// Keeps one segment ready, until the journal thread ends.
pub fn make_spares(mut spares: Spares, ready: &SyncSender<Segment>) -> Result<(), StoreError> {
    while ready.send(spares.make()?).is_ok() {}
    Ok(())
}

/// Considers a checkpoint after each complete segment, and sweeps in between, until the journal
/// thread ends.
pub fn keep_house(
    hub: &Hub,
    checkpointer: &Checkpointer,
    complete: &Receiver<u64>,
) -> Result<(), StoreError> {
    let (mut swept, mut last) = (Instant::now(), 0);
    loop {
        match complete.recv_timeout(TRIM_INTERVAL) {
            Ok(segment) => last = complete.try_iter().last().unwrap_or(segment),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        // With no new segment, this still trims those that the player store has since saved.
        checkpointer.consider(last)?;
        if swept.elapsed() >= limits::SWEEP_INTERVAL {
            hub.directory.sweep(hub.clock.now());
            swept = Instant::now();
        }
    }
}
