//! Times the journal on the disk that holds the build: a synced append, a restart and a checkpoint.

use std::num::NonZeroU64;
use std::sync::Arc;

use divan::Bencher;
use divan::counter::ItemsCount;
use muster::client::solo;
use muster::config::Config;
use muster::engine::{Recovery, Rig};
use muster::model::{Caller, Role, SessionId, Time};
use muster::store::{self, Batch, Folder, Opened};
use muster::wire::Command;
use muster::wire::journal::Record;
use tempfile::TempDir;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WAITING: [usize; 2] = [60_000, 600_000];

fn main() {
    divan::main();
}

fn recovery() -> Recovery {
    Recovery::simulated(Config::default().rules)
}

fn open(data_dir: &TempDir, recovery: &mut Recovery) -> Opened {
    store::open(Folder::lock(data_dir.path()).unwrap(), recovery).unwrap()
}

/// What the engine writes for so many joins, with ids as long as UUIDs.
fn joins(count: usize) -> Vec<Record> {
    let mut rig = Rig::new(recovery(), Time::default());
    let backend = Arc::new(Caller::new(Role::Backend, "bench"));
    for number in 0..count {
        let mut ticket = solo(format!("{number:036}"), "ranked");
        ticket.players[0].rating = Some(number as f64);
        rig.request(SessionId(NonZeroU64::MIN), 1, &backend, Command::Join(ticket));
        rig.responses.clear();
    }
    assert_eq!(rig.records.len(), count);
    rig.records
}

fn append(journal: &mut Opened, batch: &mut Batch, records: &[Record]) {
    records.iter().for_each(|record| batch.push(record));
    if journal.appender.needs_spare(batch) {
        journal.appender.roll(journal.spares.make().unwrap());
    }
    journal.appender.append(batch).unwrap();
}

fn journal_of(records: &[Record]) -> TempDir {
    let data_dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (mut journal, mut batch) = (open(&data_dir, &mut recovery()), Batch::default());
    records.chunks(1000).for_each(|chunk| append(&mut journal, &mut batch, chunk));
    data_dir
}

/// At 20,000 joins a second, a group has about 40.
#[divan::bench(args = [1, 40, 400], sample_count = 300, sample_size = 1)]
fn append_and_sync(bencher: Bencher, group: usize) {
    let (records, data_dir) = (joins(group), journal_of(&[]));
    let (mut journal, mut batch) = (open(&data_dir, &mut recovery()), Batch::default());
    bencher
        .counter(ItemsCount::new(group))
        .bench_local(|| append(&mut journal, &mut batch, &records));
}

/// Until every ticket is back in its index.
#[divan::bench(args = WAITING, sample_count = 3)]
fn restart(bencher: Bencher, waiting: usize) {
    let data_dir = journal_of(&joins(waiting));
    bencher.counter(ItemsCount::new(waiting)).bench_local(|| {
        let mut recovery = recovery();
        let clock = open(&data_dir, &mut recovery).clock;
        Rig::new(recovery, clock)
    });
}

#[divan::bench(args = WAITING, sample_count = 3, sample_size = 1)]
fn checkpoint(bencher: Bencher, waiting: usize) {
    let records = joins(waiting);
    let opened = || {
        let data_dir = journal_of(&records);
        (open(&data_dir, &mut recovery()), data_dir)
    };
    bencher
        .counter(ItemsCount::new(waiting))
        .with_inputs(opened)
        .bench_local_refs(|(journal, _)| journal.checkpointer.take(journal.last_complete).unwrap());
}
