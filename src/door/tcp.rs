//! The TCP port: TLS, HTTP/1.1, and a bound on connections and on how long each may dawdle.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tower::Service;

use super::session::HELLO_DEADLINE;
use crate::config::Server;
use crate::wire::{Code, Problem};

/// For a request's head, and again for its body. It also ends an idle connection.
pub(super) const READ_DEADLINE: Duration = Duration::from_secs(30);
/// Bytes in a request's head. A large token and a browser's cookies fit.
const MAX_HEAD: usize = 32 << 10;
/// A head is read up to this size, so that it can be refused with a problem. Beyond it, hyper gives
/// its own answer, which has no body.
const MAX_READ_HEAD: usize = 128 << 10;
/// Connections that the system holds until they are accepted, when many players return at once.
const BACKLOG: i32 = 4096;
/// Connections over the limit that are told so at one time. Any more are only closed.
const REFUSALS: usize = 64;
/// Open files that connections may not take, so that the journal can always open its own.
const RESERVED_FILES: u64 = 2048;
/// How long the last answers may take to go out, when the node stops.
const LINGER: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(1);

pub(super) type Stream = Either<TcpStream, TlsStream<TcpStream>>;

/// A connection's place under the limit. Each of its requests has one as an extension.
pub(super) type Permit = Arc<OwnedSemaphorePermit>;

pub struct Port {
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    max_connections: usize,
}

impl Port {
    /// A node's port, which uses `tls` only if the certificate is the studio's own.
    pub fn of(server: &Server, tls: rustls::ServerConfig) -> anyhow::Result<Self> {
        Self::bind(server.listen, server.tls.is_some().then_some(tls), server.max_connections)
            .with_context(|| format!("cannot listen on TCP {}", server.listen))
    }

    /// It raises the process's limit of open files, and takes fewer connections if that is low.
    pub fn bind(
        address: SocketAddr,
        tls: Option<rustls::ServerConfig>,
        max_connections: usize,
    ) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        SockRef::from(&listener).listen(BACKLOG)?;
        let files = rlimit::increase_nofile_limit(max_connections as u64 + RESERVED_FILES)?;
        let spare = files - RESERVED_FILES.min(files / 2);
        let tls = tls.map(|mut tls| {
            tls.alpn_protocols = vec![b"http/1.1".to_vec()];
            TlsAcceptor::from(Arc::new(tls))
        });
        Ok(Self { listener, tls, max_connections: max_connections.min(spare as usize) })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until `end`, and then for as long as answers take to go out.
    pub async fn serve(self, router: Router, end: impl Future<Output = ()>) -> io::Result<()> {
        let (ending, watchers) = watch::channel(());
        tokio::select! {
            served = self.accept(router, watchers) => served?,
            () = end => {}
        }
        ending.send_replace(());
        timeout(LINGER, ending.closed()).await.ok();
        Ok(())
    }

    async fn accept(self, router: Router, ending: watch::Receiver<()>) -> io::Result<()> {
        let listener = TcpListener::from_std(self.listener)?;
        let refusal = Router::new().fallback(async || {
            Code::Overloaded.because("the node has too many connections").retry_after(RETRY)
        });
        let [welcome, refused] =
            [self.max_connections, REFUSALS].map(|n| Arc::new(Semaphore::new(n)));
        loop {
            let socket = match listener.accept().await {
                Ok((socket, _)) => socket,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(RETRY).await;
                    continue;
                }
            };
            let (tls, ending) = (self.tls.clone(), ending.clone());
            if let Ok(permit) = Arc::clone(&welcome).try_acquire_owned() {
                tokio::spawn(converse(socket, tls, permit, router.clone(), true, ending));
            } else if let Ok(permit) = Arc::clone(&refused).try_acquire_owned() {
                tokio::spawn(converse(socket, tls, permit, refusal.clone(), false, ending));
            }
        }
    }
}

/// An error is the client's own affair, and ends only its connection.
async fn converse(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    permit: OwnedSemaphorePermit,
    router: Router,
    keep_alive: bool,
    mut ending: watch::Receiver<()>,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let address = socket.peer_addr()?.ip();
    // Drops a client that has stopped reading.
    #[cfg(target_os = "linux")]
    SockRef::from(&socket).set_tcp_user_timeout(Some(READ_DEADLINE))?;
    let stream: Stream = match tls {
        Some(tls) => Either::Right(timeout(HELLO_DEADLINE, tls.accept(socket)).await??),
        None => Either::Left(socket),
    };
    let permit: Permit = Arc::new(permit);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(Arc::clone(&permit));
        request.extensions_mut().insert(address);
        let served = check_head(&request).map(|()| router.clone().call(request));
        async move {
            match served {
                Ok(response) => response.await,
                Err(problem) => Ok(problem.into_response()),
            }
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(READ_DEADLINE);
    http.max_buf_size(MAX_READ_HEAD).keep_alive(keep_alive);
    let mut served = pin!(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
    tokio::select! {
        biased;
        served = &mut served => return served.map_err(io::Error::other),
        _ = ending.changed() => served.as_mut().graceful_shutdown(),
    }
    served.await.map_err(io::Error::other)
}

fn check_head(request: &Request<Incoming>) -> Result<(), Problem> {
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    let fields = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len());
    if target + fields.sum::<usize>() <= MAX_HEAD {
        return Ok(());
    }
    let detail = format!("the path and headers may have at most {MAX_HEAD} bytes together");
    Err(Code::HeadersTooLarge.because(detail))
}

/// Takes a connection back from HTTP, with the bytes that were read past its last request.
pub(super) async fn reclaim(upgrade: OnUpgrade) -> Option<(Stream, Vec<u8>)> {
    let parts = upgrade.await.ok()?.downcast::<TokioIo<Stream>>().ok()?;
    Some((parts.io.into_inner(), parts.read_buf.to_vec()))
}
