use serde_json::{Value, json};

use crate::harness::{DUEL, Server};
use crate::replay::{Desk, row};

#[test]
fn a_replay_stamps_its_matches_and_its_report_compares_the_two_sets() {
    let desk = Desk::new(&format!(
        "{DUEL}max_wait = '2s'\nalternate = {{ every = '10s', rating_band = 300 }}"
    ));
    // Each turn has a pair 50 apart, and a pair 200 apart that only the second set allows.
    let arrivals = (0..4).flat_map(|turn| {
        [(1, 1000), (1, 1050), (4, 1000), (4, 1200)].map(|(at, rating)| (10 * turn + at, rating))
    });
    let line = |((at, rating), id): (_, u32)| {
        let id = id.to_string();
        format!(
            "{}\n",
            json!({"at": at, "id": id, "queues": ["duel"], "players": [{"id": id, "rating": rating}]})
        )
    };
    let ran = desk.replay(arrivals.zip(0..).map(line).collect::<String>(), &["--report", "r.html"]);
    let stamps = ran.events("matched").into_iter().map(|event| event["match"]["rule_set"].clone());
    assert_eq!(stamps.collect::<Vec<_>>(), ["a", "b", "b", "a", "b", "b"]);
    assert!(ran.events("closed").iter().all(|event| event["rule_set"] == "a"));
    let [a, b] = ["rule set a", "rule set b"].map(|label| row(&ran.err, label));
    assert_eq!([a[0], a[1], a[6], b[0], b[1], b[6]], ["8", "50.0%", "50.0", "8", "0.0%", "125.0"]);
    let page = desk.read("r.html");
    assert!(
        page.contains("rule set b: <code>rating_band = { start = 300")
            && page.contains(r#"<dd class="b">125.0<"#)
    );
}

#[tokio::test]
async fn a_nodes_report_compares_the_matches_that_it_really_made() {
    let mut server = Server::start(&format!(
        "{DUEL}alternate = {{ every = '24h', rating_band = 300 }}\n[queue.gone]\nteams = 2\nteam_size = 1"
    ));
    server
        .call("POST /v1/tickets", json!({"id": "t", "queues": ["gone"], "players": [{"id": "t"}]}))
        .await;
    tokio::join!(server.join("ada", 1500.0), server.join("bob", 1540.0));
    assert_eq!(server.until("ada", "assigned").await["match"]["rule_set"], "a");

    server.configure(&format!("{DUEL}alternate = {{ every = '300ms', rating_band = 300 }}"));
    server.restart();
    tokio::join!(server.join("cy", 1500.0), server.join("di", 1700.0));
    server.until("cy", "assigned").await;
    let (_, page) = server.call("GET /v1/events", Value::Null).await;
    assert_eq!(page["events"].as_array().unwrap().last().unwrap()["match"]["rule_set"], "b");

    let summary = server.run("report page.html").unwrap();
    assert_eq!([row(&summary, "rule set a")[6], row(&summary, "rule set b")[6]], ["40.0", "200.0"]);
    assert!(
        std::fs::read_to_string(server.folder.path().join("page.html"))
            .unwrap()
            .contains("rule set b: ")
    );
}
