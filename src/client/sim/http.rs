//! Sends a run's commands through the HTTP door, and reports the answers as a link would.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Client, RequestBuilder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::{Target, Via};
use crate::client::{Error, Event, Trust};
use crate::wire::{Body, Command, Problem};

/// Commands that may wait for a connection: ten seconds of 20,000 a second.
const BACKLOG: usize = 200_000;
/// Commands in a batch. This many parties fit in a body.
const BATCH: usize = 500;
/// The pause before a request that got no answer is sent again.
const RETRY: Duration = Duration::from_millis(100);
/// An answer that takes longer is given up on, and the request is sent again.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Http<T>(mpsc::Sender<(Command, T)>);

struct Shared<T> {
    client: Client,
    root: String,
    batched: bool,
    /// Whichever connection is free takes what is waiting.
    backlog: Mutex<mpsc::Receiver<(Command, T)>>,
    events: UnboundedSender<Event<T>>,
}

#[derive(Serialize)]
struct Batch<'a> {
    commands: &'a [Command],
}

#[derive(Deserialize)]
struct Answers {
    answers: Vec<Body>,
}

impl<T: Send + 'static> Http<T> {
    pub async fn open(
        target: &Target,
        token: &str,
        (via, connections): (Via, usize),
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
        let (sender, backlog) = mpsc::channel(BACKLOG);
        let (batched, backlog) = (via == Via::Http, Mutex::new(backlog));
        let shared = Arc::new(Shared { client, root, batched, backlog, events });
        for _ in 0..connections {
            tokio::spawn(Arc::clone(&shared).work());
        }
        Ok(Self(sender))
    }

    pub fn send(&self, command: Command, tag: T) -> Result<(), Error> {
        self.0.try_send((command, tag)).map_err(|_| Error::Backlog)
    }
}

impl<T> Shared<T> {
    /// Keeps one connection busy.
    async fn work(self: Arc<Self>) {
        let (most, mut taken) = (if self.batched { BATCH } else { 1 }, Vec::new());
        while self.backlog.lock().await.recv_many(&mut taken, most).await > 0 {
            let (commands, tags): (Vec<_>, Vec<_>) = taken.drain(..).unzip();
            // Every command is idempotent, so one whose fate is unknown is simply repeated.
            let answers = loop {
                match self.exchange(&commands).await {
                    Err(Error::Unreachable(_)) if self.events.is_closed() => return,
                    Err(Error::Unreachable(_)) => tokio::time::sleep(RETRY).await,
                    answers => break answers,
                }
            };
            let answers = answers.map_or_else(
                |error| vec![Err(error); tags.len()],
                |bodies| bodies.into_iter().map(|body| Ok(body.into_result()?)).collect(),
            );
            for (tag, answer) in tags.into_iter().zip(answers) {
                self.events.send(Event::Answer(tag, answer)).ok();
            }
        }
    }

    async fn exchange(&self, commands: &[Command]) -> Result<Vec<Body>, Error> {
        let Self { client, root, .. } = self;
        let post = |path: &str| client.post(format!("{root}/v1/{path}"));
        if self.batched {
            let Answers { answers } = fetch(post("batch").json(&Batch { commands })).await?;
            return Ok(answers);
        }
        let status = async |request| fetch(request).await.map(Body::Status);
        let done = async |request| fetch(request).await.map(Body::Done);
        let ticket = |id: &str| format!("{root}/v1/tickets/{id}");
        Ok(vec![match &commands[0] {
            Command::Join(ticket) => status(post("tickets").json(ticket)).await?,
            Command::Status(id) => status(client.get(ticket(&id.ticket))).await?,
            Command::Cancel(id) => status(client.delete(ticket(&id.ticket))).await?,
            Command::Accept(answer) => {
                let body = json!({"player": answer.player, "match": answer.match_id});
                done(post(&format!("tickets/{}/accept", answer.ticket)).json(&body)).await?
            }
            Command::Decline(answer) => {
                let body = json!({"player": answer.player, "match": answer.match_id});
                status(post(&format!("tickets/{}/decline", answer.ticket)).json(&body)).await?
            }
            Command::ReportResult(result) => {
                let body = json!({"ranks": result.ranks});
                done(post(&format!("matches/{}/result", result.match_id)).json(&body)).await?
            }
            _ => unreachable!("a run sends no other command"),
        }])
    }
}

async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Error> {
    let response = request.send().await.map_err(Error::unreachable)?;
    let succeeded = response.status().is_success();
    let body = response.bytes().await.map_err(Error::unreachable)?;
    if !succeeded {
        return Err(serde_json::from_slice::<Problem>(&body).map_err(Error::protocol)?.into());
    }
    serde_json::from_slice(&body).map_err(Error::protocol)
}
