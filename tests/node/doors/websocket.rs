//! What only WebSocket has: its handshake, its framing, its pings and its probes.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::Stdio;

use futures_util::{SinkExt, StreamExt};
use muster::model::Role;
use muster::wire::probe::Probe;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::{WebSocketStream, client_async};
use tungstenite::{Error, Message};

use super::peer::open_socket;
use crate::harness::{DUEL, PATIENCE, Server, eventually, muster};

type Socket = WebSocketStream<TcpStream>;

/// The next response, or the reason that came with a close.
async fn next(socket: &mut Socket) -> Value {
    loop {
        match timeout(PATIENCE, socket.next()).await.unwrap().unwrap().unwrap() {
            Message::Text(text) => return serde_json::from_str(&text).unwrap(),
            Message::Close(frame) => return json!({"closed": frame.unwrap().reason.as_str()}),
            _ => {}
        }
    }
}

async fn ask(socket: &mut Socket, request: impl ToString) -> Value {
    socket.send(Message::text(request.to_string())).await.unwrap();
    next(socket).await
}

async fn greeted(server: &Server, role: Role, name: &str) -> Socket {
    let mut socket = open_socket(server, |request| request).await.unwrap();
    let hello = json!({"id": 1, "hello": {"token": server.token(role, name)}});
    assert!(ask(&mut socket, hello).await["done"].is_object());
    socket
}

fn join(name: &str, rating: f64) -> Value {
    json!({"id": 2, "join": {"id": name, "queues": ["duel"], "players": [{"id": name, "rating": rating}]}})
}

#[tokio::test]
async fn a_handshake_needs_an_allowed_origin_and_a_known_subprotocol() {
    let server = Server::start(&format!("allowed_origins = ['https://play.example.com']\n{DUEL}"));
    let own = format!("http://{}", server.address);
    for (origin, subprotocol, status) in [
        ("https://play.example.com", "muster.json", 101),
        (&own, "muster.protobuf", 101),
        ("http://play.example.com", "muster.json", 403),
        ("null", "muster.json", 403),
        (&own, "chat", 400),
    ] {
        let opened = open_socket(&server, |request| {
            request.with_header("origin", origin).with_sub_protocol(subprotocol)
        });
        let answered = match opened.await {
            Ok(_) => 101,
            Err(Error::Http(response)) => response.status().as_u16(),
            Err(error) => panic!("{error}"),
        };
        assert_eq!(answered, status, "{origin} {subprotocol}");
    }
    assert_eq!(server.call("GET /v1/socket", Value::Null).await.1["code"], "malformed");
}

