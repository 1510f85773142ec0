//! `muster load` and `muster demo`.

use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, ChildStderr, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use muster::model::Role;
use reqwest::Method;
use serde_json::Value;

use crate::harness::{DUEL, Server, eventually, muster};

pub const RANKED: &str = "
    [region.eu]
    datacenters = ['frankfurt', 'london']
    [region.us]
    datacenters = ['dallas']
    [queue.ranked]
    teams = 2
    team_size = 5
    tick = '20ms'
    rating_band = 2000";

/// A load whose players are arriving.
pub struct Running {
    child: Child,
    /// Kept open, so that the load can go on writing to it.
    _phases: Lines<BufReader<ChildStderr>>,
}

impl Running {
    pub fn start(server: &Server, flags: &str) -> Self {
        Self::with(&server.config_path(), flags)
    }

    pub fn with(config: &Path, flags: &str) -> Self {
        let mut command = muster();
        command.args(["load", "--json", "--config"]).arg(config).args(flags.split(' '));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut phases = BufReader::new(child.stderr.take().unwrap()).lines();
        let seen: Vec<_> = phases.by_ref().take(3).map(Result::unwrap).collect();
        assert_eq!(seen, ["connected", "parked", "running"]);
        Self { child, _phases: phases }
    }

    /// Ends it early.
    pub fn interrupt(self) -> (bool, Value) {
        crate::harness::signal(self.child.id(), "INT");
        self.finish()
    }

