//! What only HTTP has: batches, long polls, CORS and the OpenAPI document.

use muster::model::Role;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{DUEL, Server, eventually};

fn join(name: &str, queue: &str) -> Value {
    json!({"join": {"id": name, "queues": [queue], "players": [{"id": name}]}})
}

#[tokio::test]
async fn each_command_of_a_batch_is_answered_in_its_place() {
    let server = Server::start(DUEL);
    let batch =
        async |commands: Value| server.call("POST /v1/batch", json!({"commands": commands})).await;
    let commands =
        json!([join("a", "duel"), {"heartbeat": {}}, join("b", "chess"), join("c", "duel")]);
    let (status, body) = batch(commands).await;
    let [a, beat, b, c] = &body["answers"].as_array().unwrap()[..] else { panic!("{body}") };
    assert_eq!((status, &a["status"]["id"], &c["status"]["id"]), (200, &json!("a"), &json!("c")));
    assert_eq!(
        (&beat["done"]["repeat"], &b["problem"]["code"]),
        (&json!(false), &json!("unknown_queue"))
    );

    let (status, problem) = batch(json!([join("d", "duel"), {"join": {"id": 5}}])).await;
    assert!(problem["detail"].as_str().unwrap().contains("commands[1].join.id"), "{problem}");
    assert_eq!((status, &server.status("d").await["code"]), (400, &json!("unknown_ticket")));
    assert_eq!(batch(json!(vec![json!({"heartbeat": {}}); 1000])).await.0, 200);
    assert_eq!(batch(json!(vec![json!({"heartbeat": {}}); 1001])).await.0, 413);
    let (_, body) = batch(json!([{"read_events": {"wait_ms": 30_000}}])).await;
    assert_eq!(body["answers"][0]["problem"]["code"], "wrong_state");
    let player = server.token(Role::Player, "a");
    assert_eq!(server.call_as(&player, "POST /v1/batch", json!({"commands": []})).await.0, 403);
}

#[tokio::test]
async fn a_long_poll_ends_with_its_time_or_with_news() {
    let server = Server::start(DUEL);
    server.join("a", 1500.0).await;
    let (_, status) = server.call("GET /v1/tickets/a?wait_ms=300", Value::Null).await;
    assert!(status["waiting"]["seconds"].as_f64().unwrap() >= 0.3, "{status}");
    let cancel = async {
        server.call("GET /v1/tickets/a?wait_ms=100", Value::Null).await;
        server.call("DELETE /v1/tickets/a", Value::Null).await
    };
    let (held, _) =
        tokio::join!(server.call("GET /v1/tickets/a?wait_ms=30000", Value::Null), cancel);
    assert_eq!(held.1["reason"], "cancelled");
    assert_eq!(server.call("GET /v1/tickets/a?state=bored", Value::Null).await.0, 400);
}

#[tokio::test]
async fn only_a_listed_origin_may_read_answers() {
    let listed = "https://play.example.com";
    let server = Server::start(&format!("allowed_origins = ['{listed}']\n{DUEL}"));
    for (origin, allowed) in [(listed, true), ("https://play.example.com.example.org", false)] {
        // The second is refused for want of a token, which the page must be able to read.
        for method in [Method::OPTIONS, Method::POST] {
            let request = server.request(method, "/v1/tickets").header("origin", origin);
            let response = request.header("access-control-request-method", "POST").send().await;
            let grant = response.unwrap().headers().get("access-control-allow-origin").cloned();
            assert_eq!(grant, allowed.then(|| origin.parse().unwrap()));
        }
    }
}

#[tokio::test]
async fn a_connection_over_the_limit_is_told_when_to_retry() {
    let server = Server::start(&format!("max_connections = 2\n{DUEL}"));
    let held = [TcpStream::connect(server.address).await, TcpStream::connect(server.address).await];
    let health = async || server.request(Method::GET, "/healthz").send().await.unwrap();
    let refusal = health().await;
    assert_eq!(
        (refusal.status().as_u16(), refusal.headers()["retry-after"].as_ref()),
        (429, &b"1"[..])
    );
    drop(held);
    eventually(async || health().await.status().is_success().then_some(())).await;
}

#[tokio::test]
async fn the_openapi_document_defines_all_that_it_refers_to() {
    let server = Server::start(DUEL);
    let text =
        server.request(Method::GET, "/openapi.json").send().await.unwrap().text().await.unwrap();
    let api: Value = serde_json::from_str(&text).unwrap();
    assert!(api["paths"]["/v1/tickets"]["post"]["responses"]["201"].is_object());
    for reference in text.split(r#""$ref":""#).skip(1) {
        let pointer = reference[1..].split('"').next().unwrap();
        assert!(api.pointer(pointer).is_some(), "{pointer}");
    }
}

#[tokio::test]
async fn oversized_headers_get_a_problem() {
    let server = Server::start(DUEL);
    for (bytes, code) in [(30_000, "bad_token"), (100_000, "headers_too_large")] {
        let (_, problem) = server.call_as(&"x".repeat(bytes), "GET /v1/queues", Value::Null).await;
        assert_eq!(problem["code"], code);
    }
}

#[tokio::test]
async fn behind_a_proxy_strangers_are_told_apart_by_the_address_that_it_adds() {
    let server = Server::start(&format!("tls_proxy = true\nrate_limit.stranger = 1\n{DUEL}"));
    let get = async |path, chain: &str| {
        let request = server.request(Method::GET, path).header("x-forwarded-for", chain);
        request.send().await.unwrap().status().as_u16()
    };
    for (path, subnet) in [("/v1/queues", 1), ("/dashboard/", 2), ("/openapi.json", 3)] {
        // Neither a new claim nor a new address in the same /64 makes a new caller.
        let chain = |n: u16| format!("192.0.2.{}, 2001:db8:0:{subnet}::{n:x}", n % 256);
        assert_ne!(get(path, &chain(0)).await, 429);
        eventually(async || (get(path, &chain(rand::random())).await == 429).then_some(())).await;
        assert_eq!(get("/healthz", &chain(0)).await, 200);
    }
}

#[tokio::test]
async fn a_body_is_refused_for_its_stated_size_or_encoding_and_may_be_left_out() {
    let server = Server::start(&format!("{DUEL}ready_check = '1m'"));
    let token = server.token(Role::Player, "a");
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    let head = format!("authorization: Bearer {token}\r\ncontent-length: 3000000");
    stream
        .write_all(format!("POST /v1/tickets HTTP/1.1\r\n{head}\r\n\r\n").as_bytes())
        .await
        .unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    let request = server.request(Method::POST, "/v1/tickets").bearer_auth(&token);
    let refusal = request.header("content-encoding", "gzip").send().await.unwrap();
    assert!(refusal.text().await.unwrap().contains("compressed"));

    tokio::join!(server.join("a", 1500.0), server.join("b", 1500.0));
    server.until("a", "proposed").await;
    assert_eq!(server.call_as(&token, "POST /v1/tickets/a/accept", Value::Null).await.0, 200);
}
