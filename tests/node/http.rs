use muster::model::Role;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{DUEL, Server};

fn code((status, problem): (u16, Value)) -> (u16, String) {
    assert_eq!(problem["status"], status);
    (status, problem["code"].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn a_ticket_goes_from_join_to_result() {
    let server = Server::start(DUEL);
    let (created, status) = server.join("a", 1500.0).await;
    assert_eq!((created, &status["state"]), (201, &json!("queued")));
    assert_eq!(server.join("a", 1500.0).await.0, 200);
    server.join("b", 1510.0).await;

    let game = server.until("a", "assigned").await["match"].clone();
    assert_eq!((&game["queue"], &game["room"]), (&json!("duel"), &json!(0)));
    let (late, problem) = server.call("DELETE /v1/tickets/b", Value::Null).await;
    assert_eq!((late, &problem["code"], &problem["match"]), (409, &json!("too_late"), &game));

    let result = format!("POST /v1/matches/{}/result", game["id"].as_str().unwrap());
    assert_eq!(server.call(&result, json!({"ranks": [1, 2]})).await.0, 200);
    assert_eq!(server.call(&result, json!({"ranks": [1, 2]})).await.0, 200);
    assert_eq!(
        code(server.call(&result, json!({"ranks": [2, 1]})).await),
        (409, "result_conflict".into())
    );
    assert_eq!(
        server.status("a").await,
        json!({"id": "a", "state": "closed", "reason": "finished"})
    );
}

#[tokio::test]
async fn a_bad_request_gets_a_problem_that_names_its_cause() {
    let server = Server::start(DUEL);
    let token = server.token(Role::Backend, "test");
    let ticket =
        |players: &str| format!(r#"{{"id": "t", "queues": ["duel"], "players": [{players}]}}"#);
    for (body, status, code, detail) in [
        ("{".to_owned(), 400, "malformed", "EOF"),
        ("[".repeat(10_000), 400, "malformed", "invalid type"),
        (" ".repeat(1 << 20) + "1", 413, "too_large", "1048576 bytes"),
        (ticket(r#"["p", 1500]"#), 400, "malformed", "`players[0]`: invalid type: sequence"),
        (ticket(r#"{"id": "p", "ratting": 1}"#), 400, "malformed", "players[0].ratting"),
        (ticket(r#"{"id": "p", "rating": 1e999}"#), 422, "invalid_rating", "players[0].rating"),
        (ticket(r#"{"id": "p", "rating": NaN}"#), 422, "invalid_rating", "players[0].rating"),
        (ticket(r#"{"id": "p"}, {"id": "q"}"#), 422, "impossible_party", "at most 1"),
        (ticket(r#"{"id": "p"}"#).replace("duel", "chess"), 422, "unknown_queue", "chess"),
    ] {
        let response = server
            .request(Method::POST, "/v1/tickets")
            .bearer_auth(&token)
            .body(body)
            .send()
            .await
            .unwrap();
        assert_eq!(response.headers()["content-type"], "application/problem+json");
        assert_eq!(response.status(), status);
        let problem: Value = response.json().await.unwrap();
        assert_eq!(problem["code"], code);
        assert!(problem["detail"].as_str().unwrap().contains(detail), "{problem}");
    }
    assert_eq!(code(server.call("GET /v2", Value::Null).await), (404, "unknown_route".into()));
    assert_eq!(
        code(server.call("PUT /v1/tickets", Value::Null).await),
        (405, "wrong_method".into())
    );
    assert_eq!(
        code(server.call_as("junk", "GET /v1/tickets/t", Value::Null).await),
        (401, "bad_token".into())
    );
}

#[tokio::test]
async fn metrics_are_for_an_operator_and_health_is_for_anyone() {
    let server = Server::start(DUEL);
    for (name, rating) in [("a", 1500.0), ("b", 1500.0), ("c", 9000.0)] {
        server.join(name, rating).await;
    }
    server.until("a", "assigned").await;
    assert_eq!(code(server.call("GET /metrics", Value::Null).await), (403, "forbidden".into()));
    let metrics =
        server.request(Method::GET, "/metrics").bearer_auth(server.token(Role::Operator, "ops"));
    let metrics = metrics.send().await.unwrap().text().await.unwrap();
    assert!(
        metrics.contains("muster_tickets_matched_total{queue=\"duel\",region=\"default\"} 2\n"),
        "{metrics}"
    );
    assert!(
        metrics.contains("muster_tickets_waiting{queue=\"duel\",region=\"default\"} 1.0\n"),
        "{metrics}"
    );
    for path in ["/healthz", "/readyz"] {
        assert_eq!(server.request(Method::GET, path).send().await.unwrap().status(), 200);
    }
}
