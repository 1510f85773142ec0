//! QUIC clients that break the protocol. Each gets a precise answer or none, and costs others nothing.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use muster::door::certificate_path;
use muster::model::Role;
use muster::wire::{self, Body, Code, Command, Empty, Hello, Request, Response, frame};
use prost::Message;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{Connection, ConnectionError, Endpoint, RecvStream, SendStream, TransportConfig};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::net::UdpSocket;
use tokio::time::timeout;

use crate::harness::{DUEL, PATIENCE, Server};

/// A stream that carries whatever bytes the test likes.
struct Raw {
    connection: Connection,
    send: SendStream,
    receive: RecvStream,
}

fn endpoint(server: &Server) -> Endpoint {
    let mut roots = rustls::RootCertStore::empty();
    let certificate = CertificateDer::from_pem_file(certificate_path(&server.config().server));
    roots.add(certificate.unwrap()).unwrap();
    let provider = rustls::crypto::aws_lc_rs::default_provider().into();
    let tls = rustls::ClientConfig::builder_with_provider(provider);
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let mut tls = tls.with_no_client_auth();
    tls.alpn_protocols = vec![wire::ALPN.to_vec()];
    let mut transport = TransportConfig::default();
    transport.keep_alive_interval(Some(Duration::from_secs(1)));
    transport.stream_receive_window((64_u32 << 10).into());
    let mut config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
    config.transport_config(Arc::new(transport));
    let mut endpoint = Endpoint::client((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    endpoint.set_default_client_config(config);
    endpoint
}

fn framed(id: u64, command: Command) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    frame::put(&Request { id, command: Some(command) }, &mut bytes);
    bytes.into()
}

fn hello(token: String) -> Vec<u8> {
    framed(1, Command::Hello(Hello { token }))
}

fn heartbeat(id: u64) -> Vec<u8> {
    framed(id, Command::Heartbeat(Empty {}))
}

fn join(id: u64, player: &str) -> Vec<u8> {
    framed(id, Command::Join(muster::client::solo(player, "duel")))
}

impl Raw {
    async fn open(endpoint: &Endpoint, server: &Server) -> Self {
        let connection = endpoint.connect(server.address, "localhost").unwrap().await.unwrap();
        let (send, receive) = connection.open_bi().await.unwrap();
        Self { connection, send, receive }
    }

    async fn player(endpoint: &Endpoint, server: &Server, name: &str) -> Self {
        let mut raw = Self::open(endpoint, server).await;
        let answer = raw.ask(&hello(server.token(Role::Player, name))).await;
        assert_eq!(answer, (1, Code::Unspecified));
        raw
    }

    /// The next response that is not a notice: its id, and its code if it is a problem.
    async fn answer(&mut self) -> (u64, Code) {
        loop {
            let (mut length, stream) = ([0; 4], &mut self.receive);
            timeout(PATIENCE, stream.read_exact(&mut length)).await.unwrap().unwrap();
            let mut bytes = vec![0; u32::from_be_bytes(length) as usize];
            stream.read_exact(&mut bytes).await.unwrap();
            match Response::decode(&bytes[..]).unwrap() {
                Response { body: Some(Body::Notice(_)), .. } => {}
                Response { id, body: Some(Body::Problem(problem)) } => return (id, problem.code()),
                Response { id, .. } => return (id, Code::Unspecified),
            }
        }
    }

    async fn ask(&mut self, bytes: &[u8]) -> (u64, Code) {
        self.send.write_all(bytes).await.unwrap();
        self.answer().await
    }

    /// Waits for the node to close the connection, and returns its reason.
    async fn dismissal(&self) -> String {
        match timeout(PATIENCE, self.connection.closed()).await.expect("it was kept") {
            ConnectionError::ApplicationClosed(close) => {
                String::from_utf8_lossy(&close.reason).into()
            }
            other => panic!("{other}"),
        }
    }
}

#[tokio::test]
async fn a_frame_that_makes_no_sense_is_refused_and_the_next_is_served() {
    let server = Server::start(DUEL);
    let mut raw = Raw::player(&endpoint(&server), &server, "a").await;
    assert_eq!(raw.ask(b"\0\0\0\x03\xff\xff\xff").await, (0, Code::Malformed));
    assert_eq!(raw.ask(b"\0\0\0\0").await, (0, Code::Malformed));
    assert_eq!(raw.ask(&heartbeat(0)).await, (0, Code::Malformed));
    // Request 7, with a command of field number 1000.
    assert_eq!(raw.ask(b"\0\0\0\x05\x08\x07\xc2\x3e\0").await, (7, Code::Malformed));
    assert_eq!(raw.ask(&hello(server.token(Role::Backend, "a"))).await, (1, Code::WrongState));
    assert_eq!(raw.ask(&join(8, "b")).await, (8, Code::Forbidden));
    assert_eq!(raw.ask(&join(9, "a")).await, (9, Code::Unspecified));
}

#[tokio::test]
async fn an_oversized_frame_is_refused_from_its_length_alone() {
    let server = Server::start(DUEL);
    let endpoint = endpoint(&server);
    let stranger = Raw::open(&endpoint, &server).await;
    let player = Raw::player(&endpoint, &server, "a").await;
    for (mut raw, length) in [(stranger, 100_000), (player, u32::MAX)] {
        assert_eq!(raw.ask(&length.to_be_bytes()).await, (0, Code::TooLarge));
        raw.dismissal().await;
    }
}

#[tokio::test]
async fn nothing_is_served_without_a_good_token() {
    let (server, other) = (Server::start(DUEL), Server::stopped(DUEL));
    let (endpoint, foreign) = (endpoint(&server), other.token(Role::Backend, "a"));
    for greeting in [hello(String::new()), hello("junk".into()), hello(foreign), join(1, "a")] {
        let mut raw = Raw::open(&endpoint, &server).await;
        assert_eq!(raw.ask(&[greeting, join(2, "a")].concat()).await, (1, Code::BadToken));
        raw.dismissal().await;
    }
    assert_eq!(server.status("a").await["code"], "unknown_ticket");
}

#[tokio::test]
async fn a_frame_that_arrives_in_pieces_between_rounds_is_served_once() {
    let server = Server::start(DUEL);
    let mut raw = Raw::player(&endpoint(&server), &server, "a").await;
    let bytes = join(2, "a");
    for (piece, pair) in [(&bytes[..2], ["b", "c"]), (&bytes[2..9], ["d", "e"])] {
        raw.send.write_all(piece).await.unwrap();
        for name in pair {
            server.join(name, 9000.0).await;
        }
        server.until(pair[0], "assigned").await;
    }
    assert_eq!(raw.ask(&bytes[9..]).await, (2, Code::Unspecified));
    assert_eq!(raw.ask(&heartbeat(3)).await, (3, Code::Unspecified));
}

#[tokio::test]
async fn a_stream_that_ends_in_half_a_frame_has_its_whole_frames_served() {
    let server = Server::start(DUEL);
    let mut raw = Raw::player(&endpoint(&server), &server, "a").await;
    raw.send.write_all(&[&join(2, "a"), &heartbeat(3)[..5]].concat()).await.unwrap();
    raw.send.finish().unwrap();
    assert_eq!(raw.answer().await, (2, Code::Unspecified));
    assert_eq!(raw.dismissal().await, "done");
}

#[tokio::test]
async fn clients_that_stall_are_held_in_bounds_while_others_are_served() {
    let server = Server::start(DUEL);
    let endpoint = endpoint(&server);

    // Only the first flight of this handshake reaches the node.
    let valve = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let _stalled = endpoint.connect(valve.local_addr().unwrap(), "localhost").unwrap();
    let mut datagram = [0; 2048];
    loop {
        let (length, from) =
            timeout(PATIENCE, valve.recv_from(&mut datagram)).await.unwrap().unwrap();
        if from == server.address {
            break;
        }
        valve.send_to(&datagram[..length], server.address).await.unwrap();
    }
    for noise in [&[][..], &[0], &[0xff; 1200], &[0x40; 30]] {
        valve.send_to(noise, server.address).await.unwrap();
    }

    let mute = Raw::open(&endpoint, &server).await;

    let mut deaf = Raw::player(&endpoint, &server, "deaf").await;
    let (requests, mut taken) = (heartbeat(2).repeat(1000), 0);
    while let Ok(written) =
        timeout(Duration::from_secs(1), deaf.send.write(&requests[taken % 8..])).await
    {
        taken += written.unwrap();
        assert!(taken < 1 << 20, "the node reads on from a client that does not");
    }

    for number in 0..50 {
        let name = format!("p{number}");
        let mut raw = Raw::player(&endpoint, &server, &name).await;
        assert_eq!(raw.ask(&join(2, &name)).await, (2, Code::Unspecified));
    }
    assert_eq!(mute.dismissal().await, "no hello in time");
    for _ in 0..taken / heartbeat(2).len() {
        assert_eq!(deaf.answer().await, (2, Code::Unspecified));
    }
}
