//! Ready checks, over QUIC and over HTTP.

use muster::client::{Error, TicketHandle, solo};
use muster::model::Role;
use muster::wire::{Code, ReadyCheck, Reason, State, Status};
use serde_json::{Value, json};

use crate::client::{outcome, play};
use crate::harness::{DUEL, Server, soon};

/// No check runs out during a test.
pub const CHECK: &str = "ready_check = '10m'\n";

pub async fn proposed(ticket: &mut TicketHandle) -> ReadyCheck {
    soon(ticket.proposed()).await.expect("the ticket stopped waiting")
}

pub async fn pushed(ticket: &mut TicketHandle, test: impl Fn(&Status) -> bool) -> Status {
    loop {
        match soon(ticket.changed()).await.expect("the ticket ended").unwrap() {
            status if test(&status) => return status,
            _ => {}
        }
    }
}

#[tokio::test]
async fn players_see_the_count_rise_and_only_a_decliner_pays() {
    let server = Server::start(&format!("{DUEL}{CHECK}"));
    let ((_ada, mut ada), (quitter, mut bob)) =
        (play(&server, "ada").await, play(&server, "bob").await);
    let first = proposed(&mut ada).await;
    assert_eq!((first.accepted, first.players), (0, 2));
    ada.accept(&first).await.unwrap();
    let one = |status: &Status| status.ready_check.as_ref().is_some_and(|c| c.accepted == 1);
    assert_eq!(pushed(&mut bob, one).await.r#match, None);

    bob.decline(&first).await.unwrap();
    assert_eq!(outcome(&mut bob).await, Err(Error::TicketClosed(Reason::Declined)));
    let again = quitter.join(solo("bob", "duel")).await;
    assert_eq!(again.err().unwrap().code(), Some(Code::PlayerLocked));
    let requeued = pushed(&mut ada, |status| status.state() == State::Queued).await;
    assert_eq!(requeued.waiting.unwrap().setback(), Reason::Declined);

    let (_cy, mut cy) = play(&server, "cy").await;
    let second = proposed(&mut ada).await;
    assert_eq!(ada.accept(&first).await.unwrap_err().code(), Some(Code::Stale));
    tokio::try_join!(ada.accept(&second), cy.accept(&second)).unwrap();
    assert_eq!(outcome(&mut ada).await.unwrap().id, second.match_id);
    assert_eq!(outcome(&mut cy).await.unwrap().id, second.match_id);
}

#[tokio::test]
async fn an_accept_and_a_decline_over_http_both_survive_a_kill() {
    let mut server = Server::start(&format!("{DUEL}{CHECK}"));
    let answer = async |server: &Server, name: &str, verb: &str| {
        server.call(&format!("POST /v1/tickets/{name}/{verb}"), json!({"player": name})).await
    };
    tokio::join!(server.join("ada", 1500.0), server.join("bob", 1500.0));
    let id = server.until("ada", "proposed").await["ready_check"]["match"].take();
    let stranger = server.token(Role::Player, "bob");
    assert_eq!(server.call_as(&stranger, "POST /v1/tickets/ada/accept", json!({})).await.0, 404);
    assert_eq!(answer(&server, "ada", "accept").await, (200, json!({"repeat": false})));

    server.restart();
    let status = server.status("bob").await;
    assert_eq!((&status["ready_check"]["match"], &status["match"]), (&id, &Value::Null));
    assert_eq!(status["ready_check"]["accepted"], 1);
    assert_eq!(answer(&server, "ada", "accept").await, (200, json!({"repeat": true})));
    assert_eq!(answer(&server, "bob", "decline").await.1["reason"], "declined");

    server.restart();
    assert_eq!(server.status("bob").await["reason"], "declined");
    server.join("cy", 1500.0).await;
    assert_eq!(server.until("ada", "proposed").await["ready_check"]["accepted"], 0);
    tokio::join!(answer(&server, "ada", "accept"), answer(&server, "cy", "accept"));
    assert_ne!(server.until("ada", "assigned").await["match"]["id"], id);
}
