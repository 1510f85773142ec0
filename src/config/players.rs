//! The `[players]` table.

use std::path::PathBuf;
use std::time::Duration;

use humantime_serde::Serde;
use serde::Deserialize;

use super::fault::{Fault, require, sensible, within};
use crate::model::{PlayerRules, limits};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of settings")]
pub(super) struct Section {
    history: usize,
    penalties: Vec<Serde<Duration>>,
    penalty_decay: Serde<Duration>,
    postgres: Option<String>,
    certificate_authority: Option<PathBuf>,
    timeout: Serde<Duration>,
}

/// Where players are kept.
#[derive(Clone, Debug)]
pub struct Players {
    pub postgres: Option<Postgres>,
    /// How long a join waits for a shared store before that counts as down.
    pub timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct Postgres {
    pub url: tokio_postgres::Config,
    /// PEM certificates to trust in place of the system's.
    pub certificate_authority: Option<PathBuf>,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            history: 10,
            penalties: [5, 15, 60].map(|minutes| Duration::from_mins(minutes).into()).into(),
            penalty_decay: Duration::from_hours(12).into(),
            postgres: None,
            certificate_authority: None,
            timeout: Duration::from_secs(1).into(),
        }
    }
}

impl Section {
    pub fn check(self) -> Result<(PlayerRules, Players), Fault> {
        let locks = self.penalties.into_iter().map(|lock| sensible(*lock, "penalties"));
        let rules = PlayerRules {
            history: within(self.history, 0..=limits::HISTORY, "history")?,
            penalties: locks.collect::<Result<_, _>>()?,
            penalty_decay: sensible(*self.penalty_decay, "penalty_decay")?,
        };
        let (url, certificate_authority) = (self.postgres, self.certificate_authority);
        let needed = url.is_some() || certificate_authority.is_none();
        require(needed, "certificate_authority", || "needs `postgres`")?;
        let url = url.as_deref().map(database).transpose()?;
        let postgres = url.map(|url| Postgres { url, certificate_authority });
        let timeout = sensible(*self.timeout, "timeout")?;
        require(timeout <= Duration::from_mins(1), "timeout", || "may be at most 1m")?;
        Ok((rules, Players { postgres, timeout }))
    }
}

/// The fault does not quote the URL, which may hold a password.
fn database(url: &str) -> Result<tokio_postgres::Config, Fault> {
    require(
        !url.contains("sslrootcert="),
        "postgres",
        || "give `sslrootcert` as `certificate_authority`, beside this key",
    )?;
    // The client has one word for TLS, and always verifies the certificate and the name.
    let url = url.trim().replace("sslmode=verify-full", "sslmode=require");
    let parsed = url.replace("sslmode=verify-ca", "sslmode=require").parse();
    let expected = "must be a URL such as postgres://user@host:5432/database, with libpq's options";
    let config =
        parsed.ok().filter(|config: &tokio_postgres::Config| !config.get_hosts().is_empty());
    config.ok_or_else(|| Fault::at("postgres", expected))
}
