//! `muster load`

use std::fmt::Display;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::ensure;
use serde::Serialize;

use super::{ConfigFile, queue_named};
use crate::client::Error;
use crate::client::sim::{Plan, Report, Run, Target, Via};
use crate::config::Server;
use crate::door::certificate_path;
use crate::runtime::tokio_runtime;

#[derive(clap::Args)]
pub struct Load {
    #[command(flatten)]
    config: ConfigFile,
    /// A queue to join. Repeat it to spread over several [default: every queue]
    #[arg(long, value_name = "NAME")]
    queue: Vec<String>,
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
    /// Store ratings for this many parties first, then queue them in turn on those ratings
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=50_000_000))]
    returning: Option<u32>,
    /// How long each match is played before its result
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    play: Duration,
    /// The share of tickets that are cancelled within a tick, from 0 to 1
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, value_parser = share)]
    cancel: f64,
    /// The share of tickets that decline a ready check, from 0 to 1
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, value_parser = share)]
    decline: f64,
    /// Time at the end to cancel what is unmatched. A ticket with no outcome by then is lost
    #[arg(long, value_name = "DURATION", default_value = "4s", value_parser = humantime::parse_duration)]
    wind_down: Duration,
    /// Print a line of figures this often, while players arrive
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    progress: Option<Duration>,
    /// The `listen` address of another node of the group, for QUIC to fail over to
    #[arg(long, value_name = "ADDRESS")]
    standby: Vec<SocketAddr>,
    /// A name on the node's certificate
    #[arg(long, value_name = "NAME", default_value = "localhost")]
    server_name: String,
    /// Print one JSON object, and one for each line of progress
    #[arg(long)]
    json: bool,
}

impl Load {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load()?;
        let named = self.queue.iter().map(|name| queue_named(&config.rules, name));
        let mut queues = named.collect::<Result<Vec<_>, _>>()?;
        if queues.is_empty() {
            queues.extend(0..config.rules.queues.len());
        }
        ensure!(self.returning.is_none() || queues.len() == 1, "`--returning` needs one `--queue`");
        ensure!(
            self.returning.is_none() || !matches!(self.via, Via::Quic | Via::Websocket),
            "`--returning` needs a backend's door: `--via gateway` or `--via http`"
        );
        let server = &config.server;
        ensure!(server.listen.port() != 0, "`listen` has port 0, so the node's port is unknown");
        let shards = config.rules.shards().map(|shard| server.shard_address(shard.index()));
        let shards = shards.map(reachable).collect();
        let target = Target::new(&config, reachable(server.listen), shards, self.server_name)?;
        let target = Target { standbys: self.standby, ..target };
        let plan = Plan {
            queues,
            via: self.via,
            rate: self.rate.into(),
            duration: self.duration,
            connections: self.connections.map(|count| count as usize),
            waiting: self.waiting,
            returning: self.returning.map(|parties| parties as usize),
            play_time: self.play,
            cancels: self.cancel,
            declines: self.decline,
            wind_down: self.wind_down,
        };

        // One thread, to leave the other cores to the node.
        let runtime = tokio_runtime()?;
        let period = self.progress.unwrap_or(Duration::MAX);
        let loaded = runtime.block_on(load(&target, plan, period, self.json));
        let (report, outcome) = loaded.map_err(|error| blame_certificate(error, server))?;
        print(&report, self.json)?;
        outcome?;
        let Report { lost, double_matched, .. } = report;
        ensure!(lost + double_matched == 0, "{lost} lost and {double_matched} matched twice");
        Ok(())
    }
}

/// Once connected, a run always cleans up and reports, even if it was cut short.
async fn load(
    target: &Target,
    plan: Plan,
    period: Duration,
    json: bool,
) -> anyhow::Result<(Report, anyhow::Result<()>)> {
    let mut run = Run::connect(target, plan).await?;
    eprintln!("connected");
    let phases = async {
        run.park().await?;
        eprintln!("parked");
        eprintln!("running");
        run.arrive(period, |progress| print(&progress, json)).await
    };
    let outcome = tokio::select! {
        outcome = phases => outcome,
        _ = tokio::signal::ctrl_c() => Ok(()),
    };
    eprintln!("finishing");
    Ok((run.finish().await, outcome))
}

/// The usual cause is another node's data directory, which the TLS library cannot know.
fn blame_certificate(error: anyhow::Error, server: &Server) -> anyhow::Error {
    if !matches!(error.downcast_ref(), Some(Error::Tls(_))) {
        return error;
    }
    let (address, path) = (server.listen, certificate_path(server));
    error.context(format!("cannot verify the node at {address} with {}", path.display()))
}

fn print(figures: &(impl Display + Serialize), json: bool) -> io::Result<()> {
    let text = if json { serde_json::to_string(figures)? } else { figures.to_string() };
    writeln!(io::stdout(), "{text}")
}

fn share(text: &str) -> anyhow::Result<f64> {
    let share = text.parse()?;
    ensure!((0.0..=1.0).contains(&share), "a share is from 0 to 1, such as 0.05");
    Ok(share)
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
