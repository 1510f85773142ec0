//! `muster serve`

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;

use super::ConfigFile;
use super::signals::{Signals, Wish};
use crate::config::Config;
use crate::node::{Node, Standby};
use crate::runtime::tokio_runtime;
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
    let mut signals = Signals::listen()?;
    // A standby carries on with ready checks at once, so waiting for them would only hold up joins.
    let patience =
        if config.cluster.is_some() { Duration::ZERO } else { config.server.drain_timeout };
    let mut reached = 0;
    let group =
        config.cluster.as_ref().map(|cluster| Standby::enter(&config, cluster)).transpose()?;
    loop {
        let (started, own, group) = (Instant::now(), config.latest(), group.clone());
        let mut starting = spawn_blocking(move || match group {
            Some(group) => Standby::new(group, reached).wait(&own),
            None => Node::start(own),
        });
        let node = loop {
            tokio::select! {
                wish = signals.next() => match wish {
                    Wish::Reload => reload_ahead(&config),
                    Wish::Stop => return Ok(()),
                },
                node = &mut starting => break node??,
            }
        };
        announce(&node, &config, started);
        if attend(&node, &config, &mut signals).await {
            node.drain(patience).await;
            return node.stop();
        }
        // Any thread may be the first to trip over a successor's work, before the holder has heard.
        let Some(holder) = node.holder().filter(|holder| holder.term.overdue().is_some()) else {
            return node.stop();
        };
        let failure = node.stop().err().map(|error| format!("{error:#}"));
        let why = holder.ended().filter(|&why| why != Ended::Stopping);
        tracing::error!(
            why = why.map(|why| why.to_string()).or(failure),
            "no longer the active node"
        );
        reached = if matches!(why, Some(Ended::Rewound(_))) { holder.position() } else { 0 };
    }
}

/// Reloads the node when asked. Returns whether it was asked to stop, if it did not fail first.
async fn attend(node: &Node, config: &Config, signals: &mut Signals) -> bool {
    // A signal may have come too late for the start.
    let mut wanted = !Arc::ptr_eq(&node.rules(), &config.source.rules());
    loop {
        if wanted {
            // The outcome is logged.
            node.reload("SIGHUP").await.ok();
        }
        wanted = tokio::select! {
            wish = signals.next() => match wish {
                Wish::Reload => true,
                Wish::Stop => return true,
            },
            () = node.failed() => return false,
        };
    }
}

/// Reads the rules that a standby will take over with.
fn reload_ahead(config: &Config) {
    match config.source.reread() {
        Ok(rules) => {
            config.source.adopt(rules);
            tracing::info!(by = "SIGHUP", "reloaded");
        }
        Err(problem) => tracing::error!(by = "SIGHUP", cause = problem.detail, "reload refused"),
    }
}

fn announce(node: &Node, Config { server, .. }: &Config, started: Instant) {
    let rules = node.rules();
    for shard in rules.shards() {
        let (queue, region) = (&rules.queue_of(shard).name, &rules.region_of(shard).name);
        tracing::info!(queue, region, quic = %node.quic_address(shard), "shard open");
    }
    let (http, data_dir) = (node.http_address(), &server.data_dir);
    tracing::info!(%http, ?data_dir, startup = ?started.elapsed(), "serving");
}
