//! `muster beacon`

use std::net::SocketAddr;

use anyhow::Context;

use crate::door::probe;

#[derive(clap::Args)]
pub struct Beacon {
    /// The UDP address to answer on. Players need a public one, such as 0.0.0.0:7439
    #[arg(long, default_value = "127.0.0.1:7439", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// Probes answered each second for one sender
    #[arg(long, default_value_t = probe::DEFAULT_PER_SECOND, value_name = "N")]
    per_second: u32,
}

impl Beacon {
    pub fn run(self) -> anyhow::Result<()> {
        let beacon = probe::Beacon::bind(self.listen)
            .with_context(|| format!("cannot listen on UDP {}", self.listen))?;
        tracing::info!(udp = %beacon.address()?, "answering probes");
        Err(beacon.run(self.per_second).into())
    }
}
