//! Where a configuration came from, and which of its settings a running process cannot change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use toml::{Table, Value};

use super::Config;
use crate::model::{Key, Rules};
use crate::wire::{Code, Problem};

/// What a reload may change, with all that is under each. Any other key takes a restart.
const LIVE: [&str; 7] = [
    "queue",
    "server.reconnect_grace",
    "server.max_waiting",
    "fleet.allocation_timeout",
    "fleet.back_off",
    "fleet.server_timeout",
    "fleet.server_startup",
];

#[derive(Clone, Debug)]
pub struct Source {
    pub(super) path: Option<PathBuf>,
    /// By dotted key. Values are digested, since some hold passwords.
    fixed: BTreeMap<String, Key>,
    /// Clones share them, so that a node which stands by again keeps what it was last given.
    rules: Arc<ArcSwap<Rules>>,
}

impl Source {
    pub(super) fn of(text: &str, rules: &Arc<Rules>) -> Self {
        let rules = Arc::new(ArcSwap::new(Arc::clone(rules)));
        let mut source = Self { path: None, fixed: BTreeMap::new(), rules };
        let table: Table = text.parse().expect("the text has been parsed before");
        // The order of regions numbers the shards, and an empty one has no key to show for itself.
        if let Some(Value::Table(regions)) = table.get("region") {
            let names = format!("{:?}", Vec::from_iter(regions.keys()));
            source.fixed.insert("region".into(), Key::of(names));
        }
        table.iter().for_each(|(key, value)| source.note(key.clone(), value));
        source
    }

    /// The rules that were last adopted.
    pub fn rules(&self) -> Arc<Rules> {
        self.rules.load_full()
    }

    pub fn adopt(&self, rules: Arc<Rules>) {
        self.rules.store(rules);
    }

    /// The rules in the file as it is now, unless it is bad or has changes that take a restart.
    pub fn reread(&self) -> Result<Arc<Rules>, Problem> {
        let path = self.path.as_ref();
        let path =
            path.ok_or_else(|| Code::WrongState.because("the node was started with no file"))?;
        let new = Config::load(path)
            .map_err(|error| Code::InvalidConfig.because(format!("{error:#}")))?;
        let (old, now) = (&self.fixed, &new.source.fixed);
        let keys = BTreeSet::from_iter(old.keys().chain(now.keys())).into_iter();
        let mut changed: Vec<_> =
            keys.filter(|&key| old.get(key) != now.get(key)).cloned().collect();
        changed.extend(self.rules().successor(&new.rules).err().into_iter().flatten());
        if changed.is_empty() { Ok(new.rules) } else { Err(restart_needed(changed)) }
    }

    fn note(&mut self, key: String, value: &Value) {
        match value {
            _ if LIVE.contains(&&*key) => {}
            Value::Table(table) => {
                table.iter().for_each(|(inner, value)| self.note(format!("{key}.{inner}"), value))
            }
            value => drop(self.fixed.insert(key, Key::of(value.to_string()))),
        }
    }
}

pub fn restart_needed(keys: Vec<String>) -> Problem {
    Code::RestartNeeded.because(format!("a change to `{}` takes a restart", keys.join("`, `")))
}
