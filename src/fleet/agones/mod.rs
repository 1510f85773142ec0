//! Agones as the provisioner. `docs/agones.md` is the manual.
//!
//! An allocator has one operation and no idempotency key, and goes on with a request whose caller
//! has hung up. So each server is labelled with its attempt in the step that allocates it. A repeated
//! order asks for that label first, and a revocation looks for it: at once, and again when no
//! allocation can still be under way.

mod allocator;
mod kubernetes;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use reqwest::{Certificate, ClientBuilder};
use serde_json::json;

use super::{outside_client, ready};
use crate::config::{self, read_named};
use crate::engine::{Attempt, Order, Reply};
use crate::model::{Caller, Role};
use crate::runtime::Hub;
use crate::wire;
use allocator::Allocator;
use kubernetes::Kubernetes;

/// The label that names a server's attempt.
const ATTEMPT: &str = "muster/attempt";
/// No attempt is named so.
const NOBODY: &str = "nobody";

/// Makes a token for a caller, that is good for so long.
pub type Signer = Box<dyn Fn(&Caller, Duration) -> String + Send + Sync>;

pub(super) struct Agones {
    sites: BTreeMap<String, Arc<Site>>,
    signer: Signer,
    /// When each revocation that is under way may be confirmed.
    settling: Mutex<BTreeMap<Attempt, Instant>>,
}

struct Site {
    allocator: Allocator,
    kubernetes: Option<Kubernetes>,
}

impl Agones {
    pub fn new(config: &config::Agones, signer: Signer) -> anyhow::Result<Self> {
        let site = |(name, config): (&String, _)| {
            let site = Site::new(config).with_context(|| format!("`fleet.agones.{name}`"))?;
            Ok((name.clone(), Arc::new(site)))
        };
        let sites = config.0.iter().map(site).collect::<anyhow::Result<_>>()?;
        Ok(Self { sites, signer, settling: Mutex::default() })
    }

    /// Logs how each data centre answers a question that allocates nothing. One that is down must
    /// not keep the node from serving the rest.
    pub fn probe(&self, timeout: Duration) {
        for (datacenter, site) in self.sites.clone() {
            tokio::spawn(async move {
                let probe = async {
                    site.allocator.disown(NOBODY).await?;
                    site.release(NOBODY).await
                };
                let late =
                    |_| format!("{} did not answer within {timeout:?}", site.allocator.config.url);
                let outcome = tokio::time::timeout(timeout, probe).await.map_err(late);
                match outcome.and_then(|outcome| outcome.map_err(|error| format!("{error:#}"))) {
                    Ok(()) => tracing::info!(datacenter, "Agones answers"),
                    Err(cause) => tracing::error!(datacenter, cause, "cannot use Agones"),
                }
            });
        }
    }

    pub async fn carry_out(&self, order: &Order, hub: &Hub) -> anyhow::Result<Reply> {
        match order {
            Order::Allocate { attempt, game, .. } => {
                self.allocate(*attempt, &game.view(), hub).await
            }
            Order::Revoke { attempt, datacenter, .. } => {
                self.revoke(*attempt, datacenter.as_deref()).await
            }
        }
    }

    async fn allocate(
        &self,
        attempt: Attempt,
        game: &wire::Match,
        hub: &Hub,
    ) -> anyhow::Result<Reply> {
        let site =
            self.site(game.datacenter.as_deref()).context("the data centre has no allocator")?;
        let rules = hub.rules();
        let lease = rules
            .queues
            .iter()
            .find(|queue| queue.name == game.queue)
            .map(|queue| queue.match_lease);
        // The lease starts after the allocation, and stands still while the node is down.
        let lifetime = lease.unwrap_or_default() + Duration::from_hours(1);
        let annotations = json!({
            "muster/match": serde_json::to_string(game)?,
            "muster/token": (self.signer)(&Caller::new(Role::Server, &*game.id), lifetime),
            "muster/join-key": hub.directory.join_key(),
        });
        let (name, address) =
            site.allocator.allocate(&label(attempt), &game.queue, annotations).await?;
        ready(name, address)
    }

    /// The engine repeats the order until the reply is [`Reply::Revoked`].
    async fn revoke(&self, attempt: Attempt, datacenter: Option<&str>) -> anyhow::Result<Reply> {
        let Some(site) = self.site(datacenter) else {
            tracing::warn!(
                datacenter,
                attempt = label(attempt),
                "no allocator is left to release it"
            );
            return Ok(Reply::Revoked);
        };
        let (settled, now) = (self.settling.lock().get(&attempt).copied(), Instant::now());
        if settled.is_some_and(|settled| now < settled) {
            return Ok(Reply::Failed);
        }
        site.release(&label(attempt)).await?;
        if self.settling.lock().remove(&attempt).is_some() {
            return Ok(Reply::Revoked);
        }
        self.settling.lock().insert(attempt, now + site.allocator.config.settle);
        Ok(Reply::Failed)
    }

    fn site(&self, datacenter: Option<&str>) -> Option<&Arc<Site>> {
        self.sites.get(config::Agones::key(datacenter))
    }
}

impl Site {
    fn new(config: &config::Allocator) -> anyhow::Result<Self> {
        let kubernetes =
            config.kubernetes.as_ref().map(|api| Kubernetes::new(api, &config.namespace));
        Ok(Self { allocator: Allocator::new(config)?, kubernetes: kubernetes.transpose()? })
    }

    /// Gets rid of every server that has this label now.
    async fn release(&self, attempt: &str) -> anyhow::Result<()> {
        match &self.kubernetes {
            Some(kubernetes) => kubernetes.delete(attempt).await,
            None => self.allocator.disown(attempt).await,
        }
    }
}

fn label(attempt: Attempt) -> String {
    format!("{}-{}", attempt.id, attempt.number)
}

/// A client that trusts only the certificates in this file.
fn trusting(ca: &Path) -> anyhow::Result<ClientBuilder> {
    let roots = Certificate::from_pem_bundle(&read_named(ca)?).unwrap_or_default();
    ensure!(!roots.is_empty(), "{} holds no certificate in PEM", ca.display());
    Ok(outside_client().tls_certs_only(roots))
}
