//! One suite, run through each door.

use std::time::Duration;

use muster::door::Secret;
use muster::model::{Caller, Role};
use muster::wire::Encoding;
use serde_json::{Value, json};

use super::peer::{Door, Peer};
use crate::harness::{DUEL, Server, eventually};

macro_rules! on_each_door {
    ($($test:ident),*; with a connection: $($connected:ident),*) => {
        on_each_door!(quic, Door::Quic, $($test,)* $($connected,)*);
        on_each_door!(websocket_json, Door::WebSocket(Encoding::Json), $($test,)* $($connected,)*);
        on_each_door!(websocket_protobuf, Door::WebSocket(Encoding::Protobuf), $($test,)* $($connected,)*);
        on_each_door!(http, Door::Http, $($test,)*);
    };
    ($name:ident, $door:expr, $($test:ident,)*) => {
        mod $name {
            use super::*;
            $(
                #[tokio::test]
                async fn $test() {
                    super::$test($door).await;
                }
            )*
        }
    };
}

on_each_door!(
    two_players_go_from_join_to_new_ratings,
    a_cancel_is_honoured_and_a_decline_is_penalised,
    a_refusal_has_the_same_code,
    a_party_forms_and_queues,
    a_game_server_is_given_its_match_and_no_other,
    an_operator_finds_explains_pauses_and_cancels,
    a_hasty_caller_is_told_when_to_retry_and_can_still_cancel;
    with a connection: the_newest_connection_resumes_the_ticket
);

async fn connect<'a>(door: Door, server: &'a Server, role: Role, subject: &str) -> Peer<'a> {
    door.open(server, server.token(role, subject), subject).await.unwrap()
}

/// A ticket that is named after its player.
fn join(name: &str) -> Value {
    json!({"join": {"id": name, "queues": ["duel"], "players": [{"id": name}]}})
}

/// Ada and Bob, once both have joined.
async fn pair(door: Door, server: &Server) -> (Peer<'_>, Peer<'_>) {
    let mut ada = connect(door, server, Role::Player, "ada").await;
    let mut bob = connect(door, server, Role::Player, "bob").await;
    assert_eq!(ada.ask(join("ada")).await["state"], "queued");
    assert_eq!(bob.ask(join("bob")).await["state"], "queued");
    (ada, bob)
}

async fn two_players_go_from_join_to_new_ratings(door: Door) {
    let server = Server::start(&format!("{DUEL}ready_check = '60s'"));
    let mut backend = connect(door, &server, Role::Backend, "test").await;
    let queue = &backend.ask(json!({"catalog": {}})).await["queues"][0];
    assert_eq!((&queue["name"], &queue["ready_check_seconds"]), (&json!("duel"), &json!(60.0)));

    let (mut ada, mut bob) = pair(door, &server).await;
    let check = ada.news("ada", "queued").await["ready_check"].clone();
    assert_eq!((&check["accepted"], &check["players"]), (&json!(0), &json!(2)));
    for (peer, ticket) in [(&mut ada, "ada"), (&mut bob, "bob")] {
        let accept = json!({"accept": {"ticket": ticket, "match": check["match"]}});
        assert_eq!(peer.ask(accept).await["repeat"], false);
    }
    let game = ada.news("ada", "proposed").await["match"].clone();
    assert_eq!(game["id"], check["match"]);
    let again = ada.ask(join("ada")).await;
    assert_eq!((&again["repeat"], &again["match"]), (&json!(true), &game));
    let late = bob.ask(json!({"cancel": {"ticket": "bob"}})).await;
    assert_eq!((&late["code"], &late["match"]), (&json!("too_late"), &game));

    let result = |ranks| json!({"report_result": {"match": game["id"], "ranks": ranks}});
    assert_eq!(ada.ask(result([1, 2])).await["code"], "forbidden");
    assert_eq!(backend.ask(result([1, 2])).await["repeat"], false);
    assert_eq!(backend.ask(result([1, 2])).await["repeat"], true);
    assert_eq!(backend.ask(result([2, 1])).await["code"], "result_conflict");
    let winner = &game["teams"][0]["players"][0]["id"];
    let record = backend.ask(json!({"read_player": {"player": winner}})).await;
    assert!(record["ratings"]["duel"]["rating"].as_f64().unwrap() > 1500.0, "{record}");
    let page = backend.ask(json!({"read_events": {}})).await;
    let mut events = page["events"].as_array().unwrap().iter();
    assert!(events.any(|event| event["event"] == "finished"), "{page}");
}

