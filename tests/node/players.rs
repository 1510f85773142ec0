//! The player store, through the binary.

use std::time::Duration;

use muster::door::Secret;
use muster::engine::{Keys, Recovery};
use muster::model::{Caller, Role};
use muster::store::{self, Folder};
use serde_json::{Value, json};

use crate::client::connect;
use crate::harness::{DUEL, Server, eventually, muster};
use crate::load::metric;

/// Anyone matches anyone.
pub const OPEN: &str = "[queue.duel]\nteams = 2\nteam_size = 1\ntick = '20ms'\nrating_band = 10000";

impl Server {
    pub async fn standing(&self, player: &str) -> Value {
        let (_, record) = self.call(&format!("GET /v1/players/{player}"), Value::Null).await;
        record["ratings"]["duel"].clone()
    }

    pub async fn rating(&self, player: &str) -> f64 {
        self.standing(player).await["rating"].as_f64().unwrap().round()
    }

    /// Matches two players, and returns the route and body that report a win for the first.
    async fn duel(&self, name: &str, players: [Value; 2]) -> (String, Value) {
        for (player, seat) in players.iter().zip(1..) {
            let id = format!("{name}-{seat}");
            let ticket = json!({"id": id, "queues": ["duel"], "players": [player]});
            assert_eq!(self.call("POST /v1/tickets", ticket).await.0, 201);
        }
        let game = &self.until(&format!("{name}-1"), "assigned").await["match"];
        let first = game["teams"][0]["players"][0]["id"] == players[0]["id"];
        let route = format!("POST /v1/matches/{}/result", game["id"].as_str().unwrap());
        (route, json!({"ranks": if first { [1, 2] } else { [2, 1] }}))
    }

    pub async fn play(&self, name: &str, players: [Value; 2]) {
        let (route, result) = self.duel(name, players).await;
        assert_eq!(self.call(&route, result).await.0, 200);
    }

    /// The embedded store saves when its log has gone far enough, so this skips positions.
    pub async fn make_the_store_save(&mut self) {
        self.kill();
        let mut recovery = Recovery::new(self.config().rules, Keys::new(&[0; 32]), 0);
        let journal = store::open(Folder::lock(&self.data_dir()).unwrap(), &mut recovery);
        journal.unwrap().appender.skip_to(500_000).unwrap();
        self.restart();
        self.call("DELETE /v1/players/nobody/penalty", Value::Null).await;
        let lag = async || metric(self, "muster_player_store_lag_records").await;
        eventually(async || (lag().await? < 5000.0).then_some(())).await;
    }

    /// Sets the ratings of players `p0`, `p1` and so on to their numbers.
    pub async fn import(&self, thousands: std::ops::Range<u32>) {
        let client = connect(self, Role::Backend, "test").await;
        for thousand in thousands {
            let rating = |number| muster::wire::NewRating {
                player: format!("p{number}"),
                queue: "duel".into(),
                rating: f64::from(number),
                ..Default::default()
            };
            let numbers = thousand * 1000..(thousand + 1) * 1000;
            client.set_ratings(numbers.map(rating).collect()).await.unwrap();
        }
    }
}

pub fn stored(ids: [&str; 2]) -> [Value; 2] {
    ids.map(|id| json!({"id": id}))
}

#[tokio::test]
async fn a_result_counts_once_through_repeats_and_kills() {
    let mut server = Server::start(OPEN);
    let (route, result) = server.duel("first", stored(["a", "b"])).await;
    for _ in 0..3 {
        // The store has saved nothing, so each kill falls between the log and the store.
        server.restart();
        assert_eq!(server.call(&route, result.clone()).await.0, 200);
        assert_eq!((server.rating("a").await, server.rating("b").await), (1611.0, 1389.0));
    }
    let loser = server.standing("b").await;
    assert_eq!((&loser["games"], &loser["calibrating"]), (&json!(1), &json!(true)));
    let game = &loser["history"][0];
    assert!(route.contains(game["match"].as_str().unwrap()) && game["place"] == 2);
    let played = std::time::UNIX_EPOCH + Duration::from_millis(game["date_ms"].as_u64().unwrap());
    assert!(played.elapsed().unwrap() < Duration::from_hours(1));
}

#[tokio::test]
async fn an_earlier_matchs_result_that_comes_last_adds_to_the_later_ones() {
    let server = Server::start(OPEN);
    let (route, result) = server.duel("early", stored(["a", "b"])).await;
    server.call("POST /v1/tickets/early-1/leave", json!({"player": "a"})).await;
    server.play("late", stored(["a", "c"])).await;
    assert_eq!(server.rating("a").await, 1611.0);
    server.call(&route, result).await;
    assert_eq!(server.standing("a").await["games"], 2);
    assert_eq!(server.rating("a").await, 1705.0);
}

#[tokio::test]
async fn a_rating_that_the_caller_gave_never_touches_the_store() {
    let server = Server::start(OPEN);
    server.play("mixed", [json!({"id": "a"}), json!({"id": "b", "rating": 2500})]).await;
    assert!(server.rating("a").await > 1750.0, "beating 2500 is worth more than beating 1500");
    assert_eq!(server.standing("b").await, Value::Null);
}

