//! Backfill, over QUIC and over HTTP.

use muster::model::Role;
use muster::wire::MatchResult;
use serde_json::{Value, json};

use crate::client::{connect, outcome, play};
use crate::game_servers::{FLEET, register, start};
use crate::harness::{DUEL, Server, soon};

#[tokio::test]
async fn a_newcomer_gets_a_token_and_a_rating_and_the_server_gets_the_roster() {
    let node = Server::start(&format!("{DUEL}{FLEET}"));
    let (server, mut orders) = register(&node, "s1", None).await;
    let (_ada, (_bob, bob)) = tokio::join!(play(&node, "ada"), play(&node, "bob"));
    let (attempt, game) = start(&mut orders).await;
    server.ready(&attempt).await.unwrap();
    let host = server.client();
    let mut roster = host.backfill(&game.id).await.unwrap();

    // Bob walks out, and Cy, who is sent in his place, never comes.
    let mut gone = (bob.id().to_owned(), "bob");
    for name in ["cy", "di"] {
        host.leave(&gone.0, gone.1).await.unwrap();
        let (next, (_client, mut ticket)) =
            tokio::join!(soon(host.next_roster(&roster)), play(&node, name));
        roster = next.unwrap().unwrap();
        let told = outcome(&mut ticket).await.unwrap();
        let pass = server.check(told.seats().find_map(|s| s.token.as_ref()).unwrap()).unwrap();
        assert_eq!((&*pass.player, &pass.match_id), (name, &game.id));
        assert_eq!(told.server.unwrap().address, "s1:1");
        let mut seated: Vec<_> = roster.r#match.as_ref().unwrap().seats().map(|s| &s.id).collect();
        seated.sort_unstable();
        assert_eq!(seated, ["ada", name]);
        gone = (ticket.id().to_owned(), name);
    }
    let last = host.cancel_backfill(&game.id).await.unwrap();
    assert_eq!(host.next_roster(&last).await, Ok(None));

    let ranks = game.teams.iter().map(|team| if team.players[0].id == "bob" { 1 } else { 2 });
    let result =
        MatchResult { match_id: game.id, ranks: ranks.collect(), leavers: vec!["bob".into()] };
    server.report_result(result).await.unwrap();
    let backend = connect(&node, Role::Backend, "studio").await;
    let mut gains = Vec::new();
    for name in ["ada", "bob", "cy", "di"] {
        let record = backend.player(name).await.unwrap();
        gains.push(record.ratings.get("duel").map(|standing| standing.rating > 1500.0));
    }
    assert_eq!(gains, [Some(false), Some(false), None, Some(true)]);
}

#[tokio::test]
async fn a_request_over_http_survives_a_kill_and_leaves_events() {
    let mut node = Server::start(DUEL);
    tokio::join!(node.join("ada", 1500.0), node.join("bob", 1500.0));
    let id = node.until("ada", "assigned").await["match"]["id"].take();
    let route =
        |method: &str, rest: &str| format!("{method} /v1/matches/{}/{rest}", id.as_str().unwrap());
    node.call("POST /v1/tickets/bob/leave", json!({"player": "bob"})).await;
    assert_eq!(node.call(&route("PUT", "backfill"), Value::Null).await.1["backfilling"], true);

    node.restart();
    node.join("cy", 1500.0).await;
    let game = node.until("cy", "assigned").await["match"].take();
    node.restart();
    let roster = |backfilling| json!({"match": game, "revision": 1, "backfilling": backfilling});
    assert_eq!(node.call(&route("GET", "roster?after=0"), Value::Null).await.1, roster(true));
    assert_eq!(node.call(&route("DELETE", "backfill"), Value::Null).await.1, roster(false));

    let page = node.call("GET /v1/events", Value::Null).await.1;
    let kind = |event: &&Value| event["event"].as_str().unwrap().starts_with("backfill");
    let events: Vec<_> = page["events"].as_array().unwrap().iter().filter(kind).collect();
    let [asked, filled, cancelled] = events[..] else { panic!("{page}") };
    assert_eq!((&asked["wanted"], &cancelled["wanted"]), (&json!(true), &json!(false)));
    assert_eq!((&filled["match"], &filled["tickets"]), (&game, &json!(["cy"])));
}
