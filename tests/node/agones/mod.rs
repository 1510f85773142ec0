//! The Agones provisioner, against mocks. No real Agones or Kubernetes takes part.

mod mock;

use serde_json::{Value, json};

use crate::harness::{DUEL, Server, eventually, muster};
use mock::{Cluster, Fault};

const FLEET: &str =
    "[fleet]\nprovisioner = 'agones'\nallocation_timeout = '10m'\nback_off = '50ms'\n";

/// A node with two data centres, in which `ada` and `bob` have asked to play.
async fn queue_up(near: String, far: String) -> Server {
    let node = Server::start(&format!(
        "{DUEL}[region.eu]\ndatacenters = ['far', 'near']\n{FLEET}{near}{far}"
    ));
    for id in ["ada", "bob"] {
        let player = json!({"id": id, "latency": {"near": 10, "far": 30}});
        node.call("POST /v1/tickets", json!({"id": id, "queues": ["duel"], "players": [player]}))
            .await;
    }
    node
}

async fn assigned(node: &Server) -> Value {
    node.until("ada", "assigned").await["match"].take()
}

/// Waits until the node has given up its first attempt for good.
async fn reclaimed(node: &Server) {
    eventually(async || {
        let (_, page) = node.call("GET /v1/events", Value::Null).await;
        page["events"]
            .as_array()
            .unwrap()
            .iter()
            .any(|event| event["event"] == "reclaimed")
            .then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_match_gets_a_server_of_its_queues_fleet_which_learns_its_roster_and_can_report() {
    let near = Cluster::start(&[("other", "game-ranked"), ("own", "game-duel")]).await;
    let far = Cluster::start(&[("spare", "duel")]).await;
    near.world.lock().faults.extend([Fault::Contention; 2]);
    let node = queue_up(near.table("near") + "fleet = 'game-{queue}'\n", far.table("far")).await;
    let game = assigned(&node).await;
    assert_eq!(game["server"], json!({"id": "own", "address": "[2001:db8::7]:7002"}));
    assert_eq!([near.census(), far.census()].concat(), ["other", "own 1", "spare"]);

    let notes = near.world.lock().servers[1].annotations.clone();
    let told: Value = serde_json::from_str(&notes["muster/match"]).unwrap();
    assert_eq!((&told["id"], told["teams"].as_array().unwrap().len()), (&game["id"], 2));
    assert_eq!(
        node.call("GET /v1/queues", Value::Null).await.1["join_key"],
        notes["muster/join-key"]
    );
    let route = format!("POST /v1/matches/{}/result", game["id"].as_str().unwrap());
    assert_eq!(node.call_as(&notes["muster/token"], &route, json!({"ranks": [1, 2]})).await.0, 200);
}

#[tokio::test]
async fn a_full_data_centre_gives_way_to_the_next_whichever_way_it_says_so() {
    for status in [429, 200] {
        let (near, far) = (Cluster::start(&[]).await, Cluster::start(&[("spare", "duel")]).await);
        near.world.lock().empty_success = status == 200;
        let table = format!("{}no_capacity_status = {status}\n", near.table("near"));
        let node = queue_up(table, far.table("far")).await;
        assert_eq!(assigned(&node).await["datacenter"], "far");
        reclaimed(&node).await;
        assert_eq!(far.census(), ["spare 2"]);
    }
}

#[tokio::test]
async fn a_server_whose_reply_was_lost_is_released_even_if_it_is_allocated_late() {
    let case = async |fault, kubernetes, left: &[&str]| {
        let near = Cluster::start(&[("one", "duel"), ("two", "duel")]).await;
        let far = Cluster::start(&[("spare", "duel")]).await;
        near.world.lock().faults.push_back(fault);
        let more = if kubernetes { near.kubernetes() } else { String::new() };
        let node = queue_up(near.table("near") + &more, far.table("far")).await;
        assert_eq!(assigned(&node).await["server"]["id"], "spare");
        reclaimed(&node).await;
        assert_eq!(near.census(), left);
    };
    case(Fault::LostReply, true, &["two"]).await;
    case(Fault::LateWrite, true, &["two"]).await;
    case(Fault::LateWrite, false, &["one revoked", "two"]).await;
    case(Fault::Doubled, false, &["one revoked", "two revoked"]).await;
}

#[tokio::test]
async fn a_call_that_a_kill_cut_short_finds_the_same_server_again() {
    let cluster = Cluster::start(&[("one", "duel"), ("two", "duel")]).await;
    cluster.world.lock().faults.push_back(Fault::Silence);
    let mut node = Server::start(&format!("{DUEL}{FLEET}{}", cluster.table("default")));
    tokio::join!(node.join("ada", 1500.0), node.join("bob", 1500.0));
    eventually(async || (cluster.census()[0] == "one 1").then_some(())).await;
    node.restart();
    assert_eq!(assigned(&node).await["server"]["id"], "one");
    assert_eq!(cluster.census(), ["one 1", "two"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_file_stops_a_start_and_a_wrong_address_or_trust_is_logged() {
    let (cluster, stranger) = (Cluster::start(&[]).await, Cluster::start(&[]).await);
    let [own, strange] =
        [&cluster, &stranger].map(|cluster| cluster.files.path().display().to_string());
    let table = cluster.table("default") + &cluster.kubernetes();
    let swapped = |names: &[&str]| {
        let swap = |table: String, name| {
            table.replacen(&format!("{own}/{name}"), &format!("{strange}/{name}"), 1)
        };
        names.iter().fold(table.clone(), swap)
    };
    let mut node = Server::start(DUEL);
    node.kill();
    for (table, cause) in [
        (table.replace("tls.key", "absent.key"), "`fleet.agones.default`: cannot read"),
        (table.replace("ca.crt", "token"), "token holds no certificate"),
        (swapped(&["tls.key"]), "tls.key do not make a pair"),
        (table.replace("https", "http"), "`fleet.agones.default.url`: must be"),
        (table.replace("default]", "paris]"), "`fleet.agones.paris`: is not one of"),
        (table.clone() + "fleet = 'Duel'", "`fleet.agones.default.fleet`"),
    ] {
        node.configure(&format!("{DUEL}{FLEET}{table}"));
        let log = node.launch(muster()).unwrap_err();
        assert!(log.contains(cause), "{log}");
    }

    std::fs::write(stranger.files.path().join("token"), "hunter2").unwrap();
    let address = cluster.allocator.to_string();
    // The node's own port speaks plain HTTP.
    let elsewhere = node.address.to_string();
    for (table, words) in [
        (table.clone(), ["Agones answers", "default"]),
        (table.replace(&address, &elsewhere), ["cannot use Agones", &elsewhere]),
        (swapped(&["ca.crt"]), ["cannot use Agones", "UnknownIssuer"]),
        (swapped(&["tls.crt", "tls.key"]), ["cannot use Agones", &address]),
        (swapped(&["token"]), ["cannot use Agones", "401"]),
    ] {
        node.configure(&format!("{DUEL}{FLEET}{table}"));
        node.launch_until(muster(), "").unwrap();
        let log = node.read_log_until("Agones").unwrap();
        let line = log.lines().last().unwrap();
        assert!(
            words.iter().all(|word| line.contains(word)) && !line.contains("hunter2"),
            "{line}"
        );
        node.kill();
    }
}
