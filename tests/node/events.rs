//! The event stream, through the binary.

use muster::model::Role;
use muster::wire::EventQuery;
use serde_json::{Value, json};

use crate::client::connect;
use crate::harness::{DUEL, Server};

impl Server {
    async fn page(&self, options: &str) -> Value {
        let (status, page) = self.call(&format!("GET /v1/events?{options}"), Value::Null).await;
        assert_eq!(status, 200, "{page}");
        page
    }
}

fn events(page: &Value) -> &[Value] {
    page["events"].as_array().unwrap()
}

#[tokio::test]
async fn every_step_is_an_event_and_both_doors_tell_the_same() {
    let server = Server::start(DUEL);
    server.join("quits", 9000.0).await;
    server.call("DELETE /v1/tickets/quits", Value::Null).await;
    server.join("a", 1500.0).await;
    let stored = json!({"id": "b", "queues": ["duel"], "players": [{"id": "b"}]});
    server.call("POST /v1/tickets", stored).await;
    let game = server.until("a", "assigned").await["match"].clone();
    server.call("POST /v1/tickets/a/leave", json!({"player": "a"})).await;
    let route = format!("POST /v1/matches/{}/result", game["id"].as_str().unwrap());
    server.call(&route, json!({"ranks": [1, 2], "leavers": ["a"]})).await;

    let page = server.page("").await;
    let all = events(&page);
    let kinds: Vec<_> = all.iter().map(|event| event["event"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["joined", "closed", "joined", "joined", "matched", "left", "finished"]);
    assert_eq!(all[3]["players"], json!([{"id": "b", "stored": {"duel": 1500.0}}]));
    assert_eq!((&all[4]["match"], &all[6]["match_id"]), (&game, &game["id"]));
    assert_eq!(all[6]["tickets"].as_array().unwrap().len(), 2);

    let operator = connect(&server, Role::Operator, "test").await;
    let over_quic = operator.events(EventQuery::default()).await.unwrap().events;
    let parse = |json: &String| serde_json::from_str::<Value>(json).unwrap();
    assert_eq!(over_quic.iter().map(parse).collect::<Vec<_>>(), all);
}

#[tokio::test]
async fn a_consumer_misses_none_across_pages_restarts_and_checkpoints() {
    let mut server = Server::start(DUEL);
    let (mut from, mut seen) = (0, Vec::new());
    for round in 0..7 {
        server.import(round..round + 1).await;
        server.restart();
        // It falls further behind each round, and stops in the middle of a batch.
        let page = server.page(&format!("from={from}&limit=333")).await;
        seen.extend_from_slice(events(&page));
        from = page["next"].as_u64().unwrap();
    }
    while seen.len() < 7000 {
        let page = server.page(&format!("from={from}&limit=100000")).await;
        assert!(page.to_string().len() < 300_000);
        seen.extend_from_slice(events(&page));
        from = page["next"].as_u64().unwrap();
    }
    assert!(seen.iter().zip(0..).all(|(event, n)| event["player"] == format!("p{n}")));
    assert!(seen.iter().zip(0..).all(|(event, n)| event["position"] == n));
}

#[tokio::test]
async fn a_read_waits_for_the_next_event_or_its_time() {
    let server = Server::start(DUEL);
    let (page, _) = tokio::join!(server.page("from=0&wait_ms=30000"), async {
        assert_eq!(server.page("wait_ms=100").await, json!({"events": [], "next": 0, "end": 0}));
        server.join("a", 1500.0).await
    });
    assert_eq!(events(&page)[0]["ticket"], "a");
}

#[tokio::test]
async fn a_bad_position_is_refused_with_its_cause() {
    let server = Server::start(DUEL);
    for (options, code) in
        [("from=9", "unknown_position"), ("from=-1", "malformed"), ("form=0", "malformed")]
    {
        let (_, problem) = server.call(&format!("GET /v1/events?{options}"), Value::Null).await;
        assert_eq!(problem["code"], code);
    }
}