    /// Its success and its report.
    pub fn finish(mut self) -> (bool, Value) {
        let report = serde_json::from_reader(self.child.stdout.take().unwrap()).unwrap();
        (self.child.wait().unwrap().success(), report)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// Runs a load, and calls `meanwhile` once players are arriving.
fn load(server: &mut Server, flags: &str, meanwhile: impl FnOnce(&mut Server)) -> (bool, Value) {
    let run = Running::start(server, flags);
    meanwhile(server);
    run.finish()
}

pub fn count(report: &Value, name: &str) -> u64 {
    report[name].as_u64().unwrap()
}

pub fn assert_accounted_for((succeeded, report): &(bool, Value)) {
    let sum = |names: &[&str]| names.iter().map(|name| count(report, name)).sum::<u64>();
    assert!(succeeded, "{report}");
    assert_eq!(sum(&["errors", "lost", "double_matched"]), 0, "{report}");
    assert_eq!(
        sum(&["joins", "parked"]),
        sum(&["matched", "cancelled", "declined", "expired"]),
        "{report}"
    );
    assert!(count(report, "results") > 0, "{report}");
}

#[tokio::test]
async fn every_door_accounts_for_every_ticket_and_leaves_none_waiting() {
    let mut server = Server::start(RANKED);
    for via in
        ["gateway", "quic --connections 60", "websocket --connections 60", "http", "http-single"]
    {
        let flags = format!("--queue ranked --rate 100 --duration 1s --waiting 50 --via {via}");
        let run = load(&mut server, &flags, |_| ());
        assert_accounted_for(&run);
        assert_eq!(count(&run.1, "joins") + count(&run.1, "no_free_connection"), 100);
        assert!(count(&run.1, "parked") == 50 && count(&run.1, "cancelled") >= 50);
    }
    let token = server.token(Role::Operator, "test");
    eventually(async || {
        let metrics = server.request(Method::GET, "/metrics").bearer_auth(&token).send().await;
        let metrics = metrics.unwrap().text().await.unwrap();
        let gauges = metrics.lines().filter(|line| line.starts_with("muster_tickets_waiting"));
        (gauges.filter(|gauge| gauge.ends_with(" 0.0")).count() == 2).then_some(())
    })
    .await;
}

#[tokio::test]
async fn returning_players_play_on_their_stored_ratings() {
    let mut server = Server::start(RANKED);
    let run = load(&mut server, "--queue ranked --rate 200 --duration 1s --returning 30", |_| ());
    assert_accounted_for(&run);
    let (_, page) = server.call("GET /v1/events?limit=1", Value::Null).await;
    let route = format!("GET /v1/players/{}", page["events"][0]["player"].as_str().unwrap());
    let (_, player) = server.call(&route, Value::Null).await;
    assert!(count(&player["ratings"]["ranked"], "games") > 0, "{player}");
}

#[test]
fn tickets_live_a_whole_life_with_ready_checks_and_registered_servers() {
    let rules = format!("{RANKED}\nready_check = '30s'\n[fleet]\nprovisioner = 'servers'");
    let mut server = Server::start(&rules);
    for via in ["gateway --returning 40", "quic --connections 60", "http --connections 4"] {
        let flags = format!("--queue ranked --rate 30 --duration 2s --via {via}");
        let run = load(&mut server, &flags, |_| ());
        assert_accounted_for(&run);
        assert!(count(&run.1, "accepts") >= 10 * count(&run.1, "results"), "{}", run.1);
    }
}

#[tokio::test]
async fn cancels_declines_and_roles_over_every_shard_are_accounted_for() {
    let queue = "teams = 2, team_size = 2, tick = '20ms', rating_band = 2000, ready_check = '30s'";
    let server = Server::start(&format!(
        "[region]\neu.datacenters = ['london']\nus.datacenters = ['dallas']\n[queue]
         plain = {{ {queue} }}\ncast = {{ {queue}, roles = {{ tank = 1, healer = 1 }} }}"
    ));
    let shards = [("plain", "eu"), ("plain", "us"), ("cast", "eu"), ("cast", "us")];
    let signs = shards.map(|(queue, region)| {
        let labels = format!("{{queue={queue:?},region={region:?}");
        let closed = |reason| format!("muster_tickets_closed_total{labels},reason=\"{reason}\"");
        [format!("muster_matches_total{labels}"), closed("cancelled"), closed("declined")]
    });
    for via in ["gateway", "quic --connections 60", "http --connections 2"] {
        let flags = format!("--rate 75 --duration 5m --cancel 0.3 --decline 0.2 --via {via}");
        let run = Running::start(&server, &format!("{flags} --wind-down 60s"));
        let signs = signs.as_flattened();
        let read = async || join_all(signs.iter().map(|sign| metric(&server, sign))).await;
        let before = read().await;
        eventually(async || read().await.iter().zip(&before).all(|(n, m)| n > m).then_some(()))
            .await;
        let run = run.interrupt();
        assert_accounted_for(&run);
        assert!(count(&run.1, "declined") >= 4, "{}", run.1);
    }
}

#[test]
fn arrivals_that_find_no_free_connection_are_counted() {
    let flags = "--queue duel --via quic --connections 1 --rate 100 --duration 500ms";
    let (_, report) = load(&mut Server::start(DUEL), flags, |_| ());
    assert_eq!((count(&report, "joins"), count(&report, "no_free_connection")), (1, 49));
}

#[tokio::test]
async fn a_run_carries_on_through_a_killed_node() {
    let mut server = Server::start(RANKED);
    let flags = "--queue ranked --rate 200 --duration 5m --waiting 200 --wind-down 60s";
    let run = Running::start(&server, flags);
    server.restart();
    // Counters start from zero, so these tickets were matched after the kill.
    let matched = async || metric(&server, "muster_tickets_matched_total").await;
    eventually(async || matched().await.filter(|&tickets| tickets > 300.0)).await;
    let run = run.interrupt();
    assert_accounted_for(&run);
    assert!(count(&run.1, "reconnections") >= 2);
}

#[test]
fn a_node_that_forgets_its_journal_is_caught() {
    let flags = "--queue duel --rate 0 --duration 2s --waiting 30";
    let (succeeded, report) = load(&mut Server::start(DUEL), flags, |server| {
        server.kill();
        std::fs::remove_dir_all(server.data_dir().join("journal")).unwrap();
        server.restart();
    });
    assert_eq!((succeeded, count(&report, "lost")), (false, 30));
}

/// The sum of a metric over all shards, unless the node is down or a standby.
pub async fn metric(server: &Server, name: &str) -> Option<f64> {
    let token = server.token(Role::Operator, "test");
    let metrics = server.request(Method::GET, "/metrics").bearer_auth(token).send().await;
    let metrics = metrics.ok()?.error_for_status().ok()?.text().await.ok()?;
    let samples = metrics.lines().filter(|line| line.starts_with(name));
    Some(samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum())
}

/// `KILLS=100` makes a soak test of it.
#[cfg(unix)]
#[tokio::test]
async fn kills_at_random_moments_lose_nothing_and_match_nobody_twice() {
    let kills = std::env::var("KILLS").map_or(3, |kills| kills.parse().expect("KILLS is a number"));
    let mut server = Server::start(&format!("{RANKED}\nready_check = '20s'\nmax_wait = '1h'"));
    let flags = "--queue ranked --rate 200 --duration 15m --waiting 200 --wind-down 60s";
    let run = Running::start(&server, flags);
    let matched =
        async |server: &Server| metric(server, "muster_tickets_matched_total").await.unwrap();
    for _ in 0..kills {
        // Counters start from zero, so this run of the node is known to be under load.
        eventually(async || (matched(&server).await > 0.0).then_some(())).await;
        tokio::time::sleep(Duration::from_millis(rand::random_range(0..200))).await;
        server.restart();
    }
    // The last run of the node must catch up, and go on matching.
    eventually(async || {
        let waiting = metric(&server, "muster_tickets_waiting").await?;
        (matched(&server).await > 300.0 && waiting < 300.0).then_some(())
    })
    .await;
    let run = run.interrupt();
    println!("{kills} kills: {}", run.1);
    assert_accounted_for(&run);
    assert!(count(&run.1, "reconnections") >= kills);
}

#[test]
fn an_unknown_queue_is_named_with_the_known_ones() {
    let output = muster().args(["load", "--queue", "casual", "--rate", "1"]).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(log.contains(r#"there is no queue "casual", only ["duel", "ranked"]"#), "{log}");
}

#[test]
fn the_demo_shows_matches_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = muster();
    command.args(["demo", "--duration", "60s"]).env("TMPDIR", folder.path()).current_dir(&folder);
    let mut demo = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains(" rated ")));
    // With nobody watching, it ends at its next line.
    drop(lines);
    assert!(demo.wait().unwrap().success());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
