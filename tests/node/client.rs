//! The Rust client against a real node.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use muster::client::{Client, Error, Options, TicketHandle, measure_latency, solo};
use muster::door::certificate_path;
use muster::model::Role;
use muster::wire::{Code, DatacenterInfo, Match, MatchResult, Need, Reason, State};
use tokio::net::UdpSocket;

use crate::harness::{DUEL, PATIENCE, Server, eventually, soon};

fn options(server: &Server) -> Options {
    let certificate = std::fs::read(certificate_path(&server.config().server)).unwrap();
    Options { connect_timeout: PATIENCE, ..Options::new(server.address).trusting(certificate) }
}

pub async fn connect(server: &Server, role: Role, subject: &str) -> Client {
    Client::connect(options(server), server.token(role, subject)).await.unwrap()
}

pub async fn play(server: &Server, player: &str) -> (Client, TicketHandle) {
    let client = connect(server, Role::Player, player).await;
    let ticket = client.play(solo(player, "duel")).await.unwrap();
    (client, ticket)
}

pub async fn outcome(ticket: &mut TicketHandle) -> Result<Match, Error> {
    soon(ticket.matched()).await
}

/// Carries one client's datagrams. Once `cut` is set, it drops them until a new handshake starts.
async fn relay(node: SocketAddr, cut: Arc<AtomicBool>) -> SocketAddr {
    const LONG_HEADER: u8 = 0x80;
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut datagram, mut client) = ([0; 2048], node);
        while let Ok((length, from)) = socket.recv_from(&mut datagram).await {
            if from != node {
                client = from;
                cut.fetch_and(datagram[0] & LONG_HEADER == 0, Ordering::Relaxed);
            }
            if !cut.load(Ordering::Relaxed) {
                let to = if from == node { client } else { node };
                socket.send_to(&datagram[..length], to).await.unwrap();
            }
        }
    });
    address
}

