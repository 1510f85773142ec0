//! What a journal does wherever it is kept. Each test runs on a directory and on a real Valkey.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::sites::{Directory, Mortal, Site, Valkey};
use super::{Desk, Files, SEGMENT_BYTES, folder, names, recovery};
use crate::model::{Time, limits};
use crate::store::{Log, Shadow, StoreError};

macro_rules! on_each_site {
    ($($test:ident,)*) => {
        mod directory {
            $(#[test] fn $test() { super::$test(&super::Directory::default()) })*
        }
        mod valkey {
            $(#[test] fn $test() { super::$test(&super::Valkey::default()) })*
        }
    };
}

on_each_site! {
    a_checkpoint_recovers_the_same_state_as_the_log_that_it_replaces,
    a_kill_between_any_two_steps_of_a_start_or_a_checkpoint_loses_nothing,
    space_follows_the_live_state_and_not_the_length_of_the_log,
    outcomes_outlive_checkpoints_for_their_whole_retention,
    any_range_of_positions_reads_as_it_was_written_until_it_is_trimmed,
    a_gap_is_passed_over_by_readers_checkpoints_and_starts,
    a_shadow_takes_over_the_state_that_it_followed_through_checkpoints,
    a_shadow_that_falls_behind_the_trimming_is_told_so,
}

fn start(site: &impl Site) -> Desk {
    Desk::of(site.open(folder(site.writer()), recovery()).unwrap())
}

fn checkpoint(desk: &Desk) {
    desk.journal.checkpointer.take(desk.journal.last_complete).unwrap();
}

/// The position and the time of each record, and the position to go on from.
fn read(log: &mut Log, positions: Range<u64>) -> (Vec<(u64, u64)>, Option<u64>) {
    let mut found = Vec::new();
    let next = log.read(positions, |position, record| {
        found.push((position, record.at));
        Ok(ControlFlow::Continue(()))
    });
    (found, next.unwrap())
}

fn a_checkpoint_recovers_the_same_state_as_the_log_that_it_replaces(site: &impl Site) {
    let mut desk = start(site);
    for round in 0..30 {
        desk.join(&format!("waiter-{round}"), -100.0 * f64::from(round));
        desk.play_and_sync(round..round + 1);
        if round % 10 == 9 {
            checkpoint(&desk);
        }
    }
    let waiters = || (0..30).map(|round| format!("waiter-{round}"));
    let before = (desk.see_rounds(30), desk.see(waiters()), desk.rig.directory.census());

    assert!(!Files::on(&site.reader()).0.contains_key("0000000001.log"));
    let mut desk = start(site);
    assert_eq!((desk.see_rounds(30), desk.see(waiters()), desk.rig.directory.census()), before);
    assert_eq!(desk.rig.now(), Time::from_seconds(30.0));
}

fn a_kill_between_any_two_steps_of_a_start_or_a_checkpoint_loses_nothing(site: &impl Site) {
    let mut desk = start(site);
    desk.play_and_sync(0..12);
    checkpoint(&desk);
    desk.play_and_sync(12..24);
    desk.journal.spares.make().unwrap();
    let (expected, files) = (desk.see_rounds(24), Files::on(&site.reader()));

    for steps in 0.. {
        let inner = site.writer();
        files.write_to(&inner);
        let survived = site
            .open(folder(Mortal { inner, life: Arc::new(steps.into()) }), recovery())
            .and_then(|(journal, _)| journal.checkpointer.take(journal.last_complete));

        assert_eq!(start(site).see_rounds(24), expected, "after {steps} steps");
        let left = Files::on(&site.reader());
        assert_eq!((left.named(".checkpoint").len(), left.named(".draft").len()), (1, 0));
        if survived.is_ok() {
            assert!(steps > 15, "only {steps} steps were counted");
            break;
        }
    }
}

fn space_follows_the_live_state_and_not_the_length_of_the_log(site: &impl Site) {
    let (mut desk, mut peak) = (start(site), 0);
    // No match of these rounds runs on, and each tenth of the retention sees one.
    for round in (0..400).filter(|round| round % 10 != 0) {
        desk.play_and_sync(round..round + 1);
        desk.rig.advance(desk.rig.now() + limits::RETENTION / 10);
        desk.journal.checkpointer.consider(desk.journal.last_complete).unwrap();
        peak = peak.max(Files::size_on(&site.reader()));
    }
    assert!(desk.journal.last_complete > 50);
    assert!(peak < 8 * SEGMENT_BYTES as u64, "{peak} bytes");
}

fn outcomes_outlive_checkpoints_for_their_whole_retention(site: &impl Site) {
    let mut desk = start(site);
    desk.play_and_sync(1..2);
    let expected = desk.see(names(1));
    assert_eq!(expected, ["closed finished", "closed finished", "closed cancelled"]);
    for round in 2..299 {
        desk.play_and_sync(round..round + 1);
        desk.journal.checkpointer.consider(desk.journal.last_complete).unwrap();
    }
    assert_eq!(start(site).see(names(1)), expected);
}

fn any_range_of_positions_reads_as_it_was_written_until_it_is_trimmed(site: &impl Site) {
    let (mut desk, mut times) = (start(site), Vec::new());
    for round in 0..20 {
        desk.play(round);
        times.extend(desk.rig.records.iter().map(|record| record.at));
        desk.sync();
    }
    let written: Vec<_> = (0..).zip(times).collect();
    let (mut log, end) = (desk.journal.log(), written.len());
    assert!(desk.journal.last_complete >= 3);
    // Two readers take turns: one goes on from where it was, and one starts anywhere.
    for first in (0..end).step_by(5) {
        for range in [first..end.min(first + 5), first * 7 % end..end] {
            let expected = (written[range.clone()].to_vec(), Some(range.end as u64));
            assert_eq!(read(&mut log, range.start as u64..range.end as u64), expected);
        }
    }

    checkpoint(&desk);
    let oldest = log.oldest().unwrap().unwrap();
    assert_eq!(read(&mut log, oldest - 1..end as u64), (Vec::new(), None));
    assert_eq!(read(&mut log, oldest..end as u64).0, written[oldest as usize..]);
}

fn a_gap_is_passed_over_by_readers_checkpoints_and_starts(site: &impl Site) {
    let mut desk = start(site);
    desk.play_and_sync(0..1);
    // It is longer than one frame can count.
    let (from, to) = (desk.journal.appender.position(), 1 << 33);
    desk.journal.appender.skip_to(to).unwrap();
    let mut desk = start(site);
    assert_eq!(desk.journal.appender.position(), to);
    desk.play_and_sync(1..8);

    let mut log = desk.journal.log();
    let positions = |(found, _): (Vec<(u64, u64)>, _)| Vec::from_iter(found.iter().map(|at| at.0));
    assert_eq!(positions(read(&mut log, from - 1..to + 1)), [from - 1, to]);
    assert_eq!(positions(read(&mut log, from + 9..to + 1)), [to]);
    assert_eq!(read(&mut log, from..from + 9), (Vec::new(), Some(from + 9)));

    let before = (desk.see_rounds(8), desk.journal.appender.position());
    checkpoint(&desk);
    let mut desk = start(site);
    assert_eq!((desk.see_rounds(8), desk.journal.appender.position()), before);
}

fn a_shadow_takes_over_the_state_that_it_followed_through_checkpoints(site: &impl Site) {
    let (mut desk, mut shadows) = (start(site), Vec::new());
    for round in 0..25 {
        if round % 12 == 0 {
            shadows.push(Shadow::load(folder(site.reader()), recovery()).unwrap());
        }
        desk.join(&format!("waiter-{round}"), -100.0 * f64::from(round));
        desk.play_and_sync(round..round + 1);
        let end = desk.journal.appender.position();
        shadows.iter_mut().for_each(|shadow| shadow.follow(end).unwrap());
        if round % 10 == 9 {
            checkpoint(&desk);
        }
    }
    desk.journal.spares.make().unwrap();
    let state = |desk: &mut Desk| {
        let (census, position) = (desk.rig.directory.census(), desk.journal.appender.position());
        (desk.see_rounds(25), census, position, desk.rig.now())
    };
    let expected = state(&mut desk);
    for shadow in shadows {
        desk = Desk::of(shadow.take_over(folder(site.writer())).unwrap());
        assert_eq!(state(&mut desk), expected);
    }
    desk.play_and_sync(25..26);
    assert_eq!(start(site).see_rounds(26), desk.see_rounds(26));
}

fn a_shadow_that_falls_behind_the_trimming_is_told_so(site: &impl Site) {
    let mut desk = start(site);
    desk.play_and_sync(0..1);
    let mut shadow = Shadow::load(folder(site.reader()), recovery()).unwrap();
    shadow.follow(desk.journal.appender.position()).unwrap();
    desk.play_and_sync(1..12);
    checkpoint(&desk);
    assert!(matches!(shadow.follow(desk.journal.appender.position()), Err(StoreError::Trimmed)));
}
