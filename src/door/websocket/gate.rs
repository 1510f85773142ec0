//! Where the HTTP thread hands an upgraded connection to a worker.

use std::sync::mpsc::{Receiver, Sender, channel};

use hyper::upgrade::OnUpgrade;

use super::transport::Transport;
use crate::door::Address;
use crate::door::tcp::{Permit, reclaim};
use crate::model::ShardId;
use crate::runtime::Hub;
use crate::wire::Encoding;

/// The limit on connections bounds its channels.
#[derive(Default)]
pub struct Gate {
    workers: Vec<Sender<Arrival>>,
}

pub(super) struct Arrival {
    pub transport: Transport,
    /// What the client sent without waiting for the handshake's answer.
    pub early: Vec<u8>,
    pub encoding: Encoding,
    pub shard: ShardId,
    pub address: Option<Address>,
    pub permit: Permit,
}

impl Gate {
    pub(super) fn add_worker(&mut self) -> Receiver<Arrival> {
        let (sender, arrivals) = channel();
        self.workers.push(sender);
        arrivals
    }

    /// Waits until the handshake's answer has left, and gives the connection to the shard's worker.
    pub(in crate::door) async fn hand_over(
        &self,
        hub: &Hub,
        (upgrade, permit): (OnUpgrade, Permit),
        encoding: Encoding,
        shard: ShardId,
        address: Option<Address>,
    ) -> Option<()> {
        let (stream, early) = reclaim(upgrade).await?;
        let (transport, worker) = (Transport::new(stream).ok()?, hub.worker_of(shard));
        self.workers[worker]
            .send(Arrival { transport, early, encoding, shard, address, permit })
            .ok()?;
        hub.wake(worker);
        Some(())
    }
}
