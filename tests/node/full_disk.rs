//! A disk that takes no more. Both ways of faking one need Linux, and neither needs privileges.

use std::process::Command;

use reqwest::Method;
use serde_json::json;

use crate::harness::{DUEL, Server, eventually, muster};
use muster::model::Role;

/// Joins until the node stops, and checks its last words and all that it acknowledged.
async fn fill(mut server: Server, blocks: usize) {
    let token = server.token(Role::Backend, "test");
    let blocks: Vec<_> = (0..blocks).map(|number| format!("{number:0128}")).collect();
    let mut acknowledged = Vec::new();
    for number in 0..2000 {
        let id = format!("t{number}");
        let player = json!({"id": id, "rating": 1000 * number, "blocks": blocks});
        let ticket = json!({"id": id, "queues": ["duel"], "players": [player]});
        let request = server.request(Method::POST, "/v1/tickets").bearer_auth(&token);
        match request.body(ticket.to_string()).send().await {
            Ok(response) if response.status() == 201 => acknowledged.push(id),
            Ok(response) => assert_eq!(response.status(), 503),
            Err(_) => break,
        }
    }
    assert!((10..1000).contains(&acknowledged.len()), "{} joins", acknowledged.len());
    let (succeeded, log) = server.wait();
    assert!(!succeeded && log.contains("error: the disk is full: cannot write"), "{log}");

    server.launch(muster()).unwrap();
    for id in acknowledged {
        assert_eq!(server.status(&id).await["state"], "queued", "{id}");
    }
}

async fn wait_for_spare(server: &Server) {
    let spare = server.data_dir().join("journal/0000000002.log");
    eventually(async || spare.exists().then_some(())).await;
}

#[tokio::test]
async fn a_write_that_fails_halfway_stops_the_node_and_is_not_acknowledged() {
    let mut server = Server::start(DUEL);
    server.kill();
    // A process that ignores the signal gets an error from a write beyond its file size limit.
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; exec \"$0\" \"$@\""]).arg(muster().get_program());
    shell.env_remove("MUSTER_SECRET");
    std::fs::remove_dir_all(server.data_dir().join("journal")).unwrap();
    server.launch(shell).unwrap();
    wait_for_spare(&server).await;
    let limit =
        Command::new("prlimit").args(["--fsize=5000", "--pid", &server.id().to_string()]).status();
    assert!(limit.unwrap().success());
    fill(server, 0).await;
}

#[tokio::test]
async fn no_space_for_the_next_segment_stops_the_node() {
    let server = Server::start(DUEL);
    wait_for_spare(&server).await;
    let draft = server.data_dir().join("journal/segment.draft");
    std::os::unix::fs::symlink("/dev/full", draft).unwrap();
    fill(server, 1000).await;
}
