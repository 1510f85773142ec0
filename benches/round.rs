//! Times one round of the matcher.

mod crowd;

use divan::Bencher;
use muster::config::Config;
use muster::matcher::{Index, Matcher, Snapshot};
use muster::model::Time;
use rand::RngExt;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FIVES: &str = "[queue.q]\nteams = 2\nteam_size = 5";

fn main() {
    divan::main();
}

/// Fails unless the round matches at least `least` tickets.
fn time(bencher: Bencher, config: &str, count: usize, draw: crowd::Draw, least: usize) {
    let rules = Config::parse(config).unwrap().rules;
    let mut index = Index::default();
    crowd::listings(&rules, count, draw).into_iter().for_each(|listing| index.insert(listing));
    let snapshot = Snapshot {
        now: Time::from_seconds(0.5),
        queue: rules.queues[0].clone(),
        sites: rules.regions[0].sites,
        buckets: index.snapshot(),
        vacancies: Vec::new(),
    };
    let mut matcher = Matcher::default();
    let matched: usize = matcher.round(&snapshot).iter().map(|found| found.picks.len()).sum();
    assert!(matched >= least, "only {matched} tickets matched");
    bencher.bench_local(|| matcher.round(&snapshot));
}

#[divan::bench(args = [20_000, 200_000], sample_count = 10)]
fn matchable(bencher: Bencher, count: usize) {
    time(bencher, FIVES, count, crowd::typical, count * 9 / 10);
}

/// Parties of four, which cannot fill a team of five, with a pair or a trio after every thousand.
#[divan::bench(args = [20_000, 200_000], sample_count = 10)]
fn unmatchable(bencher: Bencher, count: usize) {
    let draw: crowd::Draw = |rng, number| {
        let size = if number % 1000 == 999 { 2 + number / 1000 % 2 } else { 4 };
        (size, rng.random_range(1500.0..1510.0))
    };
    time(bencher, FIVES, count, draw, count / 1000);
}

/// Tickets too far apart to match, with 10,000 that can.
#[divan::bench(args = [200_000, 600_000], sample_count = 10)]
fn parked(bencher: Bencher, count: usize) {
    let draw: crowd::Draw = |rng, number| match number {
        ..10_000 => crowd::typical(rng, number),
        _ => (1, 1000.0 * number as f64),
    };
    time(bencher, FIVES, count + 10_000, draw, 9000);
}
