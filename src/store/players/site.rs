//! Which player store a configuration names, and how a node checks and opens it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::embedded::Embedded;
use super::postgres::Database;
use super::shared::Shared;
use super::table::{Dial, Source, TableError};
use super::{Kind, PlayerStore, valkey};
use crate::config::Config;
use crate::model::Rules;
use crate::store::valkey::Address;
use crate::store::{Folder, Log, StoreError};

/// How long a standby that takes over waits to learn how far the store has got.
const TAKEOVER_PATIENCE: Duration = Duration::from_millis(150);
/// The note that names the database with which this journal has started before.
const CHECKED: &str = "postgres";

pub struct PlayerSite {
    place: Place,
    group: Option<String>,
    timeout: Duration,
}

enum Place {
    Embedded(PathBuf),
    Postgres(Box<Database>),
    Valkey(Box<Address>),
}

impl PlayerSite {
    /// `valkey` is the cluster's, if there is one. It connects to nothing.
    pub fn of(config: &Config, valkey: Option<Address>) -> anyhow::Result<Self> {
        let place = match (&config.players.postgres, valkey) {
            (Some(postgres), _) => Place::Postgres(Database::new(postgres)?.into()),
            (None, Some(valkey)) => Place::Valkey(valkey.into()),
            (None, None) => Place::Embedded(config.server.data_dir.clone()),
        };
        let group = config.cluster.as_ref().map(|cluster| cluster.group.clone());
        Ok(Self { place, group, timeout: config.players.timeout })
    }

    /// For a node of a cluster, as it starts: names what is wrong with PostgreSQL's settings. Any
    /// other node finds out when it opens the store.
    pub fn check(&self, journal: &Folder) -> anyhow::Result<()> {
        self.migrate(journal.note(CHECKED)?.as_deref()).map(drop)
    }

    /// Checks PostgreSQL's address, password and schema, and brings the schema up to date.
    /// A node must come back from a crash during an outage, so the database that is `known` to have
    /// worked before need not answer. Returns whether it did.
    pub(super) fn migrate(&self, known: Option<&str>) -> anyhow::Result<bool> {
        let Place::Postgres(database) = &self.place else { return Ok(true) };
        let known = known == Some(&database.name);
        match database.migrate(known.then_some(self.timeout)) {
            Err(TableError::Unreachable(error)) if known => {
                tracing::warn!(error, "starting without the player store");
                Ok(false)
            }
            migrated => Ok(migrated.map(|()| true)?),
        }
    }

    /// Opens the store for a log that ends at `end`. See [`PlayerStore::position`].
    pub fn open(&self, rules: Arc<Rules>, mut log: Log, end: u64) -> anyhow::Result<PlayerStore> {
        let mut patience = TAKEOVER_PATIENCE;
        match &self.place {
            Place::Embedded(data_dir) => {
                let follower = Embedded::open(data_dir, rules, &mut log, end)?;
                return Ok(PlayerStore(Kind::Embedded(follower.into())));
            }
            Place::Postgres(database) => {
                let known = log.note(CHECKED)?;
                if self.group.is_none() && self.migrate(known.as_deref())? {
                    patience = Duration::MAX;
                }
                if known.as_ref() != Some(&database.name) {
                    log.write_note(CHECKED, &database.name)?;
                }
            }
            Place::Valkey(_) => {}
        }
        let dial = self.dial(&log)?.expect("the store is shared");
        Ok(PlayerStore(Kind::Shared(Shared::open(
            dial,
            rules,
            log,
            end,
            (self.timeout, patience),
        )?)))
    }

    /// For a copy of a data directory: shows that its embedded store goes with its log. `compact`
    /// also has the store take in the whole log, and keep nothing that has been replaced or erased.
    pub(in crate::store) fn settle_embedded(
        data_dir: &Path,
        rules: Arc<Rules>,
        (mut log, end): (Log, u64),
        compact: bool,
    ) -> Result<(), StoreError> {
        let follower = Embedded::open(data_dir, rules, &mut log, end)?;
        if compact { Embedded::compact(follower) } else { Ok(()) }
    }

    /// Nothing, for the embedded store.
    pub(super) fn dial(&self, log: &Log) -> Result<Option<Dial>, StoreError> {
        let group = self.group.clone().unwrap_or_default();
        let source = || log.identity().map(|id| Source { id, group });
        Ok(match &self.place {
            Place::Embedded(_) => None,
            Place::Postgres(database) => {
                let (database, source) = (database.clone(), source()?);
                Some(Arc::new(move |timeout| database.connect(source.clone(), timeout)))
            }
            Place::Valkey(address) => {
                let (address, source) = (address.clone(), source()?);
                Some(Arc::new(move |timeout| valkey::connect(&address, source.clone(), timeout)))
            }
        })
    }
}
