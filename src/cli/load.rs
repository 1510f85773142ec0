//! `muster load`

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::ensure;

use super::{ConfigFile, queue_named};
use crate::client::sim::{Plan, Report, Run, Target, Via};
use crate::runtime::tokio_runtime;

#[derive(clap::Args)]
pub struct Load {
    #[command(flatten)]
    config: ConfigFile,
    /// The queue to join
    #[arg(long, value_name = "NAME")]
    queue: String,
    /// The door that players come through
    #[arg(long, value_name = "DOOR", default_value = "gateway")]
    via: Via,
    /// Joins a second
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    rate: u32,
    /// How long players arrive, after connecting and parking
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Connections to open [default: 2 for gateway, 1000 for quic and websocket, 64 for http]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    connections: Option<u32>,
    /// Tickets to park first, too far apart in rating to match
    #[arg(long, value_name = "N", default_value_t = 0)]
    waiting: usize,
    /// Import the ratings of this many parties first, then queue them in turn with no ratings
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=50_000_000))]
    returning: Option<u32>,
    /// How long each match is played before its result
    #[arg(long, default_value = "0s", value_parser = humantime::parse_duration)]
    play: Duration,
    /// The `listen` address of another node of the group, for QUIC to fail over to
    #[arg(long, value_name = "ADDRESS")]
    standby: Vec<SocketAddr>,
    /// A name on the node's certificate
    #[arg(long, value_name = "NAME", default_value = "localhost")]
    server_name: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Load {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load()?;
        let queue = queue_named(&config.rules, &self.queue)?;
        ensure!(
            self.returning.is_none() || self.via != Via::Quic,
            "`--returning` needs a backend's door: `--via gateway` or `--via http`"
        );
        let server = &config.server;
        ensure!(server.listen.port() != 0, "`listen` has port 0, so the node's port is unknown");
        let shards = config.rules.shards().map(|shard| server.shard_address(shard.index()));
        let shards = shards.map(reachable).collect();
        let target = Target::new(&config, reachable(server.listen), shards, self.server_name)?;
        let target = Target { standbys: self.standby, ..target };
        let plan = Plan {
            queue,
            via: self.via,
            rate: self.rate.into(),
            duration: self.duration,
            connections: self.connections.map(|count| count as usize),
            waiting: self.waiting,
            returning: self.returning.map(|parties| parties as usize),
            play_time: self.play,
        };

        // One thread, to leave the other cores to the node.
        let runtime = tokio_runtime()?;
        let (report, outcome) = runtime.block_on(load(&target, plan))?;
        let text = if self.json { serde_json::to_string(&report)? } else { report.to_string() };
        writeln!(std::io::stdout(), "{text}")?;
        outcome?;
        let Report { lost, double_matched, .. } = report;
        ensure!(lost + double_matched == 0, "{lost} lost and {double_matched} matched twice");
        Ok(())
    }
}

/// Once connected, a run always cleans up and reports, even if it was cut short.
async fn load(target: &Target, plan: Plan) -> anyhow::Result<(Report, anyhow::Result<()>)> {
    let mut run = Run::connect(target, plan).await?;
    eprintln!("connected");
    let phases = async {
        run.park().await?;
        eprintln!("parked");
        eprintln!("running");
        run.arrive().await
    };
    let outcome = tokio::select! {
        outcome = phases => outcome,
        _ = tokio::signal::ctrl_c() => Ok(()),
    };
    eprintln!("finishing");
    Ok((run.finish().await, outcome))
}

/// A node that listens on every address is reached on loopback.
fn reachable(listen: SocketAddr) -> SocketAddr {
    let ip = match listen.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, listen.port())
}
