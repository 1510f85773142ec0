//! Measures a real node, with its journal syncing, under `muster load` in another process.
//!
//! `cargo bench --bench node -- NAME...` runs the named cases, and with no name all of them, which
//! takes about twelve minutes. It needs Linux and two idle cores.

mod players;
mod process;

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use muster::wire::probe::{self, Probe};
use process::{Process, Site, ask};
use serde_json::json;

const REGION: &str = "[region.eu]\ndatacenters = ['frankfurt', 'london']\n";
const FIVES: &str = "[queue.q]\nteams = 2\nteam_size = 5\n";
const DUEL: &str = "[queue.q]\nteams = 2\nteam_size = 1\n";
/// To follow a queue.
const WHOLE_LIFE: &str = "ready_check = '20s'\n[fleet]\nprovisioner = 'servers'\n";

const CASES: [(&str, fn()); 14] = [
    ("gateway", || throughput(FIVES, "--rate 20000 --duration 60s --waiting 200000")),
    ("flood", || throughput(FIVES, "--rate 60000 --duration 10s")),
    ("direct", || throughput(DUEL, "--via quic --connections 10000 --rate 7000 --duration 20s")),
    ("websocket", websocket),
    ("http", || throughput(FIVES, "--via http --rate 20000 --duration 20s")),
    ("http-single", || throughput(FIVES, "--via http-single --rate 5000 --duration 20s")),
    ("whole-life", || {
        throughput(&[FIVES, WHOLE_LIFE].concat(), "--rate 20000 --duration 30s --returning 1000000")
    }),
    ("postgres", || players::on_postgres("--rate 10000 --duration 20s --returning 200000")),
    ("postgres-full", || players::on_postgres("--rate 20000 --duration 20s --returning 200000")),
    ("waiting", || restart("--rate 0 --duration 1s --waiting 600000")),
    ("five-minutes", || restart("--rate 20000 --duration 5m")),
    ("playing", playing),
    ("dashboard", dashboard),
    ("beacon", beacon),
];

fn main() {
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    for name in &names {
        assert!(
            CASES.iter().any(|case| case.0 == name),
            "choose from {:?}",
            CASES.map(|case| case.0)
        );
    }
    for (name, run) in
        CASES.iter().filter(|case| names.is_empty() || names.iter().any(|name| name == case.0))
    {
        println!("{name}");
        run();
    }
}

/// Follows a load until it is running, and prints what its connections and parked tickets cost.
fn prepare(node: &Process, load: &mut Process, arguments: &str) {
    let mut before = node.resident_bytes();
    for (phase, flag, what) in
        [("connected", "--connections", "connection"), ("parked", "--waiting", "waiting ticket")]
    {
        load.until_it_says(phase);
        let grown = node.resident_bytes() - before;
        if let Some(count) = arguments.split(' ').skip_while(|&word| word != flag).nth(1) {
            println!("  {:.0} bytes a {what}", grown / count.parse::<f64>().unwrap());
        }
        before += grown;
    }
    load.until_it_says("running");
}

fn throughput(queue: &str, arguments: &str) {
    throughput_of(&Site::new(&[REGION, queue].concat()), arguments);
}

