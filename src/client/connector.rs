//! Finds a node and opens a verified, authenticated stream to it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use futures_util::stream::{FuturesUnordered, StreamExt};
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ConnectionError, Endpoint, EndpointConfig, TokioRuntime, TransportConfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{sleep, timeout};

use super::Error;
use super::stream::Stream;
use crate::wire;

/// A third of the silence after which a node drops a connection, so two may be lost.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// The node's own limit. QUIC applies the lower of the two to both ends.
const IDLE_TIMEOUT_MS: u32 = 15_000;
/// Above any latency that a game is played at. It sets the first retransmission.
const INITIAL_RTT: Duration = Duration::from_millis(100);
/// Time for a handshake whose first packet is lost three times.
const ATTEMPT: Duration = Duration::from_secs(4);
/// The head start that each address has over the next, as RFC 8305 advises.
const STAGGER: Duration = Duration::from_millis(250);
/// The first and the longest pause between attempts. Each is cut short at random, so that the
/// clients of a restarted node do not return together.
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(2));
/// Handshakes that the links of one connector run at once: enough to keep a node's core busy.
pub(super) const HANDSHAKES: usize = 32;
/// Holds the notices of a large round. The system may grant less.
const SOCKET_BUFFER: usize = 4 << 20;
/// How long a closing packet is given to leave.
const FAREWELL: Duration = Duration::from_millis(250);

/// Where the nodes are, and how long to try them.
#[derive(Clone, Debug)]
pub struct Options {
    /// Each is `host:port`. In a cluster they are the nodes of one group, of which only the active
    /// one accepts a connection.
    pub addresses: Vec<String>,
    /// The name that the node's certificate must bear, if it is not the address's host.
    pub server_name: Option<String>,
    pub trust: Trust,
    /// How long the first connection may take.
    pub connect_timeout: Duration,
    /// How long to try after a connection is lost.
    pub reconnect_timeout: Duration,
    /// Tickets that a link has room for at the start. A gateway sets it to avoid a pause when
    /// that table grows.
    pub expected_tickets: usize,
}

/// Whose word to take for a node's identity.
#[derive(Clone, Debug)]
pub enum Trust {
    /// The operating system's certificate authorities.
    Platform,
    /// Only these certificates, as PEM text.
    Pem(Vec<u8>),
}

/// Opens connections. Its clones, and all their links, share a UDP socket.
#[derive(Clone)]
pub struct Connector(Arc<Shared>);

struct Shared {
    options: Options,
    quic: quinn::ClientConfig,
    /// For IPv4 and for IPv6, each bound when it is first needed.
    endpoints: [OnceCell<Endpoint>; 2],
    handshakes: Semaphore,
    /// The node that last accepted a connection, which is tried first.
    active: ArcSwapOption<SocketAddr>,
}

impl Options {
    pub fn new(address: impl ToString) -> Self {
        Self {
            addresses: vec![address.to_string()],
            server_name: None,
            trust: Trust::Platform,
            connect_timeout: Duration::from_secs(10),
            // A node's default reconnect grace.
            reconnect_timeout: Duration::from_secs(90),
            expected_tickets: 0,
        }
    }

    /// Trusts the certificates in `pem` in place of the platform's.
    pub fn trusting(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { trust: Trust::Pem(pem.into()), ..self }
    }
}

impl Trust {
    pub(super) fn to_tls(&self) -> Result<rustls::ClientConfig, Error> {
        let certificates = match self {
            Self::Platform => rustls_native_certs::load_native_certs().certs,
            Self::Pem(pem) => {
                CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().map_err(Error::tls)?
            }
        };
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        if roots.is_empty() {
            return Err(Error::tls("found no certificate to trust"));
        }
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = rustls::ClientConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions().map_err(Error::tls)?;
        Ok(builder.with_root_certificates(roots).with_no_client_auth())
    }
}

