use serde_json::json;

use super::{pair, ready, signal};
use crate::harness::DUEL;
use crate::valkey::Valkey;

#[tokio::test]
async fn a_standby_takes_over_with_the_rules_that_it_was_last_given() {
    let valkey = Valkey::start();
    let cluster = valkey.cluster("west");
    let mut nodes = pair(&cluster, DUEL).await;
    for node in &mut nodes {
        node.configure(&format!("{DUEL}{}\n{cluster}lease = '3s'", DUEL.replace("duel", "added")));
        signal(node.id(), "HUP");
        node.read_log_until("reloaded").unwrap();
    }
    let [mut first, second] = nodes;
    let ticket = json!({"id": "t", "queues": ["added"], "players": [{"id": "ada"}]});
    assert_eq!(first.call("POST /v1/tickets", ticket).await.0, 201);
    signal(first.id(), "TERM");
    assert!(first.wait().0);
    ready(&second).await;
    assert_eq!(second.status("t").await["state"], "queued");
    assert!(second.run("export").unwrap().contains("added"));
}
