//! Puts a node together: recovers it, opens its ports, and starts its threads.

mod kit;
mod standby;
mod threads;
mod workers;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use standby::Standby;

use crate::config::Config;
use crate::door::{self, Reception, Reloaded, Reloader, http, tcp};
use crate::engine::Recovery;
use crate::fleet;
use crate::model::{Date, Rules, ShardId};
use crate::runtime::{Hub, tokio_runtime};
use crate::store::valkey::Holder;
use crate::store::{self, Folder, Opened, Retention};
use crate::wire::Problem;
use kit::Kit;
use threads::Threads;
use workers::Crew;

/// Closing a QUIC connection drops what it has yet to send, so the last answers get this long.
const LAST_ANSWERS: Duration = Duration::from_millis(50);
/// The least log between two checkpoints. Recovery reads this many segments in about a second.
const CHECKPOINT_SEGMENTS: u64 = 10;

/// A running node. Dropping it stops it.
pub struct Node {
    threads: Threads,
    reception: Arc<Reception>,
    reloader: Arc<Reloader>,
    http_address: SocketAddr,
    quic_addresses: Vec<SocketAddr>,
}

impl Node {
    /// A node of no cluster. Returns once the journal is recovered and every port is open.
    pub fn start(config: Config) -> anyhow::Result<Self> {
        let folder = Folder::lock(&config.server.data_dir)?;
        let (kit, mut recovery) = (Kit::new(&config, None)?, kit::recovery(&config, 0)?);
        let opened = store::open(folder, &mut recovery)?;
        Self::resume(config, kit, (opened, recovery), None)
    }

    /// Goes on from a journal that has been read. In a cluster, `holder` has its lease.
    fn resume(
        config: Config,
        kit: Kit,
        (mut opened, mut recovery): (Opened, Recovery),
        holder: Option<Arc<Holder>>,
    ) -> anyhow::Result<Self> {
        let Config { source, server, rules, .. } = config;
        let players =
            kit.players.open(Arc::clone(&rules), opened.log(), opened.appender.position())?;
        let position = players.position();
        opened.appender.skip_to(position)?;
        let (unsaved, bytes) = (players.saved(), u64::from(server.event_log_mb) << 20);
        opened.checkpointer.min_segments = CHECKPOINT_SEGMENTS;
        opened.checkpointer.retention = Some(Retention { unsaved, bytes });
        recovery.set_date(Date::default() + SystemTime::UNIX_EPOCH.elapsed()?, opened.clock);
        let (directory, shards) = recovery.finish(opened.clock)?;

        let (mut crew, (order_sent, orders)) =
            (Crew::new(shards.len())?, tokio::sync::mpsc::unbounded_channel());
        let hub =
            Hub::new(rules, directory, (opened.clock, position), holder, &crew.polls(), order_sent);
        let hub = Arc::new(hub?);
        let mut threads = Threads::new(Arc::clone(&hub));
        let port = tcp::Port::of(&server, kit.tls)?;
        let http_address = port.address()?;
        let quic_addresses = shards.into_iter().map(|shard| crew.deal(shard, &hub, &server));
        let quic_addresses = quic_addresses.collect::<Result<Vec<_>, _>>()?;
        let catalog = door::catalog(&hub, &quic_addresses);
        let reception = Arc::new(Reception::new(kit.auth, server.rate_limit, catalog).under(&hub));

        let gate = crew.start(&mut threads, &reception, &kit.quic, server.max_connections)?;
        #[cfg(feature = "kafka")]
        if let Some(kafka) = config.kafka {
            let group = config.cluster.map(|cluster| cluster.group);
            let publisher = crate::runtime::Publisher::open(kafka, group, opened.log(), position)?;
            threads.spawn("kafka", move |hub| {
                publisher.run(hub);
                Ok(())
            })?;
        }
        threads.spawn_services(opened, players)?;
        if let Some(provider) = kit.provider {
            threads.spawn("fleet", move |hub| {
                tokio_runtime()?.block_on(fleet::provision(hub, provider, orders));
                Ok(())
            })?;
        }
        let reloader =
            Reloader::new(source, Arc::clone(&hub), Arc::clone(&reception), quic_addresses.clone());
        let reloader = Arc::new(reloader);
        let context = http::Context {
            hub,
            reception: Arc::clone(&reception),
            reloader: Arc::clone(&reloader),
            gate: Arc::new(gate),
            origins: http::Origins::new(&server.allowed_origins),
            proxied: server.tls_proxy,
        };
        threads.spawn("http", |_| Ok(tokio_runtime()?.block_on(http::serve(port, context))?))?;
        Ok(Self { threads, reception, reloader, http_address, quic_addresses })
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.threads.hub.rules()
    }

    pub fn http_address(&self) -> SocketAddr {
        self.http_address
    }

    pub fn quic_address(&self, shard: ShardId) -> SocketAddr {
        self.quic_addresses[shard.index()]
    }

    /// Follows the configuration file as it is now, or says why not. `by` goes in the log.
    pub async fn reload(&self, by: &str) -> Result<Reloaded, Problem> {
        self.reloader.reload(by).await
    }

    /// Readies the node for [`Self::stop`]. Joins are refused, and ready checks and allocations get
    /// `patience` to finish. Then the doors take no more, and all that they took is made durable
    /// and answered.
    pub async fn drain(&self, patience: Duration) {
        tracing::info!("draining");
        self.threads.hub.finish_matches(patience).await;
        self.reception.close();
        self.threads.hub.come_to_rest().await;
        tokio::time::sleep(LAST_ANSWERS).await;
        tracing::info!("drained");
    }

    /// Completes if a thread fails. [`Self::stop`] then says why.
    pub async fn failed(&self) {
        self.threads.hub.stopped().await;
    }

    /// The holder of its group's lease, if it is in a cluster.
    pub fn holder(&self) -> Option<Arc<Holder>> {
        self.threads.hub.holder.clone()
    }

    /// Ends every thread, and returns the first failure among them.
    pub fn stop(mut self) -> anyhow::Result<()> {
        self.threads.join()
    }
}
