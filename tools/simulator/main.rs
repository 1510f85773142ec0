//! The fault simulator: real shards, journal and recovery on one thread, among players and game
//! servers that it makes up, while it breaks things. `docs/testing.md` is its manual.
//!
//! A seed fixes a whole run. `SEEDS=5..9` chooses the seeds, and `TRACE=1` prints every step.

mod audit;
mod cluster;
mod crowd;
mod disk;
mod faults;
mod fleet;
mod journal;
mod network;
mod node;
mod plan;
mod players;
mod world;

use std::ops::Range;
use std::panic::catch_unwind;

use faults::Tally;
use plan::Plan;
use world::World;

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return default };
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range as 5..9");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

/// Runs every plan, and fails afterwards if any broke a promise.
fn run(plans: impl Iterator<Item = Plan>) -> Tally {
    let (mut total, mut failures) = (Tally::default(), 0);
    for plan in plans {
        let (seed, crash_at) = (plan.seed, plan.crash_at);
        match catch_unwind(|| World::new(plan).run()) {
            Ok(outcome) => total.merge(&outcome.tally),
            Err(_) => {
                let position = crash_at.map(|at| format!(" with a crash at position {at}"));
                eprintln!("^ SEEDS={seed}{}", position.unwrap_or_default());
                failures += 1;
            }
        }
        if failures == 10 {
            break;
        }
    }
    println!("{total}");
    assert_eq!(failures, 0, "some seeds failed");
    total
}

#[test]
fn every_promise_holds_under_random_faults() {
    let seeds = seeds(0..200);
    let tally = run(seeds.clone().map(Plan::stormy));
    if seeds.count() >= 200 {
        tally.assert_varied();
    }
}

#[test]
fn every_promise_holds_after_a_crash_at_each_log_position() {
    // Three seeds in a row have each provisioner once.
    run(seeds(0..3).flat_map(|seed| {
        let positions = World::new(Plan::brief(seed)).run().storm_records;
        (1..=positions).map(move |at| Plan { crash_at: Some(at), ..Plan::brief(seed) })
    }));
}

#[test]
fn a_seed_gives_the_same_log_every_time() {
    for seed in seeds(0..3) {
        let digest = || World::new(Plan::stormy(seed)).run().log_digest;
        assert_eq!(digest(), digest(), "SEEDS={seed}");
    }
}
