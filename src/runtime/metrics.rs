//! A node's figures in Prometheus's text format, gathered when they are asked for.
//!
//! Labels are names from the configuration and the schema, so their number is bounded.

use std::sync::atomic::{AtomicU64, Ordering};

use hdrhistogram::Histogram;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Hub, Stopped, Worker};
use crate::engine::{Tally, histogram};
use crate::wire::FleetSite;

type Labels = Vec<(&'static str, String)>;

/// A metric's name, its help text, and how to read it from a shard.
type Reading<S = Tally, V = u64> = (&'static str, &'static str, fn(&S) -> V);

const COUNTERS: [Reading; 5] = [
    ("tickets_joined", "Tickets acknowledged", |tally| tally.joined),
    ("tickets_matched", "Tickets put in a match", |tally| tally.matched),
    ("matches", "Matches formed", |tally| tally.matches),
    ("requests_refused", "Requests answered with a problem", |tally| tally.refused),
    ("proposals_stale", "Proposals overtaken by events", |tally| tally.stale_proposals),
];
const GAUGES: [Reading; 2] = [
    ("tickets_waiting", "Tickets that have no match yet", |tally| tally.waiting as u64),
    ("matches_running", "Matches that have not ended", |tally| tally.running as u64),
];

const FLEET: [Reading<FleetSite, u32>; 5] = [
    ("fleet_servers", "Registered game servers", |site| site.servers),
    ("fleet_idle_servers", "Those that take matches and have none", |site| site.idle_servers),
    ("fleet_idle_servers_wanted", "Idle servers to keep", |site| site.idle_servers_wanted),
    ("fleet_free_slots", "Slots that a match could have now", |site| site.free_slots),
    ("fleet_free_slots_wanted", "Free slots to keep", |site| site.free_slots_wanted),
];

pub async fn render(hub: &Hub) -> Result<String, Stopped> {
    let workers = hub.visit(|worker: &Worker| {
        let tallies: Vec<_> =
            worker.shards().iter().map(|shard| (shard.id(), shard.tally())).collect();
        (tallies, worker.answer_times.clone())
    });
    let (mut shards, mut answer_times) = (Vec::new(), histogram());
    for (tallies, times) in workers.await? {
        answer_times += times;
        let rules = hub.rules();
        shards.extend(tallies.into_iter().map(|(id, tally)| {
            let (queue, region) = (rules.queue_of(id), rules.region_of(id));
            (vec![("queue", queue.name.clone()), ("region", region.name.clone())], tally)
        }));
    }

    let mut page = Page(Registry::with_prefix("muster"));
    let read = |read: fn(&Tally) -> u64| {
        shards.iter().map(move |(labels, tally)| (labels.clone(), read(tally)))
    };
    for (name, help, reading) in COUNTERS {
        page.counter(name, help, read(reading));
    }
    for (name, help, reading) in GAUGES {
        page.gauge(name, help, read(reading).map(|(labels, value)| (labels, value as f64)));
    }
    let closed = shards.iter().flat_map(|(labels, tally)| {
        tally.closed.iter().map(|(reason, &count)| (with(labels, "reason", reason), count))
    });
    page.counter("tickets_closed", "Tickets that ended", closed);
    let voided = shards.iter().flat_map(|(labels, tally)| {
        tally.voided.iter().map(|(reason, &count)| (with(labels, "reason", reason), count))
    });
    page.counter("matches_voided", "Matches that fell through before they were assigned", voided);
    let reloads = ["refused", "applied"].into_iter().zip(&hub.reloads).map(|(outcome, count)| {
        (with(&Labels::new(), "outcome", outcome), count.load(Ordering::Relaxed))
    });
    page.counter("reloads", "Times that the configuration was read again", reloads);
    let fleet = hub.visit(|worker| worker.shards()[0].survey()).await?.swap_remove(0);
    for (name, help, reading) in FLEET {
        let label =
            |site: &FleetSite| vec![("datacenter", site.datacenter.clone().unwrap_or_default())];
        page.gauge(
            name,
            help,
            fleet.datacenters.iter().map(|site| (label(site), reading(site).into())),
        );
    }
    let waits = shards.iter().flat_map(|(labels, tally)| quantiles(labels, &tally.waits));
    page.gauge("wait_seconds", "From join to match, since the node started", waits);
    let none = Labels::new();
    page.gauge(
        "answer_seconds",
        "From request to answer, since the node started",
        quantiles(&none, &answer_times),
    );
    let shed = hub.visit(Worker::joins_shed).await?.into_iter().map(|count| (Labels::new(), count));
    page.counter("joins_shed", "Joins refused because a worker could not keep up", shed);
    let sync_times = hub.journal.sync_times.lock().clone();
    page.gauge(
        "sync_seconds",
        "One write and sync of the journal, since the node started",
        quantiles(&none, &sync_times),
    );
    let lag = |position: &AtomicU64| {
        let end = hub.durable.load(Ordering::Relaxed);
        [(Labels::new(), end.saturating_sub(position.load(Ordering::Relaxed)) as f64)].into_iter()
    };
    let help = "Records of the journal after the player store's last save";
    page.gauge("player_store_lag_records", help, lag(&hub.players.saved));
    if let Some(published) = hub.published.get() {
        page.gauge(
            "kafka_lag_records",
            "Records of the journal that Kafka has yet to get",
            lag(published),
        );
    }
    let up = [(Labels::new(), hub.players.up.load(Ordering::Relaxed).into())].into_iter();
    page.gauge("player_store_up", "1 unless joins that need the player store are refused", up);

    if let Some(holder) = &hub.holder {
        let one = |value| [(Labels::new(), value)].into_iter();
        page.counter("takeovers", "Times that a node has taken over this group", one(holder.epoch));
        let rewinds = holder.rewinds.load(Ordering::Relaxed);
        page.counter(
            "log_rewinds",
            "Times that this node found Valkey's log rewound",
            one(rewinds),
        );
    }

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &page.0).expect("a string takes any text");
    Ok(text)
}

struct Page(Registry);

impl Page {
    fn counter(&mut self, name: &str, help: &str, rows: impl Iterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Counter>::default();
        for (labels, value) in rows {
            family.get_or_create(&labels).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    fn gauge(&mut self, name: &str, help: &str, rows: impl Iterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in rows {
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }
}

fn with(labels: &Labels, name: &'static str, value: impl ToString) -> Labels {
    labels.iter().cloned().chain([(name, value.to_string())]).collect()
}

fn quantiles(labels: &Labels, micros: &Histogram<u64>) -> impl Iterator<Item = (Labels, f64)> {
    let row = |quantile| {
        (with(labels, "quantile", quantile), micros.value_at_quantile(quantile) as f64 / 1e6)
    };
    [0.5, 0.9, 0.99, 1.0].into_iter().filter(|_| !micros.is_empty()).map(row)
}
