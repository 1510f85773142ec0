//! A standby's TCP port. It is healthy, and sends every other caller on to the next address.

use std::net::SocketAddr;
use std::thread::JoinHandle;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use tokio::sync::oneshot;

use super::Origins;
use crate::config::Server;
use crate::door::{tcp, tls_config};
use crate::wire::Code;

/// About as long as a takeover has left to go, by the time that a caller has tried every address.
const RETRY: Duration = Duration::from_millis(500);

/// Dropping it frees the port.
pub struct StandbyDoor {
    address: SocketAddr,
    serving: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl StandbyDoor {
    pub fn open(server: &Server) -> anyhow::Result<Self> {
        let port = tcp::Port::of(server, tls_config(server)?)?;
        let refusal =
            async || Code::Unavailable.because("this node is a standby").retry_after(RETRY);
        let router = Router::new().route("/healthz", get(async || "ok\n")).fallback(refusal);
        let router = router.layer(Origins::new(&server.allowed_origins).cors());
        let (address, (close, closed)) = (port.address()?, oneshot::channel());
        let runtime = crate::runtime::tokio_runtime()?;
        let serve = async move {
            tokio::select! {
                Err(error) = port.serve(router, std::future::pending()) => tracing::error!(%error, "cannot serve HTTP"),
                _ = closed => {}
            }
        };
        let thread = std::thread::Builder::new().name("standby".into());
        Ok(Self { address, serving: Some((close, thread.spawn(move || runtime.block_on(serve))?)) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for StandbyDoor {
    fn drop(&mut self) {
        if let Some((close, thread)) = self.serving.take() {
            drop(close);
            thread.join().ok();
        }
    }
}
