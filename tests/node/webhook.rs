//! The webhook provisioner, against a mock of a studio's service that checks every signature.

use std::time::UNIX_EPOCH;

use aws_lc_rs::hmac;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router, routing};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use muster::model::Role;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::sync::{mpsc, oneshot};

use crate::harness::{DUEL, Server, soon};

/// The secret of the test vector that the Standard Webhooks libraries share.
pub const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

fn signature(id: &str, timestamp: &str, body: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64.decode(&SECRET["whsec_".len()..]).unwrap());
    let tag = hmac::sign(&key, format!("{id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", BASE64.encode(tag))
}

/// A request. Dropping it hangs up with no reply.
struct Call {
    headers: HeaderMap,
    text: String,
    reply: oneshot::Sender<(StatusCode, Json<Value>)>,
}

struct Mock {
    calls: mpsc::UnboundedReceiver<Call>,
    /// Calls that have come, and are not the kind last asked for.
    early: Vec<Call>,
    rules: String,
    _secret: NamedTempFile,
}

impl Call {
    fn header(&self, name: &str) -> &str {
        self.headers[format!("webhook-{name}")].to_str().unwrap()
    }

    fn body(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    fn answer(self, status: StatusCode) {
        let server = json!({"server": "s1", "address": "s1:1"});
        self.reply.send((status, Json(server))).unwrap();
    }
}

impl Mock {
    async fn start(more: &str) -> Self {
        let (sender, calls) = mpsc::unbounded_channel();
        let route = routing::post(async move |headers: HeaderMap, text: String| {
            let (reply, replied) = oneshot::channel();
            sender.send(Call { headers, text, reply }).ok();
            // Unwinding is how a handler closes its connection.
            replied.await.unwrap_or_else(|_| std::panic::resume_unwind(Box::new(())))
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, secret) = (listener.local_addr().unwrap(), NamedTempFile::new().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/fleet", route)).into_future());
        std::fs::write(&secret, format!("{SECRET}\r\n")).unwrap();
        let rules = format!(
            "{DUEL}{more}
             [fleet]
             provisioner = 'webhook'
             url = 'http://{address}/fleet'
             secret_file = {:?}
             allocation_timeout = '10m'
             back_off = '50ms'",
            secret.path()
        );
        Self { calls, early: Vec::new(), rules, _secret: secret }
    }

    /// The next call of this type.
    async fn next(&mut self, kind: &str) -> Call {
        loop {
            if let Some(place) = self.early.iter().position(|call| call.body()["type"] == kind) {
                return self.early.remove(place);
            }
            let call = soon(self.calls.recv()).await.unwrap();
            let (id, timestamp) = (call.header("id"), call.header("timestamp"));
            assert_eq!(call.header("signature"), signature(id, timestamp, &call.text));
            let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
            assert!(now.abs_diff(timestamp.parse().unwrap()) < 300 && !id.contains('.'));
            self.early.push(call);
        }
    }
}

fn place(call: &Call) -> Value {
    let body = call.body();
    json!([body["attempt"], body["match"]["datacenter"]])
}

#[test]
fn the_mock_signs_as_the_standard_does() {
    assert_eq!(
        signature("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", r#"{"test": 2432232314}"#),
        "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
    );
}

#[tokio::test]
async fn a_refusal_and_a_lost_reply_are_revoked_and_the_next_data_centre_is_tried() {
    let mut mock = Mock::start("[region.eu]\ndatacenters = ['far', 'near', 'next']").await;
    let node = Server::start(&mock.rules);
    for id in ["ada", "bob"] {
        let player = json!({"id": id, "latency": {"near": 10, "next": 20, "far": 30}});
        let ticket = json!({"id": id, "queues": ["duel"], "players": [player]});
        node.call("POST /v1/tickets", ticket).await;
    }
    let refused = mock.next("match.allocate").await;
    assert_eq!(place(&refused), json!([1, "near"]));
    refused.answer(StatusCode::SERVICE_UNAVAILABLE);
    // A revocation is repeated until it succeeds.
    for status in [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::OK] {
        let revocation = mock.next("match.revoke").await;
        assert_eq!(place(&revocation), json!([1, "near"]));
        revocation.answer(status);
    }
    assert_eq!(place(&mock.next("match.allocate").await), json!([2, "next"]));
    assert_eq!(place(&mock.next("match.revoke").await), json!([2, "next"]));
    mock.next("match.allocate").await.answer(StatusCode::OK);

    let game = node.until("ada", "assigned").await["match"].take();
    assert_eq!(game["datacenter"], "far");
    assert_eq!(game["server"], json!({"id": "s1", "address": "s1:1"}));
    let route = format!("POST /v1/matches/{}/result", game["id"].as_str().unwrap());
    for (server, status) in [("s2", 403), ("s1", 200)] {
        let token = node.token(Role::Server, server);
        assert_eq!(node.call_as(&token, &route, json!({"ranks": [1, 2]})).await.0, status);
    }
}

#[tokio::test]
async fn a_call_that_a_kill_cut_short_is_repeated_under_the_same_id() {
    let mut mock = Mock::start("").await;
    let mut node = Server::start(&mock.rules);
    tokio::join!(node.join("ada", 1500.0), node.join("bob", 1500.0));
    for kind in ["match.allocate", "match.revoke"] {
        let before = mock.next(kind).await;
        node.restart();
        let after = mock.next(kind).await;
        assert_eq!((after.header("id"), &after.text), (before.header("id"), &before.text));
        after.answer(StatusCode::CONFLICT);
    }
    mock.next("match.allocate").await.answer(StatusCode::OK);
    assert_eq!(node.until("ada", "assigned").await["match"]["server"]["id"], "s1");
}
