//! Parties that players form themselves, over QUIC and over HTTP.

use muster::client::{Error, PartyEvent, PartyHandle, TicketHandle};
use muster::model::Role;
use muster::wire::{Code, Player, Reason};
use serde_json::{Value, json};

use crate::client::{connect, outcome};
use crate::harness::{Server, soon};
use crate::ready_checks::{CHECK, proposed};

/// A party of three is a match, and a smaller one waits.
const TRIO: &str = "[queue.trio]\nteams = 1\nteam_size = 3\ntick = '20ms'\nrating_band = 100\n";

async fn until_members(party: &mut PartyHandle, members: &[&str]) {
    while party.members() != members {
        soon(party.next()).await.unwrap();
    }
}

async fn queued(party: &mut PartyHandle) -> TicketHandle {
    loop {
        match soon(party.next()).await.unwrap() {
            PartyEvent::Queued(ticket) => return ticket,
            PartyEvent::Changed(_) => {}
            PartyEvent::Left => panic!("the player is out of the party"),
        }
    }
}

#[tokio::test]
async fn members_follow_their_leader_through_changes_and_a_kill() {
    let mut server = Server::start(&format!("{TRIO}{CHECK}"));
    let player = async |name| connect(&server, Role::Player, name).await;
    let (ada, bob, cy) = tokio::join!(player("ada"), player("bob"), player("cy"));
    let mut leader = ada.create_party(Player::default()).await.unwrap();
    let code = leader.code().to_owned();
    let mut second = bob.join_party(&code.to_lowercase(), Player::default()).await.unwrap();
    until_members(&mut leader, &["ada", "bob"]).await;
    assert_eq!(second.queue(&["trio"]).await.err().unwrap().code(), Some(Code::Forbidden));

    let ticket = leader.queue(&["trio"]).await.unwrap();
    let mut followed = queued(&mut second).await;
    assert_eq!(followed.id(), ticket.id());
    let mut third = cy.join_party(&code, Player::default()).await.unwrap();
    assert_eq!(outcome(&mut followed).await, Err(Error::TicketClosed(Reason::PartyChanged)));

    leader.kick("cy").await.unwrap();
    assert!(matches!(soon(third.next()).await, Ok(PartyEvent::Left)));
    let refusal = cy.join_party(&code, Player::default()).await.err().unwrap();
    assert_eq!(refusal.code(), Some(Code::UnknownParty));
    soon(leader.next()).await.unwrap();
    let mut third = cy.join_party(leader.code(), Player::default()).await.unwrap();

    // The leader may well queue before the others are back.
    server.restart();
    let own = leader.queue(&["trio"]).await.unwrap();
    tokio::try_join!(bob.catalog(), cy.catalog()).unwrap();
    let mut tickets = [own, queued(&mut second).await, queued(&mut third).await];
    for ticket in &mut tickets {
        let check = proposed(ticket).await;
        ticket.accept(&check).await.unwrap();
    }
    for ticket in &mut tickets {
        assert_eq!(outcome(ticket).await.unwrap().seats().count(), 3);
    }
    leader.leave().await.unwrap();
    until_members(&mut third, &["bob", "cy"]).await;
}

#[tokio::test]
async fn a_party_made_over_http_survives_a_kill_and_a_leaver_ends_its_ticket() {
    let mut server = Server::start(TRIO);
    let [ada, bob] = ["ada", "bob"].map(|name| server.token(Role::Player, name));
    let (_, party) = server.call_as(&ada, "PUT /v1/players/ada/party", json!({})).await;
    let entry = json!({"code": party["code"]});
    assert_eq!(server.call_as(&ada, "PUT /v1/players/bob/party", entry.clone()).await.0, 403);
    assert_eq!(server.call_as(&bob, "PUT /v1/players/bob/party", entry).await.0, 200);
    let queue = async |server: &Server, id: &str| {
        let ticket = json!({"id": id, "queues": ["trio"]});
        server.call_as(&ada, "POST /v1/players/ada/party/tickets", ticket).await.0
    };
    assert_eq!(queue(&server, "t1").await, 201);

    server.restart();
    assert_eq!(queue(&server, "t1").await, 200);
    let (_, shown) = server.call_as(&bob, "GET /v1/players/bob/party", Value::Null).await;
    assert_eq!(shown, json!({"code": party["code"], "members": ["ada", "bob"], "ticket": "t1"}));
    let kick = json!({"player": "ada"});
    assert_eq!(server.call_as(&bob, "POST /v1/players/bob/party/kick", kick).await.0, 403);
    assert_eq!(server.call_as(&bob, "DELETE /v1/players/bob/party", Value::Null).await.0, 200);
    assert_eq!(server.status("t1").await["reason"], "party_changed");
    assert_eq!(queue(&server, "t2").await, 201);
}

#[tokio::test]
async fn a_new_process_takes_over_its_players_party() {
    let server = Server::start(TRIO);
    let player = async |name| connect(&server, Role::Player, name).await;
    let (ada, bob) = tokio::join!(player("ada"), player("bob"));
    assert_eq!(bob.resume_party().await.err().unwrap().code(), Some(Code::UnknownParty));
    let leader = ada.create_party(Player::default()).await.unwrap();
    drop((bob.join_party(leader.code(), Player::default()).await.unwrap(), bob));

    let mut resumed = player("bob").await.resume_party().await.unwrap();
    assert_eq!(resumed.members(), ["ada", "bob"]);
    let ticket = leader.queue(&["trio"]).await.unwrap();
    assert_eq!(queued(&mut resumed).await.id(), ticket.id());
}
