use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{node, ready, signal};
use crate::harness::{DUEL, Server, eventually, muster};
use crate::valkey::Valkey;

async fn group(valkey: &Valkey, name: &str, settings: &str) -> Server {
    let node = node(
        &(valkey.cluster(name) + settings),
        &format!(
            "{DUEL}[queue.checked]\nteams = 2\nteam_size = 1\ntick = '20ms'\nrating_band = 100\nready_check = '10m'\n[queue.pairs]\nteams = 2\nteam_size = 2\n"
        ),
    );
    ready(&node).await;
    node
}

async fn join(node: &Server, id: &str, queue: &str, players: &[&str], rating: f64) -> (u16, Value) {
    let players: Vec<_> = players.iter().map(|id| json!({"id": id, "rating": rating})).collect();
    node.call("POST /v1/tickets", json!({"id": id, "queues": [queue], "players": players})).await
}

const STEADY: &str = "lease = '1m'";

#[tokio::test]
async fn a_player_who_joins_two_groups_in_the_same_instant_gets_one_ticket() {
    let valkey = Valkey::start();
    let groups = [group(&valkey, "west", STEADY).await, group(&valkey, "east", STEADY).await];
    let race = async |number: u32| {
        let (player, rating) = (format!("p{number}"), 1e3 * f64::from(number));
        let answers = join_all(groups.iter().map(|group| group.join(&player, rating))).await;
        let mut outcomes: Vec<_> =
            answers.iter().map(|(status, body)| (*status, body["code"].as_str())).collect();
        outcomes.sort();
        assert_eq!(outcomes, [(201, None), (409, Some("player_busy"))], "{player}");
        (player, usize::from(answers[1].0 == 201))
    };
    let winners = join_all((0..100).map(race)).await;

    // What was refused is not in the log either.
    let mut groups = groups;
    for group in &mut groups {
        signal(group.id(), "TERM");
        group.wait();
        group.launch(muster()).unwrap();
    }
    for (player, winner) in winners {
        assert_eq!(groups[winner].status(&player).await["state"], "queued");
        assert_eq!(groups[1 - winner].status(&player).await["code"], "unknown_ticket");
    }
}

#[tokio::test]
async fn a_player_is_free_in_every_group_as_soon_as_they_are_told() {
    let valkey = Valkey::start();
    let (west, east) = (group(&valkey, "west", STEADY).await, group(&valkey, "east", STEADY).await);
    let busy = async |node: &Server, id: &str, players: &[&str]| {
        let (status, body) = join(node, id, "pairs", players, 0.0).await;
        status == 409 && body["code"] == "player_busy"
    };
    west.join("quits", 9e3).await;
    assert!(busy(&east, "party", &["friend", "quits"]).await);
    assert_eq!(
        join(&west, "friend", "duel", &["friend"], -9e3).await.0,
        201,
        "a party takes all or none"
    );
    west.call("DELETE /v1/tickets/quits", Value::Null).await;
    assert_eq!(east.join("quits", 9e3).await.0, 201);

    west.join("stays", 0.0).await;
    west.join("leaves", 0.0).await;
    let game = west.until("stays", "assigned").await["match"]["id"].clone();
    assert!(busy(&east, "t1", &["leaves"]).await);
    west.call("POST /v1/tickets/leaves/leave", json!({"player": "leaves"})).await;
    assert_eq!(join(&west, "again", "duel", &["leaves"], 5e3).await.0, 201);
    west.call(
        &format!("POST /v1/matches/{}/result", game.as_str().unwrap()),
        json!({"ranks": [1, 2]}),
    )
    .await;
    assert!(busy(&east, "t2", &["leaves"]).await, "the old match's end frees no newer ticket");
    assert_eq!(east.join("stays", 9e3).await.0, 201);
    assert_ne!(east.until("stays", "assigned").await["match"]["id"], game);
}

#[tokio::test]
async fn a_group_that_is_gone_loses_the_players_who_join_elsewhere_and_lets_go_when_it_returns() {
    let valkey = Valkey::start();
    let mut west = group(&valkey, "west", "lease = '3s'\nrelease_after = '3100ms'").await;
    let east = group(&valkey, "east", STEADY).await;
    for (name, queue, rating) in [
        ("waits", "duel", 9e3),
        ("loyal", "duel", 6e3),
        ("plays", "duel", 0.0),
        ("opponent", "duel", 0.0),
        ("asked", "checked", 0.0),
        ("innocent", "checked", 0.0),
    ] {
        join(&west, name, queue, &[name], rating).await;
    }
    west.until("plays", "assigned").await;
    west.until("asked", "proposed").await;

    // It is only paused, which is harder: it must notice by itself.
    signal(west.id(), "STOP");
    for (name, rating) in [("waits", 1e3), ("plays", 2e3), ("asked", 3e3)] {
        eventually(async || (east.join(name, rating).await.0 == 201).then_some(())).await;
    }
    signal(west.id(), "CONT");
    west.read_log_until("taken some of this group's players").unwrap();
    ready(&west).await;
    for name in ["waits", "asked"] {
        assert_eq!(west.until(name, "closed").await["reason"], "joined_elsewhere");
    }
    west.until("innocent", "queued").await;
    assert_eq!(west.status("loyal").await["state"], "queued");
    assert_eq!(west.status("opponent").await["state"], "assigned");
    east.call("DELETE /v1/tickets/plays", Value::Null).await;
    assert_eq!(join(&west, "back", "duel", &["plays"], 3e3).await.0, 201);
    assert_eq!(valkey.ask::<u32>(&["SCARD", "muster:west:lost"]), 0);
}
