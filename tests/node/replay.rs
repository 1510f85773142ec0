//! `muster replay` and the commands around it, on files.

use std::process::Output;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{self, Server, muster};

const DUEL: &str = "queue.q = { teams = 2, team_size = 1, rating_band = 100 }";

/// A folder in which commands run.
pub struct Desk(TempDir);

impl Desk {
    pub fn new(config: &str) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("muster.toml", config);
        desk
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn run(&self, command: &str, arguments: &[&str]) -> Ran {
        let mut process = muster();
        process.current_dir(self.0.path()).args([command, "--config", "muster.toml"]);
        let Output { status, stdout, stderr } = process.args(arguments).output().unwrap();
        let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { succeeded: status.success(), out, err }
    }

    pub fn replay(&self, trace: impl AsRef<[u8]>, options: &[&str]) -> Ran {
        self.write("trace.jsonl", trace);
        self.run("replay", &[options, &["trace.jsonl"]].concat())
    }
}

#[derive(Debug, PartialEq)]
pub struct Ran {
    pub succeeded: bool,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["event"] == kind).collect()
    }

    /// The cells of the summary's row with this label.
    pub fn row(&self, label: &str) -> Vec<&str> {
        row(&self.err, label)
    }
}

pub fn row<'a>(summary: &'a str, label: &str) -> Vec<&'a str> {
    let row = summary.lines().find_map(|line| line.trim_start().strip_prefix(label));
    let cells = row.unwrap_or_else(|| panic!("{summary}")).split("  ").map(str::trim);
    cells.filter(|cell| !cell.is_empty()).collect()
}

fn ticket(at: f64, id: &str, ratings: &[u32]) -> Value {
    let players = ratings.iter().enumerate();
    let players = players.map(|(n, rating)| json!({"id": format!("{id}-{n}"), "rating": rating}));
    json!({"at": at, "id": id, "queues": ["q"], "players": Vec::from_iter(players)})
}

fn lines(tickets: &[Value]) -> String {
    tickets.iter().map(|ticket| format!("{ticket}\n")).collect()
}

#[test]
fn the_summary_gives_each_groups_figures() {
    let desk = Desk::new(
        "region.eu.datacenters = ['paris']
         region.us.datacenters = ['dallas']
         queue.q = { teams = 2, team_size = 2, rating_band = 100, rating_model = 'elo' }",
    );
    let (mut quitter, mut loner) = (ticket(0.0, "quitter", &[900]), ticket(0.0, "loner", &[1500]));
    (quitter["cancel_at"], loner["region"]) = (json!(2), json!("us"));
    let pair = ticket(0.0, "pair", &[1500, 1500]);
    let trace = [pair, ticket(4.2, "c", &[1540]), ticket(9.7, "d", &[1580]), quitter, loner];
    let ran = desk.replay(lines(&trace), &[]);
    let headline = "5 tickets: 3 played in 1 matches, 1 timed out, 1 cancelled, 0 refused";
    assert!(ran.err.contains(headline), "{}", ran.err);
    // Elo gives a team that is 60 points ahead 58.5%.
    let wait = "10.0 s";
    assert_eq!(
        ran.row("party of 2"),
        ["1", "0.0%", "0.0%", wait, wait, wait, "80.0", "60.0", "58.5%"]
    );
    let never = ">120 s";
    assert_eq!(ran.row("region us"), ["1", "100.0%", "0.0%", never, never, never, "-", "-", "-"]);
    assert_eq!(ran.row("rated under 1000")[..3], ["1", "0.0%", "100.0%"]);
    assert_eq!(ran.row("all")[..3], ["5", "20.0%", "20.0%"]);
}

#[test]
fn quality_is_measured_in_the_roles_that_were_played() {
    let desk = Desk::new("queue.q = { teams = 2, team_size = 1, roles = { tank = 1 } }");
    let mut tank = ticket(0.0, "a", &[1000]);
    tank["players"][0]["role_ratings"] = json!({"tank": 1520});
    tank["players"][0]["roles"] = json!(["tank"]);
    let ran = desk.replay(lines(&[tank, ticket(0.0, "b", &[1500])]), &[]);
    assert_eq!(ran.row("all")[6..8], ["20.0", "20.0"]);
}

