//! A node under too much load, paused, restarted, behind a bad network, and over a long time.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::doors::{DIRECT, FICKLE, READY_CHECK};
use crate::lossy::Lossy;
use crate::process::Process;
use crate::site::{self, DUEL, FIVES, Site, queues, seconds};
use crate::table::{Table, number};

/// Raises the load until the node serves no more, and then offers three times that.
///
/// So that the load can, the node shares one core with a busy loop, which leaves it a quarter.
pub fn overload(table: &mut Table) {
    /// Seconds before a new rate has settled.
    const SETTLING: f64 = 2.0;
    const TURNS: u32 = 5;
    let cores = core_affinity::get_core_ids().unwrap();
    let [near, far] = [0, 1].map(|core| cores[core].id.to_string());
    let _rival = Process::start(&["taskset", "-c", &near, "sh", "-c", "while :; do :; done"]);
    let site = Site::new(&queues(1, &[FIVES, READY_CHECK].concat()));
    let node = site.start_under(&["taskset", "-c", &near, "nice", "-n", "5"]);
    // Gives the tickets that ended each second, the memory after each, and the report.
    let offer = |rate: f64, seconds: f64| {
        let flags = format!("--rate {rate:.0} --progress 1s {FICKLE}");
        let mut load =
            site::load(&site.config, &["taskset", "-c", &far], &flags, SETTLING + seconds);
        load.until_it_says("running");
        let lines = std::iter::from_fn(|| Some((load.progress()?, node.resident_bytes() / 1e6)));
        let (lines, memory): (Vec<_>, Vec<_>) = lines.skip(SETTLING as usize - 1).unzip();
        let gain = |name| number(&lines[lines.len() - 1], name) - number(&lines[0], name);
        (gain("ended") / gain("seconds"), memory, load.report())
    };
    let (mut rate, mut peak) = (4000.0, 0.0_f64);
    while peak == 0.0 || rate < 1.5 * peak {
        peak = peak.max(offer(rate, 3.0).0);
        rate *= 1.25;
    }
    // The machine's speed drifts, so a full load and three times that take turns.
    let (mut full, mut tripled) = (0.0, 0.0);
    for turn in 1..=TURNS {
        full += offer(1.25 * peak, seconds(5.0)).0;
        peak = full / f64::from(turn);
        tripled += offer(3.0 * peak, seconds(5.0)).0;
    }
    let served = tripled / f64::from(TURNS);
    let (_, memory, report) = offer(3.0 * peak, seconds(30.0));
    let [refused, told, p99, reply, accepts, cancelled] =
        ["errors", "told_to_retry", "ack_p99_ms", "reply_p99_ms", "accepts", "cancelled"]
            .map(|name| number(&report, name));
    let share = 100.0 * served / peak;
    table.note(&format!(
        "peak {peak:.0} a second; at three times that, {served:.0} ({share:.0}%), p99 {p99:.0} ms"
    ));
    table.note(&format!("{accepts} accepts and {cancelled} cancels, p99 {reply:.0} ms"));
    let [first, middle, last] = [0, 1, 2].map(|half| memory[half * (memory.len() - 1) / 2]);
    table
        .note(&format!("{first:.0} MB at the start, {middle:.0} halfway and {last:.0} at the end"));
    table.note_audited(&format!("{told} of {refused} errors had a time to retry"), &report);
}

/// Stops the node under direct load. Latency is normal while each quarter of a second has its usual
/// joins, and a p99 within twice the worst from before the first pause.
pub fn pause(table: &mut Table) {
    const PERIOD: f64 = 0.25;
    const CALM: f64 = 4.0;
    const AFTERMATH: f64 = 6.0;
    let site = Site::new(&queues(1, DUEL));
    let flags = format!("{} --progress {PERIOD}s", DIRECT.flags());
    let (node, mut load) = (site.start(), site.load(&flags, 3600.0));
    load.until_it_says("running");
    let (started, mut joins) = (Instant::now(), 0.0);
    // For each period up to a time: its end, its joins and their p99.
    let mut watch = |until: f64| {
        let lines = std::iter::from_fn(|| load.progress());
        let period = |line: Value| {
            let before = std::mem::replace(&mut joins, number(&line, "joins"));
            (number(&line, "seconds"), joins - before, number(&line, "ack_p99_ms"))
        };
        lines.map(period).take_while(|period| period.0 < until).collect::<Vec<_>>()
    };
    let calm = watch(CALM);
    let usual = calm[calm.len() / 4..].iter().map(|period| period.2).fold(0.0, f64::max);
    let mut outcomes = vec![format!("p99 at most {usual:.1} ms before")];
    for length in [Duration::from_millis(200), Duration::from_secs(2)] {
        node.signal("STOP");
        sleep(length);
        node.signal("CONT");
        let resumed = started.elapsed().as_secs_f64();
        let is_odd =
            |&(_, joins, p99): &(f64, f64, f64)| p99 > 2.0 * usual || joins < calm[0].1 / 2.0;
        let odd = watch(resumed + AFTERMATH).into_iter().rfind(is_odd);
        let took = odd.map_or(0.0, |(end, ..)| end - resumed);
        outcomes.push(if took < AFTERMATH - 2.0 * PERIOD {
            format!("normal {took:.2} s after a pause of {length:?}")
        } else {
            format!("NOT normal {AFTERMATH} s after a pause of {length:?}")
        });
    }
    load.signal("INT");
    table.note_audited(&outcomes.join(", "), &load.report());
}

