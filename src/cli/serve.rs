//! `muster serve`

use std::pin::pin;
use std::time::Instant;

use tokio::task::spawn_blocking;

use super::ConfigFile;
use crate::config::Config;
use crate::node::Node;
use crate::runtime::tokio_runtime;
use crate::standby::{self, Standby};
use crate::store::Ended;

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigFile,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load()?;
        let runtime = tokio_runtime()?;
        let served = runtime.block_on(serve(config));
        // A standby has nothing to finish.
        runtime.shutdown_background();
        served
    }
}

/// A node of a cluster stands by again whenever it loses its lease.
async fn serve(config: Config) -> anyhow::Result<()> {
    let mut stop = pin!(asked_to_stop());
    let mut reached = 0;
    let group =
        config.cluster.as_ref().map(|cluster| standby::enter(&config, cluster)).transpose()?;
    loop {
        let (started, own, group) = (Instant::now(), config.clone(), group.clone());
        let starting = spawn_blocking(move || match group {
            Some(group) => Standby::new(group, reached).wait(&own),
            None => Node::start(own),
        });
        let node = tokio::select! {
            signal = &mut stop => return Ok(signal?),
            node = starting => node??,
        };
        announce(&node, &config, started);
        tokio::select! {
            signal = &mut stop => return signal.map_err(Into::into).and(node.stop()),
            () = node.failed() => {}
        }
        let Some((why, holder)) = node.holder().and_then(|holder| Some((holder.ended()?, holder)))
        else {
            return node.stop();
        };
        tracing::error!(%why, "no longer the active node");
        reached = if matches!(why, Ended::Rewound(_)) { holder.position() } else { 0 };
    }
}

fn announce(node: &Node, Config { rules, server, .. }: &Config, started: Instant) {
    for shard in rules.shards() {
        let (queue, region) = (&rules.queue_of(shard).name, &rules.region_of(shard).name);
        tracing::info!(queue, region, quic = %node.quic_address(shard), "shard open");
    }
    let (http, data_dir) = (node.http_address(), &server.data_dir);
    tracing::info!(%http, ?data_dir, startup = ?started.elapsed(), "serving");
}

#[cfg(unix)]
async fn asked_to_stop() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        interrupt = tokio::signal::ctrl_c() => interrupt,
        _ = terminate.recv() => Ok(()),
    }
}

#[cfg(not(unix))]
use tokio::signal::ctrl_c as asked_to_stop;
