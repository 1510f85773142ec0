use std::sync::atomic::Ordering::SeqCst;

use reqwest::Method;
use serde_json::{Value, json};

use super::relay::Relay;
use super::{Loaded, is_ready, pair, ready, signal};
use crate::harness::{DUEL, eventually, muster};
use crate::load::count;
use crate::valkey::Valkey;

#[tokio::test]
async fn a_standby_turns_callers_away_and_then_carries_on_ages_checks_and_matches() {
    let valkey = Valkey::start();
    let rules = format!("{DUEL}ready_check = '10m'");
    let [mut first, second] = pair(&valkey.cluster("west"), &rules).await;
    let (status, problem) = second.join("early", 0.0).await;
    assert_eq!((status, problem["retry_after_ms"].is_u64()), (503, true), "{problem}");
    assert_eq!(second.request(Method::GET, "/healthz").send().await.unwrap().status(), 200);

    for (name, rating) in
        [("waits", 9e3), ("quits", 6e3), ("a", 1.0), ("b", 1.0), ("c", 3e3), ("d", 3e3)]
    {
        first.join(name, rating).await;
    }
    first.call("DELETE /v1/tickets/quits", Value::Null).await;
    for name in ["a", "b", "c"] {
        first.until(name, "proposed").await;
        first.call(&format!("POST /v1/tickets/{name}/accept"), json!({"player": name})).await;
    }
    let assigned = first.until("a", "assigned").await;
    let waited = |status: Value| status["waiting"]["seconds"].as_f64().unwrap();
    let age =
        eventually(async || Some(waited(first.status("waits").await)).filter(|age| *age > 1.0))
            .await;
    first.join("last", -9e3).await;
    first.kill();

    ready(&second).await;
    assert!(waited(second.status("waits").await) >= age);
    assert_eq!(second.status("a").await, assigned);
    assert_eq!(second.status("quits").await["reason"], "cancelled");
    assert_eq!(second.status("d").await["ready_check"]["accepted"], 1);
    second.call("POST /v1/tickets/d/accept", json!({"player": "d"})).await;
    assert_eq!(second.until("c", "assigned").await["match"]["room"], 1);
}

/// `KILLS=50` makes a soak test of it.
#[tokio::test]
async fn kills_of_the_active_node_lose_nothing() {
    let kills = std::env::var("KILLS").map_or(2, |kills| kills.parse().expect("KILLS is a number"));
    let valkey = Valkey::start();
    let mut group = Loaded::start([valkey.cluster("west"), valkey.cluster("west")]).await;
    for _ in 0..kills {
        let active = group.busy_node().await;
        group.nodes[active].kill();
        group.nodes[active].launch_until(muster(), "standing by").unwrap();
    }
    assert!(count(&group.audit().await, "reconnections") >= kills);
}

#[tokio::test]
async fn a_planned_handover_does_not_wait_for_the_lease() {
    let valkey = Valkey::start();
    let cluster = valkey.cluster("west") + "lease = '1h'\nrelease_after = '2h'";
    let mut group = Loaded::start([cluster.clone(), cluster]).await;
    signal(group.nodes[0].id(), "TERM");
    assert!(group.nodes[0].wait().0);
    assert_eq!(group.busy_node().await, 1);
    group.audit().await;
}

#[tokio::test]
async fn a_node_that_was_paused_past_its_lease_commits_nothing_and_stands_by() {
    let valkey = Valkey::start();
    let mut group = Loaded::start([valkey.cluster("west"), valkey.cluster("west")]).await;
    let paused = group.busy_node().await;
    let (node, other) = (&group.nodes[paused], &group.nodes[1 - paused]);
    signal(node.id(), "STOP");
    let ticket = json!({"id": "late", "queues": ["ranked"], "players": [{"id": "late"}]});
    let token = node.token(muster::model::Role::Backend, "test");
    let late = node.request(Method::POST, "/v1/tickets").bearer_auth(token).json(&ticket).send();
    let (late, ()) = tokio::join!(late, async {
        ready(other).await;
        signal(node.id(), "CONT");
    });
    assert!(!late.is_ok_and(|answer| answer.status().is_success()));
    group.nodes[paused].read_log_until("no longer the active node").unwrap();
    group.nodes[paused].read_log_until("standing by").unwrap();
    let active = group.busy_node().await;
    assert_eq!(group.nodes[active].status("late").await["code"], "unknown_ticket");
    group.audit().await;
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_applies_once_and_a_node_that_is_cut_off_gives_way() {
    let valkey = Valkey::start();
    let relays = [Relay::to(valkey.port), Relay::to(valkey.port)];
    let mut group = Loaded::start(relays.each_ref().map(Relay::cluster)).await;
    let lost = |relay: &Relay| relay.faults.replies_to_lose.load(SeqCst) == 0;
    relays.iter().for_each(|relay| relay.faults.replies_to_lose.store(8, SeqCst));
    eventually(async || relays.iter().any(lost).then_some(())).await;

    let cut = group.busy_node().await;
    relays[cut].faults.cut.store(true, SeqCst);
    ready(&group.nodes[1 - cut]).await;
    assert!(!is_ready(&group.nodes[cut]).await);
    assert_eq!(group.busy_node().await, 1 - cut);
    relays[cut].faults.cut.store(false, SeqCst);
    group.nodes[cut].read_log_until("another node has taken over").unwrap();
    group.audit().await;
}
