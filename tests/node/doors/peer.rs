//! One caller on any door. Commands and answers are written in their JSON form.

use std::collections::VecDeque;
use std::time::Instant;

use futures_util::{SinkExt, StreamExt};
use muster::client::{self, Connector, Event, Link, Options};
use muster::door::certificate_path;
use muster::wire::{Body, Encoding, Request, Response};
use prost::Message as _;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::timeout;
use tokio_tungstenite::{WebSocketStream, client_async};
use tungstenite::{ClientRequestBuilder, Message};

use crate::harness::{PATIENCE, Server};

/// The route of each command. A field that is in the path is left out of the body.
const ROUTES: [(&str, &str); 22] = [
    ("catalog", "GET /v1/queues"),
    ("join", "POST /v1/tickets"),
    ("status", "GET /v1/tickets/{ticket}"),
    ("cancel", "DELETE /v1/tickets/{ticket}"),
    ("report_latency", "POST /v1/tickets/{ticket}/latency"),
    ("accept", "POST /v1/tickets/{ticket}/accept"),
    ("decline", "POST /v1/tickets/{ticket}/decline"),
    ("report_result", "POST /v1/matches/{match}/result"),
    ("answer_allocation", "POST /v1/matches/{match}/allocation"),
    ("backfill", "PUT /v1/matches/{match}/backfill"),
    ("register", "POST /v1/server/register"),
    ("poll", "POST /v1/server/poll"),
    ("create_party", "PUT /v1/players/{self}/party"),
    ("join_party", "PUT /v1/players/{self}/party"),
    ("queue_party", "POST /v1/players/{self}/party/tickets"),
    ("party", "GET /v1/players/{self}/party"),
    ("read_player", "GET /v1/players/{player}"),
    ("read_events", "GET /v1/events"),
    ("overview", "GET /v1/overview"),
    ("find_player", "GET /v1/players/{player}/ticket"),
    ("explain", "GET /v1/tickets/{ticket}/explanation"),
    ("set_pause", "PUT /v1/queues/{queue}/pause"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Door {
    Quic,
    WebSocket(Encoding),
    Http,
}

pub struct Peer<'a> {
    wire: Wire<'a>,
    notices: VecDeque<Value>,
}

enum Wire<'a> {
    Quic(Link<()>, UnboundedReceiver<Event<()>>),
    WebSocket(Box<WebSocketStream<TcpStream>>, Encoding),
    Http { server: &'a Server, token: String, subject: String },
}

pub async fn open_socket(
    server: &Server,
    request: impl FnOnce(ClientRequestBuilder) -> ClientRequestBuilder,
) -> tungstenite::Result<WebSocketStream<TcpStream>> {
    let url = format!("ws://{}/v1/socket", server.address).parse().unwrap();
    let stream = TcpStream::connect(server.address).await.unwrap();
    Ok(client_async(request(ClientRequestBuilder::new(url)), stream).await?.0)
}

impl Door {
    pub const ALL: [Self; 4] = [
        Self::Quic,
        Self::WebSocket(Encoding::Json),
        Self::WebSocket(Encoding::Protobuf),
        Self::Http,
    ];

    /// Gives the problem, if the token is refused.
    pub async fn open<'a>(
        self,
        server: &'a Server,
        token: String,
        subject: &str,
    ) -> Result<Peer<'a>, Value> {
        let (wire, greeting) = match self {
            Self::Quic => {
                let certificate = std::fs::read(certificate_path(&server.config().server)).unwrap();
                let options = Options::new(server.address).trusting(certificate);
                let (sender, events) = unbounded_channel();
                let connector = Connector::new(options).unwrap();
                let link = Link::open(&connector, token, move |event| drop(sender.send(event)));
                (Wire::Quic(link.await.map_err(refusal)?, events), json!({"heartbeat": {}}))
            }
            Self::WebSocket(encoding) => {
                let socket = open_socket(server, |r| r.with_sub_protocol(encoding.subprotocol()));
                let wire = Wire::WebSocket(Box::new(socket.await.unwrap()), encoding);
                (wire, json!({"hello": {"token": token}}))
            }
            Self::Http => {
                (Wire::Http { server, token, subject: subject.to_owned() }, json!({"catalog": {}}))
            }
        };
        let mut peer = Peer { wire, notices: VecDeque::new() };
        let answer = peer.ask(greeting).await;
        if answer["code"].is_string() { Err(answer) } else { Ok(peer) }
    }
}

