//! Registered game servers: the client library's over QUIC, and a scripted one over HTTP.

use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use muster::client::{Error, GameServer, Order, Orders, Slots, solo};
use muster::model::{Pass, PassSigner, Role};
use muster::wire::{Attempt, Code, Match, MatchResult, Need, Reason};
use serde_json::{Value, json};

use crate::client::{connect, outcome, play};
use crate::harness::{DUEL, Server, eventually, soon};
use crate::ready_checks::pushed;

/// Nothing times out during a test.
pub const FLEET: &str =
    "[fleet]\nprovisioner = 'servers'\nserver_timeout = '10m'\nallocation_timeout = '10m'\n";
const SITES: &str = "[region.eu]\ndatacenters = ['frankfurt', 'london']\n";

pub async fn register(node: &Server, id: &str, site: Option<&str>) -> (GameServer, Orders) {
    let slots = Slots { datacenter: site.map(Into::into), address: format!("{id}:1"), count: 1 };
    GameServer::register(connect(node, Role::Server, id).await, slots).await.unwrap()
}

pub async fn start(orders: &mut Orders) -> (Attempt, Box<Match>) {
    match soon(orders.next()).await.unwrap() {
        Order::Start(attempt, game) => (attempt, game),
        other => panic!("{other:?}"),
    }
}

/// Calls a route as the server `s1`.
async fn call(node: &Server, route: &str, body: Value) -> (u16, Value) {
    node.call_as(&node.token(Role::Server, "s1"), &format!("POST /v1/{route}"), body).await
}

/// Registers `s1` with one slot, and queues a duel for it.
async fn open_for_duel(node: &Server) {
    let offer = json!({"instance": 1, "address": "s1:1", "slots": 1});
    assert_eq!(call(node, "server/register", offer).await.0, 200);
    tokio::join!(node.join("ada", 1500.0), node.join("bob", 1500.0));
}

/// Polls until `s1` has an order of this kind.
async fn order(node: &Server, kind: &str) -> Value {
    let poll = async || call(node, "server/poll", json!({"instance": 1, "wait": true})).await.1;
    eventually(async || poll().await[kind].get(0).cloned()).await
}

async fn answer(node: &Server, id: &Value, ready: bool) -> (u16, Value) {
    let route = format!("matches/{}/allocation", id.as_str().unwrap());
    call(node, &route, json!({"attempt": 1, "ready": ready})).await
}

async fn survey(node: &Server) -> Value {
    node.call("GET /v1/fleet", Value::Null).await.1["datacenters"][0].take()
}

#[tokio::test]
async fn a_server_admits_by_token_frees_no_shows_and_overrides_a_claim() {
    let node = Server::start(&format!(
        "{DUEL}latency_band = 100\navoid_rematch = 'never'\n{SITES}{FLEET}"
    ));
    let (near, mut orders) = register(&node, "near", Some("frankfurt")).await;
    let (far, mut far_orders) = register(&node, "far", Some("london")).await;
    let join = async |name: &str| {
        let mut ticket = solo(name, "duel");
        ticket.players[0].latency = [("frankfurt".into(), 5.0), ("london".into(), 50.0)].into();
        connect(&node, Role::Player, name).await.join(ticket).await.unwrap()
    };
    let (mut ada, _bob) = tokio::join!(join("ada"), join("bob"));
    let (attempt, game) = start(&mut orders).await;
    assert_eq!(far.ready(&attempt).await.unwrap_err().code(), Some(Code::Stale));
    near.ready(&attempt).await.unwrap();

    let told = outcome(&mut ada).await.unwrap();
    assert_eq!(told.server.as_ref().unwrap().address, "near:1");
    let tokens: Vec<_> = told.seats().filter_map(|seat| seat.token.as_ref()).collect();
    let [token] = tokens[..] else { panic!("{told:?}") };
    let pass = near.check(token).unwrap();
    assert_eq!((&*pass.player, &pass.match_id), ("ada", &game.id));
    let claims = Pass { player: "bob", match_id: &*game.id, server: "near" };
    let forged = PassSigner::new(&[7; 32]).sign(&claims);
    let spliced = [forged.rsplit_once('.').unwrap().0, token.rsplit_once('.').unwrap().1].join(".");
    for refusal in [near.check(&forged), near.check(&spliced), far.check(token)] {
        assert!(matches!(refusal, Err(Error::JoinToken(_))), "{refusal:?}");
    }

    near.confirm_arrivals(&game.id, vec!["ada".into()]).await.unwrap();
    let _bob = join("bob").await;
    near.report_measured(&game.id, [("ada".into(), 300.0)].into()).await.unwrap();
    let result = MatchResult { match_id: game.id, ranks: vec![1, 1], leavers: vec![] };
    assert_eq!(far.report_result(result.clone()).await.unwrap_err().code(), Some(Code::Forbidden));
    near.report_result(result).await.unwrap();
    let _ada = join("ada").await;
    assert_eq!(start(&mut far_orders).await.1.datacenter(), "london");
}

