//! Players in a cluster.

use serde_json::{Value, json};

use crate::cluster::{node, ready};
use crate::harness::{Server, eventually, muster};
use crate::players::{OPEN, stored};
use crate::postgres::{PASSWORD, Postgres};
use crate::valkey::Valkey;

const CHECKED: &str =
    "[queue.checked]\nteams = 2\nteam_size = 1\ntick = '20ms'\nready_check = '1m'";

async fn join_checked(node: &Server, ticket: &str, player: &str) -> Value {
    let ticket = json!({"id": ticket, "queues": ["checked"], "players": [{"id": player}]});
    node.call("POST /v1/tickets", ticket).await.1
}

/// Returns the node that took over.
async fn outlive_the_active_node(valkey: &Valkey, players: &str) -> Server {
    let rules = format!("{OPEN}\n{CHECKED}\n{players}");
    let mut active = node(&valkey.cluster("west"), &rules);
    ready(&active).await;
    active.play("first", stored(["a", "b"])).await;
    for player in ["quitter", "patient"] {
        join_checked(&active, player, player).await;
    }
    active.until("quitter", "proposed").await;
    active.call("POST /v1/tickets/quitter/decline", json!({"player": "quitter"})).await;
    active.play("second", stored(["a", "c"])).await;
    active.kill();

    let nodes = ["west", "east"].map(|group| node(&valkey.cluster(group), &rules));
    for node in &nodes {
        ready(node).await;
        let knows = async || node.standing("a").await["rating"].as_f64().map(f64::round);
        eventually(async || (knows().await? == 1705.0).then_some(())).await;
        assert_eq!(node.standing("a").await["games"], 2);
        assert_eq!(join_checked(node, "again", "quitter").await["code"], "player_locked");
    }
    let [west, _] = nodes;
    west
}

#[tokio::test]
async fn in_valkey_ratings_and_locks_outlive_the_active_node_and_reach_other_groups() {
    outlive_the_active_node(&Valkey::start(), "[players]\ntimeout = '30s'").await;
}

#[tokio::test]
async fn in_postgresql_they_do_too_and_a_standby_needs_the_password_but_not_the_server() {
    let (valkey, mut postgres) = (Valkey::start(), Postgres::start());
    let mut active = outlive_the_active_node(&valkey, &postgres.players()).await;
    let wrong = postgres.players().replace(PASSWORD, "guessed") + &valkey.cluster("west");
    let log = Server::stopped(&wrong).launch_until(muster(), "standing by").unwrap_err();
    assert!(log.contains("password authentication failed"), "{log}");

    postgres.kill();
    let standby =
        node(&valkey.cluster("west"), &format!("{OPEN}\n{CHECKED}\n{}", postgres.players()));
    active.kill();
    ready(&standby).await;
    assert_eq!(standby.join("rated", 1500.0).await.0, 201);
    assert_eq!(join_checked(&standby, "stored", "a").await["code"], "unavailable");
    assert!(postgres.launch());
    eventually(async || (standby.standing("a").await["games"] == 2).then_some(())).await;
}
