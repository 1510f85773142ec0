//! Sends a run's commands through the HTTP door, and reports the answers as a link would.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedSender;

use super::Target;
use crate::client::{Error, Event, Trust};
use crate::wire::{self, Body, Code, Command, Problem, Reason, State, Status};

/// Requests that may wait for a connection. Each is a task of about a kilobyte.
const BACKLOG: usize = 200_000;
/// The pause before a request that got no answer is sent again.
const RETRY: Duration = Duration::from_millis(100);
/// An answer that takes longer is given up on, and the request is sent again.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Http<T>(Arc<Shared<T>>);

struct Shared<T> {
    client: Client,
    root: String,
    connections: Semaphore,
    events: UnboundedSender<Event<T>>,
}

/// What a run reads of a status, a problem or an empty answer.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    id: String,
    state: String,
    reason: String,
    code: String,
    detail: String,
    r#match: Option<Match>,
    ready_check: Option<Check>,
}

#[derive(Deserialize)]
struct Check {
    r#match: String,
}

#[derive(Deserialize)]
struct Server {
    id: String,
}

#[derive(Deserialize)]
struct Match {
    id: String,
    teams: Vec<Team>,
    server: Option<Server>,
}

#[derive(Deserialize)]
struct Team {
    players: Vec<Seat>,
}

#[derive(Deserialize)]
struct Seat {
    ticket: String,
}

impl<T: Send + 'static> Http<T> {
    pub async fn open(
        target: &Target,
        token: &str,
        connections: usize,
        events: UnboundedSender<Event<T>>,
    ) -> anyhow::Result<Self> {
        let bearer = (AUTHORIZATION, format!("Bearer {token}").try_into()?);
        let client = Client::builder()
            .tls_backend_preconfigured(Trust::Pem(target.certificate.clone()).to_tls()?)
            .default_headers(HeaderMap::from_iter([bearer]))
            .resolve(&target.server_name, target.http)
            .timeout(PATIENCE)
            .no_proxy()
            .build()?;
        let root = if target.https {
            format!("https://{}:{}", target.server_name, target.http.port())
        } else {
            format!("http://{}", target.http)
        };
        let greet = |_| client.get(format!("{root}/readyz")).send();
        let greetings = futures_util::future::try_join_all((0..connections).map(greet));
        greetings.await.with_context(|| format!("cannot reach {root}"))?;
        let connections = Semaphore::new(connections);
        Ok(Self(Arc::new(Shared { client, root, connections, events })))
    }

    pub fn send(&self, command: Command, tag: T) -> Result<(), Error> {
        if Arc::strong_count(&self.0) > BACKLOG {
            return Err(Error::Backlog);
        }
        let shared = self.0.clone();
        tokio::spawn(async move {
            let _connection = shared.connections.acquire().await;
            // Every request is idempotent, so one whose fate is unknown is simply repeated.
            while !shared.events.is_closed() {
                match Box::pin(shared.exchange(&command)).await {
                    Ok(answer) => return drop(shared.events.send(Event::Answer(tag, answer))),
                    Err(_) => tokio::time::sleep(RETRY).await,
                }
            }
        });
        Ok(())
    }
}

impl<T> Shared<T> {
    async fn exchange(&self, command: &Command) -> reqwest::Result<Result<Body, Error>> {
        let response = self.request(command).send().await?;
        let (succeeded, body) = (response.status().is_success(), response.bytes().await?);
        let answer =
            if body.is_empty() { Ok(Answer::default()) } else { serde_json::from_slice(&body) };
        Ok(answer.map_err(Error::protocol).and_then(|answer| answer.into_body(succeeded)))
    }

    fn request(&self, command: &Command) -> RequestBuilder {
        let Self { client, root, .. } = self;
        match command {
            Command::Join(ticket) => client.post(format!("{root}/v1/tickets")).json(ticket),
            Command::Status(id) => client.get(format!("{root}/v1/tickets/{}", id.ticket)),
            Command::Cancel(id) => client.delete(format!("{root}/v1/tickets/{}", id.ticket)),
            Command::Accept(answer) => client
                .post(format!("{root}/v1/tickets/{}/accept", answer.ticket))
                .json(&json!({ "player": answer.player, "match": answer.match_id })),
            Command::ReportResult(result) => client
                .post(format!("{root}/v1/matches/{}/result", result.match_id))
                .json(&json!({ "ranks": result.ranks })),
            _ => unreachable!("a run sends no other command"),
        }
    }
}

impl Answer {
    fn into_body(self, succeeded: bool) -> Result<Body, Error> {
        let r#match = self.r#match.map(Match::into_wire);
        if !succeeded {
            let code = named("CODE", &self.code, Code::from_str_name);
            let r#match = r#match.map(Box::new);
            return Err(Problem { r#match, ..code.because(self.detail) }.into());
        }
        if self.state.is_empty() {
            return Ok(Body::DONE);
        }
        let state = named("STATE", &self.state, State::from_str_name).into();
        let reason = named("REASON", &self.reason, Reason::from_str_name).into();
        let ready_check = self
            .ready_check
            .map(|check| wire::ReadyCheck { match_id: check.r#match, ..Default::default() });
        Ok(Body::Status(Status {
            id: self.id,
            state,
            reason,
            r#match,
            ready_check,
            ..Status::default()
        }))
    }
}

impl Match {
    fn into_wire(self) -> wire::Match {
        let seat = |Seat { ticket }| wire::Seat { ticket, ..wire::Seat::default() };
        let team = |Team { players }| wire::Team {
            players: players.into_iter().map(seat).collect(),
            ..wire::Team::default()
        };
        let teams = self.teams.into_iter().map(team).collect();
        let server = self.server.map(|Server { id }| wire::GameServer { id, ..Default::default() });
        wire::Match { id: self.id, teams, server, ..wire::Match::default() }
    }
}

/// The value of a protobuf enum that has this name in JSON.
fn named<E: Default>(prefix: &str, name: &str, parse: fn(&str) -> Option<E>) -> E {
    parse(&format!("{prefix}_{}", name.to_uppercase())).unwrap_or_default()
}
