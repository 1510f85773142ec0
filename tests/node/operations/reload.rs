use muster::client::{Error, solo};
use muster::model::Role;
use muster::wire::Reason;
use serde_json::{Value, json};

use crate::client::{connect, outcome, play};
use crate::doors::peer::Door;
use crate::harness::{DUEL, Server, eventually, signal};
use crate::load::{RANKED, Running};

const RELOAD: &str = "POST /v1/reload";

#[tokio::test]
async fn a_bad_file_is_refused_with_its_cause_and_changes_nothing() {
    let server = Server::start(DUEL);
    server.join("ada", 1500.0).await;
    assert_eq!(server.call(RELOAD, Value::Null).await.0, 403);
    let wider = DUEL.replace("100", "900");
    for (rules, code, cause) in [
        (DUEL.replace("100", "-5"), "invalid_config", "line 8: `queue.duel.rating_band`: -5"),
        (format!("{wider}[queue"), "invalid_config", "line 9"),
        (format!("rooms = 7\n{wider}"), "restart_needed", "`server.rooms` takes a restart"),
        (format!("{wider}[region.eu]"), "restart_needed", "`region`"),
        (wider.replace("size = 1", "size = 2"), "restart_needed", "`queue.duel.team_size`"),
    ] {
        let token = server.token(Role::Operator, "olga");
        server.configure(&rules);
        let (_, problem) = server.call_as(&token, RELOAD, Value::Null).await;
        assert!(
            problem["code"] == code && problem["detail"].as_str().unwrap().contains(cause),
            "{problem}"
        );
        server.configure(DUEL);
        assert_eq!(server.waiting("ada", "rating_band").await, 100.0);
    }
    assert!(server.metrics_page().await.contains("muster_reloads_total{outcome=\"refused\"} 5"));
}

#[tokio::test]
async fn a_hangup_changes_the_band_of_a_ticket_that_keeps_its_age_and_its_connection() {
    let server = Server::start(DUEL);
    // A bare socket, which would not mend itself.
    let mut ada =
        Door::ALL[1].open(&server, server.token(Role::Player, "ada"), "ada").await.unwrap();
    ada.ask(json!({"join": {"id": "ada", "queues": ["duel"], "players": [{"id": "ada"}]}})).await;
    let age =
        eventually(async || Some(server.waiting("ada", "seconds").await).filter(|&age| age > 0.5))
            .await;

    server.configure(&DUEL.replace("100", "900"));
    signal(server.id(), "HUP");
    eventually(async || (server.waiting("ada", "rating_band").await == 900.0).then_some(())).await;
    assert!(server.waiting("ada", "seconds").await > age);
    server.join("bob", 2300.0).await;
    ada.notice(|news| news["state"] == "assigned").await;
}

#[tokio::test]
async fn queues_come_and_go_and_the_waiters_of_one_that_goes_are_told() {
    let server = Server::start(DUEL);
    let (ada, mut ticket) = play(&server, "ada").await;
    server.configure(&(DUEL.replace("duel", "blitz") + &DUEL.replace("duel", "rapid")));
    assert_eq!(
        server.operate(RELOAD).await,
        (200, json!({"added": ["blitz", "rapid"], "removed": ["duel"]}))
    );
    assert_eq!(outcome(&mut ticket).await, Err(Error::TicketClosed(Reason::RulesChanged)));
    assert_eq!(server.join("bob", 1500.0).await.1["code"], "unknown_queue");

    let shards = ada.catalog().await.unwrap().shards;
    let listed: Vec<_> = shards.iter().map(|shard| (&*shard.queue, shard.port as u16)).collect();
    assert_eq!(listed, [("blitz", server.address.port()), ("rapid", server.address.port())]);
    let bob = connect(&server, Role::Player, "bob").await;
    let mut ticket = ada.play(solo("ada", "rapid")).await.unwrap();
    let _rival = bob.play(solo("bob", "rapid")).await.unwrap();
    assert_eq!(outcome(&mut ticket).await.unwrap().queue, "rapid");
}

#[tokio::test]
async fn reloads_under_load_lose_no_ticket_and_refuse_no_request() {
    let server = Server::start(RANKED);
    let run = Running::start(&server, "--queue ranked --via gateway --rate 500 --duration 2s");
    for round in 0..30 {
        let keys = format!(
            "party_rating.bonus_per_member = {round}\nother_regions_after = '{}ms'\n\
             alternate = {{ every = '50ms', rating_band = {{ wait_price = 900 }} }}",
            10 + round
        );
        server.configure(&format!(
            "{RANKED}\n{keys}\n{}",
            DUEL.replace("duel", &format!("q{round}"))
        ));
        assert_eq!(server.operate(RELOAD).await.0, 200);
        tokio::time::sleep(std::time::Duration::from_millis(40)).await;
    }
    let (sound, report) = run.finish();
    assert!(sound && report["errors"] == 0 && report["matched"].as_u64() > Some(0), "{report}");
}