async fn a_cancel_is_honoured_and_a_decline_is_penalised(door: Door) {
    let server = Server::start(&format!("{DUEL}ready_check = '60s'"));
    let (mut ada, mut bob) = pair(door, &server).await;
    ada.news("ada", "queued").await;
    bob.news("bob", "queued").await;
    assert_eq!(ada.ask(json!({"decline": {"ticket": "ada"}})).await["reason"], "declined");
    assert_eq!(bob.news("bob", "proposed").await["waiting"]["setback"], "declined");
    assert_eq!(bob.ask(json!({"cancel": {"ticket": "bob"}})).await["reason"], "cancelled");

    let mut again = join("ada");
    again["join"]["id"] = "second".into();
    let locked = ada.ask(again).await;
    assert_eq!(locked["code"], "player_locked");
    assert!(locked["retry_after_ms"].as_u64().unwrap() > 0);
}

async fn a_refusal_has_the_same_code(door: Door) {
    let server = Server::start(DUEL);
    let stranger = door.open(&server, "junk".into(), "eve").await;
    assert_eq!(stranger.err().unwrap()["code"], "bad_token");
    server.join("taken", 9000.0).await;
    let mut ada = connect(door, &server, Role::Player, "ada").await;
    ada.ask(join("ada")).await;
    let ticket = |id: &str, queue: &str, players: Value| json!({"join": {"id": id, "queues": [queue], "players": players}});
    let herself = || json!([{"id": "ada"}]);
    for (command, code) in [
        (ticket("second", "duel", herself()), "player_busy"),
        (ticket("taken", "duel", herself()), "id_taken"),
        (ticket("t", "chess", herself()), "unknown_queue"),
        (ticket(&"t".repeat(129), "duel", herself()), "invalid_id"),
        (ticket("t", "duel", json!([{"id": "bob"}])), "forbidden"),
        (ticket("t", "duel", json!([{"id": "ada", "latency": {"x": -1}}])), "invalid_latency"),
        (json!({"status": {"ticket": "taken"}}), "unknown_ticket"),
        (json!({"cancel": {"ticket": "taken"}}), "unknown_ticket"),
        (json!({"read_player": {"player": "taken"}}), "forbidden"),
        (json!({"read_events": {}}), "forbidden"),
        (json!({"party": {}}), "unknown_party"),
    ] {
        assert_eq!(ada.ask(command.clone()).await["code"], code, "{command}");
    }
    assert_eq!(ada.ask(json!({"status": {"ticket": "ada"}})).await["state"], "queued");
}

async fn a_party_forms_and_queues(door: Door) {
    let server = Server::start("[queue.coop]\nteams = 1\nteam_size = 2\ntick = '20ms'");
    let mut ada = connect(door, &server, Role::Player, "ada").await;
    let mut bob = connect(door, &server, Role::Player, "bob").await;
    let code = ada.ask(json!({"create_party": {}})).await["code"].clone();
    let party = bob.ask(json!({"join_party": {"code": code}})).await;
    assert_eq!(party["members"], json!(["ada", "bob"]));
    let queue = json!({"queue_party": {"id": "us", "queues": ["coop"]}});
    assert_eq!(bob.ask(queue.clone()).await["code"], "forbidden");
    assert_eq!(ada.ask(queue).await["state"], "queued");
    let game = bob.news("us", "queued").await["match"].clone();
    assert_eq!(game["teams"][0]["players"].as_array().unwrap().len(), 2);
}

async fn a_game_server_is_given_its_match_and_no_other(door: Door) {
    let server = Server::start(&format!("[fleet]\nprovisioner = 'servers'\n{DUEL}"));
    let mut host = connect(door, &server, Role::Server, "host").await;
    let mut other = connect(door, &server, Role::Server, "other").await;
    host.ask(json!({"register": {"instance": 1, "address": "host:7777", "slots": 1}})).await;
    let (mut ada, _bob) = pair(door, &server).await;
    let order = eventually(async || {
        let orders = host.ask(json!({"poll": {"instance": 1, "wait": true}})).await;
        orders["allocate"].get(0).cloned()
    })
    .await;
    assert_eq!(ada.news("ada", "queued").await["state"], "allocating");
    let id = &order["match"]["id"];
    let ready = json!({"match": id, "attempt": order["attempt"], "ready": true});
    assert_eq!(host.ask(json!({"answer_allocation": ready})).await["repeat"], false);
    let game = ada.news("ada", "allocating").await["match"].clone();
    assert_eq!(game["server"]["address"], "host:7777");
    for seat in game["teams"].as_array().unwrap().iter().map(|team| &team["players"][0]) {
        assert_eq!(seat["token"].is_string(), seat["id"] == "ada");
    }
    let roster = host.ask(json!({"backfill": {"match": id, "wanted": true}})).await;
    assert_eq!((&roster["match"]["id"], &roster["backfilling"]), (id, &json!(true)));
    let result = json!({"report_result": {"match": id, "ranks": [1, 2]}});
    assert!(other.ask(result.clone()).await["code"].is_string());
    assert_eq!(host.ask(result).await["repeat"], false);
}

