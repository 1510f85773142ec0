//! What an open dashboard costs a node with 600,000 tickets waiting.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use muster::model::{Caller, Role};
use serde_json::{Value, json};

use crate::site::{FIVES, Site, queues};
use crate::table::Table;

/// What the page asks at each refresh, with a player looked up. One page's cost would be lost in
/// that of the rounds, so it refreshes twenty times as often, in turns with not at all.
pub fn dashboard(table: &mut Table) {
    const PAGE_PERIOD: Duration = Duration::from_secs(2);
    const REFRESHES: u32 = 40;
    const TURNS: u32 = 4;
    let site = Site::new(&queues(1, FIVES));
    let (node, mut load) = (site.start(), site.load("--rate 0 --waiting 600000", 60.0));
    load.until_it_says("running");
    let token = site.secret().sign(&Caller::new(Role::Operator, "bench"), Duration::from_hours(1));
    let ask = |command| ask(&site, &token, command);
    let refresh = || {
        let overview = ask(json!({"overview": {"seconds": 300}}))["overview"].take();
        assert_eq!(overview["lately"]["waiting"], 600_000);
        let waiter = &overview["longest_waiters"][0];
        ask(json!({"read_player": {"player": waiter["player"]}}));
        ask(json!({"find_player": {"player": waiter["player"]}}));
        ask(json!({"explain": {"ticket": waiter["ticket"]}}));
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
    let share = 100.0 * each / PAGE_PERIOD.as_secs_f64();
    table.note(&format!("{:.1} ms a refresh, or {share:.2}% of a core for one page", each * 1e3));
    table.note(&format!("{:.2} CPU-seconds with no page, and {:.2} with twenty", cpu[0], cpu[1]));
}

/// Sends one command over HTTP, and returns an answer that is no problem.
fn ask(site: &Site, token: &str, command: Value) -> Value {
    let (mut http, body) =
        (TcpStream::connect(site.address).unwrap(), json!({"commands": [command]}).to_string());
    let head = format!("Authorization: Bearer {token}\r\nContent-Length: {}", body.len());
    http.write_all(format!("POST /v1/batch HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes()).unwrap();
    let response = std::io::read_to_string(http).unwrap();
    let mut body: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    let answer = body["answers"][0].take();
    assert!(answer.is_object() && answer["problem"].is_null(), "{response}");
    answer
}
