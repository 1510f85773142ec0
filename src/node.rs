//! Puts a node together: recovers it, opens its ports, and starts its threads.

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use core_affinity::CoreId;
use mio::{Events, Poll, Token};

use crate::config::Config;
use crate::door::{
    self, Auth, Reception, Reloaded, Reloader, Secret, Socket, http, quic, tcp, websocket,
};
use crate::engine::{Keys, Recovery, Shard};
use crate::fleet::{self, Provider};
use crate::model::{Date, Rules, ShardId};
use crate::runtime::{self, Hub, Worker, tokio_runtime};
use crate::store::valkey::Holder;
use crate::store::{self, Folder, Opened, PlayerSite, PlayerStore, Retention};
use crate::wire::Problem;

/// Ready sockets taken in one pass. The rest wait for the next.
const EVENTS: usize = 1024;
/// Closing a QUIC connection drops what it has yet to send, so the last answers get this long.
const LAST_ANSWERS: Duration = Duration::from_millis(50);

/// A running node. Dropping it stops it.
pub struct Node {
    hub: Arc<Hub>,
    /// Set once the ports are open.
    front: Option<(Arc<Reception>, Arc<Reloader>)>,
    http_address: SocketAddr,
    quic_addresses: Vec<SocketAddr>,
    threads: Vec<JoinHandle<anyhow::Result<()>>>,
}

impl Node {
    /// A node of no cluster. Returns once the journal is recovered and every port is open.
    pub fn start(config: Config) -> anyhow::Result<Self> {
        #[cfg(feature = "kafka")]
        config.kafka.iter().try_for_each(runtime::check_kafka)?;
        let folder = Folder::lock(&config.server.data_dir)?;
        let mut recovery = recovery(&config, 0)?;
        let opened = store::open(folder, &mut recovery)?;
        Self::resume(config, opened, recovery, None)
    }

    /// Goes on from a journal that has been read. In a cluster, `holder` has its lease.
    pub(crate) fn resume(
        config: Config,
        mut opened: Opened,
        mut recovery: Recovery,
        holder: Option<Arc<Holder>>,
    ) -> anyhow::Result<Self> {
        let site = PlayerSite::of(&config)?;
        let provider = provider(&config)?;
        let Config { source, server, rules, auth, .. } = config;
        let (secret, tls) = (Secret::load(&server)?, door::tls_config(&server)?);
        let auth = Auth::new(secret.clone(), auth)?;
        let settings = quic::Settings::new(tls.clone(), &secret)?;

        let players = site.open(Arc::clone(&rules), opened.log(), opened.appender.position())?;
        let position = players.position();
        opened.appender.skip_to(position)?;
        let (unsaved, bytes) = (players.saved(), u64::from(server.event_log_mb) << 20);
        // Recovery reads this many in about a second.
        opened.checkpointer.min_segments = 10;
        opened.checkpointer.retention = Some(Retention { unsaved, bytes });
        recovery.set_date(Date::default() + SystemTime::UNIX_EPOCH.elapsed()?, opened.clock);
        let (directory, shards) = recovery.finish(opened.clock)?;

        let (order_sent, orders) = tokio::sync::mpsc::unbounded_channel();
        let cores = cores(shards.len());
        let polls = cores.iter().map(|_| Poll::new()).collect::<Result<Vec<_>, _>>()?;
        let hub = Arc::new(Hub::new(
            Arc::clone(&rules),
            directory,
            (opened.clock, position),
            holder,
            &polls,
            order_sent,
        )?);
        let port = tcp::Port::of(&server, tls)?;
        let mut node = Self {
            hub,
            front: None,
            http_address: port.address()?,
            quic_addresses: Vec::new(),
            threads: Vec::new(),
        };

        let mut hands: Vec<Hand> = polls.iter().map(|_| Hand::default()).collect();
        for shard in shards {
            let (worker, address) =
                (node.hub.worker_of(shard.id()), server.shard_address(shard.id().index()));
            let socket = Socket::bind(address, &polls[worker], Token(hands[worker].sockets.len()));
            let socket = socket.with_context(|| format!("cannot listen on UDP {address}"))?;
            node.quic_addresses.push(socket.address()?);
            hands[worker].sockets.push((shard.id(), socket));
            hands[worker].shards.push(shard);
        }

        let catalog = door::catalog(&node.hub, &node.quic_addresses);
        let reception = Arc::new(Reception::new(auth, server.rate_limit, catalog).under(&node.hub));
        let (max_connections, mut gate) = (server.max_connections, websocket::Gate::default());
        for (index, ((hand, poll), core)) in hands.into_iter().zip(polls).zip(cores).enumerate() {
            let doors = (
                quic::Door::new(hand.sockets, &settings, Arc::clone(&reception), max_connections),
                websocket::Door::new(&mut gate, &poll, Arc::clone(&reception))?,
            );
            node.spawn(&format!("worker-{index}"), move |hub| {
                if !core.is_some_and(core_affinity::set_for_current) {
                    tracing::warn!(worker = index, "cannot pin to a core, and runs unpinned");
                }
                Ok(run_worker(hub, Worker::new(index, Arc::clone(hub), hand.shards), doors, poll)?)
            })?;
        }
        #[cfg(feature = "kafka")]
        if let Some(kafka) = config.kafka {
            let group = config.cluster.map(|cluster| cluster.group);
            let publisher = runtime::Publisher::open(kafka, group, opened.log(), position)?;
            node.spawn("kafka", move |hub| {
                publisher.run(hub);
                Ok(())
            })?;
        }
        node.spawn_services(opened, players)?;
        if let Some(provider) = provider {
            node.spawn("fleet", move |hub| {
                tokio_runtime()?.block_on(fleet::provision(hub, provider, orders));
                Ok(())
            })?;
        }
        let (hub, addresses) = (Arc::clone(&node.hub), node.quic_addresses.clone());
        let reloader = Arc::new(Reloader::new(source, hub, Arc::clone(&reception), addresses));
        node.front = Some((Arc::clone(&reception), Arc::clone(&reloader)));
        let context = http::Context {
            hub: Arc::clone(&node.hub),
            reception,
            reloader,
            gate: Arc::new(gate),
            origins: http::Origins::new(&server.allowed_origins),
            proxied: server.tls_proxy,
        };
        node.spawn("http", |_| Ok(tokio_runtime()?.block_on(http::serve(port, context))?))?;
        Ok(node)
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.hub.rules()
    }