async fn a_hasty_caller_is_told_when_to_retry_and_can_still_cancel(door: Door) {
    let server = Server::start(&format!("rate_limit = {{ player = 2 }}\n{DUEL}"));
    let mut ada = connect(door, &server, Role::Player, "ada").await;
    assert_eq!(ada.ask(join("ada")).await["state"], "queued");
    let status = json!({"status": {"ticket": "ada"}});
    let refusal = eventually(async || {
        Some(ada.ask(status.clone()).await).filter(|answer| answer["code"] == "rate_limited")
    })
    .await;
    assert_eq!(ada.ask(json!({"cancel": {"ticket": "ada"}})).await["reason"], "cancelled");
    let mut bob = connect(door, &server, Role::Player, "bob").await;
    assert_eq!(bob.ask(join("bob")).await["state"], "queued");
    tokio::time::sleep(Duration::from_millis(refusal["retry_after_ms"].as_u64().unwrap())).await;
    assert_eq!(ada.ask(status).await["state"], "closed");
}

async fn an_operator_finds_explains_pauses_and_cancels(door: Door) {
    let mut server = Server::start(DUEL);
    server.join("ada", 1500.0).await;
    let mut olga = connect(door, &server, Role::Operator, "olga").await;
    assert_eq!(olga.ask(json!({"find_player": {"player": "ada"}})).await["state"], "queued");
    olga.ask(json!({"set_pause": {"queue": "duel", "paused": true}})).await;
    let explanation = olga.ask(json!({"explain": {"ticket": "ada"}})).await;
    assert_eq!(explanation["prospects"][0]["hindrance"], "paused");
    assert_eq!(olga.ask(json!({"overview": {}})).await["lately"]["waiting"], 1);
    assert_eq!(olga.ask(json!({"cancel": {"ticket": "ada"}})).await["reason"], "cancelled");
    drop(olga);
    server.restart();
    let mut bob = connect(door, &server, Role::Player, "bob").await;
    assert_eq!(bob.ask(join("bob")).await["code"], "queue_paused");
    assert_eq!(bob.ask(json!({"catalog": {}})).await["queues"][0]["paused"], true);
    assert_eq!(bob.ask(json!({"overview": {}})).await["code"], "forbidden");
}

async fn the_newest_connection_resumes_the_ticket(door: Door) {
    let server = Server::start(DUEL);
    let mut first = connect(door, &server, Role::Player, "ada").await;
    first.ask(join("ada")).await;
    let mut second = connect(door, &server, Role::Player, "ada").await;
    assert_eq!(second.ask(json!({"resume": {}})).await["id"], "ada");
    first.notice(|notice| notice["superseded"] == true).await;

    drop(second);
    let away =
        async || (server.status("ada").await["waiting"]["need"] == "connection").then_some(());
    eventually(away).await;
    server.join("bob", 1500.0).await;
    let mut third = connect(door, &server, Role::Player, "ada").await;
    assert_eq!(third.ask(json!({"resume": {}})).await["state"], "queued");
    assert_eq!(third.news("ada", "queued").await["state"], "assigned");
}

#[tokio::test]
async fn a_token_that_expires_drops_no_waiting_ticket() {
    let server = Server::start(DUEL);
    let secret = Secret::load(&server.config().server).unwrap();
    let expire = async |(place, door): (usize, Door)| {
        let (name, rating) = (format!("p{place}"), 1000.0 * place as f64);
        let caller = Caller { rating: Some(rating), ..Caller::new(Role::Player, &name) };
        let token = secret.sign(&caller, Duration::ZERO);
        let mut peer = door.open(&server, token.clone(), &name).await.unwrap();
        peer.ask(join(&name)).await;
        let refusal = eventually(async || {
            tokio::time::sleep(Duration::from_millis(500)).await;
            door.open(&server, token.clone(), &name).await.err()
        });
        assert_eq!(refusal.await["detail"], "the token has expired");
        if door == Door::Http {
            peer = connect(door, &server, Role::Player, &name).await;
        }
        server.join(&format!("rival of {name}"), rating).await;
        assert_eq!(peer.news(&name, "queued").await["state"], "assigned");
    };
    futures_util::future::join_all(Door::ALL.into_iter().enumerate().map(expire)).await;
}
