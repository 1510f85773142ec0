//! The `[fleet.agones.DATACENTER]` tables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::Url;
use serde::{Deserialize, Deserializer, de};

use super::fault::{Fault, require, sensible, within};
use crate::model::Rules;

/// The table for matches in a region that has no data centres.
const NO_DATACENTER: &str = "default";

/// An allocator for each data centre, by its name.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Agones(pub BTreeMap<String, Allocator>);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allocator {
    #[serde(deserialize_with = "origin")]
    pub url: Url,
    /// PEM files: what signed the allocator's certificate, and the node's own pair.
    pub ca: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
    #[serde(default = "default_namespace")]
    pub namespace: String,
    /// `{queue}` stands for the queue's name.
    #[serde(default = "default_fleet")]
    fleet: String,
    /// The name of the port that players connect to. With none, it is the first.
    pub port: Option<String>,
    #[serde(default = "default_no_capacity")]
    pub no_capacity_status: u16,
    /// How long after a request an allocation may still come of it.
    #[serde(default = "default_settle", with = "humantime_serde")]
    pub settle: Duration,
    pub kubernetes: Option<Kubernetes>,
}

/// The API server of the allocator's cluster, through which a game server can be deleted.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kubernetes {
    #[serde(deserialize_with = "origin")]
    pub url: Url,
    pub ca: PathBuf,
    pub token_file: PathBuf,
}

fn default_namespace() -> String {
    "default".into()
}

fn default_fleet() -> String {
    "{queue}".into()
}

fn default_no_capacity() -> u16 {
    429
}

/// Twice as long as an allocator spends on other clusters.
fn default_settle() -> Duration {
    Duration::from_mins(1)
}

/// With no user, path or query, it has no secret, and can be named in a log.
fn origin<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    let url = Url::parse(&String::deserialize(deserializer)?).ok().filter(|url| {
        url.scheme() == "https" && url.as_str() == url.origin().ascii_serialization() + "/"
    });
    url.ok_or_else(|| de::Error::custom("must be \"https://host\" or \"https://host:port\""))
}

impl Agones {
    /// The name of a data centre's table.
    pub fn key(datacenter: Option<&str>) -> &str {
        datacenter.unwrap_or(NO_DATACENTER)
    }

    pub(super) fn check(&self, rules: &Rules) -> Result<(), Fault> {
        let name = |site| Self::key(rules.datacenter_name(site).as_deref()).to_owned();
        let sites: Vec<_> = rules.server_sites().map(name).collect();
        for (site, allocator) in &self.0 {
            require(sites.contains(site), site, || {
                format!("is not one of the data centres {sites:?}")
            })?;
            allocator.check(rules).map_err(|fault| fault.under(site))?;
        }
        sites.iter().try_for_each(|site| {
            require(
                self.0.contains_key(site),
                site,
                || "is missing: each data centre needs an allocator",
            )
        })
    }
}

impl Allocator {
    pub fn fleet_of(&self, queue: &str) -> String {
        self.fleet.replace("{queue}", queue)
    }

    fn check(&self, rules: &Rules) -> Result<(), Fault> {
        let fleets = rules.queues.iter().map(|queue| ("fleet", self.fleet_of(&queue.name)));
        // A name that nothing can have would look like a full data centre.
        for (key, name) in fleets.chain([("namespace", self.namespace.clone())]) {
            let plain = name
                .bytes()
                .all(|letter| matches!(letter, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'));
            require(
                plain && (1..=63).contains(&name.len()) && name.trim_matches(['-', '.']) == name,
                key,
                || {
                    format!(
                        "{name:?} is not a Kubernetes name: up to 63 of a-z, 0-9, and - or . within"
                    )
                },
            )?;
        }
        within(self.no_capacity_status, 200..=599, "no_capacity_status")?;
        sensible(self.settle, "settle").map(drop)
    }
}
