//! A real node whose threads are held still, or whose wall clock is stepped, by `meddle.c`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::harness::{DUEL, Server, eventually, muster, signal};

fn meddled_with(rules: &str) -> Server {
    // Starting it plainly first finds it free ports.
    let mut server = Server::start(rules);
    server.kill();
    let library = server.folder.path().join("meddle.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/operations/meddle.c");
    let flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", source, "-o"];
    assert!(Command::new("cc").args(flags).arg(&library).status().unwrap().success());
    let mut command = muster();
    command.env("LD_PRELOAD", library).current_dir(&server.folder);
    server.launch(command).unwrap();
    server
}

/// The thread stands still until the file that this returns is removed.
fn hold(server: &Server, thread: &str) -> PathBuf {
    let tasks = fs::read_dir(format!("/proc/{}/task", server.id())).unwrap();
    let mut tasks = tasks.map(|task| task.unwrap().path());
    let task = tasks
        .find(|task| fs::read_to_string(task.join("comm")).is_ok_and(|name| name.trim() == thread));
    let hold = server.folder.path().join("hold");
    File::create(&hold).unwrap();
    // Linux gives a signal to the thread whose id it was sent to, if that can take it.
    signal(task.unwrap().file_name().unwrap().to_str().unwrap().parse().unwrap(), "USR2");
    hold
}

async fn health_follows(thread: &str) {
    let server = meddled_with(DUEL);
    server.join("ada", 1500.0).await;
    assert_eq!(server.probe("/healthz").await, 200);
    let hold = hold(&server, thread);
    let watch = async {
        eventually(async || (server.probe("/healthz").await == 503).then_some(())).await;
        assert_eq!(server.probe("/readyz").await, 503);
        fs::remove_file(&hold).unwrap();
    };
    tokio::join!(server.join("bob", 1500.0), watch);
    server.until("ada", "assigned").await;
    eventually(async || (server.probe("/healthz").await == 200).then_some(())).await;
}

#[tokio::test]
async fn health_fails_while_the_matcher_or_the_journal_stands_still() {
    tokio::join!(health_follows("matcher"), health_follows("journal"));
}

#[tokio::test]
async fn a_node_whose_journal_hangs_still_stops() {
    let mut server = meddled_with(DUEL);
    server.join("ada", 1500.0).await;
    hold(&server, "journal");
    signal(server.id(), "TERM");
    // An ended child stays a zombie until it is waited for.
    let stat = format!("/proc/{}/stat", server.id());
    eventually(async || fs::read_to_string(&stat).unwrap().contains(") Z ").then_some(())).await;
    let (succeeded, log) = server.wait();
    assert!(succeeded && log.contains(r#"stuck thread="journal""#), "{log}");
    server.launch(muster()).unwrap();
    assert_eq!(server.status("ada").await["state"], "queued");
}

#[tokio::test]
async fn a_step_of_the_wall_clock_moves_no_band_deadline_or_lease() {
    let keys = "rating_band = { start = 50, per_second = 1, max = 9000 }
        max_wait = '30m'\nmatch_lease = '30m'\nready_check = '30m'";
    let server = meddled_with(&DUEL.replace("rating_band = 100", keys));
    for (name, rating) in
        [("plays", 0.0), ("too", 0.0), ("asked", 1e4), ("also", 1e4), ("waits", 2e4)]
    {
        server.join(name, rating).await;
    }
    for name in ["plays", "too"] {
        server.until(name, "proposed").await;
        server.call(&format!("POST /v1/tickets/{name}/accept"), json!({"player": name})).await;
    }
    server.until("asked", "proposed").await;
    let step = File::create(server.folder.path().join("draft")).unwrap();
    let set = |seconds: u64| step.set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    set(86_400 + 3600);
    fs::rename(server.folder.path().join("draft"), server.folder.path().join("step")).unwrap();
    // A token of ten minutes shows that the node does see the step.
    assert_eq!(server.status("waits").await["code"], "bad_token");

    let secret = muster::door::Secret::load(&server.config().server).unwrap();
    let caller = muster::model::Caller::new(muster::model::Role::Backend, "test");
    let token = secret.sign(&caller, Duration::from_hours(2));
    let status = async |name| {
        server.call_as(&token, &format!("GET /v1/tickets/{name}"), Value::Null).await.1
    };
    let mut age = 0.0;
    for seconds in [86_400 + 3600, 86_400 - 3600] {
        set(seconds);
        let waiting = async || status("waits").await["waiting"].take();
        let first = waiting().await["seconds"].as_f64().unwrap();
        // Ten rounds go by on the node's own clock.
        let later = eventually(async || {
            Some(waiting().await).filter(|now| now["seconds"].as_f64() > Some(first + 0.2))
        })
        .await;
        assert!(first > age && later["rating_band"].as_f64().unwrap() < 50.0 + 1800.0, "{later}");
        assert_eq!(
            [&status("plays").await["state"], &status("asked").await["state"]],
            ["assigned", "proposed"]
        );
        age = first;
    }
}

#[tokio::test]
async fn no_caller_can_add_a_series_to_the_metrics() {
    let server = Server::start(DUEL);
    let series = async || {
        let page = server.metrics_page().await;
        let mut names: Vec<_> =
            page.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect();
        names.sort();
        names
    };
    let mut first = None;
    for name in ["one", "two", "three"] {
        server.join(name, 1500.0).await;
        server.call(&format!("DELETE /v1/tickets/{name}"), Value::Null).await;
        let strange =
            json!({"id": "t", "queues": [name], "region": name, "players": [{"id": name}]});
        assert_eq!(server.call("POST /v1/tickets", strange).await.0, 422);
        server.call(&format!("GET /{name}"), Value::Null).await;
        let now = series().await;
        assert_eq!(first.get_or_insert_with(|| now.clone()), &now);
    }
}
