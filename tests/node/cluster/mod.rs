//! Nodes that share a real Valkey.

#[cfg(target_os = "linux")]
mod deposed;
mod failover;
mod groups;
mod relay;
mod reloads;
mod rewinds;
mod settings;
mod steps;

use reqwest::Method;
use serde_json::Value;

use crate::harness::{Server, eventually, muster, signal};
use crate::load::{RANKED, Running, assert_accounted_for, metric};
use crate::valkey::Valkey;

/// One that comes back as it was at its last `SAVE`.
fn forgetful() -> Valkey {
    Valkey::with("port {port}\nsave \"\"", &[])
}

/// A node that has started as a standby, and may be the active one by now.
pub fn node(cluster: &str, rules: &str) -> Server {
    loop {
        let mut node = Server::stopped(&format!("{rules}\n{cluster}"));
        match node.launch_until(muster(), "standing by") {
            Ok(()) => return node,
            Err(log) => assert!(log.contains("cannot listen"), "{log}"),
        }
    }
}

async fn is_ready(node: &Server) -> bool {
    let answer = node.request(Method::GET, "/readyz").send().await;
    answer.is_ok_and(|answer| answer.status() == 200)
}

pub async fn ready(node: &Server) {
    eventually(async || is_ready(node).await.then_some(())).await;
}

/// An active node and its standby. A busy machine does not make them change places.
async fn pair(cluster: &str, rules: &str) -> [Server; 2] {
    let cluster = format!("{cluster}lease = '3s'");
    let active = node(&cluster, rules);
    ready(&active).await;
    [active, node(&cluster, rules)]
}

/// Two nodes of one group, with players who queue, accept and play on whichever is active.
struct Loaded {
    load: Running,
    nodes: [Server; 2],
}

impl Loaded {
    /// Each node reaches Valkey as its own `[cluster]` table says. The first starts as the active.
    async fn start(clusters: [String; 2]) -> Self {
        let rules = format!("{RANKED}\nready_check = '20s'\nmax_wait = '1h'");
        let active = node(&clusters[0], &rules);
        ready(&active).await;
        let nodes = [active, node(&clusters[1], &rules)];
        let flags = format!(
            "--queue ranked --rate 100 --duration 15m --waiting 100 --standby {}",
            nodes[1].address
        );
        let loaded = Self { load: Running::start(&nodes[0], &flags), nodes };
        loaded.busy_node().await;
        loaded
    }

    /// Waits until a node has made matches from now on, and returns its place.
    async fn busy_node(&self) -> usize {
        let mut first_seen = [None; 2];
        eventually(async || {
            for (place, node) in self.nodes.iter().enumerate() {
                if let Some(matched) = metric(node, "muster_tickets_matched_total").await {
                    let first = first_seen[place].get_or_insert(matched);
                    *first = matched.min(*first);
                    if matched >= *first + 30.0 {
                        return Some(place);
                    }
                }
            }
            None
        })
        .await
    }

    /// Checks that no acknowledged ticket was lost, and that nobody was matched twice or penalised.
    async fn audit(self) -> Value {
        // A load gives its last tickets only seconds to end, so the node must first catch up.
        eventually(async || {
            let node = &self.nodes[self.busy_node().await];
            (metric(node, "muster_tickets_waiting").await? < 200.0).then_some(())
        })
        .await;
        let run = self.load.interrupt();
        assert_accounted_for(&run);
        assert_eq!(run.1["expired"], 0, "{}", run.1);
        let mut from = 0;
        loop {
            let page = eventually(async || {
                let active = &self.nodes[usize::from(is_ready(&self.nodes[1]).await)];
                let (status, page) =
                    active.call(&format!("GET /v1/events?from={from}"), Value::Null).await;
                (status == 200).then_some(page)
            })
            .await;
            for event in page["events"].as_array().unwrap() {
                assert!(event["penalised"].as_array().is_none_or(Vec::is_empty), "{event}");
            }
            if page["next"] == page["end"] {
                return run.1;
            }
            from = page["next"].as_u64().unwrap();
        }
    }
}
