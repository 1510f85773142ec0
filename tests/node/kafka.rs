//! Events in Kafka. The brokers are librdkafka's mock cluster, on real sockets.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::harness::{Server, eventually, muster, signal};
use crate::load::{count, metric};
use crate::players::{OPEN, stored};
use crate::valkey::Valkey;

const TOPIC: &str = "muster-events";
const PARTITIONS: i32 = 3;
/// Every broker, to the mock.
const ALL: i32 = -1;

struct Brokers(MockCluster<'static, DefaultProducerContext>);

/// The messages of each partition, with their keys.
type Topic = BTreeMap<i32, Vec<(String, Value)>>;

impl Brokers {
    fn start() -> Self {
        let cluster = MockCluster::new(2).unwrap();
        cluster.create_topic(TOPIC, PARTITIONS, 2).unwrap();
        Self(cluster)
    }

    fn rules(&self) -> String {
        let brokers: Vec<_> = self.0.bootstrap_servers().split(',').map(String::from).collect();
        format!("{OPEN}\n[kafka]\nbrokers = {brokers:?}\nclient.reconnect.backoff.max.ms = 100\n")
    }

    /// Once the node has nothing left to send.
    async fn topic(&self, server: &Server) -> Topic {
        let lag = async || metric(server, "muster_kafka_lag_records").await;
        eventually(async || (lag().await? == 0.0).then_some(())).await;
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.0.bootstrap_servers()).set("group.id", "test");
        config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "10");
        let consumer: BaseConsumer = config.create().unwrap();
        let mut all = TopicPartitionList::new();
        all.add_partition_range(TOPIC, 0, PARTITIONS - 1);
        all.set_all_offsets(Offset::Beginning).and_then(|()| consumer.assign(&all)).unwrap();
        let (mut topic, mut ended) = (Topic::new(), 0);
        while ended < PARTITIONS {
            match consumer.poll(Duration::from_secs(60)).expect("the topic can be read") {
                Ok(message) => {
                    let key = String::from_utf8(message.key().unwrap_or_default().into()).unwrap();
                    let event = serde_json::from_slice(message.payload().unwrap()).unwrap();
                    topic.entry(message.partition()).or_default().push((key, event));
                }
                Err(rdkafka::error::KafkaError::PartitionEOF(_)) => ended += 1,
                Err(error) => panic!("{error}"),
            }
        }
        topic
    }
}

/// What a consumer keeps that drops a message unless its position is the highest in its partition
/// so far, in log order. It checks that each match keeps to one partition.
fn without_repeats(topic: &Topic, group: Option<&str>) -> Vec<Value> {
    let (mut events, mut homes) = (Vec::new(), BTreeMap::new());
    for (partition, messages) in topic {
        let mut highest = None;
        for (key, event) in messages {
            if let Some(id) = event["match_id"].as_str().or(event["match"]["id"].as_str()) {
                assert_eq!((id, *homes.entry(id).or_insert(partition)), (&**key, partition));
            }
            if Some(count(event, "position")) > highest {
                highest = Some(count(event, "position"));
                let mut fields = event.as_object().unwrap().clone();
                assert_eq!(fields.remove("group"), group.map(Value::from));
                assert_eq!(fields.remove("log").as_ref(), Some(&messages[0].1["log"]));
                events.push(Value::from(fields));
            }
        }
    }
    events.sort_by_key(|event| count(event, "position"));
    events
}

async fn events(server: &Server) -> Vec<Value> {
    server.call("GET /v1/events", Value::Null).await.1["events"].as_array().unwrap().clone()
}

async fn play(server: &Server, games: std::ops::Range<u32>) {
    for game in games {
        server.play(&format!("game-{game}"), stored(["a", "b"])).await;
    }
}

#[tokio::test]
async fn every_event_arrives_in_order_through_an_outage_refusals_and_a_crash() {
    let brokers = Brokers::start();
    let mut server = Server::start(&brokers.rules());
    play(&server, 0..3).await;
    brokers.0.broker_down(ALL).unwrap();
    play(&server, 3..6).await;
    server.restart();
    play(&server, 6..9).await;
    assert!(metric(&server, "muster_kafka_lag_records").await.unwrap() >= 24.0);

    use RDKafkaRespErr::*;
    let refusals =
        [RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED];
    brokers.0.request_errors(RDKafkaApiKey::Produce, &refusals);
    brokers.0.broker_up(ALL).unwrap();
    let topic = brokers.topic(&server).await;
    assert_eq!(without_repeats(&topic, None), events(&server).await);
    assert_eq!(events(&server).await.len(), 9 * 4);
    assert!(server.stop().contains("cannot send events to Kafka"));
}

#[tokio::test]
async fn a_node_that_takes_over_goes_on_from_the_position_in_valkey() {
    let (brokers, valkey) = (Brokers::start(), Valkey::start());
    let rules = format!(
        "{}[players]\ntimeout = '30s'\n{}lease = '10s'",
        brokers.rules(),
        valkey.cluster("west")
    );
    let mut active = Server::start(&rules);
    play(&active, 0..2).await;
    brokers.topic(&active).await;
    signal(active.id(), "TERM");
    assert!(active.wait().0);

    let successor = Server::start(&rules);
    play(&successor, 2..4).await;
    let topic = brokers.topic(&successor).await;
    assert_eq!(without_repeats(&topic, Some("west")), events(&successor).await);
    assert_eq!(topic.values().flatten().count(), 4 * 4, "a planned stop repeats nothing");
}

#[tokio::test]
async fn every_partition_is_told_when_an_outage_outlasts_retention() {
    let brokers = Brokers::start();
    brokers.0.broker_down(ALL).unwrap();
    let mut server = Server::start(&format!("event_log_mb = 0\n{}", brokers.rules()));
    play(&server, 0..1).await;
    server.make_the_store_save().await;
    // Each start begins a segment, and ten bring a checkpoint.
    for start in 0..10 {
        server.restart();
        server.call("POST /v1/players/c/rating", json!({"queue": "duel", "rating": start})).await;
    }
    let first = async || server.call("GET /v1/events?from=0", Value::Null).await.0;
    eventually(async || (first().await == 410).then_some(())).await;
    // It may have been holding the lost events as its page.
    server.restart();
    play(&server, 1..2).await;

    brokers.0.broker_up(ALL).unwrap();
    let (topic, kept) = (brokers.topic(&server).await, events(&server).await);
    let told = without_repeats(&topic, None);
    let (gaps, rest) = told.split_at(PARTITIONS as usize);
    assert!(gaps.iter().all(|gap| gap["event"] == "events_lost" && gap["from"] == 0), "{gaps:?}");
    assert_eq!(rest, kept);
}

#[test]
fn a_bad_setting_is_named_at_the_start_without_its_value() {
    for (setting, expected) in [
        ("client.sasl.pasword = 'hunter2'", "`kafka.client.sasl.pasword`: No such configuration"),
        (
            "client = { 'security.protocol' = 'ssl', 'ssl.ca.location' = '/missing.pem' }",
            "ssl.ca.location",
        ),
        ("client.acks = 0", "line 6: `kafka.client.acks`: is Muster's to set"),
        ("topic = 'my events'", "`kafka.topic`"),
    ] {
        let rules = format!("[kafka]\nbrokers = ['127.0.0.1:1']\n{setting}");
        let log = Server::stopped(&rules).launch(muster()).unwrap_err();
        assert!(log.contains(expected) && !log.contains("hunter2"), "{log}");
    }
}
