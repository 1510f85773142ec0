use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{DUEL, Server, muster};
use crate::players::stored;

const ERASED: &str = "somebody-who-asked-to-be-forgotten";

fn start_from(server: &mut Server, backup: &str) {
    server.kill();
    std::fs::remove_dir_all(server.data_dir()).unwrap();
    server.run(&format!("restore {backup}")).unwrap();
    server.launch(muster()).unwrap();
}

fn mentions(path: &Path, text: &str) -> bool {
    match std::fs::read_dir(path) {
        Ok(mut entries) => entries.any(|entry| mentions(&entry.unwrap().path(), text)),
        Err(_) => memchr::memmem::find(&std::fs::read(path).unwrap(), text.as_bytes()).is_some(),
    }
}

async fn record(server: &Server, player: &str) -> Value {
    server.operate(&format!("GET /v1/players/{player}")).await.1
}

#[tokio::test]
async fn a_backup_of_a_busy_node_has_all_that_was_acknowledged_before_it_began() {
    let mut server = Server::start(DUEL);
    server.play("first", stored(["ada", "bob"])).await;
    tokio::join!(
        server.join("cy", 1500.0),
        server.join("di", 1500.0),
        server.join("waits", 9000.0)
    );
    let (game, ada) = (server.until("cy", "assigned").await, record(&server, "ada").await);
    let token = server.token(muster::model::Role::Backend, "test");

    let folder = server.folder.path().to_owned();
    let words = ["backup", "--config", "muster.toml", "copy"];
    let mut backup = muster()
        .current_dir(&folder)
        .args(words)
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    for number in 0.. {
        server.join(&format!("meanwhile-{number}"), -1e4).await;
        if backup.try_wait().unwrap().is_some() {
            break;
        }
    }
    assert!(backup.wait().unwrap().success());
    server.join("afterwards", 5000.0).await;

    assert!(server.run("backup copy").unwrap_err().contains("backup.json exists"));
    assert!(server.run("restore copy").unwrap_err().contains("journal exists"));
    start_from(&mut server, "copy");
    // The secret came back too.
    assert_eq!(server.call_as(&token, "GET /v1/tickets/cy", Value::Null).await.1, game);
    assert_eq!(record(&server, "ada").await, ada);
    assert_eq!(server.status("waits").await["state"], "queued");
    assert_eq!(server.status("afterwards").await["code"], "unknown_ticket");
    let mode =
        std::os::unix::fs::MetadataExt::mode(&folder.join("copy/secret").metadata().unwrap());
    assert_eq!(mode & 0o077, 0);
}

#[tokio::test]
async fn damage_is_named_on_the_way_out_and_on_the_way_back() {
    let mut server = Server::start(DUEL);
    for name in ["ada", "bob", "cy"] {
        server.join(name, 1500.0).await;
    }
    server.kill();
    server.run("backup copy").unwrap();
    let flip = |path: std::path::PathBuf| {
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[40] ^= 1;
        std::fs::write(path, bytes).unwrap();
    };
    flip(server.data_dir().join("journal/0000000001.log"));
    assert!(server.run("backup second").unwrap_err().contains("0000000001.log is damaged"));
    assert!(server.run("restore second").unwrap_err().contains("not a whole backup"));

    std::fs::remove_dir_all(server.data_dir()).unwrap();
    flip(server.folder.path().join("copy/journal/0000000001.log"));
    assert!(
        server
            .run("restore copy")
            .unwrap_err()
            .contains("0000000001.log is missing, or has changed")
    );
    assert_eq!(std::fs::read_dir(server.data_dir()).unwrap().count(), 0);

    server.configure("[cluster]\nvalkey = 'redis://127.0.0.1:1'\ngroup = 'west'");
    assert!(server.run("backup third").unwrap_err().contains("use their own tools"));
}

#[tokio::test]
async fn an_erased_player_is_gone_at_once_and_from_every_file_of_a_compact_backup() {
    let mut server = Server::start(DUEL);
    server.play("first", stored([ERASED, "bob"])).await;
    // This puts the record in the store's own files.
    server.run("backup --compact before").unwrap();
    start_from(&mut server, "before");
    assert!(mentions(&server.folder.path().join("before/players"), ERASED));
    let history = &record(&server, ERASED).await["ratings"]["duel"]["history"];
    assert_eq!(history[0]["place"], 1);

    let erase = format!("DELETE /v1/players/{ERASED}");
    let own = server.token(muster::model::Role::Player, ERASED);
    assert_eq!(server.call_as(&own, &erase, Value::Null).await.0, 403);
    server
        .call(
            "POST /v1/tickets",
            json!({"id": "t", "queues": ["duel"], "players": [{"id": ERASED}]}),
        )
        .await;
    assert_eq!(server.operate(&erase).await.1["code"], "player_busy");
    server.call("DELETE /v1/tickets/t", Value::Null).await;
    assert_eq!(server.operate(&erase).await.0, 200);
    assert_eq!(record(&server, ERASED).await["ratings"], json!({}));
    let (_, page) = server.operate("GET /v1/events").await;
    assert_eq!(page["events"].as_array().unwrap().last().unwrap()["event"], "player_erased");
    server.restart();
    assert_eq!(record(&server, ERASED).await["ratings"], json!({}));

    server.run("backup --compact after").unwrap();
    start_from(&mut server, "after");
    assert!(!mentions(&server.folder.path().join("after"), ERASED));
    assert_eq!(record(&server, "bob").await["ratings"]["duel"]["games"], 1);
    assert_eq!(server.status("t").await["reason"], "cancelled");
}
