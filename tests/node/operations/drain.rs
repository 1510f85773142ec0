use std::collections::BTreeSet;

use futures_util::{SinkExt, StreamExt};
use muster::model::Role;
use reqwest::Method;
use serde_json::{Value, json};
use tungstenite::Message;
use tungstenite::protocol::frame::coding::CloseCode;

use crate::client::{outcome, play};
use crate::doors::peer::open_socket;
use crate::harness::{DUEL, Server, eventually, muster, signal, soon};

/// Leaves `ada` and `bob` in a ready check.
async fn checking(drain_timeout: &str) -> Server {
    let server =
        Server::start(&format!("drain_timeout = '{drain_timeout}'\n{DUEL}ready_check = '10m'"));
    tokio::join!(server.join("ada", 1500.0), server.join("bob", 1500.0));
    server.until("ada", "proposed").await;
    server
}

async fn accept_all(server: &Server) {
    for name in ["ada", "bob"] {
        let route = format!("POST /v1/tickets/{name}/accept");
        assert_eq!(server.call(&route, json!({"player": name})).await.0, 200);
    }
}

#[tokio::test]
async fn a_draining_node_refuses_joins_finishes_its_checks_and_answers_its_long_polls() {
    let mut server = checking("10m").await;
    server.join("waits", 9000.0).await;
    let poll = server.request(Method::GET, "/v1/tickets/waits?wait_ms=30000");
    let poll = tokio::spawn(poll.bearer_auth(server.token(Role::Backend, "test")).send());

    signal(server.id(), "TERM");
    eventually(async || (server.probe("/readyz").await == 503).then_some(())).await;
    assert_eq!(server.probe("/healthz").await, 200);
    let (status, problem) = server.join("late", 1500.0).await;
    assert_eq!((status, &problem["retry_after_ms"]), (503, &json!(1000)));
    accept_all(&server).await;
    let answer = poll.await.unwrap().unwrap();
    assert!(answer.status() == 503 && answer.headers()["retry-after"] == "1", "{answer:?}");
    assert!(server.wait().0);

    server.launch(muster()).unwrap();
    assert_eq!(server.status("ada").await["state"], "assigned");
    assert_eq!(server.status("waits").await["state"], "queued");
}

#[tokio::test]
async fn a_check_that_outlasts_the_drain_goes_on_after_the_next_start() {
    let mut server = checking("50ms").await;
    signal(server.id(), "INT");
    let (succeeded, log) = server.wait();
    assert!(succeeded && log.contains("left for the next start"), "{log}");
    server.launch(muster()).unwrap();
    accept_all(&server).await;
    server.until("ada", "assigned").await;
}

#[tokio::test]
async fn a_player_comes_back_unaided_to_the_same_ticket() {
    let mut server = Server::start(DUEL);
    let (_ada, mut ticket) = play(&server, "ada").await;
    signal(server.id(), "TERM");
    assert!(server.wait().0);
    server.launch(muster()).unwrap();
    server.join("bob", 1500.0).await;
    outcome(&mut ticket).await.unwrap();
}

#[tokio::test]
async fn of_a_stream_of_requests_exactly_those_that_were_answered_are_in_the_journal() {
    let mut server = Server::start(DUEL);
    let (mut writer, mut reader) = open_socket(&server, |request| request).await.unwrap().split();
    let hello = json!({"id": u32::MAX, "hello": {"token": server.token(Role::Backend, "test")}});
    // Unlike a join, this is taken until the doors close.
    let rating = |id: u64| {
        let rating = json!({"player": id.to_string(), "queue": "duel", "rating": 1});
        json!({"id": id, "set_ratings": {"ratings": [rating]}})
    };
    let window = std::sync::Arc::new(tokio::sync::Semaphore::new(200));
    let permits = window.clone();
    tokio::spawn(async move {
        for request in [hello].into_iter().chain((1..).map(rating)) {
            permits.acquire().await.unwrap().forget();
            writer.send(Message::text(request.to_string())).await?;
        }
        Ok::<_, tungstenite::Error>(())
    });
    let mut answered = BTreeSet::new();
    let farewell = loop {
        match soon(reader.next()).await.unwrap().unwrap() {
            Message::Close(frame) => break frame.unwrap().code,
            Message::Text(text) => {
                let answer: Value = serde_json::from_str(&text).unwrap();
                assert!(answer["done"].is_object(), "{answer}");
                answered.insert(answer["id"].to_string());
                window.add_permits(1);
                if answered.len() == 500 {
                    signal(server.id(), "TERM");
                }
            }
            _ => {}
        }
    };
    assert_eq!((farewell, server.wait().0), (CloseCode::Away, true));

    server.launch(muster()).unwrap();
    let (mut written, mut from) = (BTreeSet::from([u32::MAX.to_string()]), json!(0));
    loop {
        let (_, page) = server.call(&format!("GET /v1/events?from={from}"), Value::Null).await;
        let events = page["events"].as_array().unwrap().iter();
        written.extend(events.map(|event| event["player"].as_str().unwrap().to_owned()));
        from = page["next"].clone();
        if from == page["end"] {
            break;
        }
    }
    assert_eq!(written, answered);
}
