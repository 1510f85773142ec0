//! The TypeScript client, a replay, the beacon, and what a large node needs to hold and to restart.

use std::fs::File;
use std::net::UdpSocket;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use muster::model::{Caller, Role};
use muster::wire::probe::{self, Probe};

use crate::process::{Process, muster};
use crate::site::{DUEL, FIVES, Site, prepare, queues, seconds};
use crate::table::{Table, number};

/// Players in one Node process, each of whom plays again as soon as they have left their match.
pub fn typescript(table: &mut Table, players: usize) {
    let package = concat!(env!("CARGO_MANIFEST_DIR"), "/tools/typescript");
    let build = "npm ci --no-audit --no-fund && npm run build && npx tsc -p test";
    succeed(Command::new("sh").args(["-c", build]).current_dir(package).stdout(Stdio::null()));
    let site = Site::new(&queues(1, DUEL));
    let (node, tokens) = (site.start(), site.folder.path().join("tokens"));
    let secret = site.secret();
    let token = |player: usize| {
        let rating = Some(rand::random_range(1000.0..2000.0));
        let caller = Caller { rating, ..Caller::new(Role::Player, format!("player-{player}")) };
        secret.sign(&caller, Duration::from_hours(1))
    };
    std::fs::write(&tokens, (0..players).map(token).collect::<Vec<_>>().join("\n")).unwrap();
    let (script, url) = (format!("{package}/build/load.js"), format!("ws://{}", site.address));
    let (tokens, seconds) = (tokens.to_str().unwrap(), seconds(10.0));
    let mut load = Process::start(&["node", &script, &url, "q0", tokens, &seconds.to_string()]);
    load.until_it_says("running");
    table.row(site.follow(&node, &mut load, seconds));
}

/// `span` is the trace's length in seconds.
pub fn replay(table: &mut Table, queue: &str, rate: f64, span: f64) {
    let site = Site::new(&queues(1, queue));
    let trace = site.folder.path().join("trace.jsonl");
    let muster = |subcommand: &str| {
        let mut command = Command::new(muster());
        command.args([subcommand, "--config", &site.config]);
        command
    };
    let flags = format!("--queue q0 --rate {rate} --duration {span}s");
    succeed(muster("generate").args(flags.split(' ')).stdout(File::create(&trace).unwrap()));
    let started = Instant::now();
    succeed(muster("replay").arg(&trace).stdout(Stdio::null()).stderr(Stdio::null()));
    let (tickets, speed) = (rate * span, rate * span / started.elapsed().as_secs_f64());
    table.note(&format!(
        "{speed:.0} tickets a second, for about {tickets} that came at {rate} a second"
    ));
}

/// Kills the node at the end of a load, and times its next start.
pub fn restart(table: &mut Table, flags: &str, usual_seconds: f64) {
    let site = Site::new(&queues(1, FIVES));
    let (node, mut load) = (site.start(), site.load(flags, seconds(usual_seconds)));
    let mut remarks = prepare(&node, &mut load, flags);
    load.until_it_says("finishing");
    remarks.push(format!("{:.0} MB resident", node.resident_bytes() / 1e6));
    drop((node, load));
    table.note(&format!("serving again after {:.2?}, {}", site.serve().1, remarks.join(", ")));
}

/// Matches that go on, until they hold five million players: 3.52 million tickets of the usual mix.
pub fn playing(table: &mut Table) {
    let site = Site::new(&queues(1, FIVES));
    let (node, mut load) = (site.start(), site.load("--rate 55000 --play 1h", seconds(65.0)));
    load.until_it_says("finishing");
    let (resident, peak) = (node.resident_bytes() / 1e6, node.peak_bytes() / 1e6);
    let report = load.report();
    let matched = number(&report, "matched");
    let text =
        format!("{matched} tickets matched: {resident:.0} MB resident, {peak:.0} MB at the peak");
    table.note_audited(&text, &report);
}

/// One sender keeps a window of probes in flight.
pub fn beacon(table: &mut Table) {
    const ADDRESS: &str = "127.0.0.1:6539";
    const WINDOW: u64 = 64;
    let mut beacon =
        Process::start(&[&muster(), "beacon", "--listen", ADDRESS, "--per-second", "100000000"]);
    beacon.until_it_says("answering");
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket
        .connect(ADDRESS)
        .and_then(|()| socket.set_read_timeout(Some(Duration::from_secs(1))))
        .unwrap();
    let send = |nonce| socket.send(&Probe::Request(nonce).to_bytes()).map(drop).unwrap();
    (0..WINDOW).for_each(send);
    let end = Instant::now() + Duration::from_secs_f64(seconds(5.0));
    let (before, mut answered, mut reply) = (beacon.cpu_seconds(), 0, [0; probe::SIZE]);
    while Instant::now() < end {
        socket.recv(&mut reply).unwrap();
        assert_eq!(Probe::parse(&reply), Some(Probe::Reply(answered)));
        send(answered + WINDOW);
        answered += 1;
    }
    let speed = answered as f64 / (beacon.cpu_seconds() - before);
    table.note(&format!("{speed:.0} probes per CPU-second"));
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}
