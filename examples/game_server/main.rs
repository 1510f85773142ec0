//! Runs the game in `arena.rs` as a registered server. `docs/game-servers.md` shows how.

mod arena;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use muster::client::{Client, GameServer, Options, Slots};
use tokio::net::TcpListener;

/// An example game server. Its token comes from MUSTER_TOKEN. Ctrl-C drains it.
#[derive(Parser)]
struct Flags {
    /// The node, as host:port
    #[arg(long, default_value = "localhost:7440")]
    node: String,
    /// The node's certificate
    #[arg(long, value_name = "FILE", default_value = "muster-data/certificate.pem")]
    trust: PathBuf,
    /// Where players connect
    #[arg(long, default_value = "127.0.0.1:7777")]
    listen: SocketAddr,
    /// Its data centre, if the node has any
    #[arg(long)]
    datacenter: Option<String>,
    /// Matches at once
    #[arg(long, default_value_t = 16)]
    slots: u32,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Flags { node, trust, listen, datacenter, slots } = Flags::parse();
    let token = std::env::var("MUSTER_TOKEN").context("set MUSTER_TOKEN to a server's token")?;
    let pem = std::fs::read(&trust).with_context(|| format!("cannot read {}", trust.display()))?;
    let client = Client::connect(Options::new(node).trusting(pem), token).await?;

    let listener = TcpListener::bind(listen).await?;
    let address = listener.local_addr()?.to_string();
    let slots = Slots { datacenter, address: address.clone(), count: slots };
    let registration = GameServer::register(client, slots).await?;
    println!("hosting matches at {address}");
    arena::serve(registration, listener, tokio::signal::ctrl_c()).await
}
