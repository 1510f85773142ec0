//! Reads the configuration file again, and has the running node follow it: all of it, or none.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Reception, catalog};
use crate::config::{Source, restart_needed};
use crate::model::Rules;
use crate::runtime::Hub;
use crate::wire::Problem;

pub struct Reloader {
    hub: Arc<Hub>,
    reception: Arc<Reception>,
    /// Those of the shards that the node started with.
    addresses: Vec<SocketAddr>,
    /// Held through a reload, so that they come one at a time.
    source: Mutex<Source>,
}

/// What a reload did to the list of queues.
#[derive(Debug, Serialize, ToSchema)]
pub struct Reloaded {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Reloader {
    pub fn new(
        source: Source,
        hub: Arc<Hub>,
        reception: Arc<Reception>,
        addresses: Vec<SocketAddr>,
    ) -> Self {
        Self { hub, reception, addresses, source: Mutex::new(source) }
    }

    /// Returns once every shard follows the new rules. Either outcome is logged, with who asked.
    pub async fn reload(&self, by: &str) -> Result<Reloaded, Problem> {
        let reloaded = self.replace_rules();
        match &reloaded {
            Ok(Reloaded { added, removed }) => tracing::info!(by, ?added, ?removed, "reloaded"),
            Err(problem) => tracing::error!(by, cause = problem.detail, "reload refused"),
        }
        self.hub.count_reload(reloaded.is_ok());
        self.hub.visit(|_| ()).await?;
        reloaded
    }

    fn replace_rules(&self) -> Result<Reloaded, Problem> {
        let source = self.source.lock();
        let (old, new) = (self.hub.rules(), source.reread()?);
        let rules = old.successor(&new).map_err(restart_needed)?;
        source.adopt(new);
        let reloaded = Reloaded { added: only_in(&rules, &old), removed: only_in(&old, &rules) };
        self.hub.reload(Arc::new(rules));
        self.reception.catalog.store(catalog(&self.hub, &self.addresses).into());
        Ok(reloaded)
    }
}

fn only_in(rules: &Rules, other: &Rules) -> Vec<String> {
    let names = rules.served().map(|queue| &queue.name);
    names.filter(|name| other.queue_named(name).is_none()).cloned().collect()
}
