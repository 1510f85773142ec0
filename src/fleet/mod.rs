//! Carries the engine's orders to a provisioner outside the node, and its replies back.
//!
//! Nothing here retries. The engine times each attempt, and repeats a revocation until it hears
//! that it is done.

mod outside;
mod webhook;

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

pub use outside::{outside_client, read_answer};
pub use webhook::Webhook;

use crate::engine::{Input, Order, Reply};
use crate::model::ShardId;
use crate::runtime::Hub;

/// Calls at once. Beyond this, a provisioner is not keeping up, and an order fails at once.
const MAX_CALLS: usize = 2048;

/// Runs until the node stops.
pub async fn provision(
    hub: &Arc<Hub>,
    webhook: Webhook,
    mut orders: UnboundedReceiver<(ShardId, Order)>,
) {
    let webhook = Arc::new(webhook);
    // One call per attempt at a time, so that a revocation never overtakes its allocation here.
    let (mut calls, mut busy) = (JoinSet::new(), BTreeSet::new());
    loop {
        tokio::select! {
            Some((shard, order)) = orders.recv() => {
                let (attempt, webhook) = (order.attempt(), Arc::clone(&webhook));
                let timeout = hub.rules().fleet.allocation_timeout;
                if calls.len() >= MAX_CALLS {
                    hub.post(shard, Input::Reply(attempt, Reply::Failed));
                } else if busy.insert(attempt) {
                    let hub = Arc::clone(hub);
                    calls.spawn(async move { (shard, attempt, hub.clock.while_running(webhook.carry_out(&order, timeout)).await) });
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
