//! Carries the engine's orders to a provisioner outside the node, and its replies back.
//!
//! The engine times each attempt, and repeats a revocation until it hears
//! that it is done.

mod agones;
mod outside;
mod webhook;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::ensure;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

pub use agones::Signer;
pub use outside::{SHORT_ANSWER, outside_client, read_answer};

use self::agones::Agones;
use self::webhook::Webhook;
use crate::config::Outside;
use crate::engine::{Input, Order, Reply};
use crate::model::{ShardId, limits};
use crate::runtime::Hub;
use crate::wire::GameServer;

/// Calls at once. Beyond this, a provisioner is not keeping up, and an order fails at once.
const MAX_CALLS: usize = 2048;

pub struct Provider(Kind);

enum Kind {
    Webhook(Box<Webhook>),
    Agones(Agones),
}

impl Provider {
    /// It reads the files that `outside` names, and calls nobody.
    pub fn new(outside: &Outside, signer: Signer) -> anyhow::Result<Self> {
        Ok(Self(match outside {
            Outside::Webhook(webhook) => Kind::Webhook(Webhook::new(webhook)?.into()),
            Outside::Agones(agones) => Kind::Agones(Agones::new(agones, signer)?),
        }))
    }

    async fn carry_out(&self, order: &Order, hub: &Hub) -> anyhow::Result<Reply> {
        let timeout = hub.rules().fleet.allocation_timeout;
        match &self.0 {
            Kind::Webhook(webhook) => webhook.carry_out(order, timeout).await,
            Kind::Agones(agones) => {
                let late = |_| anyhow::anyhow!("it did not answer within {timeout:?}");
                tokio::time::timeout(timeout, agones.carry_out(order, hub)).await.map_err(late)?
            }
        }
    }
}

/// The reply for a server that a provisioner has named.
fn ready(id: String, address: String) -> anyhow::Result<Reply> {
    for (what, text, most) in
        [("server", &id, limits::ID_BYTES), ("address", &address, limits::ADDRESS_BYTES)]
    {
        ensure!((1..=most).contains(&text.len()), "`{what}` must have 1 to {most} bytes");
    }
    Ok(Reply::Ready(Arc::new(GameServer { id, address })))
}

/// Runs until the node stops.
pub async fn provision(
    hub: &Arc<Hub>,
    provider: Provider,
    mut orders: UnboundedReceiver<(ShardId, Order)>,
) {
    if let Kind::Agones(agones) = &provider.0 {
        agones.probe(hub.rules().fleet.allocation_timeout);
    }
    let provider = Arc::new(provider);
    // One call per attempt at a time, so that a revocation never overtakes its allocation here.
    let (mut calls, mut busy) = (JoinSet::new(), BTreeSet::new());
    loop {
        tokio::select! {
            Some((shard, order)) = orders.recv() => {
                let attempt = order.attempt();
                if calls.len() >= MAX_CALLS {
                    hub.post(shard, Input::Reply(attempt, Reply::Failed));
                } else if busy.insert(attempt) {
                    let (provider, hub) = (Arc::clone(&provider), Arc::clone(hub));
                    calls.spawn(async move {
                        let call = provider.carry_out(&order, &hub);
                        (shard, attempt, hub.clock.while_running(call).await)
                    });
                }
            }
            Some(Ok((shard, attempt, reply))) = calls.join_next() => {
                busy.remove(&attempt);
                let reply = reply.unwrap_or_else(|error| {
                    tracing::warn!(r#match = %attempt.id, attempt = attempt.number, "the provisioner failed: {error:#}");
                    Reply::Failed
                });
                hub.post(shard, Input::Reply(attempt, reply));
            }
            () = hub.stopped() => return,
        }
    }
}
