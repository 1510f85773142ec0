use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;

use super::relay::Relay;
use super::{Loaded, forgetful, is_ready, node, pair, ready};
use crate::harness::{DUEL, eventually};
use crate::load::metric;
use crate::valkey::Valkey;

#[tokio::test]
async fn service_resumes_when_valkey_restarts() {
    let mut valkey = Valkey::start();
    let group = Loaded::start([valkey.cluster("west"), valkey.cluster("west")]).await;
    let active = &group.nodes[group.busy_node().await];
    valkey.kill();
    eventually(async || (!is_ready(active).await).then_some(())).await;
    let (status, problem) = active.call("GET /v1/tickets/any", Value::Null).await;
    assert_eq!((status, problem["retry_after_ms"].is_u64()), (503, true), "{problem}");
    assert!(valkey.launch(&[]));
    group.audit().await;
}

#[tokio::test]
async fn the_active_node_repairs_a_replica_that_was_promoted_while_behind() {
    let mut primary = Valkey::with("port {port}\nsave \"\"\nrepl-diskless-sync-delay 0", &[]);
    // The sentinel learns of the replica from the primary, and need not know how it is fed.
    let feed = Relay::to(primary.port);
    let replica =
        Valkey::with(&format!("port {{port}}\nsave \"\"\nreplicaof 127.0.0.1 {}", feed.port), &[]);
    let fed =
        async || replica.ask::<String>(&["INFO"]).contains("master_link_status:up").then_some(());
    eventually(fed).await;
    let watch = format!(
        "port {{port}}\nsentinel monitor games 127.0.0.1 {} 1\nsentinel down-after-milliseconds games 2000",
        primary.port
    );
    let sentinel = Valkey::with(&watch, &["--sentinel"]);
    let cluster = format!(
        "[cluster]\nvalkey = 'redis://games'\nsentinels = ['redis://127.0.0.1:1', '{}']\ngroup = 'west'\nlease = '5s'",
        sentinel.url()
    );
    let mut group = Loaded::start([cluster.clone(), cluster]).await;

    feed.faults.cut.store(true, SeqCst);
    let active = group.busy_node().await;
    primary.kill();
    group.nodes[active].read_log_until("was rewound, and is being repaired").unwrap();
    group.busy_node().await;
    assert_eq!(metric(&group.nodes[active], "muster_log_rewinds_total").await, Some(1.0));
    // The standby has only what the new primary has.
    group.nodes[active].kill();
    group.audit().await;
}

#[tokio::test]
async fn a_rewind_that_nobody_can_repair_is_reported_and_its_positions_are_not_used_again() {
    let mut valkey = forgetful();
    let [mut first, mut second] = pair(&valkey.cluster("west"), DUEL).await;
    first.join("kept", 0.0).await;
    valkey.ask::<()>(&["SAVE"]);
    first.join("lost", 9e3).await;
    let end = first.call("GET /v1/events", Value::Null).await.1["end"].as_u64().unwrap();
    first.kill();
    // The second has now read all that there was, and the third learns of it from the second.
    ready(&second).await;
    let mut third = node(&(valkey.cluster("west") + "lease = '3s'"), DUEL);
    third.read_log_until("following").unwrap();
    second.kill();
    valkey.kill();
    assert!(valkey.launch(&[]));

    third.read_log_until("acknowledged records are lost").unwrap();
    ready(&third).await;
    assert_eq!(third.status("kept").await["state"], "queued");
    assert_eq!(third.join("lost", 0.0).await.0, 201);
    third.until("kept", "assigned").await;
    let (_, page) = third.call(&format!("GET /v1/events?from={end}"), Value::Null).await;
    let kinds: Vec<_> =
        page["events"].as_array().unwrap().iter().map(|event| &event["event"]).collect();
    assert_eq!(kinds, ["joined", "matched"], "{page}");
}

#[tokio::test]
async fn a_valkey_that_comes_back_empty_is_filled_again() {
    let mut valkey = forgetful();
    let [mut first, second] = pair(&valkey.cluster("west"), DUEL).await;
    first.join("kept", 0.0).await;
    valkey.kill();
    assert!(valkey.launch(&[]));
    first.read_log_until("being repaired").unwrap();
    eventually(async || (first.join("later", 9e3).await.0 < 300).then_some(())).await;
    let secret = std::fs::read_to_string(first.data_dir().join("secret")).unwrap();
    assert_eq!(valkey.ask::<String>(&["HGET", "muster:keys", "secret"]), secret);
    first.kill();
    ready(&second).await;
    assert_eq!(second.status("kept").await["state"], "queued");
}
