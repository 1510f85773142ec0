//! `muster serve`

use std::time::Instant;

use super::ConfigFile;
use crate::node::{Node, tokio_runtime};

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigFile,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<()> {
        let (config, started) = (self.config.load()?, Instant::now());
        let (rules, data_dir) = (config.rules.clone(), config.server.data_dir.clone());
        let node = Node::start(config)?;
        for shard in rules.shards() {
            let (queue, region) = (&rules.queue_of(shard).name, &rules.region_of(shard).name);
            tracing::info!(queue, region, quic = %node.quic_address(shard), "shard open");
        }
        tracing::info!(http = %node.http_address(), ?data_dir, startup = ?started.elapsed(), "serving");

        tokio_runtime()?.block_on(async {
            tokio::select! {
                signal = asked_to_stop() => signal,
                () = node.failed() => Ok(()),
            }
        })?;
        node.stop()
    }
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
