use serde_json::{Value, json};

use crate::harness::{DUEL, Server, muster};

#[tokio::test]
async fn every_kind_of_state_survives_a_kill() {
    let mut server = Server::start(DUEL);
    for (name, rating) in [("a", 1500.0), ("b", 1500.0), ("waits", 3000.0), ("quits", 6000.0)] {
        server.join(name, rating).await;
    }
    server.call("DELETE /v1/tickets/quits", Value::Null).await;
    let assigned = server.until("a", "assigned").await;

    server.restart();
    assert_eq!(server.status("a").await, assigned);
    assert_eq!(server.status("quits").await["reason"], "cancelled");
    let again = json!({"id": "new", "queues": ["duel"], "players": [{"id": "b"}]});
    assert_eq!(server.call("POST /v1/tickets", again).await.1["code"], "player_busy");
    server.join("late", 3000.0).await;
    assert_eq!(server.until("waits", "assigned").await["match"]["room"], 1);
}

#[test]
fn a_second_process_on_the_directory_is_refused() {
    let server = Server::start(DUEL);
    let second = muster().args(["serve", "--config"]).arg(server.config_path()).output().unwrap();
    assert!(!second.status.success());
    assert!(String::from_utf8_lossy(&second.stderr).contains("is in use by another process"));
}
