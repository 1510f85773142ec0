//! Commits records in groups through the real journal, on the disk in memory.
//!
//! A group may end after any record, so that any prefix of the log can be what a crash leaves.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::time::Duration;

use muster::engine::{Input, Recovery};
use muster::model::{ShardId, Time};
use muster::store::{self, Batch, Folder, Opened, Segment, StoreError};
use muster::wire::journal::Record;
use prost::Message;
use rand::RngExt;

use crate::audit::Promise;
use crate::disk::MemoryDisk;
use crate::faults::Fault;
use crate::node::Part;
use crate::players::Save;
use crate::world::World;

/// What outlasts a crash.
#[derive(Default)]
pub struct Storage {
    pub disk: MemoryDisk,
    pub players: Save,
    /// Of every durable record.
    pub digest: blake3::Hasher,
    /// The group that was being written at a crash. The next start shows whether it landed.
    doubtful: Vec<Record>,
}

pub struct Journal {
    pub opened: Opened,
    spare: Option<Segment>,
    /// Each with its shard and that shard's count of records, unless it only moves the clock.
    pending: VecDeque<(Record, Option<(ShardId, u64)>)>,
    syncing: bool,
    stalled_until: Duration,
}

impl World {
    /// Returns the journal, unless the node crashes first.
    pub fn open_journal(&mut self, recovery: &mut Recovery) -> Option<Journal> {
        let folder = Folder::on(self.storage.disk.clone(), self.plan.segment_bytes);
        let opened = self.survive(store::open(folder, recovery))?;
        let (found, doubtful) =
            (opened.appender.position(), std::mem::take(&mut self.storage.doubtful));
        if found != self.audit.position() {
            doubtful.iter().for_each(|record| self.confirm(record, opened.clock));
        }
        let durable = self.audit.position();
        Promise::Durability
            .demand(found == durable, || format!("recovery found {found} records of {durable}"));
        let pending = VecDeque::new();
        Some(Journal { opened, spare: None, pending, syncing: false, stalled_until: self.now })
    }

    /// Takes a shard's new records, with which it has `written` so many.
    pub fn submit(&mut self, shard: ShardId, records: Vec<Record>, written: u64) {
        if !records.is_empty() {
            let marks =
                (written + 1 - records.len() as u64..).map(move |count| Some((shard, count)));
            self.pass(Part::Shard(shard), Part::Journal, move |world| {
                world.up().journal.pending.extend(records.into_iter().zip(marks));
                world.schedule_sync();
            });
        }
    }

    pub fn stamp_clock(&mut self) {
        let record = Record { at: self.node_time().0, ..Record::default() };
        self.up().journal.pending.push_back((record, None));
        self.schedule_sync();
    }

    /// A live node writes its clock every second. Only a crash makes that matter.
    pub fn keep_stamping(&mut self) {
        self.in_node(self.now + Duration::from_secs(1), |world| {
            if world.is_stormy() {
                world.stamp_clock();
                world.keep_stamping();
            }
        });
    }

    pub fn stall_journal(&mut self, span: Duration) {
        self.suffer(Fault::JournalStalled);
        self.up().journal.stalled_until = self.now + span;
    }

    fn schedule_sync(&mut self) {
        let journal = &mut self.up().journal;
        if !journal.pending.is_empty() && !std::mem::replace(&mut journal.syncing, true) {
            let time = journal.stalled_until.max(self.now) + self.span(1..40);
            self.in_node(time, |world| _ = world.sync());
        }
    }

    fn sync(&mut self) -> Option<()> {
        let pending = self.up().journal.pending.len();
        let count = if self.chance(80) { pending } else { self.dice.random_range(1..=pending) };
        let fatal = self.plan.crash_at.map(|at| (at - self.audit.position()) as usize);
        let count = count.min(fatal.unwrap_or(count));
        let (records, marks): (Vec<_>, Vec<_>) = self.up().journal.pending.drain(..count).unzip();
        let mut batch = Batch::default();
        records.iter().for_each(|record| batch.push(record));

        self.storage.doubtful = records;
        let appended = self.up().journal.append(&mut batch);
        let complete = self.survive(appended)?;
        let now = self.node_time();
        let (position, records) =
            (self.audit.position(), std::mem::take(&mut self.storage.doubtful));
        records.iter().for_each(|record| self.confirm(record, now));
        self.follow(position, records);
        if fatal == Some(count) {
            self.plan.crash_at = None;
            self.crash(true);
            return None;
        }
        for (place, &(shard, count)) in marks.iter().flatten().enumerate() {
            if marks.iter().flatten().skip(place + 1).all(|later| later.0 != shard) {
                self.post(Part::Journal, shard, Input::Durable(count));
            }
        }
        if let Some(segment) = complete {
            let time = self.now + self.span(0..500);
            self.in_node(time, move |world| world.keep_house(segment));
        }
        self.up().journal.syncing = false;
        self.schedule_sync();
        Some(())
    }

    fn confirm(&mut self, record: &Record, now: Time) {
        self.trace(format_args!(
            "LOG {} at {} {:?}",
            self.audit.position(),
            record.at,
            record.fact
        ));
        self.storage.digest.update(&record.encode_to_vec());
        self.audit.logged(record, now);
    }

    fn keep_house(&mut self, complete: u64) {
        let (disk, journal) = (self.storage.disk.clone(), &mut self.up().journal);
        let before = disk.newest(".checkpoint");
        let chores =
            journal.opened.checkpointer.consider(complete).and_then(|()| journal.make_spare());
        if self.survive(chores).is_some() && disk.newest(".checkpoint") != before {
            self.tally.saw("checkpoint");
        }
    }

    /// The disk's fuse is a crash. The journal has no other right to fail.
    fn survive<T>(&mut self, outcome: Result<T, StoreError>) -> Option<T> {
        match outcome {
            Ok(value) => return Some(value),
            Err(StoreError::Io { error, .. }) if error.kind() == ErrorKind::BrokenPipe => {}
            Err(error) => Promise::Durability.broken(error),
        }
        self.tally.saw("crash in the middle of disk work");
        let power_cut = self.chance(70);
        self.crash(power_cut);
        None
    }
}

impl Journal {
    /// Returns the number of the segment that it completed, if any.
    fn append(&mut self, batch: &mut Batch) -> Result<Option<u64>, StoreError> {
        let mut complete = None;
        if self.opened.appender.needs_spare(batch) {
            self.make_spare()?;
            complete = self.spare.take().map(|spare| self.opened.appender.roll(spare));
        }
        self.opened.appender.append(batch).map(|()| complete)
    }

    fn make_spare(&mut self) -> Result<(), StoreError> {
        if self.spare.is_none() {
            self.spare = Some(self.opened.spares.make()?);
        }
        Ok(())
    }
}