#[test]
fn refusals_and_repeated_ids_are_reported_with_their_lines() {
    let a = |at| ticket(at, "a", &[1500]);
    let trace = [a(0.0), a(0.1), ticket(0.2, "b", &[1500]), ticket(1.0, "big", &[1, 2]), a(9000.0)];
    let ran = Desk::new(DUEL).replay(lines(&trace), &[]);
    let refused = ran.events("refused");
    let reasons: Vec<_> = refused.iter().map(|event| &event["reason"]).collect();
    assert_eq!(reasons, ["id_taken", "impossible_party", "id_taken"]);
    assert_eq!(ran.events("matched").len(), 1);
    for part in [
        "2 refused as id_taken",
        "line 2: ticket \"a\"",
        "line 5: ticket \"a\" is also on line 1",
        "line 4: queue",
    ] {
        assert!(ran.err.contains(part), "{part} is not in {}", ran.err);
    }
}

#[test]
fn a_trace_as_other_programs_save_it_gives_the_same_result() {
    let desk = Desk::new(DUEL);
    let trace = [("é", 0.1), ("b", 0.1), ("c", 0.1), ("d", 3.0)];
    let clean = lines(&trace.map(|(id, at)| ticket(at, id, &[1500])));
    let expected = desk.replay(&clean, &[]);
    assert_eq!(expected.events("matched").len(), 2);
    assert_eq!(desk.replay(clean.replace('\n', "\r"), &[]), expected);
    let shuffled = Vec::from_iter(clean.lines().rev()).join("\r\n \r\n");
    let windows = format!("\u{feff}{shuffled}");
    assert_eq!(desk.replay(&windows, &[]), expected);
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(desk.replay(utf16, &[]), expected);
}

#[tokio::test]
async fn a_running_node_exports_a_trace_that_replays_its_arrivals_and_cancels() {
    let mut server = Server::start(harness::DUEL);
    server.join("quitter", 900.0).await;
    server.call("DELETE /v1/tickets/quitter", Value::Null).await;
    server.join("a", 1500.0).await;
    server.restart();
    let unrated = json!({"id": "b", "queues": ["duel"], "players": [{"id": "b"}]});
    server.call("POST /v1/tickets", unrated).await;
    server.until("b", "assigned").await;
    server.join("waiting", 2500.0).await;

    let desk = Desk::new(&std::fs::read_to_string(server.config_path()).unwrap());
    let trace = desk.run("export", &[]).out;
    let tickets: Vec<Value> =
        trace.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let facts = |t: &Value| json!([t["id"], t["players"][0]["rating"], t["cancel_at"].is_number()]);
    assert_eq!(
        Value::from_iter(tickets.iter().map(facts)),
        json!([
            ["quitter", 900.0, true],
            ["a", 1500.0, false],
            ["b", 1500.0, false],
            ["waiting", 2500.0, false]
        ])
    );
    let summary = desk.replay(trace, &[]).err;
    assert!(summary.contains("2 played in 1 matches, 1 timed out, 1 cancelled"), "{summary}");
}

#[test]
fn a_fault_in_a_trace_names_its_line_and_key() {
    let mut bad = ticket(1.0, "b", &[1500]);
    bad["players"][0]["rating"] = json!("high");
    let ran = Desk::new(DUEL).replay(lines(&[ticket(0.0, "a", &[1500]), bad]), &[]);
    assert!(!ran.succeeded && ran.out.is_empty());
    assert!(ran.err.contains("trace.jsonl: line 2: `players[0].rating`"), "{}", ran.err);
    let array = Desk::new(DUEL).replay("\r\n\r\n[\r\n", &[]).err;
    assert!(array.contains("line 3: a trace has one JSON object a line"), "{array}");
    assert!(Desk::new(DUEL).replay(vec![b' '; 5 << 20], &[]).err.contains("at most 4 MiB"));
}