impl Peer<'_> {
    /// What the answer holds. Only a problem has a `detail`.
    pub async fn ask(&mut self, command: Value) -> Value {
        match &mut self.wire {
            Wire::Quic(link, _) => link.send(serde_json::from_value(command).unwrap(), ()).unwrap(),
            Wire::WebSocket(socket, Encoding::Json) => {
                let mut request = command;
                request["id"] = 1.into();
                socket.send(Message::text(request.to_string())).await.unwrap();
            }
            Wire::WebSocket(socket, Encoding::Protobuf) => {
                let request = Request { id: 1, command: serde_json::from_value(command).unwrap() };
                socket.send(Message::binary(request.encode_to_vec())).await.unwrap();
            }
            Wire::Http { server, token, subject } => {
                let (route, body) = route_of(&command, subject);
                return server.call_as(token, &route, body).await.1;
            }
        }
        loop {
            if let Some(answer) = self.hear().await {
                return answer;
            }
        }
    }

    /// Waits until the ticket is no longer in the state `seen`, in the door's own way.
    pub async fn news(&mut self, ticket: &str, seen: &str) -> Value {
        if let Wire::Http { server, token, .. } = &self.wire {
            let route = format!("GET /v1/tickets/{ticket}?wait_ms=30000&state={seen}");
            return server.call_as(token, &route, Value::Null).await.1;
        }
        self.notice(|notice| notice["tickets"] == json!([ticket]) && notice["state"] != seen).await
    }

    /// The next notice that is wanted.
    pub async fn notice(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let started = Instant::now();
        loop {
            assert!(started.elapsed() < PATIENCE, "only pings came");
            match self.notices.pop_front() {
                Some(notice) if wanted(&notice) => return notice,
                Some(_) => {}
                None => assert_eq!(self.hear().await, None),
            }
        }
    }

    /// The next response if it is an answer. A notice is kept.
    async fn hear(&mut self) -> Option<Value> {
        let (id, body) = match &mut self.wire {
            Wire::Quic(_, events) => match timeout(PATIENCE, events.recv()).await.unwrap().unwrap()
            {
                Event::Answer((), answer) => return Some(answer.map_or_else(refusal, content)),
                Event::Notice(notice) => (0, Body::Notice(notice)),
                _ => return None,
            },
            Wire::WebSocket(socket, encoding) => {
                let message = timeout(PATIENCE, socket.next()).await.unwrap().unwrap().unwrap();
                let response = match (message, encoding) {
                    (Message::Text(text), Encoding::Json) => serde_json::from_str(&text).unwrap(),
                    (Message::Binary(bytes), Encoding::Protobuf) => {
                        Response::decode(bytes).unwrap()
                    }
                    (Message::Ping(_), _) => return None,
                    (other, _) => panic!("unexpected: {other:?}"),
                };
                (response.id, response.body.unwrap())
            }
            Wire::Http { .. } => panic!("HTTP has no notices"),
        };
        if id != 0 {
            return Some(content(body));
        }
        self.notices.push_back(content(body));
        None
    }
}

fn content(body: Body) -> Value {
    json!(body).as_object().unwrap().values().next().unwrap().clone()
}

fn refusal(error: client::Error) -> Value {
    let client::Error::Refused(problem) = error else { panic!("{error}") };
    json!(problem)
}

fn route_of(command: &Value, subject: &str) -> (String, Value) {
    let (name, body) = command.as_object().unwrap().iter().next().unwrap();
    let (_, route) = ROUTES.iter().find(|(command, _)| command == name).unwrap();
    let (mut route, mut body) = (route.replace("{self}", subject), body.clone());
    body.as_object_mut().unwrap().retain(|field, value| {
        let filled = route.replace(&format!("{{{field}}}"), value.as_str().unwrap_or_default());
        std::mem::replace(&mut route, filled) == route
    });
    let has_body = route.starts_with('P');
    (route, if has_body { body } else { Value::Null })
}
