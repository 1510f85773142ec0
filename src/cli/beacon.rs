//! `muster beacon`

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;

use crate::config::Tls;
use crate::door::{http, probe, tcp, tls_from};
use crate::runtime::tokio_runtime;

/// A probe over WebSocket holds its connection for well under a second.
const MAX_CONNECTIONS: usize = 10_000;

#[derive(clap::Args)]
pub struct Beacon {
    /// IP:PORT for UDP and WebSocket. Players need a public one, such as 0.0.0.0:7439
    #[arg(long, default_value = "127.0.0.1:7439", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// UDP probes answered each second for one sender
    #[arg(long, default_value_t = probe::DEFAULT_PER_SECOND, value_name = "N")]
    per_second: u32,
    /// A PEM certificate for WebSocket probes. A page served over HTTPS needs one
    #[arg(long, value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,
    /// That certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
}

impl Beacon {
    pub fn run(self) -> anyhow::Result<()> {
        let tls = self.certificate.zip(self.key).map(|(certificate, key)| Tls { certificate, key });
        let port = tcp::Port::bind(self.listen, tls.map(tls_from).transpose()?, MAX_CONNECTIONS)
            .with_context(|| format!("cannot listen on TCP {}", self.listen))?;
        let address = port.address()?;
        let beacon = probe::Beacon::bind(address)
            .with_context(|| format!("cannot listen on UDP {address}"))?;
        tracing::info!(%address, "answering probes");

        // Handshakes have their own thread, so that they add nothing to a UDP round trip.
        let runtime = tokio_runtime()?;
        std::thread::spawn(move || {
            runtime.block_on(port.serve(http::probe_router(), std::future::pending()))
        });
        Err(beacon.run(self.per_second).into())
    }
}
