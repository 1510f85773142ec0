//! A real log with records dropped, repeated, moved and altered, under good checksums: it is
//! refused, or it gives a node that runs.
#![no_main]

mod common;
#[expect(dead_code, reason = "nothing crashes here")]
#[path = "../../tools/simulator/disk.rs"]
mod disk;

use std::sync::LazyLock;

use muster::engine::Rig;
use muster::store::{Batch, Folder, open};
use prost::Message;

static RECORDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let mut rig = common::busy_rig();
    common::run_for(&mut rig, 60);
    rig.records.iter().map(Message::encode_to_vec).collect()
});

// Protobuf merges what is appended to a message into it, so the tail can set any field.
libfuzzer_sys::fuzz_target!(|picks: Vec<(u8, Vec<u8>)>| {
    let mut batch = Batch::default();
    for (pick, tail) in picks {
        batch.push_encoded(&[&RECORDS[usize::from(pick) % RECORDS.len()], &tail[..]].concat());
    }
    let disk = disk::MemoryDisk::default();
    let folder = || Folder::on(disk.clone(), 64);
    open(folder(), &mut common::recovery()).unwrap().appender.append(&mut batch).unwrap();

    let recover = || {
        let mut recovery = common::recovery();
        open(folder(), &mut recovery).ok().map(|opened| (recovery, opened.clock))
    };
    // A rig takes only what is known to be legal.
    if recover().is_some_and(|(recovery, clock)| recovery.finish(clock).is_ok()) {
        let (recovery, clock) = recover().unwrap();
        common::run_for(&mut Rig::new(recovery, clock), 60);
    }
});