#[tokio::test]
async fn a_draining_server_gets_no_match_and_a_replaced_one_stands_down() {
    let node = Server::start(&format!("{DUEL}{FLEET}"));
    let (old, mut old_orders) = register(&node, "s1", None).await;
    let ((_ada, mut ada), _bob) = tokio::join!(play(&node, "ada"), play(&node, "bob"));
    old.ready(&start(&mut old_orders).await.0).await.unwrap();
    outcome(&mut ada).await.unwrap();

    let (new, _orders) = register(&node, "s1", None).await;
    assert_eq!(soon(old_orders.next()).await.unwrap_err().code(), Some(Code::Stale));
    assert_eq!(node.until(ada.id(), "closed").await["reason"], "server_lost");
    assert_eq!(survey(&node).await["idle_servers"], 1);

    new.drain().await.unwrap();
    let ((_ada, mut ada), _bob) = tokio::join!(play(&node, "ada"), play(&node, "bob"));
    pushed(&mut ada, |status| status.waiting.unwrap().need() == Need::Capacity).await;
    let site = survey(&node).await;
    assert_eq!((&site["servers"], &site["idle_servers"]), (&json!(1), &json!(0)));
    // One match in under a minute, and thirty seconds to start a server of one slot.
    assert!((2..=12).contains(&site["idle_servers_wanted"].as_u64().unwrap()), "{site}");
    new.unregister().await.unwrap();
    assert_eq!(survey(&node).await["servers"], 0);
}

#[tokio::test]
async fn a_server_that_the_node_has_forgotten_registers_again() {
    let mut node = Server::start(&format!("{DUEL}{FLEET}"));
    let (server, mut orders) = register(&node, "s1", None).await;
    node.kill();
    std::fs::remove_dir_all(node.data_dir().join("journal")).unwrap();
    node.restart();
    assert_eq!(soon(orders.next()).await, Ok(Order::StopAll));
    let ((_ada, mut ada), _bob) = tokio::join!(play(&node, "ada"), play(&node, "bob"));
    server.decline(&start(&mut orders).await.0).await.unwrap();
    let setback = |status: &muster::wire::Status| status.waiting.unwrap_or_default().setback();
    pushed(&mut ada, |status| setback(status) == Reason::AllocationFailed).await;
}

#[tokio::test]
async fn each_step_over_http_survives_a_kill_until_the_lease_runs_out() {
    let mut node = Server::start(&format!("{DUEL}{FLEET}"));
    open_for_duel(&node).await;
    let allocation = order(&node, "allocate").await;
    let id = &allocation["match"]["id"];

    node.restart();
    assert_eq!(node.status("ada").await["state"], "allocating");
    assert_eq!(order(&node, "allocate").await, allocation);
    assert_eq!(answer(&node, id, true).await, (200, json!({"repeat": false})));
    let arrivals = format!("matches/{}/arrivals", id.as_str().unwrap());
    assert_eq!(call(&node, &arrivals, json!({"players": ["ada"]})).await.0, 200);
    assert_eq!(call(&node, "server/poll", json!({"instance": 1, "drain": true})).await.0, 200);
    let assigned = node.until("ada", "assigned").await;

    node.restart();
    assert_eq!(node.status("ada").await, assigned);
    assert_eq!(answer(&node, id, true).await, (200, json!({"repeat": true})));
    assert_eq!(call(&node, &arrivals, json!({"players": ["ada", "bob"]})).await.0, 409);
    let again = |name| json!({"id": "again", "queues": ["duel"], "players": [{"id": name}]});
    assert_eq!(node.call("POST /v1/tickets", again("ada")).await.0, 409);
    assert_eq!(node.call("POST /v1/tickets", again("bob")).await.0, 201);

    // Any JWT library can check a token against the published key.
    let keys = node.call("GET /.well-known/jwks.json", Value::Null).await.1;
    let key = DecodingKey::from_jwk(&serde_json::from_value::<JwkSet>(keys).unwrap().keys[0]);
    let mut validation = Validation::new(Algorithm::EdDSA);
    validation.set_required_spec_claims(&["aud"]);
    validation.set_audience(&["s1"]);
    let teams = assigned["match"]["teams"].as_array().unwrap();
    let token = teams.iter().find_map(|team| team["players"][0]["token"].as_str()).unwrap();
    let claims = jsonwebtoken::decode::<Value>(token, &key.unwrap(), &validation).unwrap().claims;
    assert_eq!(claims, json!({"sub": "ada", "match": id, "aud": "s1"}));

    node.configure(&format!("{DUEL}[fleet]\nprovisioner = 'servers'\nserver_timeout = '100ms'"));
    node.restart();
    assert_eq!(node.until("ada", "closed").await["reason"], "server_lost");
    let (_, refusal) = call(&node, "server/poll", json!({"instance": 1})).await;
    assert_eq!(refusal["code"], "unknown_server");
}

#[tokio::test]
async fn a_late_answer_is_fenced_off_and_its_slot_waits_for_the_revocation() {
    let rules = "[fleet]\nprovisioner = 'servers'\nserver_timeout = '10m'\nback_off = '50ms'\n";
    let mut node = Server::start(&format!("{DUEL}{rules}allocation_timeout = '50ms'"));
    open_for_duel(&node).await;
    let revocation = order(&node, "revoke").await;
    let id = &revocation["match"];
    assert_eq!(answer(&node, id, true).await.1["code"], "stale");

    node.configure(&format!("{DUEL}{rules}allocation_timeout = '10m'"));
    node.restart();
    assert_eq!(order(&node, "revoke").await, revocation);
    assert_eq!(node.status("ada").await["waiting"]["need"], "capacity");
    assert_eq!(answer(&node, id, false).await.0, 200);
    let next = order(&node, "allocate").await["match"]["id"].take();
    assert_eq!(answer(&node, id, true).await.1["code"], "stale");
    assert_eq!(answer(&node, &next, true).await.0, 200);
    assert_eq!(node.until("ada", "assigned").await["match"]["id"], next);
}
