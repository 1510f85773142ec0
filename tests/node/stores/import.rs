//! `muster import`.

use serde_json::Value;

use super::desk::{Desk, read};
use crate::harness::{Server, muster};
use crate::players::{OPEN, stored};
use crate::postgres::Postgres;
use crate::valkey::Valkey;

fn import(server: &Server) -> String {
    let output = muster().args(["import", "--config"]).arg(server.config_path()).output().unwrap();
    String::from_utf8(if output.status.success() { output.stdout } else { output.stderr }).unwrap()
}

#[tokio::test]
async fn an_import_moves_saved_and_unsaved_results_once_however_often_it_runs() {
    let (postgres, mut server) = (Postgres::start(), Server::start(OPEN));
    server.play("saved", stored(["a", "b"])).await;
    server.import(0..3).await;
    server.make_the_store_save().await;
    server.play("unsaved", stored(["a", "c"])).await;
    let before = server.standing("a").await;
    assert!(import(&server).contains("in use by another process"));
    server.kill();
    assert!(import(&server).contains("nowhere to import to"));

    // The first try fails after some batches.
    server.configure(&format!("{OPEN}\n{}", postgres.players()));
    Server::start(&postgres.players());
    postgres.ask(
        "CREATE SEQUENCE room; ALTER TABLE muster.ratings ADD CONSTRAINT room CHECK (nextval('room') < 2500)",
    );
    assert!(import(&server).contains("violates check constraint"));
    assert!(server.launch(muster()).unwrap_err().contains("run `muster import` again"));
    postgres.ask("ALTER TABLE muster.ratings DROP CONSTRAINT room");
    let said = import(&server);
    assert!(said.starts_with("Copied 3003 players"), "{said}");
    assert_eq!(postgres.ask("SELECT count(*) FROM muster.ratings"), "3003");

    server.restart();
    assert_eq!(server.standing("a").await, before);
    server.play("moved", stored(["a", "d"])).await;
    server.kill();
    assert!(import(&server).starts_with("Copied 0 players"));
    assert_eq!(postgres.ask("SELECT games FROM muster.ratings WHERE player = 'a'"), "3");
    server.restart();
    assert_eq!(server.standing("a").await["games"], 3);
    assert_ne!(server.standing("p2999").await, Value::Null);
}

#[tokio::test]
async fn a_cluster_without_postgresql_takes_an_import_too() {
    let (valkey, mut server) = (Valkey::start(), Server::start(OPEN));
    server.play("first", stored(["a", "b"])).await;
    server.kill();
    let cluster = format!("[players]\ntimeout = '30s'\n{}", valkey.cluster("west"));
    server.configure(&format!("{OPEN}\n{cluster}"));
    for _ in 0..2 {
        assert!(import(&server).contains("up to date"));
        assert_eq!(read(&mut Desk::new(&cluster).open(), "a").ratings["duel"].games, 1);
    }
}