#[tokio::test]
async fn a_player_is_matched_on_the_stored_or_signed_rating_and_never_their_own() {
    let server = Server::start(DUEL);
    let secret = Secret::load(&server.config().server).unwrap();
    server.join("decoy", 800.0).await;
    for (name, signed, real) in [("plain", None, 2200.0), ("vouched", Some(3000.0), 3000.0)] {
        let set = json!({"queue": "duel", "rating": 2200});
        assert_eq!(server.call(&format!("POST /v1/players/{name}/rating"), set).await.0, 200);
        let caller = Caller { rating: signed, ..Caller::new(Role::Player, name) };
        let token = secret.sign(&caller, Duration::from_secs(600));
        let claim =
            json!({"id": name, "queues": ["duel"], "players": [{"id": name, "rating": 800}]});
        assert_eq!(server.call_as(&token, "POST /v1/tickets", claim).await.0, 201);
        server.join(&format!("equal-of-{name}"), real).await;
        let game = server.until(name, "assigned").await["match"].to_string();
        assert!(game.contains(&format!("equal-of-{name}")), "{game}");
    }
}

#[tokio::test]
async fn each_role_reaches_only_its_own_part() {
    let server = Server::start(DUEL);
    let routes = [
        ("GET /v1/players/me", Value::Null),
        ("GET /v1/players/another", Value::Null),
        ("POST /v1/players/me/rating", json!({"queue": "duel", "rating": 9000})),
        ("DELETE /v1/players/me/penalty", Value::Null),
        ("GET /v1/events", Value::Null),
    ];
    for (role, expected) in [
        (Role::Player, [200, 403, 403, 403, 403]),
        (Role::Server, [403; 5]),
        (Role::Operator, [200, 200, 403, 200, 200]),
        (Role::Backend, [200; 5]),
    ] {
        for ((route, body), expected) in routes.iter().zip(expected) {
            let (status, _) = server.call_as(&server.token(role, "me"), route, body.clone()).await;
            assert_eq!(status, expected, "{role:?} {route}");
        }
    }
}

#[tokio::test]
async fn a_batch_with_one_bad_rating_sets_none() {
    let server = Server::start(DUEL);
    let good =
        json!({"player": "a", "queue": "duel", "rating": 1800, "uncertainty": 50, "games": 40});
    for (bad, code) in [
        (json!({"player": "b", "queue": "chess", "rating": 1}), "unknown_queue"),
        (json!({"player": "b", "queue": "duel", "rating": 1e10}), "invalid_rating"),
        (json!({"player": "", "queue": "duel", "rating": 1}), "invalid_id"),
        (json!({"player": "b", "queue": "duel"}), "malformed"),
    ] {
        let (_, problem) = server.call("POST /v1/ratings", json!({"ratings": [good, bad]})).await;
        assert_eq!(problem["code"], code);
        assert!(problem["detail"].as_str().unwrap().contains("ratings[1]"), "{problem}");
    }
    let many = json!({"ratings": vec![&good; 1001]});
    assert_eq!(server.call("POST /v1/ratings", many).await.0, 413);
    assert_eq!(server.standing("a").await, Value::Null);

    server.call("POST /v1/ratings", json!({"ratings": [good]})).await;
    let set = server.standing("a").await;
    assert_eq!(
        json!([set["uncertainty"], set["games"], set["calibrating"]]),
        json!([50.0, 40, false])
    );
}

#[tokio::test]
async fn ratings_outlive_the_log_that_held_them() {
    let mut server = Server::start(&format!("event_log_mb = 0\n{OPEN}"));
    server.play("saved", stored(["a", "b"])).await;
    // Each start begins a segment, and ten bring a checkpoint. None may go before a save.
    for thousand in 0..11 {
        server.restart();
        server.import(thousand..thousand + 1).await;
    }
    assert_eq!(server.call("GET /v1/events?from=0", Value::Null).await.0, 200);
    server.import(11..105).await;
    let expired = eventually(async || {
        Some(server.call("GET /v1/events?from=0", Value::Null).await).filter(|got| got.0 != 200)
    });
    let (status, problem) = expired.await;
    assert_eq!((status, &problem["code"]), (410, &json!("events_expired")));
    server.play("unsaved", stored(["a", "c"])).await;

    server.restart();
    assert_eq!((server.rating("a").await, server.rating("b").await), (1705.0, 1389.0));
    for number in [7, 99_000, 104_999] {
        let standing = server.standing(&format!("p{number}")).await;
        assert_eq!(standing["rating"], f64::from(number));
        assert_eq!(standing["history"].as_array().unwrap().len(), 1);
    }

    server.kill();
    std::fs::remove_dir_all(server.data_dir().join("players")).unwrap();
    let log = server.launch(muster()).unwrap_err();
    assert!(log.contains("does not belong with this journal"), "{log}");
}

#[tokio::test]
async fn a_decline_locks_the_player_and_any_party_with_them_until_it_is_lifted() {
    let rules = format!("{DUEL}ready_check = '1m'\n[queue.pairs]\nteams = 2\nteam_size = 2");
    let mut server = Server::start(&rules);
    server.join("quitter", 1500.0).await;
    server.join("patient", 1500.0).await;
    server.until("quitter", "proposed").await;
    server.call("POST /v1/tickets/quitter/decline", json!({"player": "quitter"})).await;

    let party = json!({"id": "party", "queues": ["pairs"],
        "players": [{"id": "friend"}, {"id": "quitter", "rating": 1500}]});
    for _ in 0..2 {
        let (status, problem) = server.call("POST /v1/tickets", party.clone()).await;
        assert_eq!((status, &problem["code"]), (409, &json!("player_locked")));
        assert!((200_000..=300_000).contains(&problem["retry_after_ms"].as_u64().unwrap()));
        server.restart();
    }
    for (player, strikes) in [("quitter", 1), ("patient", 0)] {
        let (_, record) = server.call(&format!("GET /v1/players/{player}"), Value::Null).await;
        assert_eq!(record["penalty"]["strikes"], strikes);
    }
    server.call("DELETE /v1/players/quitter/penalty", Value::Null).await;
    assert_eq!(server.call("POST /v1/tickets", party).await.0, 201);
}