#[tokio::test]
async fn two_players_get_one_match_and_its_result_frees_them() {
    let server = Server::start(DUEL);
    let ((ada, mut first), (_bob, mut second)) =
        (play(&server, "ada").await, play(&server, "bob").await);
    let found = outcome(&mut first).await.unwrap();
    assert_eq!(outcome(&mut second).await.as_ref(), Ok(&found));
    let Err(Error::Refused(late)) = first.cancel().await else { panic!("it was not too late") };
    assert_eq!((late.code(), late.r#match.as_deref()), (Code::TooLate, Some(&found)));
    assert_eq!(ada.join(solo("ada", "duel")).await.err().unwrap().code(), Some(Code::PlayerBusy));

    let result = MatchResult { match_id: found.id, ranks: vec![1, 2], leavers: vec![] };
    assert_eq!(ada.report_result(result.clone()).await.unwrap_err().code(), Some(Code::Forbidden));
    connect(&server, Role::Backend, "studio").await.report_result(result).await.unwrap();
    assert_eq!(ada.status(first.id()).await.unwrap().reason(), Reason::Finished);
    ada.join(solo("ada", "duel")).await.unwrap();
}

#[tokio::test]
async fn a_cancelled_ticket_shows_each_status_and_then_ends() {
    let server = Server::start(DUEL);
    let (_ada, mut ticket) = play(&server, "ada").await;
    assert_eq!(ticket.changed().await.unwrap().unwrap().state(), State::Queued);
    assert_eq!(ticket.cancel().await.unwrap().reason(), Reason::Cancelled);
    assert_eq!(outcome(&mut ticket).await, Err(Error::TicketClosed(Reason::Cancelled)));
    assert_eq!(ticket.changed().await, None);
}

#[tokio::test]
async fn a_lone_ticket_is_told_of_its_timeout() {
    let server = Server::start(&format!("{DUEL}max_wait = \"100ms\""));
    let (_ada, mut ticket) = play(&server, "ada").await;
    assert_eq!(outcome(&mut ticket).await, Err(Error::TicketClosed(Reason::Timeout)));
}

#[tokio::test]
async fn a_player_who_left_is_away_until_they_resume() {
    let server = Server::start(DUEL);
    let (ada, ticket) = play(&server, "ada").await;
    ada.close().await;
    let backend = connect(&server, Role::Backend, "studio").await;
    let need = async || backend.status(ticket.id()).await.unwrap().waiting.unwrap().need();
    eventually(async || (need().await == Need::Connection).then_some(())).await;

    let (_bob, mut rival) = play(&server, "bob").await;
    let mut resumed = connect(&server, Role::Player, "ada").await.resume("").await.unwrap();
    assert_eq!(resumed.id(), ticket.id());
    assert_eq!(outcome(&mut resumed).await.unwrap(), outcome(&mut rival).await.unwrap());
}

#[tokio::test]
async fn a_match_that_formed_while_the_network_was_down_still_arrives() {
    let (server, cut) = (Server::start(DUEL), Arc::new(AtomicBool::new(false)));
    let addresses = vec![relay(server.address, cut.clone()).await.to_string()];
    let token = server.token(Role::Player, "ada");
    let ada = Client::connect(Options { addresses, ..options(&server) }, token).await.unwrap();
    let mut ticket = ada.join(solo("ada", "duel")).await.unwrap();

    cut.store(true, Ordering::Relaxed);
    let found = outcome(&mut play(&server, "bob").await.1).await.unwrap();
    // Only a new connection can carry this, and it must be sent again there.
    ada.catalog().await.unwrap();
    assert_eq!(outcome(&mut ticket).await, Ok(found));
}

#[tokio::test]
async fn tickets_are_resumed_after_the_node_is_killed() {
    let mut server = Server::start(DUEL);
    let (_ada, mut ticket) = play(&server, "ada").await;
    let gateway = connect(&server, Role::Backend, "studio").await;
    server.restart();
    let mut rival = gateway.join(solo("bob", "duel")).await.unwrap();
    assert_eq!(outcome(&mut ticket).await.unwrap(), outcome(&mut rival).await.unwrap());
}

#[tokio::test]
async fn the_newest_connection_wins() {
    let server = Server::start(DUEL);
    let (old, mut ticket) = play(&server, "ada").await;
    let mut resumed = connect(&server, Role::Player, "ada").await.resume("").await.unwrap();
    assert_eq!(outcome(&mut ticket).await, Err(Error::Superseded));
    old.close().await;
    let (_bob, mut rival) = play(&server, "bob").await;
    assert_eq!(outcome(&mut resumed).await.unwrap(), outcome(&mut rival).await.unwrap());
}

#[tokio::test]
async fn a_client_gives_up_on_a_node_that_stays_dead() {
    let mut server = Server::start(DUEL);
    let options = Options { reconnect_timeout: Duration::from_millis(100), ..options(&server) };
    let ada = Client::connect(options, server.token(Role::Player, "ada")).await.unwrap();
    let mut ticket = ada.join(solo("ada", "duel")).await.unwrap();
    server.kill();
    assert!(matches!(ada.catalog().await, Err(Error::Unreachable(_))));
    assert!(matches!(outcome(&mut ticket).await, Err(Error::Unreachable(_))));
}

#[tokio::test]
async fn a_silent_address_is_passed_over() {
    let (server, silent) = (Server::start(DUEL), UdpSocket::bind("127.0.0.1:0").await.unwrap());
    let mut options = options(&server);
    options.addresses.insert(0, silent.local_addr().unwrap().to_string());
    Client::connect(options, server.token(Role::Player, "ada")).await.unwrap();
}

#[tokio::test]
async fn a_certificate_must_be_trusted_and_bear_the_right_name() {
    let server = Server::start(DUEL);
    let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap().cert.pem();
    let misnamed = Options { server_name: Some("play.example.com".into()), ..options(&server) };
    for options in [options(&server).trusting(stranger), Options::new(server.address), misnamed] {
        let error = Client::connect(options, server.token(Role::Player, "ada")).await.err();
        assert!(matches!(error, Some(Error::Tls(_))), "{error:?}");
    }
}

#[tokio::test]
async fn a_request_over_the_limit_for_players_fails_alone() {
    let server = Server::start(DUEL);
    let (ada, ticket) = play(&server, "ada").await;
    let error = ada.status(&"x".repeat(200 << 10)).await.unwrap_err();
    assert_eq!(error.code(), Some(Code::TooLarge));
    assert_eq!(ticket.cancel().await.unwrap().reason(), Reason::Cancelled);
}

#[tokio::test]
async fn a_bad_token_is_refused_when_connecting() {
    let server = Server::start(DUEL);
    let error = Client::connect(options(&server), "nonsense").await.err().unwrap();
    assert_eq!(error.code(), Some(Code::BadToken));
}

#[tokio::test]
async fn players_probe_the_beacons_and_play_where_one_answers() {
    // A shard's port answers probes, so a second node serves as the beacon.
    let beacon = Server::start(DUEL);
    let server = Server::start(&format!(
        "{DUEL}latency_band = {{ start = 1000, per_second = 0, max = 1000 }}
         [region.eu]
         datacenters = ['frankfurt', 'london']
         beacons.london = '{}'",
        beacon.address
    ));
    let ((_ada, mut ticket), _bob) = (play(&server, "ada").await, play(&server, "bob").await);
    assert_eq!(outcome(&mut ticket).await.unwrap().datacenter(), "london");
}

#[tokio::test]
async fn a_beacon_that_only_echoes_is_not_measured() {
    let echo = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let beacon = Some(echo.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        let mut datagram = [0; 64];
        while let Ok((length, from)) = echo.recv_from(&mut datagram).await {
            echo.send_to(&datagram[..length], from).await.unwrap();
        }
    });
    let datacenter = DatacenterInfo { name: "mirror".into(), beacon, ..DatacenterInfo::default() };
    assert!(measure_latency(&[datacenter]).await.is_empty());
}
