//! librdkafka's producer, as something that delivers a whole page or fails.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use parking_lot::Mutex;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};

use crate::config::Kafka;
use crate::runtime::Hub;

const PASSWORD: &str = "MUSTER_KAFKA_PASSWORD";
/// Between looks for the brokers' answers.
const GLANCE: Duration = Duration::from_millis(3);
/// A stop may have to wait this long.
const METADATA_TIMEOUT: Duration = Duration::from_millis(500);
/// An outage is reported this often.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Message {
    pub key: String,
    pub json: Vec<u8>,
    /// With none, the key chooses.
    pub partition: Option<i32>,
}

pub(super) struct Producer {
    client: BaseProducer<Reports>,
    topic: String,
}

#[derive(Default)]
struct Reports {
    delivered: AtomicUsize,
    failure: Mutex<Option<KafkaError>>,
    complained: Mutex<Option<Instant>>,
}

/// Names a property that librdkafka refuses, or a certificate that it cannot read. It asks no
/// broker, since a node must start while they are down.
pub fn check_kafka(settings: &Kafka) -> anyhow::Result<()> {
    Producer::new(&Kafka { brokers: String::new(), ..settings.clone() }).map(drop)
}

impl Producer {
    pub fn new(Kafka { brokers, topic, properties }: &Kafka) -> anyhow::Result<Self> {
        let mut config: ClientConfig = properties.clone().into_iter().collect();
        config.set("bootstrap.servers", brokers);
        if let Ok(password) = std::env::var(PASSWORD) {
            config.set("sasl.password", password.trim_end_matches(['\r', '\n']));
        }
        let client =
            config.create_with_context(Reports::default()).map_err(|error| match error {
                // Its own message would quote the value, which may be a password.
                KafkaError::ClientConfig(_, why, name, _) => {
                    anyhow!("`kafka.client.{name}`: {why}")
                }
                error => anyhow!("`kafka.client`: {error}"),
            })?;
        Ok(Self { client, topic: topic.clone() })
    }

    /// Waits for the brokers to acknowledge every message. Returns false if the node stops first.
    /// After that or an error, the producer is of no more use.
    pub fn deliver(&self, messages: &[Message], hub: &Hub) -> Result<bool, KafkaError> {
        let reports = self.client.context();
        reports.delivered.store(0, Ordering::Relaxed);
        let mut unsent = messages.iter().peekable();
        loop {
            while let Some(Message { key, json, partition }) = unsent.peek() {
                let record = BaseRecord::to(&self.topic).key(key).payload(json);
                match self.client.send(BaseRecord { partition: *partition, ..record }) {
                    Ok(()) => _ = unsent.next(),
                    Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) => break,
                    Err((error, _)) => return Err(error),
                }
            }
            self.take_reports();
            reports.failure.lock().take().map_or(Ok(()), Err)?;
            let done = reports.delivered.load(Ordering::Relaxed) == messages.len();
            if done || hub.is_stopping() {
                return Ok(done);
            }
            std::thread::sleep(GLANCE);
        }
    }

    /// How many the topic has, once a broker says. Nothing, if the node stops first.
    pub fn partitions(&self, hub: &Hub) -> Option<i32> {
        while !hub.is_stopping() {
            let metadata = self.client.client().fetch_metadata(Some(&self.topic), METADATA_TIMEOUT);
            let count = |known: rdkafka::metadata::Metadata| {
                Some(known.topics().first()?.partitions().len())
            };
            if let Some(count @ 1..) = metadata.ok().and_then(count) {
                return Some(count as i32);
            }
            self.take_reports();
            std::thread::sleep(METADATA_TIMEOUT);
        }
        None
    }

    /// A poll that does not wait takes only one.
    fn take_reports(&self) {
        loop {
            let before = self.client.in_flight_count();
            self.client.poll(Duration::ZERO);
            if self.client.in_flight_count() >= before {
                break;
            }
        }
    }
}

impl ClientContext for Reports {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() == Some(RDKafkaErrorCode::Fatal) {
            self.failure.lock().get_or_insert(error);
        }
        let mut complained = self.complained.lock();
        if complained.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL) {
            *complained = Some(Instant::now());
            tracing::warn!(reason, "Kafka is out of reach, and events wait in the journal");
        }
    }

    /// What matters also comes as an error, and the rest repeats with every try.
    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, _: &str, message: &str) {
        tracing::debug!("librdkafka: {message}");
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        match outcome {
            Ok(_) => _ = self.delivered.fetch_add(1, Ordering::Relaxed),
            Err((error, _)) => _ = self.failure.lock().get_or_insert_with(|| error.clone()),
        }
    }
}
