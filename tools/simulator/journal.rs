//! Commits records in groups through the real journal, on the disk in memory or the model of Valkey.
//!
//! A group may end after any record, so that any prefix of the log can be what a crash leaves.
//! In a cluster it keeps the records of a shard's step together, since their holds go with them.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::ops::{ControlFlow, Range};
use std::time::Duration;

use muster::engine::{Hold, Holds, Input, Recovery};
use muster::model::{ShardId, Time};
use muster::store::{self, Batch, Folder, Opened, Segment, StoreError};
use muster::wire::journal::{Fact, Record};
use prost::Message;
use rand::RngExt;

use crate::audit::Promise;
use crate::cluster::Holder;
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
    /// The size of the group that was being written at a crash. The next start shows if it landed.
    doubtful: u64,
}

pub struct Journal {
    pub opened: Opened,
    spare: Option<Segment>,
    pending: VecDeque<Pending>,
    syncing: bool,
    stalled_until: Duration,
    pub holder: Option<Holder>,
    /// Until when it cannot reach Valkey.
    pub cut_until: Duration,
}

struct Pending {
    record: Record,
    /// Its shard and that shard's count of records, unless it only moves the clock.
    mark: Option<(ShardId, u64)>,
    /// Those of its step, if it is that step's last record.
    holds: Option<Holds>,
}

#[derive(Default)]
struct Group {
    records: Vec<Record>,
    marks: Vec<(ShardId, u64)>,
    holds: Holds,
}

impl World {
    /// Returns the journal, unless the node crashes first.
    pub fn open_journal(&mut self, recovery: &mut Recovery) -> Option<Journal> {
        let folder = Folder::on(self.storage.disk.clone(), self.plan.segment_bytes);
        let opened = self.survive(store::open(folder, recovery))?;
        Some(self.resume_journal(opened, None))
    }

    pub fn resume_journal(&mut self, opened: Opened, holder: Option<Holder>) -> Journal {
        let (found, durable) = (opened.appender.position(), self.audit.position());
        let landed = durable + std::mem::take(&mut self.storage.doubtful);
        Promise::Durability.demand(found == durable || found == landed, || {
            format!("recovery found {found} records of {durable}")
        });
        let read = opened.log().read(durable..found, |_, record| {
            self.confirm(&record, opened.clock);
            Ok(ControlFlow::Continue(()))
        });
        Promise::Durability.demand(matches!(read, Ok(Some(end)) if end == found), || {
            format!("the last group of records reads as {read:?}")
        });
        let (spare, pending, syncing, stalled_until, cut_until) = Default::default();
        Journal { opened, spare, pending, syncing, stalled_until, holder, cut_until }
    }

    /// The process is to die after some number of changes to its storage.
    pub fn light_fuse(&mut self, steps: Range<u32>) {
        let steps = self.dice.random_range(steps);
        match &self.cluster {
            Some(cluster) => cluster.lock().set_fuse(Some(steps)),
            None => self.storage.disk.light_fuse(steps),
        }
    }

    pub fn put_out_fuse(&mut self) {
        match &self.cluster {
            Some(cluster) => cluster.lock().set_fuse(None),
            None => self.storage.disk.kill(),
        }
    }

    /// Takes what a shard's step wrote, with which it has `written` so many records.
    pub fn submit(&mut self, shard: ShardId, records: Vec<Record>, holds: Holds, written: u64) {
        if !records.is_empty() {
            let (counts, mut holds) = (written + 1 - records.len() as u64.., Some(holds));
            let pending = records.into_iter().zip(counts).map(move |(record, count)| Pending {
                record,
                mark: Some((shard, count)),
                holds: holds.take_if(|_| count == written),
            });
            self.pass(Part::Shard(shard), Part::Journal, move |world| {
                world.up().journal.pending.extend(pending);
                world.schedule_sync();
            });
        }
    }