impl Connector {
    pub fn new(options: Options) -> Result<Self, Error> {
        options.addresses.first().ok_or(Error::Address(String::new()))?;
        options.addresses.iter().try_for_each(|address| host_of(address).map(drop))?;
        let quic = quic_config(&options.trust)?;
        let (endpoints, handshakes) = (Default::default(), Semaphore::new(HANDSHAKES));
        Ok(Self(Arc::new(Shared { options, quic, endpoints, handshakes, active: None.into() })))
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// Closes every connection for good, and waits a moment for the nodes to be told.
    pub async fn close(&self) {
        self.0.handshakes.close();
        for endpoint in self.0.endpoints.iter().filter_map(OnceCell::get) {
            endpoint.close(0u8.into(), b"");
            timeout(FAREWELL, endpoint.wait_idle()).await.ok();
        }
    }

    /// Tries again and again for `patience`, unless trying again cannot help.
    pub(super) async fn open(&self, token: &str, patience: Duration) -> Result<Stream, Error> {
        let mut last = Error::unreachable(self.options().addresses.join(", ") + " gave no answer");
        let attempts = async {
            let mut longest = PAUSES.0;
            loop {
                match self.race(token, None).await {
                    Err(error) if error.is_passing() => last = error,
                    settled => return settled,
                }
                longest = PAUSES.1.min(longest * 2);
                pause(longest).await;
            }
        };
        timeout(patience, attempts).await.unwrap_or(Err(last))
    }

    pub(super) async fn reopen(&self, token: &str) -> Result<Stream, Error> {
        pause(PAUSES.0).await;
        self.open(token, self.options().reconnect_timeout).await
    }

    /// Completes if a node other than `silent` accepts a connection, and so has taken over from it.
    pub(super) async fn find_successor(&self, token: &str, silent: SocketAddr) -> Stream {
        loop {
            match self.race(token, Some(silent)).await {
                Ok(stream) => return stream,
                Err(_) => sleep(STAGGER).await,
            }
        }
    }

    /// Tries every address of every node once.
    async fn race(&self, token: &str, except: Option<SocketAddr>) -> Result<Stream, Error> {
        let _turn = self.0.handshakes.acquire().await.map_err(|_| Error::Stopped)?;
        let mut worst = Error::unreachable("no address was found");
        let mut nodes = Vec::new();
        for address in &self.options().addresses {
            let name = self.options().server_name.as_deref().unwrap_or(host_of(address)?);
            match tokio::net::lookup_host(address).await {
                Ok(peers) => nodes.extend(peers.map(|peer| (peer, name))),
                Err(error) => worst = Error::unreachable(format!("{address}: {error}")),
            }
        }
        let active = self.0.active.load().as_deref().copied();
        nodes.retain(|&(peer, _)| Some(peer) != except);
        nodes.sort_by_key(|&(peer, _)| Some(peer) != active);
        let attempt = |((peer, name), turn)| self.attempt(STAGGER * turn, peer, name, token);
        let mut attempts: FuturesUnordered<_> = nodes.into_iter().zip(0..).map(attempt).collect();
        while let Some(outcome) = attempts.next().await {
            match outcome {
                Ok(stream) => {
                    self.0.active.store(Some(Arc::new(stream.peer)));
                    return Ok(stream);
                }
                Err(error) if worst.is_passing() => worst = error,
                Err(_) => {}
            }
        }
        Err(worst)
    }

    async fn attempt(
        &self,
        delay: Duration,
        peer: SocketAddr,
        name: &str,
        token: &str,
    ) -> Result<Stream, Error> {
        if !delay.is_zero() {
            sleep(delay).await;
        }
        let endpoint = &self.0.endpoints[usize::from(peer.is_ipv6())];
        let endpoint = endpoint.get_or_try_init(async || bind(peer)).await;
        let connecting = endpoint
            .map_err(Error::unreachable)?
            .connect_with(self.0.quic.clone(), peer, name)
            .map_err(|error| Error::Address(format!("{peer}, {error}")))?;
        let greeted = async { Stream::greet(connecting.await.map_err(explain)?, token).await };
        let silent = |_| Error::unreachable(format!("{peer} gave no answer"));
        timeout(ATTEMPT, greeted).await.map_err(silent)?
    }
}

pub(super) fn quic_config(trust: &Trust) -> Result<quinn::ClientConfig, Error> {
    let mut tls = trust.to_tls()?;
    tls.alpn_protocols = vec![wire::ALPN.to_vec()];
    let mut transport = TransportConfig::default();
    transport
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(quinn::VarInt::from_u32(IDLE_TIMEOUT_MS).into()))
        .initial_rtt(INITIAL_RTT)
        .max_concurrent_bidi_streams(0u8.into())
        .max_concurrent_uni_streams(0u8.into())
        .datagram_receive_buffer_size(None)
        .mtu_discovery_config(None);
    let tls = QuicClientConfig::try_from(tls).map_err(Error::tls)?;
    let mut quic = quinn::ClientConfig::new(Arc::new(tls));
    quic.transport_config(Arc::new(transport));
    Ok(quic)
}

/// Any free port, in the address family of `peer`.
pub(super) fn local_address(peer: SocketAddr) -> SocketAddr {
    let any: IpAddr =
        if peer.is_ipv6() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
    SocketAddr::new(any, 0)
}

fn bind(peer: SocketAddr) -> std::io::Result<Endpoint> {
    let socket = std::net::UdpSocket::bind(local_address(peer))?;
    let options = socket2::SockRef::from(&socket);
    options.set_recv_buffer_size(SOCKET_BUFFER)?;
    options.set_send_buffer_size(SOCKET_BUFFER)?;
    Endpoint::new(EndpointConfig::default(), None, socket, Arc::new(TokioRuntime))
}

fn host_of(address: &str) -> Result<&str, Error> {
    let parts = address.rsplit_once(':').filter(|(host, port)| {
        !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
    });
    let (host, _) = parts.ok_or_else(|| Error::Address(address.to_owned()))?;
    Ok(host.trim_matches(['[', ']']))
}

pub(super) fn explain(error: ConnectionError) -> Error {
    let code = match &error {
        ConnectionError::TransportError(ours) => u64::from(ours.code),
        ConnectionError::ConnectionClosed(theirs) => u64::from(theirs.error_code),
        _ => 0,
    };
    // RFC 9001 gives TLS alerts the codes 0x100 to 0x1ff.
    if code >> 8 == 1 { Error::tls(error) } else { Error::unreachable(error) }
}

async fn pause(longest: Duration) {
    sleep(longest.mul_f64(rand::random())).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_needs_a_host_and_a_port() {
        assert_eq!(host_of("play.example.com:7440"), Ok("play.example.com"));
        assert_eq!(host_of("[::1]:7440"), Ok("::1"));
        for address in ["localhost", ":7440", "localhost:http", "https://localhost:7440"] {
            assert_eq!(host_of(address), Err(Error::Address(address.to_owned())));
        }
    }

    #[test]
    fn text_with_no_certificate_is_not_trusted_silently() {
        let error = Connector::new(Options::new("localhost:7440").trusting("hello")).err();
        assert_eq!(error, Some(Error::tls("found no certificate to trust")));
    }
}