    pub fn http_address(&self) -> SocketAddr {
        self.http_address
    }

    pub fn quic_address(&self, shard: ShardId) -> SocketAddr {
        self.quic_addresses[shard.index()]
    }

    /// Follows the configuration file as it is now, or says why not. `by` goes in the log.
    pub async fn reload(&self, by: &str) -> Result<Reloaded, Problem> {
        self.front.as_ref().expect("the node has started").1.reload(by).await
    }

    /// Readies the node for [`Self::stop`]. Joins are refused, and ready checks and allocations get
    /// `patience` to finish. Then the doors take no more, and all that they took is made durable
    /// and answered.
    pub async fn drain(&self, patience: Duration) {
        tracing::info!("draining");
        self.hub.finish_matches(patience).await;
        self.front.as_ref().expect("the node has started").0.close();
        self.hub.come_to_rest().await;
        tokio::time::sleep(LAST_ANSWERS).await;
        tracing::info!("drained");
    }

    /// Completes if a thread fails. [`Self::stop`] then says why.
    pub async fn failed(&self) {
        self.hub.stopped().await;
    }

    /// The holder of its group's lease, if it is in a cluster.
    pub fn holder(&self) -> Option<Arc<Holder>> {
        self.hub.holder.clone()
    }

    /// Ends every thread, and returns the first failure among them.
    pub fn stop(mut self) -> anyhow::Result<()> {
        self.join()
    }

    fn join(&mut self) -> anyhow::Result<()> {
        self.hub.stop();
        let ends = self
            .threads
            .drain(..)
            .map(|thread| thread.join().unwrap_or_else(|_| anyhow::bail!("a thread panicked")));
        let end = ends.fold(Ok(()), Result::and);
        self.hub.holder.as_deref().inspect(|holder| holder.hand_over());
        end
    }

    fn spawn_services(&mut self, opened: Opened, players: PlayerStore) -> anyhow::Result<()> {
        let log = opened.log();
        self.spawn("events", move |hub| {
            runtime::serve_events(hub, log);
            Ok(())
        })?;
        self.spawn("players", move |hub| Ok(runtime::follow_players(hub, players)?))?;
        let Opened { appender, spares, checkpointer, last_complete, .. } = opened;
        let (spare_made, spare_segments) = mpsc::sync_channel(0);
        let (segment_completed, complete_segments) = mpsc::channel();
        segment_completed.send(last_complete)?;
        self.spawn("journal", move |hub| {
            Ok(runtime::write_journal(hub, appender, &spare_segments, &segment_completed)?)
        })?;
        self.spawn("spares", move |_| Ok(runtime::make_spares(spares, &spare_made)?))?;
        self.spawn("housekeeper", move |hub| {
            Ok(runtime::keep_house(hub, &checkpointer, &complete_segments)?)
        })?;
        self.spawn("matcher", |hub| {
            runtime::run_matcher(hub);
            Ok(())
        })
    }

    /// A node needs all its threads, so the end of one stops the rest.
    fn spawn(
        &mut self,
        name: &str,
        run: impl FnOnce(&Arc<Hub>) -> anyhow::Result<()> + Send + 'static,
    ) -> anyhow::Result<()> {
        struct StopOnExit(Arc<Hub>);
        impl Drop for StopOnExit {
            fn drop(&mut self) {
                self.0.stop();
            }
        }
        let guard = StopOnExit(Arc::clone(&self.hub));
        self.threads
            .push(std::thread::Builder::new().name(name.into()).spawn(move || run(&guard.0))?);
        Ok(())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.join().ok();
    }
}

/// An empty one, for the group with this number.
pub(crate) fn recovery(config: &Config, group: u64) -> anyhow::Result<Recovery> {
    // Match numbers start from the date, so that a new data directory does not repeat old ones.
    // Its microseconds fit in these bits until the year 2255, and the rest tell groups apart.
    const DATE_BITS: u32 = 53;
    let last_match = group << DATE_BITS | SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64;
    let keys = Keys::new(&Secret::load(&config.server)?.derive("muster engine"));
    Ok(Recovery::new(Arc::clone(&config.rules), keys, last_match))
}

/// The outside provisioner, if there is one.
pub(crate) fn provider(config: &Config) -> anyhow::Result<Option<Provider>> {
    let Some(outside) = &config.outside else { return Ok(None) };
    let secret = Secret::load(&config.server)?;
    Provider::new(outside, Box::new(move |caller, lifetime| secret.sign(caller, lifetime)))
        .map(Some)
}

/// What one worker is dealt.
#[derive(Default)]
struct Hand {
    shards: Vec<Shard>,
    sockets: Vec<(ShardId, Socket)>,
}

/// A core for each worker, from the process's affinity mask. A CPU quota lowers their number.
fn cores(shards: usize) -> Vec<Option<CoreId>> {
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(shards);
    let allowed = core_affinity::get_core_ids().unwrap_or_default();
    (0..workers).map(|worker| allowed.get(worker).copied()).collect()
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
