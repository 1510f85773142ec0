//! The studio's own provisioner, asked over HTTP. Requests are signed as Standard Webhooks are.

use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use reqwest::{Client, Response, Url, header};
use serde::Deserialize;
use serde_json::json;

use super::{SHORT_ANSWER, outside_client, read_answer, ready};
use crate::config::{self, read_named};
use crate::engine::{Order, Reply};
use crate::wire;

/// The least that Standard Webhooks allows.
const MIN_KEY_BYTES: usize = 24;

pub struct Webhook {
    client: Client,
    url: Url,
    key: hmac::Key,
}

#[derive(Deserialize)]
struct Answer {
    /// The server's id, which its own token and its players' tokens name.
    server: String,
    address: String,
}

impl Webhook {
    pub fn new(config: &config::Webhook) -> anyhow::Result<Self> {
        let path = config.secret_file.display();
        let text = read_named(&config.secret_file)?;
        let key = BASE64.decode(text.strip_prefix(b"whsec_").unwrap_or(&text)).ok();
        let key = key.filter(|key| key.len() >= MIN_KEY_BYTES);
        let key = key.with_context(|| {
            format!("{path} must hold at least {MIN_KEY_BYTES} bytes in base64")
        })?;
        let client = outside_client().build()?;
        Ok(Self { client, url: config.url.clone(), key: hmac::Key::new(hmac::HMAC_SHA256, &key) })
    }

    pub(super) async fn carry_out(
        &self,
        order: &Order,
        timeout: Duration,
    ) -> anyhow::Result<Reply> {
        let attempt = order.attempt();
        let (kind, mut body) = match order {
            Order::Allocate { game, .. } => ("allocate", json!({"match": game.view()})),
            Order::Revoke { datacenter, .. } => (
                "revoke",
                json!({"match": {"id": attempt.id.to_string(), "datacenter": datacenter}}),
            ),
        };
        (body["type"], body["attempt"]) = (format!("match.{kind}").into(), attempt.number.into());
        let response = self
            .post(&format!("{}-{}-{kind}", attempt.id, attempt.number), body.to_string(), timeout)
            .await?;
        if matches!(order, Order::Revoke { .. }) {
            return Ok(Reply::Revoked);
        }
        let Answer { server, address } =
            wire::from_json(&read_answer(response, SHORT_ANSWER).await?)?;
        ready(server, address)
    }

    async fn post(&self, id: &str, body: String, timeout: Duration) -> anyhow::Result<Response> {
        let timestamp = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
        let signature = hmac::sign(&self.key, format!("{id}.{timestamp}.{body}").as_bytes());
        let request = self
            .client
            .post(self.url.clone())
            .header(header::CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", BASE64.encode(signature)));
        // The address may hold a credential, so errors go without it.
        let response = request
            .body(body)
            .timeout(timeout)
            .send()
            .await
            .map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "it answered {}", response.status());
        Ok(response)
    }
}
