//! A node under load while PostgreSQL is dead, and while it hangs. `OUTAGE=1m` makes each that long.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Server, eventually};
use crate::load::{Running, assert_accounted_for, count, metric};
use crate::postgres::Postgres;

const QUEUES: &str = "
    [queue.stored]
    teams = 2
    team_size = 5
    tick = '20ms'
    rating_band = 2000
    ready_check = '30s'
    [queue.given]
    teams = 2
    team_size = 5
    tick = '20ms'
    rating_band = 2000
    ready_check = '30s'
    [queue.duel]
    teams = 2
    team_size = 1
    tick = '20ms'
    rating_band = 100
    ready_check = '30s'";

/// By the events: how many rated games each player has finished.
async fn games_played(server: &Server) -> BTreeMap<String, u32> {
    let (mut parties, mut games, mut next) = (HashMap::new(), BTreeMap::new(), 0);
    loop {
        let (_, page) = server.call(&format!("GET /v1/events?from={next}"), Value::Null).await;
        for event in page["events"].as_array().unwrap() {
            let list = |field: &str| event[field].as_array().into_iter().flatten();
            if event["event"] == "joined" && event["queues"][0] == "stored" {
                let players =
                    list("players").map(|player| player["id"].as_str().unwrap().to_owned());
                parties.insert(event["ticket"].clone(), players.collect::<Vec<_>>());
            } else if event["event"] == "finished" && list("ranks").count() > 0 {
                for player in list("tickets").filter_map(|ticket| parties.remove(ticket)).flatten()
                {
                    *games.entry(player).or_default() += 1;
                }
            }
        }
        next = count(&page, "next");
        if next == count(&page, "end") {
            return games;
        }
    }
}

async fn until_metric(server: &Server, name: &str, holds: impl Fn(f64) -> bool) {
    eventually(async || holds(metric(server, name).await?).then_some(())).await;
}

async fn until_more_match(server: &Server, queue: &str) {
    let name = format!("muster_matches_total{{queue=\"{queue}\"");
    let before = metric(server, &name).await.unwrap();
    until_metric(server, &name, |now| now >= before + 3.0).await;
}

/// `restarts` kills the node too, in the middle of the outage.
async fn survives(begin: fn(&mut Postgres), end: fn(&mut Postgres), restarts: bool) {
    let outage =
        std::env::var("OUTAGE").map_or(Ok(Duration::ZERO), |span| humantime::parse_duration(&span));
    let mut postgres = Postgres::start();
    let mut server =
        Server::start(&format!("{QUEUES}\n{}", postgres.players().replace("30s", "1s")));
    let given = Running::start(&server, "--queue given --rate 100 --duration 15m");
    let stored = Running::start(
        &server,
        "--queue stored --rate 100 --duration 15m --returning 400 --play 1s",
    );
    until_more_match(&server, "stored").await;
    // One result is certain to come during the outage.
    let (route, result) = eventually(async || ready_duel(&server).await).await;

    begin(&mut postgres);
    let began = Instant::now();
    until_metric(&server, "muster_player_store_up", |up| up == 0.0).await;
    assert_eq!(server.call(&route, result).await.0, 200);
    let ticket = json!({"id": "new", "queues": ["duel"], "players": [{"id": "new"}]});
    for (route, body) in [("POST /v1/tickets", ticket), ("GET /v1/players/a", Value::Null)] {
        let (status, problem) = server.call(route, body).await;
        assert_eq!((status, &problem["retry_after_ms"]), (503, &json!(1000)), "{problem}");
    }
    server.join("quitter", 5000.0).await;
    server.join("patient", 5000.0).await;
    server.until("quitter", "proposed").await;
    server.call("POST /v1/tickets/quitter/decline", json!({"player": "quitter"})).await;
    let again =
        json!({"id": "again", "queues": ["duel"], "players": [{"id": "quitter", "rating": 1}]});
    assert_eq!(server.call("POST /v1/tickets", again).await.1["code"], "player_locked");
    if restarts {
        server.restart();
    }
    until_more_match(&server, "given").await;
    while began.elapsed() < *outage.as_ref().expect("OUTAGE is a span of time") {
        until_more_match(&server, "given").await;
    }

    end(&mut postgres);
    until_metric(&server, "muster_player_store_up", |up| up == 1.0).await;
    until_more_match(&server, "stored").await;
    let [given, stored] = [given, stored].map(Running::interrupt);
    println!("given: {}\nstored: {}", given.1, stored.1);
    assert_accounted_for(&given);
    assert!(stored.0 && count(&stored.1, "errors") > 0, "{}", stored.1);

    let games = games_played(&server).await;
    let expected: Vec<_> =
        games.iter().map(|(player, games)| format!("{player}|{games}")).collect();
    let end = count(&server.call("GET /v1/events?limit=1", Value::Null).await.1, "end");
    let saved = || postgres.ask("SELECT position FROM muster.logs").parse::<u64>().unwrap();
    eventually(async || (saved() >= end).then_some(())).await;
    let rows = "SELECT player, games FROM muster.ratings WHERE games > 0 AND queue =";
    assert_eq!(postgres.ask(&format!("{rows} 'stored' ORDER BY 1")), expected.join("\n"));
    assert_eq!(postgres.ask(&format!("{rows} 'duel'")), "a|1");
    assert_eq!(postgres.ask("SELECT player, strikes FROM muster.penalties"), "quitter|1");
}

/// Takes `a`, whose rating is stored, and `b` through a ready check, and returns their result's route
/// and body. Nothing, if a slow machine has `a` refused.
async fn ready_duel(server: &Server) -> Option<(String, Value)> {
    let ticket = json!({"id": "a", "queues": ["duel"], "players": [{"id": "a"}]});
    (server.call("POST /v1/tickets", ticket).await.0 == 201).then_some(())?;
    server.join("b", 1500.0).await;
    for player in ["a", "b"] {
        server.until(player, "proposed").await;
        server.call(&format!("POST /v1/tickets/{player}/accept"), json!({"player": player})).await;
    }
    let game = &server.until("a", "assigned").await["match"];
    Some((format!("POST /v1/matches/{}/result", game["id"].as_str()?), json!({"ranks": [1, 2]})))
}

#[tokio::test]
async fn while_postgresql_is_dead_rated_tickets_match_and_results_apply_afterwards_once() {
    survives(Postgres::kill, |postgres| assert!(postgres.launch()), false).await;
}

#[tokio::test]
async fn while_postgresql_hangs_rated_tickets_match_and_results_apply_afterwards_once() {
    survives(Postgres::pause, Postgres::resume, true).await;
}
