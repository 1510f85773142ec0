//! Deals the shards and their ports to the workers, and runs each worker's passes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use core_affinity::CoreId;
use mio::{Events, Poll, Token};

use super::Threads;
use crate::config::Server;
use crate::door::{Reception, Socket, quic, websocket};
use crate::engine::Shard;
use crate::model::ShardId;
use crate::runtime::{Hub, Worker};

/// Ready sockets taken in one pass. The rest wait for the next.
const EVENTS: usize = 1024;

/// The workers, before they start.
pub(super) struct Crew(Vec<Hand>);

/// What one worker is dealt.
struct Hand {
    core: Option<CoreId>,
    poll: Poll,
    shards: Vec<Shard>,
    sockets: Vec<(ShardId, Socket)>,
}

impl Crew {
    /// One worker for each core of the process's affinity mask. A CPU quota lowers their number.
    pub fn new(shards: usize) -> std::io::Result<Self> {
        let workers = std::thread::available_parallelism().map_or(1, usize::from).min(shards);
        let allowed = core_affinity::get_core_ids().unwrap_or_default();
        let hand = |worker: usize| {
            let core = allowed.get(worker).copied();
            Ok(Hand { core, poll: Poll::new()?, shards: Vec::new(), sockets: Vec::new() })
        };
        (0..workers).map(hand).collect::<std::io::Result<_>>().map(Self)
    }

    pub fn polls(&self) -> Vec<&Poll> {
        self.0.iter().map(|hand| &hand.poll).collect()
    }

    /// Gives a shard to its worker, and returns the address of the port that it opens for it.
    pub fn deal(&mut self, shard: Shard, hub: &Hub, server: &Server) -> anyhow::Result<SocketAddr> {
        let (hand, address) =
            (&mut self.0[hub.worker_of(shard.id())], server.shard_address(shard.id().index()));
        let socket = Socket::bind(address, &hand.poll, Token(hand.sockets.len()));
        let socket = socket.with_context(|| format!("cannot listen on UDP {address}"))?;
        let address = socket.address()?;
        hand.sockets.push((shard.id(), socket));
        hand.shards.push(shard);
        Ok(address)
    }

    /// Returns the gate through which WebSockets reach the workers.
    pub fn start(
        self,
        threads: &mut Threads,
        reception: &Arc<Reception>,
        settings: &quic::Settings,
        max_connections: usize,
    ) -> anyhow::Result<websocket::Gate> {
        let mut gate = websocket::Gate::default();
        for (index, Hand { core, poll, shards, sockets }) in self.0.into_iter().enumerate() {
            let doors = (
                quic::Door::new(sockets, settings, Arc::clone(reception), max_connections),
                websocket::Door::new(&mut gate, &poll, Arc::clone(reception))?,
            );
            threads.spawn(&format!("worker-{index}"), move |hub| {
                if !core.is_some_and(core_affinity::set_for_current) {
                    tracing::warn!(worker = index, "cannot pin to a core, and runs unpinned");
                }
                Ok(run_worker(hub, Worker::new(index, Arc::clone(hub), shards), doors, poll)?)
            })?;
        }
        Ok(gate)
    }
}

/// A worker's passes. Records go to the journal before packets go out, so that the two overlap.
fn run_worker(
    hub: &Hub,
    mut worker: Worker,
    (mut quic, mut websocket): (quic::Door, websocket::Door),
    mut poll: Poll,
) -> std::io::Result<()> {
    let mut events = Events::with_capacity(EVENTS);
    while !hub.is_stopping() {
        worker.flush();
        worker.sleep(&mut poll, &mut events, quic.patience().min(websocket.patience()))?;
        let now = Instant::now();
        worker.work(now);
        if worker.should_dismiss() {
            quic.close(&mut worker);
            websocket.close();
        }
        quic.receive(&events, &mut worker, now);
        websocket.receive(&events, &mut worker, now);
        worker.commit();
        worker.flush();
        // A session that is gone misses its notices, and catches up when it resumes.
        for (session, response) in worker.responses() {
            if !quic.deliver(session, &response) {
                websocket.deliver(session, &response);
            }
        }
        quic.send(&mut worker, Instant::now());
        websocket.send(&mut worker);
    }
    quic.close(&mut worker);
    websocket.close();
    Ok(())
}
