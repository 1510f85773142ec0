//! The keys that a studio publishes, fetched again on a timer and when a token names a new one.
//!
//! A fetch that fails changes nothing, so an outage of the publisher locks nobody out.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use arc_swap::ArcSwap;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::fleet::{SHORT_ANSWER, outside_client, read_answer};
use crate::wire::{Code, Problem};

/// The least time between fetches, however many tokens name unknown keys.
const GAP: Duration = Duration::from_secs(2);
/// For one fetch.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Jwks {
    client: Client,
    url: Url,
    refresh: Duration,
    keys: ArcSwap<Vec<Key>>,
    wanted: Notify,
    fetched: Notify,
}

struct Key {
    id: Option<String>,
    key: DecodingKey,
}

impl Jwks {
    pub fn new(url: Url, refresh: Duration) -> anyhow::Result<Self> {
        let (keys, wanted, fetched) = Default::default();
        Ok(Self { client: outside_client().build()?, url, refresh, keys, wanted, fetched })
    }

    /// The keys that may have signed a token. With none, it asks for a fetch.
    pub fn keys_for(&self, header: &Header) -> Result<Vec<DecodingKey>, Problem> {
        let keys = self.keys.load();
        let named = keys.iter().filter(|key| header.kid.is_none() || key.id == header.kid);
        let named: Vec<_> = named.map(|key| key.key.clone()).collect();
        if named.is_empty() {
            self.wanted.notify_one();
            let detail = "the token's `kid` is not among the keys fetched so far";
            return Err(Code::BadToken.because(detail).retry_after(GAP));
        }
        Ok(named)
    }

    /// Waits for the fetch that [`Self::keys_for`] asked for, but not for a slow one.
    pub async fn next_fetch(&self) {
        timeout(2 * GAP, self.fetched.notified()).await.ok();
    }

    pub async fn follow(&self) {
        loop {
            match self.fetch().await {
                Ok(keys) => self.keys.store(Arc::new(keys)),
                Err(error) => tracing::warn!("cannot fetch `jwks_url`: {error:#}"),
            }
            self.fetched.notify_waiters();
            sleep(GAP).await;
            timeout(self.refresh.saturating_sub(GAP), self.wanted.notified()).await.ok();
        }
    }

    async fn fetch(&self) -> anyhow::Result<Vec<Key>> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<Value>,
        }
        // The address may hold a credential, so errors go without it.
        let request = self.client.get(self.url.clone()).timeout(PATIENCE);
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "it answered {}", response.status());
        let set: Option<Set> =
            serde_json::from_slice(&read_answer(response, SHORT_ANSWER).await?).ok();
        let keys = set.context("its answer is not a key set")?.keys.into_iter();
        Ok(keys.filter_map(signing_key).collect())
    }
}

/// RFC 7517 has a reader skip the keys that it cannot use. A published secret is no secret.
fn signing_key(entry: Value) -> Option<Key> {
    let jwk: Jwk = serde_json::from_value(entry).ok()?;
    let key = DecodingKey::from_jwk(&jwk).ok()?;
    let signs = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
    (signs && key.family() != AlgorithmFamily::Hmac).then_some(Key { id: jwk.common.key_id, key })
}