fn websocket() {
    let folder = tempfile::tempdir().unwrap();
    let (made, pem) = (
        rcgen::generate_simple_self_signed(["localhost".into()]).unwrap(),
        folder.path().join("tls.pem"),
    );
    std::fs::write(&pem, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
    let site =
        Site::new(&format!("tls = {{ certificate = {pem:?}, key = {pem:?} }}\n{REGION}{DUEL}"));
    throughput_of(&site, "--via websocket --connections 10000 --rate 7000 --duration 20s");
}

fn throughput_of(site: &Site, arguments: &str) {
    let (node, mut load) = (site.start(), site.load(arguments));
    prepare(&node, &mut load, arguments);
    let before = node.cpu_seconds();
    load.until_it_says("finishing");
    let cpu = node.cpu_seconds() - before;
    let report: serde_json::Value = serde_json::from_str(&load.output()).unwrap();
    for key in ["joins_per_second", "ack_p50_ms", "ack_p99_ms", "errors", "lost", "double_matched"]
    {
        println!("  {key}: {:.1}", report[key].as_f64().unwrap());
    }
    println!("  {:.0} life cycles per CPU-second", report["matched"].as_f64().unwrap() / cpu);
}

/// Kills the node at the end of a load, and times its next start.
fn restart(arguments: &str) {
    let site = Site::new(&[REGION, FIVES].concat());
    let (node, mut load) = (site.serve().0, site.load(arguments));
    prepare(&node, &mut load, arguments);
    load.until_it_says("finishing");
    println!("  {:.0} MB resident", node.resident_bytes() / 1e6);
    drop((node, load));
    println!("  serving again after {:.2?}", site.serve().1);
}

/// Matches that go on, until they hold five million players: 3.52 million tickets of the usual mix.
fn playing() {
    let site = Site::new(&[REGION, FIVES].concat());
    let arguments = "--rate 55000 --duration 65s --play 1h";
    let (node, mut load) = (site.serve().0, site.load(arguments));
    load.until_it_says("finishing");
    let (resident, peak) = (node.resident_bytes() / 1e6, node.peak_bytes() / 1e6);
    let report: serde_json::Value = serde_json::from_str(&load.output()).unwrap();
    println!(
        "  {} tickets matched: {resident:.0} MB resident, {peak:.0} MB at the peak",
        report["matched"]
    );
}

/// What the page asks at each refresh, with a player looked up. One page's cost would be lost in
/// that of the rounds, so it refreshes twenty times as often, in turns with not at all.
fn dashboard() {
    const PAGE_PERIOD: Duration = Duration::from_secs(2);
    const REFRESHES: u32 = 40;
    const TURNS: u32 = 4;
    let site = Site::new(&[REGION, FIVES].concat());
    let (node, mut load) = (site.start(), site.load("--rate 0 --duration 1m --waiting 600000"));
    load.until_it_says("running");
    let token = site.operator_token();
    let refresh = || {
        let overview = ask(&token, json!({"overview": {"seconds": 300}}))["overview"].take();
        assert_eq!(overview["lately"]["waiting"], 600_000);
        let waiter = &overview["longest_waiters"][0];
        ask(&token, json!({"read_player": {"player": waiter["player"]}}));
        ask(&token, json!({"find_player": {"player": waiter["player"]}}));
        ask(&token, json!({"explain": {"ticket": waiter["ticket"]}}));
    };
    let mut cpu = [0.0; 2];
    for open in (0..TURNS).flat_map(|_| [false, true]) {
        let (started, before) = (Instant::now(), node.cpu_seconds());
        for count in 1..=REFRESHES {
            open.then(refresh);
            std::thread::sleep((PAGE_PERIOD / 20 * count).saturating_sub(started.elapsed()));
        }
        cpu[usize::from(open)] += node.cpu_seconds() - before;
    }
    let each = (cpu[1] - cpu[0]) / f64::from(TURNS * REFRESHES);
    println!("  {:.2} CPU-seconds with no page, and {:.2} with twenty", cpu[0], cpu[1]);
    println!("  {:.1} ms a refresh", each * 1e3);
    println!("  {:.2}% of a core for one page", 100.0 * each / PAGE_PERIOD.as_secs_f64());
}

/// One sender keeps a window of probes in flight.
fn beacon() {
    const ADDRESS: &str = "127.0.0.1:7539";
    const WINDOW: u64 = 64;
    let mut beacon = Process::start(&["beacon", "--listen", ADDRESS, "--per-second", "100000000"]);
    beacon.until_it_says("answering");
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket
        .connect(ADDRESS)
        .and_then(|()| socket.set_read_timeout(Some(Duration::from_secs(1))))
        .unwrap();
    let send = |nonce| socket.send(&Probe::Request(nonce).to_bytes()).map(drop).unwrap();
    (0..WINDOW).for_each(send);
    let (started, before, mut answered, mut reply) =
        (Instant::now(), beacon.cpu_seconds(), 0, [0; probe::SIZE]);
    while started.elapsed() < Duration::from_secs(5) {
        socket.recv(&mut reply).unwrap();
        assert_eq!(Probe::parse(&reply), Some(Probe::Reply(answered)));
        send(answered + WINDOW);
        answered += 1;
    }
    println!("  {:.0} probes per CPU-second", answered as f64 / (beacon.cpu_seconds() - before));
}
