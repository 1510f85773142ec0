//! Reads the configuration file. `docs/configuration.md` is its manual.
//!
//! Every fault names its line and key, whether the TOML is broken or the rules are.

mod agones;
mod alternate;
mod auth;
mod band;
mod cluster;
mod either;
mod fault;
mod fleet;
mod format;
mod kafka;
mod named;
mod players;
mod queue;
mod region;
mod server;
mod source;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

pub use agones::{Agones, Allocator, Kubernetes};
pub use auth::{Auth, KeySource};
pub use cluster::Cluster;
pub use fault::ConfigError;
use fault::{Fault, require};
pub use fleet::{Outside, Webhook};
pub use kafka::Kafka;
pub use named::read_named;
pub use players::{Players, Postgres};
pub use server::{RateLimit, Server, Tls};
pub use source::{Source, restart_needed};

use crate::model::{Rules, limits};

/// The queues of a node whose configuration has none.
const DEFAULT_QUEUES: &str = "
    duel = { teams = 2, team_size = 1 }
    ranked = { teams = 2, team_size = 5 }";

#[derive(Clone, Debug)]
pub struct Config {
    pub server: Server,
    pub rules: Arc<Rules>,
    pub outside: Option<Outside>,
    pub auth: Option<Auth>,
    pub source: Source,
    pub cluster: Option<Cluster>,
    pub players: Players,
    pub kafka: Option<Kafka>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    server: Server,
    auth: Option<auth::Section>,
    cluster: Option<cluster::Section>,
    kafka: Option<kafka::Section>,
    #[serde(default)]
    fleet: fleet::Section,
    #[serde(default)]
    players: players::Section,
    #[serde(default)]
    region: IndexMap<String, region::Section>,
    #[serde(default = "default_queues")]
    queue: IndexMap<String, queue::Section>,
}

fn default_queues() -> IndexMap<String, queue::Section> {
    toml::from_str(DEFAULT_QUEUES).expect("the default queues are valid")
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        use anyhow::Context;
        let name = || path.display().to_string();
        let mut config =
            Self::parse(&std::fs::read_to_string(path).with_context(name)?).with_context(name)?;
        config.source.path = Some(path.into());
        Ok(config)
    }

    /// With the rules of the last reload.
    pub fn latest(&self) -> Self {
        Self { rules: self.source.rules(), ..self.clone() }
    }

    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        let file: File = fault::deserialize(text)?;
        file.check(text).map_err(|fault| fault.locate(text))
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::parse("").expect("every setting has a default")
    }
}

impl File {
    fn check(self, text: &str) -> Result<Config, Fault> {
        let Self { server, auth, cluster, kafka, fleet, players, region, queue } = self;
        let auth =
            auth.map(auth::Section::check).transpose().map_err(|fault| fault.under("auth"))?;
        let cluster = cluster.map(cluster::Section::check).transpose();
        let cluster = cluster.map_err(|fault| fault.under("cluster"))?;
        let (fleet, outside) = fleet.check().map_err(|fault| fault.under("fleet"))?;
        let (player_rules, players) = players.check().map_err(|fault| fault.under("players"))?;
        let kafka =
            kafka.map(kafka::Section::check).transpose().map_err(|fault| fault.under("kafka"))?;
        let (regions, datacenters) =
            region::check(region).map_err(|fault| fault.under("region"))?;
        let shards = queue.len() * regions.len();
        require((1..=limits::QUEUES).contains(&queue.len()), "queue", || {
            format!("a node has 1 to {} queues", limits::QUEUES)
        })?;
        require(shards <= limits::SHARDS, "queue", || {
            format!("queues times regions is {shards}, and may be at most {}", limits::SHARDS)
        })?;
        server.check(shards).map_err(|fault| fault.under("server"))?;
        let queues = queue.into_iter().zip(0..=u8::MAX).map(|((name, section), number)| {
            let queue = section.check(&name, number, &regions);
            queue.map(Arc::new).map_err(|fault| fault.under(&name).under("queue"))
        });
        let rules = Rules {
            queues: queues.collect::<Result<_, _>>()?,
            regions,
            datacenters,
            rooms: server.rooms,
            fleet,
            reconnect_grace: server.reconnect_grace,
            max_waiting: server.max_waiting,
            players: player_rules,
        };
        if let Some(Outside::Agones(agones)) = &outside {
            agones.check(&rules).map_err(|fault| fault.under("agones").under("fleet"))?;
        }
        let rules = Arc::new(rules);
        Ok(Config {
            source: Source::of(text, &rules),
            server,
            rules,
            outside,
            auth,
            cluster,
            players,
            kafka,
        })
    }
}