/// Every player waits on their own connection, through a `kill -9`, and then cancels on it.
pub fn crowd(table: &mut Table) {
    const PLAYERS: f64 = 50_000.0;
    // No round comes in this time.
    let site = Site::new(&queues(1, &format!("{DUEL}tick = '1h'\nmax_wait = '1h'\n")));
    let flags = format!("--via quic --connections {PLAYERS} --rate 5000 --progress 1s");
    let (node, mut load) = (site.start(), site.load(&flags, 180.0));
    load.until_it_says("running");
    let mut until = |name: &str| {
        let mut lines = std::iter::from_fn(|| load.progress());
        assert!(lines.any(|line| number(&line, name) >= PLAYERS), "too few {name}");
    };
    until("joins");
    let (resident, killed) = (node.resident_bytes() / 1e6, Instant::now());
    drop(node);
    let _node = site.start();
    until("reconnections");
    let took = killed.elapsed();
    load.signal("INT");
    let mut report = load.report();
    // Arrivals go on after every connection has its ticket.
    report["no_free_connection"] = 0.into();
    let [kept, expired] = ["cancelled", "expired"].map(|name| number(&report, name));
    let text = format!(
        "{PLAYERS} waited in {resident:.0} MB, and were back {took:.0?} after a kill: {kept} had their tickets, {expired} had expired"
    );
    table.note_audited(&text, &report);
}

/// A relay drops one packet in twenty, each way.
pub fn loss(table: &mut Table) {
    let site = Site::new(&queues(1, DUEL));
    let (_node, relay) = (site.start(), Lossy::to(site.address, 0.05));
    let config = relay.configure(Path::new(&site.config));
    for flags in ["--via quic --connections 2000 --rate 1000", "--via gateway --rate 1000"] {
        let report = site::load(config.to_str().unwrap(), &[], flags, seconds(10.0)).report();
        let [matched, results, p99] =
            ["matched", "results", "ack_p99_ms"].map(|name| number(&report, name));
        let text = format!("{flags}: {matched} were told of {results} duels, p99 {p99:.0} ms");
        table.note_audited(&text, &report);
    }
    table.note(&format!("{} packets dropped", relay.dropped()));
}

/// Thirty minutes at 20,000 joins a second, with a line for each.
pub fn endurance(table: &mut Table) {
    let (site, seconds) = (Site::new(&queues(1, FIVES)), seconds(1800.0));
    let flags = format!("--rate 20000 --progress {}ms", (seconds * 1000.0 / 30.0) as u64);
    let (node, mut load) = (site.start(), site.load(&flags, seconds));
    load.until_it_says("running");
    while let Some(line) = load.progress() {
        let [at, open, p50, p99] =
            ["seconds", "open", "ack_p50_ms", "ack_p99_ms"].map(|name| number(&line, name));
        let (memory, disk) =
            (node.resident_bytes() / 1e6, bytes_in(site.folder.path()) as f64 / 1e6);
        table.note(&format!(
            "{at:>5.0} s: {memory:>5.0} MB resident, {disk:>5.0} MB on disk, {open:>6} waiting, p50 {p50:.1} ms, p99 {p99:.1} ms"
        ));
    }
    let report = load.report();
    let [joins, p99] = ["joins", "ack_p99_ms"].map(|name| number(&report, name));
    table.note_audited(&format!("{joins} joins, p99 {p99:.1} ms"), &report);
}

/// A file may go while it is being counted.
fn bytes_in(folder: &Path) -> u64 {
    let size = |entry: std::fs::DirEntry| match entry.metadata() {
        Ok(file) if file.is_file() => file.len(),
        _ => bytes_in(&entry.path()),
    };
    folder.read_dir().into_iter().flatten().flatten().map(size).sum()
}
