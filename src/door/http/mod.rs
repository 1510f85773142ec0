//! The HTTP door: the same commands as JSON, and the routes that an operator watches.

mod extract;
mod parties;
mod players;
mod problem;
mod routes;
mod servers;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use hyper_util::rt::TokioTimer;

use super::Reception;
use crate::runtime::Hub;

/// For a request's head, and again for its body. It also ends an idle connection.
const READ_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Context {
    hub: Arc<Hub>,
    reception: Arc<Reception>,
}

/// Serves until the node stops.
pub async fn serve(
    listener: TcpListener,
    tls: Option<rustls::ServerConfig>,
    hub: Arc<Hub>,
    reception: Arc<Reception>,
) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    let service = routes::router(Context { hub: Arc::clone(&hub), reception }).into_make_service();
    let mut server = axum_server::from_tcp(listener)?
        .http1_only()
        .acceptor(axum_server::accept::NoDelayAcceptor);
    server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(READ_DEADLINE);
    let serving = async {
        match tls.map(|tls| RustlsAcceptor::new(RustlsConfig::from_config(Arc::new(tls)))) {
            Some(tls) => server.map(|plain| tls.acceptor(plain)).serve(service).await,
            None => server.serve(service).await,
        }
    };
    tokio::select! {
        served = serving => served,
        () = hub.stopped() => Ok(()),
    }
}