#[test]
fn a_report_sets_two_configurations_side_by_side_and_keeps_names_as_text() {
    let desk = Desk::new(DUEL);
    desk.write("<i>wide.toml", DUEL.replace("100", "300"));
    let mut stray = ticket(0.0, "c", &[1500]);
    stray["queues"] = json!(["<script>alert(1)</script>"]);
    let trace = lines(&[ticket(0.0, "a", &[1500]), ticket(0.0, "b", &[1750]), stray]);
    let ran = desk.replay(trace, &["--compare", "<i>wide.toml", "--report", "out.html"]);
    assert!(ran.succeeded && ran.events("matched").is_empty(), "{ran:?}");
    let page = desk.read("out.html");
    assert!(page.contains(r#"<td class="a">100.0%</td><td class="b">0.0%</td>"#), "{page}");
    assert!(page.contains("&lt;script&gt;") && page.contains("&lt;i&gt;wide.toml"));
    for unwanted in ["<script", "<i>", "NaN", "src=", "href="] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
}

#[test]
fn a_report_cannot_overwrite_the_trace_and_an_empty_trace_has_one() {
    let desk = Desk::new(DUEL);
    let refused = desk.replay("\n", &["--report", "trace.jsonl"]);
    assert!(!refused.succeeded && refused.err.contains("ends in .html"), "{refused:?}");
    assert!(desk.replay("\n", &["--report", "out.html"]).succeeded);
    assert!(desk.read("out.html").contains("0 tickets"));
}

#[test]
fn a_generated_trace_replays_with_every_ticket_ending_once() {
    let desk = Desk::new("queue.q = { teams = 2, team_size = 5 }");
    let trace = desk.run("generate", &["--queue", "q", "--duration", "10m"]).out;
    let ran = desk.replay(&trace, &[]);
    let mut ended: Vec<_> = ran.events("closed").iter().map(|e| e["ticket"].to_string()).collect();
    for event in ran.events("matched") {
        let teams = event["match"]["teams"].as_array().unwrap().iter();
        let seats = teams.flat_map(|team| team["players"].as_array().unwrap());
        ended.extend(std::collections::BTreeSet::from_iter(seats.map(|s| s["ticket"].to_string())));
    }
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].to_string();
    ended.sort();
    assert!(ended.len() > 1500 && trace.lines().map(id).eq(ended));
}

#[test]
fn tuning_prints_settings_that_meet_the_target_with_little_to_spare() {
    let desk = Desk::new(DUEL);
    let trace = desk.run("generate", &["--queue", "q", "--rate", "2", "--duration", "5m"]).out;
    desk.write("trace.jsonl", &trace);
    let tuned =
        desk.run("tune", &["--target", "p90 under 15 s", "--report", "t.html", "trace.jsonl"]);
    assert!(tuned.succeeded && desk.read("t.html").contains(tuned.out.trim()), "{tuned:?}");

    desk.write("muster.toml", format!("{}teams = 2\nteam_size = 1", tuned.out));
    let p90: f64 = desk.replay(trace, &[]).row("all")[4].trim_end_matches(" s").parse().unwrap();
    assert!((12.0..=15.0).contains(&p90), "{p90}: {}", tuned.err);
}

#[test]
fn tuning_says_when_no_setting_meets_the_target_and_tries_other_ceilings() {
    let desk = Desk::new(DUEL);
    desk.write("trace.jsonl", lines(&[ticket(0.0, "a", &[1500]), ticket(0.0, "b", &[1750])]));
    let ran = desk.run("tune", &["trace.jsonl"]);
    assert!(!ran.succeeded && ran.out.is_empty(), "{ran:?}");
    assert!(ran.err.contains("No setting that was tried meets p90 wait under 90 s"), "{ran:?}");
    let wider = desk.run("tune", &["--max", "200,300", "trace.jsonl"]);
    assert!(wider.succeeded && wider.out.contains("max = 300"), "{wider:?}");
}
