//! PostgreSQL's settings, schema and tables.

use muster::players::Answer;
use muster::wire::Code;
use serde_json::{Value, json};

use super::desk::{Desk, ask, result, until};
use crate::harness::{Server, eventually, muster};
use crate::players::{OPEN, stored};
use crate::postgres::{PASSWORD, Postgres};

fn refusal(players: &str) -> String {
    let log = Server::stopped(players).launch(muster()).unwrap_err();
    assert!(!log.contains(PASSWORD) && !log.contains("guessed"), "{log}");
    log
}

#[test]
fn what_is_wrong_with_the_database_is_named_at_the_start() {
    let mut postgres = Postgres::start();
    Desk::new(&postgres.players()).open();
    postgres.ask("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0");
    postgres.ask("INSERT INTO muster.migrations VALUES (2, 'later', '2030-01-01T00:00:00Z', '1')");
    for (right, wrong, expected) in [
        (PASSWORD, "guessed", "password authentication failed for user \"muster\""),
        ("/postgres\"", "/game\"", "database \"game\" does not exist"),
        ("/postgres\"", "/latin\"", "has the encoding LATIN1"),
        ("/postgres\"", "/postgres?sslmode=verify-full\"", "server does not support TLS"),
        ("postgres://", "mysql://", "`players.postgres`: must be a URL"),
        ("", "", "has schema version 2, and this build knows only up to 1"),
    ] {
        let log = refusal(&postgres.players().replacen(right, wrong, 1));
        assert!(log.contains(expected), "{log}");
    }
    postgres.kill();
    let log = refusal(&postgres.players());
    assert!(
        log.contains(&format!("127.0.0.1:{}", postgres.port)) && log.contains("refused"),
        "{log}"
    );
}

#[tokio::test]
async fn tls_is_verified_and_the_password_may_come_from_the_environment() {
    let mut postgres = Postgres::start();
    let certificate = postgres.require_tls();
    postgres.kill();
    assert!(postgres.launch());
    let log = refusal(&postgres.players().replace("/postgres\"", "/postgres?sslmode=require\""));
    assert!(log.contains("invalid peer certificate"), "{log}");

    let players = postgres.players().replace(&format!(":{PASSWORD}"), "");
    let mut server =
        Server::stopped(&format!("{OPEN}\n{players}certificate_authority = {certificate:?}"));
    let mut command = muster();
    command.env("MUSTER_POSTGRES_PASSWORD", format!("{PASSWORD}\n"));
    server.launch(command).unwrap();
    server.play("first", stored(["a", "b"])).await;
    assert_eq!(server.rating("a").await, 1611.0);
}

#[tokio::test]
async fn a_studio_reads_in_sql_what_the_api_says_and_its_own_changes_count() {
    let postgres = Postgres::start();
    let server = Server::start(&format!("{OPEN}\n{}", postgres.players()));
    server.call("POST /v1/players/b/rating", json!({"queue": "duel", "rating": -20.5})).await;
    server.play("first", stored(["a", "b"])).await;
    server.play("second", stored(["b", "a"])).await;
    let games = || postgres.ask("SELECT player, queue, games FROM muster.ratings ORDER BY 1");
    eventually(async || (games() == "a|duel|2\nb|duel|2").then_some(())).await;

    let rows = postgres.ask(
        "SELECT json_agg(json_build_array(match, place, rating, change,
            extract(epoch FROM changed_at)::int8 * 1000) ORDER BY recency)
         FROM muster.history WHERE player = 'b'",
    );
    type Row = (Option<String>, Option<u8>, f32, f32, u64);
    let history = server.standing("b").await["history"].take();
    let row = |step: &Value| {
        let fields = ["match", "place", "rating", "change", "date_ms"].map(|field| &step[field]);
        let (id, place, rating, change, date): Row = serde_json::from_value(json!(fields)).unwrap();
        (id, place.filter(|&place| place > 0), rating, change, date)
    };
    let expected: Vec<_> = history.as_array().unwrap().iter().map(row).collect();
    assert_eq!(
        (serde_json::from_str::<Vec<Row>>(&rows).unwrap(), 3),
        (expected.clone(), expected.len())
    );

    postgres.ask("UPDATE muster.ratings SET rating = 2000 WHERE player = 'a'");
    assert_eq!(server.rating("a").await, 2000.0);
    postgres.ask("INSERT INTO muster.penalties VALUES ('c', 1, now() + '1h')");
    let ticket = json!({"id": "t", "queues": ["duel"], "players": [{"id": "c"}]});
    assert_eq!(server.call("POST /v1/tickets", ticket).await.1["code"], "player_locked");
}

#[tokio::test]
async fn a_restored_data_directory_goes_on_from_the_store_and_a_new_one_is_reported() {
    let postgres = Postgres::start();
    let mut server = Server::start(&format!("{OPEN}\n{}", postgres.players()));
    server.kill();
    let backup = server.folder.path().join("backup");
    let mut copy = std::process::Command::new("cp");
    assert!(copy.arg("-a").arg(server.data_dir()).arg(&backup).status().unwrap().success());
    let games = async |expected: &str| {
        let games = || postgres.ask("SELECT games FROM muster.ratings WHERE player = 'a'");
        eventually(async || (games() == expected).then_some(())).await;
    };
    server.restart();
    server.play("first", stored(["a", "b"])).await;
    games("1").await;

    for (restores, expected) in [(true, "2"), (false, "3")] {
        server.kill();
        std::fs::remove_dir_all(server.data_dir()).unwrap();
        if restores {
            std::fs::rename(&backup, server.data_dir()).unwrap();
        }
        server.restart();
        server.play("again", stored(["a", "b"])).await;
        games(expected).await;
        assert_eq!(server.stop().contains("followed a different log"), !restores);
    }
}

#[test]
fn a_database_that_goes_back_in_time_is_brought_forward_again() {
    let postgres = Postgres::start();
    let mut desk = Desk::new(&postgres.players());
    let mut store = desk.open();
    desk.write((0..5).map(|_| result("duel", &["a", "b"])), &mut [&mut store]);
    desk.until_saved(&mut store);
    postgres.ask("TRUNCATE muster.ratings; UPDATE muster.logs SET position = 0");
    desk.assert_knows(&mut store, "a");
}

#[test]
fn results_that_memory_has_no_room_for_are_read_from_the_log() {
    let mut postgres = Postgres::start();
    let mut desk = Desk::new(&postgres.players().replace("30s", "200ms"));
    let mut store = desk.open();
    postgres.kill();
    let players: Vec<_> = (0..200).map(|number| format!("p{number}")).collect();
    desk.write((0..1010).map(|_| result("royale", &players)), &mut [&mut store]);
    let refused =
        |answer| matches!(answer, Answer::Refused(problem) if problem.code() == Code::Unavailable);
    assert!(refused(ask(&mut store, "p0")) && store.is_behind() && !store.is_up());

    assert!(postgres.launch());
    desk.until_saved(&mut store);
    until(|| !refused(ask(&mut store, "p0")));
    assert_eq!(postgres.ask("SELECT DISTINCT games FROM muster.ratings"), "1010");
}
