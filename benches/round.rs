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
const FORMATS: [(&str, &str); 9] = [
    ("duel", "teams = 2\nteam_size = 1"),
    ("roles", "teams = 2\nteam_size = 5\nroles = { a = 1, b = 1, c = 1, d = 1, e = 1 }"),
    ("vetoes", "teams = 2\nteam_size = 5\nsame = ['build']\noverlap = ['maps']"),
    (
        "latency",
        "teams = 2\nteam_size = 5\nlatency_band = 50\n[region.r]\ndatacenters = ['a', 'b', 'c']",
    ),
    ("200_alone", "teams = 200\nteam_size = 1"),
    ("200_squads", "teams = 50\nteam_size = 4"),
    ("200_two_sides", "teams = 2\nteam_size = 100"),
    ("200_roles", "teams = 50\nteam_size = 4\nroles = { a = 1, b = 1, c = 2 }"),
    ("200_vetoes", "teams = 2\nteam_size = 100\nsame = ['build']\noverlap = ['maps']"),
];

fn main() {
    divan::main();
}

/// Fails unless the round matches at least `least` tickets.
fn time(bencher: Bencher, config: &str, count: usize, draw: crowd::Draw, least: usize) {
    let rules = Config::parse(config).unwrap().rules;
    let mut index = Index::default();
    crowd::listings(&rules, count, draw).into_iter().for_each(|listing| index.insert(listing));
    let snapshot = Snapshot {
        now: Time::from_seconds(crowd::SECONDS),
        queue: rules.queues[0].clone(),
        sites: rules.regions[0].sites,
        buckets: index.snapshot(),
        vacancies: Vec::new(),
    };
    let matched: usize =
        Matcher::default().round(&snapshot).iter().map(|found| found.picks.len()).sum();
    assert!(matched >= least, "only {matched} tickets matched");
    bencher.with_inputs(Matcher::default).bench_local_refs(|matcher| matcher.round(&snapshot));
}

#[divan::bench(args = [20_000, 200_000], sample_count = 10)]
fn matchable(bencher: Bencher, count: usize) {
    time(bencher, FIVES, count, crowd::typical, count * 9 / 10);
}

#[divan::bench(args = [20_000, 200_000], sample_count = 10)]
fn linear_band(bencher: Bencher, count: usize) {
    let config = format!("{FIVES}\nrating_band = {{ start = 50, per_second = 10, max = 400 }}");
    time(bencher, &config, count, crowd::typical, count * 9 / 10);
}

#[divan::bench(args = FORMATS.map(|format| format.0), consts = [20_000, 200_000], sample_count = 3)]
fn format<const COUNT: usize>(bencher: Bencher, name: &str) {
    let rules = FORMATS.iter().find(|format| format.0 == name).unwrap().1;
    time(bencher, &format!("[queue.q]\n{rules}"), COUNT, crowd::typical, COUNT / 4);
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
