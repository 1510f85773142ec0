//! `muster demo`: a throwaway node, the example game server, and simulated players who use both.

#[path = "../../../examples/game_server/arena.rs"]
mod arena;
mod commentary;
mod players;

use std::io::Write;
use std::net::Ipv4Addr;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::net::TcpListener;

use crate::client::sim::Target;
use crate::client::{GameServer, Slots};
use crate::config::Config;
use crate::model::{Caller, Role};
use crate::node::Node;
use crate::runtime::tokio_runtime;
use commentary::{Commentary, FAINT, STRONG};

const CONFIG: &str = r#"
    server.listen = "127.0.0.1:0"
    fleet.provisioner = "servers"
    region.europe.datacenters = ["frankfurt", "london", "madrid"]
    # So small a crowd would wait a minute for a fairer match, at the default price.
    queue.duel = { teams = 2, team_size = 1, ready_check = "10s", rating_band = { wait_price = 30, max = 400 } }
    queue.ranked = { teams = 2, team_size = 5, ready_check = "10s", rating_band = { wait_price = 30, max = 400 } }"#;
/// Parties in each queue, solo players included: about a match a second, slow enough to read.
const CROWDS: [usize; 2] = [12, 60];
/// On each data centre's server. Any one of them could host the whole crowd.
const SLOTS: u32 = 20;
/// The secret goes with the demo, so the link need only outlast it.
const LINK_LIFE: Duration = Duration::from_hours(24 * 7);

#[derive(clap::Args)]
pub struct Demo {
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

impl Demo {
    pub fn run(self) -> anyhow::Result<()> {
        let folder = tempfile::Builder::new().prefix("muster-demo-").tempdir()?;
        let mut config = Config::parse(CONFIG)?;
        config.server.data_dir = folder.path().to_owned();
        let node = Node::start(config.clone())?;
        let shards = config.rules.shards().map(|shard| node.quic_address(shard)).collect();
        let target = Target::new(&config, node.http_address(), shards, "localhost".into())?;
        let runtime = tokio_runtime()?;
        let outcome = runtime.block_on(demo(&target, self.duration.unwrap_or(Duration::MAX)));
        node.stop().and(outcome)
    }
}

async fn demo(target: &Target, duration: Duration) -> anyhow::Result<()> {
    let mut out = anstream::stdout();
    writeln!(out, "{STRONG}Muster{STRONG:#} is running at http://{}", target.http)?;
    // A browser sends no fragment to any server, so the token reaches no log and no referrer.
    let token = target.secret.sign(&Caller::new(Role::Operator, "demo"), LINK_LIFE);
    writeln!(out, "Open its dashboard: http://{}/dashboard/#token={token}\n", target.http)?;
    writeln!(
        out,
        "Simulated players queue for `duel` (1v1) and `ranked` (5v5), answer ready checks,"
    )?;
    writeln!(out, "and show their join tokens to a game server in one of three data centres.")?;
    writeln!(
        out,
        "{FAINT}Numbers are ratings, and + joins a party. Ctrl-C ends the demo.{FAINT:#}\n"
    )?;

    let backend = target.connect(Role::Backend, "demo").await?;
    let servers = target.rules.datacenters.iter().map(|site| host(target, &site.name));
    let parties = target.rules.queues.iter().zip(CROWDS).flat_map(|(queue, parties)| {
        let backend = &backend;
        (0..parties).map(move |number| players::live(target, backend, queue, number))
    });
    let mut commentary = Commentary::new(backend.clone());
    tokio::select! {
        failed = try_join_all(servers) => drop(failed?),
        failed = try_join_all(parties) => drop(failed?),
        // It ends if the output is closed, as by `head`.
        ended = commentary.follow(&mut out) => return ended,
        () = tokio::time::sleep(duration) => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    Ok(writeln!(out, "\n{}", commentary.summary())?)
}

async fn host(target: &Target, datacenter: &str) -> anyhow::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let client = target.connect(Role::Server, &format!("{datacenter}-1")).await?;
    let address = listener.local_addr()?.to_string();
    let slots = Slots { datacenter: Some(datacenter.into()), address, count: SLOTS };
    let registration = GameServer::register(client, slots).await?;
    arena::serve(registration, listener, std::future::pending::<()>()).await
}
