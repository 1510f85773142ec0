//! A node that is flooded, stopped for a while, or reached through a bad network.

use std::time::Duration;

use muster::client::{Connector, Error, Event, Link, Options, solo};
use muster::door::certificate_path;
use muster::model::Role;
use muster::wire::{Code, Command, TicketId};
use tokio::sync::mpsc::unbounded_channel;

use crate::harness::{DUEL, Server, eventually, signal, soon};
use crate::load::{Running, assert_accounted_for, count, metric};
use crate::lossy::Lossy;

#[derive(Clone, Copy)]
enum Asked {
    Join(usize),
    Repeat,
    Cancel,
}

#[tokio::test]
async fn a_flood_of_joins_is_shed_while_repeats_and_cancels_are_served() {
    /// More than the node reads from one connection before it answers.
    const IN_FLIGHT: usize = 6000;
    let server = Server::start("[queue.duel]\nteams = 2\nteam_size = 1\ntick = '2m'");
    let certificate = std::fs::read(certificate_path(&server.config().server)).unwrap();
    let options = Options::new(server.address).trusting(certificate);
    let options = Options { server_name: Some("localhost".into()), ..options };
    let (sender, mut events) = unbounded_channel();
    let (connector, token) =
        (Connector::new(options).unwrap(), server.token(Role::Backend, "test"));
    let link = Link::open(&connector, token, move |event| drop(sender.send(event))).await.unwrap();
    let join = |number: usize| {
        Command::Join(muster::wire::Ticket {
            id: format!("t{number}"),
            ..solo(format!("p{number}"), "duel")
        })
    };

    let (mut sent, mut unanswered, mut served, mut refused) = (0, 0, 0, Vec::new());
    let mut admitted = Vec::new();
    soon(async {
        while served < 100 || unanswered > 0 {
            while served < 100 && unanswered < IN_FLIGHT {
                link.send(join(sent), Asked::Join(sent)).unwrap();
                (sent, unanswered) = (sent + 1, unanswered + 1);
            }
            let Event::Answer(asked, answer) = events.recv().await.unwrap() else { continue };
            unanswered -= 1;
            match (asked, answer) {
                (Asked::Join(number), Ok(_)) => admitted.push(number),
                (Asked::Join(number), Err(Error::Refused(problem))) => {
                    assert!(problem.code() == Code::Overloaded && problem.retry_after_ms() > 0);
                    refused.push(number);
                    if refused.len() % 16 == 0
                        && let Some(number) = admitted.pop()
                    {
                        let cancel = Command::Cancel(TicketId { ticket: format!("t{number}") });
                        link.send(join(number), Asked::Repeat).unwrap();
                        link.send(cancel, Asked::Cancel).unwrap();
                        unanswered += 2;
                    }
                }
                (_, answer) => served += answer.map(|_| 1).unwrap(),
            }
        }
    })
    .await;
    assert_eq!(server.status(&format!("t{}", refused[0])).await["code"], "unknown_ticket");
    assert_eq!(metric(&server, "muster_tickets_waiting").await, Some(admitted.len() as f64));
    assert_eq!(metric(&server, "muster_joins_shed_total").await, Some(refused.len() as f64));
    assert_eq!(server.join("later", 1500.0).await.1["state"], "queued");
}

/// Waits until the node has matched this many more tickets.
async fn until_it_matches(server: &Server, tickets: f64) {
    let matched = async || metric(server, "muster_tickets_matched_total").await.unwrap();
    let goal = matched().await + tickets;
    eventually(async || (matched().await >= goal).then_some(())).await;
}

#[tokio::test]
async fn direct_players_play_on_after_a_pause_and_after_a_restart() {
    let mut server = Server::start(DUEL);
    let run = Running::start(
        &server,
        "--via quic --connections 50 --rate 100 --duration 5m --wind-down 60s",
    );
    until_it_matches(&server, 20.0).await;
    signal(server.id(), "STOP");
    tokio::time::sleep(Duration::from_millis(500)).await;
    signal(server.id(), "CONT");
    until_it_matches(&server, 60.0).await;
    server.restart();
    until_it_matches(&server, 60.0).await;
    let run = run.interrupt();
    assert_accounted_for(&run);
    assert!(count(&run.1, "reconnections") > 25, "{}", run.1);
}

#[tokio::test]
async fn every_assignment_arrives_though_packets_are_lost() {
    let server = Server::start(DUEL);
    let relay = Lossy::to(server.address, 0.05);
    let flags = "--via quic --connections 50 --rate 100 --duration 5m --wind-down 60s";
    let run = Running::with(&relay.configure(&server.config_path()), flags);
    until_it_matches(&server, 100.0).await;
    let run = run.interrupt();
    assert_accounted_for(&run);
    let matched = metric(&server, "muster_tickets_matched_total").await;
    assert_eq!(matched, Some(count(&run.1, "matched") as f64));
    assert!(relay.dropped() > 10);
}
