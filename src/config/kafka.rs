//! The `[kafka]` table.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use toml::{Table, Value};

use super::fault::{Fault, require};

/// Properties of librdkafka that order and delivery depend on. They are not the studio's to set.
const FIXED: [(&str, &str); 8] = [
    ("enable.idempotence", "true"),
    ("enable.gapless.guarantee", "true"),
    ("acks", "all"),
    ("request.required.acks", "all"),
    ("message.timeout.ms", "0"),
    ("delivery.timeout.ms", "0"),
    ("delivery.report.only.error", "false"),
    // As Java's client does it, so that a studio's topics can be joined on their keys.
    ("partitioner", "murmur2"),
];
/// Kafka's own limit.
const TOPIC_BYTES: usize = 249;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of settings")]
pub(super) struct Section {
    brokers: Vec<String>,
    topic: Option<String>,
    #[serde(default)]
    client: Table,
}

#[derive(Clone, PartialEq)]
pub struct Kafka {
    pub brokers: String,
    pub topic: String,
    /// For librdkafka. They may hold secrets.
    pub properties: BTreeMap<String, String>,
}

impl Section {
    pub fn check(self) -> Result<Kafka, Fault> {
        require(
            cfg!(feature = "kafka"),
            "brokers",
            || "this build of Muster has no Kafka: build it with `--features kafka`",
        )?;
        let named =
            !self.brokers.is_empty() && self.brokers.iter().all(|one| !one.trim().is_empty());
        require(named, "brokers", || "must list a broker, as host:port")?;
        let topic = self.topic.unwrap_or_else(|| "muster-events".into());
        let plain =
            topic.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
        require(plain && (1..=TOPIC_BYTES).contains(&topic.len()), "topic", || {
            format!("must be 1 to {TOPIC_BYTES} ASCII letters, digits and ._-")
        })?;
        let mut properties = BTreeMap::from([("client.id".into(), "muster".into())]);
        flatten("", self.client, &mut properties).map_err(|fault| fault.under("client"))?;
        properties.extend(FIXED.map(|(name, value)| (name.into(), value.into())));
        Ok(Kafka { brokers: self.brokers.join(","), topic, properties })
    }
}

/// TOML reads `sasl.username`, if it has no quotes, as a table in a table.
fn flatten(prefix: &str, table: Table, into: &mut BTreeMap<String, String>) -> Result<(), Fault> {
    for (key, value) in table {
        let name = format!("{prefix}{key}");
        let taken = ["bootstrap.servers", "metadata.broker.list", "transactional.id"];
        let free = !taken.contains(&&*name) && FIXED.iter().all(|(fixed, _)| *fixed != name);
        require(free, &key, || "is Muster's to set")?;
        match value {
            Value::Table(table) => {
                flatten(&format!("{name}."), table, into).map_err(|fault| fault.under(&key))?;
            }
            Value::String(text) => _ = into.insert(name, text),
            Value::Array(_) => return Err(Fault::at(&key, "must be one string, with commas")),
            other => _ = into.insert(name, other.to_string()),
        }
    }
    Ok(())
}

impl fmt::Debug for Kafka {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Kafka topic {} at {}", self.topic, self.brokers)
    }
}
