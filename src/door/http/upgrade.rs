//! The two routes that turn into a WebSocket: a session, and a latency probe.

use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::OnUpgrade;
use serde::Deserialize;
use tokio_tungstenite::WebSocketStream;
use tungstenite::Message;
use tungstenite::protocol::{Role, WebSocketConfig};

use super::Context;
use super::extract::{Options, Sender};
use crate::door::tcp::{Permit, reclaim};
use crate::model::{Rules, ShardId};
use crate::wire::probe::Probe;
use crate::wire::{Code, Encoding, Problem};

/// A client needs three probes, and a second or two. It needs no token, so it gets little more.
const PROBES: usize = 16;
const PROBING_TIME: Duration = Duration::from_secs(10);
/// The largest control frame of WebSocket. A probe is smaller.
const PROBE_FRAME: usize = 125;

pub(super) fn routes() -> Router<Context> {
    Router::new().route("/v1/socket", get(open_session))
}

/// All that a beacon serves over TCP.
pub fn probe_router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/v1/probe", get(open_probe))
}

/// Where the client means to queue. Any shard takes any command, and the right one saves a hop.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hint {
    queue: Option<String>,
    region: Option<String>,
}

impl Hint {
    /// What it does not name is picked at random, which spreads connections over the workers.
    fn shard(&self, rules: &Rules) -> ShardId {
        let queue = self.queue.as_ref().and_then(|name| rules.queue_named(name));
        let region = self.region.as_ref().and_then(|name| rules.region_named(name));
        rules.shard(
            queue.unwrap_or_else(|| rand::random_range(0..rules.queues.len())),
            region.unwrap_or_else(|| rand::random_range(0..rules.regions.len())),
        )
    }
}

async fn open_session(
    State(Context { hub, gate, origins, .. }): State<Context>,
    Options(hint): Options<Hint>,
    Sender(address): Sender,
    mut request: Request,
) -> Result<Response, Problem> {
    if !origins.admit(request.headers()) {
        return Err(Code::Forbidden.because("this page's origin is not in `allowed_origins`"));
    }
    let (mut response, connection) = accept(&mut request)?;
    let chosen = subprotocol(request.headers())?;
    if let Some(encoding) = chosen {
        let name = HeaderValue::from_static(encoding.subprotocol());
        response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, name);
    }
    let (encoding, shard) = (chosen.unwrap_or(Encoding::Json), hint.shard(&hub.rules()));
    tokio::spawn(async move { gate.hand_over(&hub, connection, encoding, shard, address).await });
    Ok(response)
}

/// The client's first choice that the node speaks, if it named any.
fn subprotocol(headers: &HeaderMap) -> Result<Option<Encoding>, Problem> {
    let lists = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).into_iter();
    let mut names = lists.flat_map(|list| list.to_str().unwrap_or_default().split(','));
    let named =
        |name: &str| Encoding::ALL.into_iter().find(|each| each.subprotocol() == name.trim());
    match names.find_map(named) {
        None if headers.contains_key(header::SEC_WEBSOCKET_PROTOCOL) => {
            let known = Encoding::ALL.map(Encoding::subprotocol).join(" or ");
            Err(Code::Malformed.because(format!("the subprotocol must be {known}")))
        }
        chosen => Ok(chosen),
    }
}

/// The answer to a handshake, and the connection that is free once that has been sent.
fn accept(request: &mut Request) -> Result<(Response, (OnUpgrade, Permit)), Problem> {
    let refusal =
        |why: String| Code::Malformed.because(format!("this route takes a WebSocket: {why}"));
    let response =
        tungstenite::handshake::server::create_response_with_body(request, Default::default)
            .map_err(|error| refusal(error.to_string()))?;
    let extensions = request.extensions_mut();
    let connection = extensions.remove().zip(extensions.remove());
    Ok((response, connection.ok_or_else(|| refusal("this connection cannot be one".into()))?))
}

async fn open_probe(mut request: Request) -> Result<Response, Problem> {
    let (response, connection) = accept(&mut request)?;
    tokio::spawn(tokio::time::timeout(PROBING_TIME, answer_probes(connection)));
    Ok(response)
}

async fn answer_probes((upgrade, _permit): (OnUpgrade, Permit)) -> Option<()> {
    let (stream, early) = reclaim(upgrade).await?;
    let config = WebSocketConfig::default().read_buffer_size(PROBE_FRAME);
    let config = config.max_frame_size(Some(PROBE_FRAME)).max_message_size(Some(PROBE_FRAME));
    let mut socket =
        WebSocketStream::from_partially_read(stream, early, Role::Server, Some(config)).await;
    for _ in 0..PROBES {
        let message = socket.next().await?.ok()?.into_data();
        if let Some(Probe::Request(nonce)) = Probe::parse(&message) {
            socket.send(Message::binary(Probe::Reply(nonce).to_bytes().to_vec())).await.ok()?;
        }
    }
    socket.close(None).await.ok()
}