    pub fn stamp_clock(&mut self) {
        let record = Record { at: self.node_time().0, ..Record::default() };
        let holds = Some(Holds::default());
        self.up().journal.pending.push_back(Pending { record, mark: None, holds });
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
        if self.await_valkey(|world| _ = world.sync()) {
            return None;
        }
        let pending = self.up().journal.pending.len();
        let count = if self.chance(80) { pending } else { self.dice.random_range(1..=pending) };
        let position = self.audit.position();
        let fatal = self.plan.crash_at.map(|at| at.saturating_sub(position).max(1) as usize);
        let mut group = self.up().journal.take(count.min(fatal.unwrap_or(count)));

        self.storage.doubtful = group.records.len() as u64;
        let appended = self.up().journal.append(&mut group);
        let (complete, barred) = self.survive(appended)?;
        self.storage.doubtful = 0;
        let (Group { mut records, marks, .. }, now) = (group, self.node_time());
        for hold in barred {
            let is_barred = |fact: &mut Fact| matches!(fact, Fact::Joined(joined) if joined.key[..] == hold.ticket.to_bytes());
            records.iter_mut().find_map(|record| record.fact.take_if(is_barred));
            self.post(Part::Journal, hold.home, Input::Barred(hold));
            self.tally.saw("join barred");
        }
        records.iter().for_each(|record| self.confirm(record, now));
        self.check_holds();
        let dies = fatal.is_some_and(|fatal| records.len() >= fatal);
        self.follow(position, records);
        if dies {
            self.plan.crash_at = None;
            self.crash(true);
            return None;
        }
        for (place, &(shard, count)) in marks.iter().enumerate() {
            if marks[place + 1..].iter().all(|later| later.0 != shard) {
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

    /// Puts `work` off, and says so, if the node is cut off.
    fn await_valkey(&mut self, work: impl FnOnce(&mut Self) + 'static) -> bool {
        let until = self.up().journal.cut_until;
        (self.now < until).then(|| self.in_node(until, work)).is_some()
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
        if self.await_valkey(move |world| world.keep_house(complete)) {
            return;
        }
        let (before, journal) = (self.newest_file(".checkpoint"), &mut self.up().journal);
        let chores =
            journal.opened.checkpointer.consider(complete).and_then(|()| journal.make_spare());
        if self.survive(chores).is_some() && self.newest_file(".checkpoint") != before {
            self.tally.saw("checkpoint");
        }
    }

    /// The fuse is a crash, as is the end of a tenure. The journal has no other right to fail.
    pub fn survive<T>(&mut self, outcome: Result<T, StoreError>) -> Option<T> {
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
    /// Writes all that is pending, or else an empty batch, and says whether it could.
    pub fn commit_pending(&mut self) -> bool {
        let Group { records, mut holds, .. } = self.take(self.pending.len());
        self.opened.appender.append_holding(&mut batch_of(&records), &mut holds).is_ok()
    }

    fn take(&mut self, count: usize) -> Group {
        let (mut group, mut whole) = (Group::default(), true);
        while (group.records.len() < count || (self.holder.is_some() && !whole))
            && let Some(Pending { record, mark, holds }) = self.pending.pop_front()
        {
            whole = holds.map(|mut holds| group.holds.append(&mut holds)).is_some();
            group.records.push(record);
            group.marks.extend(mark);
        }
        group
    }

    /// Returns the number of the segment that it completed, if any, and the holds that were barred.
    fn append(&mut self, group: &mut Group) -> Result<(Option<u64>, Vec<Hold>), StoreError> {
        let (mut batch, mut complete) = (batch_of(&group.records), None);
        if self.opened.appender.needs_spare(&batch) {
            self.make_spare()?;
            complete = self.spare.take().map(|spare| self.opened.appender.roll(spare));
        }
        Ok((complete, self.opened.appender.append_holding(&mut batch, &mut group.holds)?))
    }

    fn make_spare(&mut self) -> Result<(), StoreError> {
        if self.spare.is_none() {
            self.spare = Some(self.opened.spares.make()?);
        }
        Ok(())
    }
}

fn batch_of(records: &[Record]) -> Batch {
    let mut batch = Batch::default();
    records.iter().for_each(|record| batch.push(record));
    batch
}