#[tokio::test]
async fn a_bad_message_is_refused_by_its_id_and_the_connection_goes_on() {
    let server = Server::start(DUEL);
    let mut socket = greeted(&server, Role::Player, "ada").await;
    let deep = format!(r#"{{"id": 7, "join": {{"queues": {}"#, "[".repeat(10_000));
    for (request, id, detail) in [
        ("{", 0, "EOF"),
        (&deep, 0, "invalid type"),
        (r#"{"heartbeat": {}}"#, 0, "id above zero"),
        (r#"{"id": 7}"#, 7, "no command"),
        (r#"{"id": 7, "cancel": ["t"]}"#, 7, "expected an object"),
        (r#"{"jion": {}, "id": 7}"#, 7, "jion"),
        (r#"{"id": 7, "heartbeat": {}, "catalog": {}}"#, 7, "only one key"),
        (r#"{"id": 7, "join": {"players": [{"ratting": 1}]}}"#, 7, "join.players[0].ratting"),
    ] {
        let answer = ask(&mut socket, request).await;
        assert_eq!((&answer["id"], &answer["problem"]["code"]), (&json!(id), &json!("malformed")));
        assert!(answer["problem"]["detail"].as_str().unwrap().contains(detail), "{answer}");
    }
    assert_eq!(ask(&mut socket, join("ada", 0.0)).await["status"]["state"], "queued");
}

#[tokio::test]
async fn a_message_too_large_or_too_early_is_refused_before_the_close() {
    let server = Server::start(DUEL);
    let stranger = async || open_socket(&server, |request| request).await.unwrap();
    for (mut socket, request, code) in [
        (stranger().await, join("ada", 0.0).to_string(), "bad_token"),
        (stranger().await, " ".repeat(9 << 10), "too_large"),
        (greeted(&server, Role::Player, "ada").await, " ".repeat(1 << 20), "too_large"),
    ] {
        assert_eq!(ask(&mut socket, request).await["problem"]["code"], code);
        assert!(next(&mut socket).await["closed"].is_string());
    }
}

#[tokio::test]
async fn half_a_message_waits_for_the_rest() {
    let server = Server::start(DUEL);
    let mut socket = greeted(&server, Role::Player, "ada").await;
    let request = br#"{"id": 9, "heartbeat": {}}"#;
    // A final text frame, masked with zeros.
    let frame = [&[0x81, 0x80 | request.len() as u8, 0, 0, 0, 0][..], request].concat();
    socket.get_mut().write_all(&frame[..11]).await.unwrap();
    server.join("meanwhile", 0.0).await;
    socket.get_mut().write_all(&frame[11..]).await.unwrap();
    assert_eq!(next(&mut socket).await["id"], 9);
}

#[tokio::test]
async fn a_backend_that_reads_late_gets_every_answer() {
    let server = Server::start(DUEL);
    let (mut sending, mut hearing) = greeted(&server, Role::Backend, "test").await.split();
    // The answers are several times what the sockets hold.
    const COUNT: u64 = 30_000;
    let sender = tokio::spawn(async move {
        for id in 1..=COUNT {
            sending.feed(Message::text(format!(r#"{{"id":{id},"catalog":{{}}}}"#))).await.unwrap();
        }
        sending.flush().await.unwrap();
    });
    server.join("meanwhile", 0.0).await;
    server.call("GET /v1/tickets/meanwhile?wait_ms=1000", Value::Null).await;
    for id in 1..=COUNT {
        let message = timeout(PATIENCE, hearing.next()).await.unwrap().unwrap().unwrap();
        assert!(message.to_text().unwrap().starts_with(&format!(r#"{{"id":{id},"catalog""#)));
    }
    sender.await.unwrap();
}

#[tokio::test]
async fn a_client_that_answers_pings_stays_and_a_silent_one_is_dropped() {
    let server = Server::start(&format!("{DUEL}same = ['side']"));
    let mut stranger = open_socket(&server, |request| request).await.unwrap();
    let player = async |name: &str| {
        let (mut socket, mut join) = (greeted(&server, Role::Player, name).await, join(name, 0.0));
        join["join"]["players"][0]["attributes"] = json!({"side": name});
        assert_eq!(ask(&mut socket, join).await["status"]["state"], "queued");
        socket
    };
    let mut attentive = player("attentive").await;
    tokio::spawn(async move { while let Some(Ok(_)) = attentive.next().await {} });
    let _silent = player("silent").await;

    assert_eq!(next(&mut stranger).await["closed"], "no hello in time");
    let is_away = async |name| server.status(name).await["waiting"]["need"] == "connection";
    eventually(async || is_away("silent").await.then_some(())).await;
    assert!(!is_away("attentive").await);
}

async fn probe(address: SocketAddr) -> Option<Probe> {
    let stream = TcpStream::connect(address).await.unwrap();
    let (mut socket, _) = client_async(format!("ws://{address}/v1/probe"), stream).await.unwrap();
    for packet in [Probe::Reply(1), Probe::Request(2)] {
        socket.send(Message::binary(packet.to_bytes().to_vec())).await.unwrap();
    }
    Probe::parse(&timeout(PATIENCE, socket.next()).await.ok()??.ok()?.into_data())
}

#[tokio::test]
async fn a_node_and_a_beacon_answer_probes() {
    assert_eq!(probe(Server::start(DUEL).address).await, Some(Probe::Reply(2)));

    let mut command = muster();
    command.args(["beacon", "--listen", "127.0.0.1:0"]).stderr(Stdio::piped());
    let mut beacon = command.spawn().unwrap();
    let line = BufReader::new(beacon.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let reply = tokio::spawn(probe(line.rsplit_once('=').unwrap().1.parse().unwrap())).await;
    beacon.kill().unwrap();
    beacon.wait().unwrap();
    assert_eq!(reply.unwrap(), Some(Probe::Reply(2)));
}

#[test]
fn players_match_over_tls() {
    let (folder, made) = (
        tempfile::tempdir().unwrap(),
        rcgen::generate_simple_self_signed(["localhost".into()]).unwrap(),
    );
    let (certificate, key) = (folder.path().join("certificate.pem"), folder.path().join("key.pem"));
    std::fs::write(&certificate, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let tls = format!("tls = {{ certificate = {certificate:?}, key = {key:?} }}");
    let server = Server::start(&format!("{tls}\n{}", DUEL.replace("100", "5000")));
    for via in ["websocket", "http"] {
        let flags = format!(
            "load --json --queue duel --rate 40 --duration 1s --connections 40 --via {via}"
        );
        let output =
            muster().args(flags.split(' ')).arg("--config").arg(server.config_path()).output();
        let report: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
        assert!(report["matched"].as_u64().unwrap() > 0, "{report}");
        assert_eq!((&report["errors"], &report["lost"]), (&json!(0), &json!(0)), "{report}");
    }
}
