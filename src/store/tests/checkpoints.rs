use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

use super::{Desk, Files, SEGMENT_BYTES, scratch};
use crate::model::{Time, limits};
use crate::store::{Disk, LocalDisk, Pen};

/// Passes on a number of changes and then fails every one, as if the process had been killed.
struct Mortal<T> {
    inner: T,
    life: Arc<AtomicIsize>,
}

impl<T> Mortal<T> {
    fn spend(&self) -> io::Result<()> {
        let alive = self.life.fetch_sub(1, Ordering::Relaxed) > 0;
        if alive { Ok(()) } else { Err(io::Error::other("killed")) }
    }
}

impl Disk for Mortal<LocalDisk> {
    fn path(&self) -> &Path {
        self.inner.path()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.inner.list()
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        self.inner.size(name)
    }

    fn read(&self, name: &str) -> io::Result<Box<dyn Read>> {
        self.inner.read(name)
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn Pen>> {
        self.spend()?;
        Ok(Box::new(Mortal { inner: self.inner.create(name)?, life: Arc::clone(&self.life) }))
    }

    fn cut(&self, name: &str, length: u64) -> io::Result<()> {
        self.spend().and_then(|()| self.inner.cut(name, length))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.spend().and_then(|()| self.inner.rename(from, to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.spend().and_then(|()| self.inner.remove(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.inner.sync()
    }
}

impl Write for Mortal<Box<dyn Pen>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.spend().and_then(|()| self.inner.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl Pen for Mortal<Box<dyn Pen>> {
    fn reserve(&mut self, bytes: usize) -> io::Result<()> {
        self.spend().and_then(|()| self.inner.reserve(bytes))
    }

    fn sync(&mut self) -> io::Result<()> {
        self.inner.sync()
    }
}

#[test]
fn a_checkpoint_recovers_the_same_state_as_the_log_that_it_replaces() {
    let data_dir = scratch();
    let mut desk = Desk::open(data_dir.path()).unwrap();
    for round in 0..30 {
        desk.join(&format!("waiter-{round}"), -100.0 * f64::from(round));
        desk.play_and_sync(round..round + 1);
        if round % 10 == 9 {
            desk.journal.checkpointer.take(desk.journal.last_complete).unwrap();
        }
    }
    let waiters = || (0..30).map(|round| format!("waiter-{round}"));
    let before = (desk.see_rounds(30), desk.see(waiters()), desk.rig.directory.census());
    drop(desk);

    assert!(!Files::of(data_dir.path()).0.contains_key("0000000001.log"));
    let mut desk = Desk::open(data_dir.path()).unwrap();
    assert_eq!((desk.see_rounds(30), desk.see(waiters()), desk.rig.directory.census()), before);
    assert_eq!(desk.rig.now(), Time::from_seconds(30.0));
}

#[test]
fn a_kill_between_any_two_steps_of_a_start_or_a_checkpoint_loses_nothing() {
    let data_dir = scratch();
    let mut desk = Desk::open(data_dir.path()).unwrap();
    desk.play_and_sync(0..12);
    desk.journal.checkpointer.take(desk.journal.last_complete).unwrap();
    desk.play_and_sync(12..24);
    desk.journal.spares.make().unwrap();
    let (expected, files) = (desk.see_rounds(24), Files::of(data_dir.path()));

    for steps in 0.. {
        let data_dir = files.lay_out();
        let inner = LocalDisk::lock(data_dir.path()).unwrap();
        let survived = Desk::on(Mortal { inner, life: Arc::new(steps.into()) })
            .and_then(|desk| desk.journal.checkpointer.take(desk.journal.last_complete));

        let mut desk = Desk::open(data_dir.path()).unwrap();
        assert_eq!(desk.see_rounds(24), expected, "after {steps} steps");
        let left = Files::of(data_dir.path());
        assert_eq!((left.named(".checkpoint").len(), left.named(".draft").len()), (1, 0));
        if survived.is_ok() {
            assert!(steps > 15, "only {steps} steps were counted");
            break;
        }
    }
}

#[test]
fn disk_use_follows_the_live_state_and_not_the_length_of_the_log() {
    let data_dir = scratch();
    let mut desk = Desk::open(data_dir.path()).unwrap();
    let mut peak = 0;
    // No match of these rounds runs on, and each tenth of the retention sees one.
    for round in (0..400).filter(|round| round % 10 != 0) {
        desk.play_and_sync(round..round + 1);
        desk.rig.advance(desk.rig.now() + limits::RETENTION / 10);
        desk.journal.checkpointer.consider(desk.journal.last_complete).unwrap();
        peak = peak.max(Files::of(data_dir.path()).0.values().map(Vec::len).sum());
    }
    assert!(desk.journal.last_complete > 50);
    assert!(peak < 8 * SEGMENT_BYTES, "{peak} bytes");
}

#[test]
fn outcomes_outlive_checkpoints_for_their_whole_retention() {
    let data_dir = scratch();
    let mut desk = Desk::open(data_dir.path()).unwrap();
    desk.play_and_sync(1..2);
    let expected = desk.see(super::names(1));
    assert_eq!(expected, ["closed finished", "closed finished", "closed cancelled"]);
    for round in 2..299 {
        desk.play_and_sync(round..round + 1);
        desk.journal.checkpointer.consider(desk.journal.last_complete).unwrap();
    }
    drop(desk);
    assert_eq!(Desk::open(data_dir.path()).unwrap().see(super::names(1)), expected);
}
