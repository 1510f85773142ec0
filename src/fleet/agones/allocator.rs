//! One allocator's REST interface, over mutual TLS.
//!
//! It drops a key or a value that it does not know, and may then allocate from any fleet. So the
//! spellings here matter, and they are not those of the Kubernetes resource.

use std::net::Ipv6Addr;
use std::time::Duration;

use anyhow::{Context, bail};
use reqwest::{Client, Identity, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ATTEMPT, trusting};
use crate::config::{self, read_named};
use crate::fleet::read_answer;

/// An answer repeats a server's annotations, which Kubernetes keeps to 256 KiB, escaped as JSON.
const ANSWER_BYTES: usize = 1 << 20;
/// gRPC's code for a request that lost a race with another, and allocated nothing.
const ABORTED: i32 = 10;
const CONTENTION_TRIES: usize = 4;
const CONTENTION_PAUSE: Duration = Duration::from_millis(100);
/// An allocator tries five times within one request, so an attempt seldom has more servers than that.
const MOST_STRAYS: usize = 16;
/// In place of an attempt, it tells a game server to shut down.
const REVOKED: &str = "revoked";

pub(super) struct Allocator {
    client: Client,
    pub config: config::Allocator,
}

/// A server, or else an error.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answer {
    game_server_name: String,
    address: String,
    ports: Vec<Port>,
    code: i32,
    message: String,
}

#[derive(Deserialize)]
struct Port {
    #[serde(default)]
    name: String,
    port: u16,
}

impl Allocator {
    pub fn new(config: &config::Allocator) -> anyhow::Result<Self> {
        let pem = [read_named(&config.certificate)?, read_named(&config.key)?].join(&b'\n');
        let builder = trusting(&config.ca)?;
        let client = Identity::from_pem(&pem).and_then(|pair| builder.identity(pair).build());
        let client = client.with_context(|| {
            format!(
                "{} and {} do not make a pair",
                config.certificate.display(),
                config.key.display()
            )
        })?;
        Ok(Self { client, config: config.clone() })
    }

    /// The name and address of the attempt's server, which is a ready one unless it has one already.
    pub async fn allocate(
        &self,
        attempt: &str,
        queue: &str,
        annotations: Value,
    ) -> anyhow::Result<(String, String)> {
        let fleet = self.config.fleet_of(queue);
        let fresh = json!({"matchLabels": {"agones.dev/fleet": fleet}, "gameServerState": "READY"});
        let metadata = json!({"labels": {ATTEMPT: attempt}, "annotations": annotations});
        let answer = self.ask(json!([taken_by(attempt), fresh]), metadata).await?;
        let config::Allocator { url, namespace, port, .. } = &self.config;
        let Answer { game_server_name: name, address, ports, .. } = answer.with_context(|| {
            format!("{url} has no ready server of fleet {fleet:?} in {namespace:?}")
        })?;
        let found =
            ports.iter().find(|each| port.as_ref().is_none_or(|wanted| each.name == *wanted));
        let port = found
            .with_context(|| {
                format!("server {name:?} has no port {:?}", port.as_deref().unwrap_or_default())
            })?
            .port;
        match address.parse::<Ipv6Addr>() {
            _ if address.is_empty() => bail!("server {name:?} has no address"),
            Ok(_) => Ok((name, format!("[{address}]:{port}"))),
            Err(_) => Ok((name, format!("{address}:{port}"))),
        }
    }

    /// Labels the attempt's servers as revoked. An allocator can do no more than that.
    pub async fn disown(&self, attempt: &str) -> anyhow::Result<()> {
        for _ in 0..MOST_STRAYS {
            let metadata = json!({"labels": {ATTEMPT: REVOKED}});
            if self.ask(json!([taken_by(attempt)]), metadata).await?.is_none() {
                return Ok(());
            }
        }
        bail!("{} keeps finding servers for it", self.config.url)
    }

    /// Nothing, if no selector finds a server.
    async fn ask(&self, selectors: Value, metadata: Value) -> anyhow::Result<Option<Answer>> {
        let config::Allocator { url, namespace, no_capacity_status, .. } = &self.config;
        let body =
            json!({"namespace": namespace, "gameServerSelectors": selectors, "metadata": metadata});
        for _ in 0..CONTENTION_TRIES {
            let response =
                self.client.post(url.join("gameserverallocation")?).json(&body).send().await?;
            let status = response.status();
            let answer: Answer =
                serde_json::from_slice(&read_answer(response, ANSWER_BYTES).await?)
                    .ok()
                    .with_context(|| {
                        format!("{url} answered {status}, and not as an allocator does")
                    })?;
            if status == StatusCode::OK && !answer.game_server_name.is_empty() {
                return Ok(Some(answer));
            } else if status == *no_capacity_status {
                return Ok(None);
            } else if answer.code != ABORTED {
                bail!("{url} answered {status}: {:.300}", answer.message);
            }
            tokio::time::sleep(CONTENTION_PAUSE.mul_f64(rand::random())).await;
        }
        bail!("{url} is too contended")
    }
}

fn taken_by(attempt: &str) -> Value {
    json!({"matchLabels": {ATTEMPT: attempt}, "gameServerState": "ALLOCATED"})
}
