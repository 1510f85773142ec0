//! The `[cluster]` table.

use std::path::PathBuf;
use std::time::Duration;

use humantime_serde::Serde;
use redis::{ConnectionInfo, IntoConnectionInfo};
use serde::Deserialize;

use super::fault::{Fault, check_name, require, span_or};

/// With a standby's own start, this has joins taken again within two seconds of a crash.
const LEASE: Duration = Duration::from_secs(1);
/// A shorter one would be lost to any slow sync.
const SHORTEST_LEASE: Duration = Duration::from_millis(100);
/// Longer than it takes to replace a group's machines, and about as long as a player will wait.
const RELEASE_AFTER: Duration = Duration::from_mins(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of settings")]
pub(super) struct Section {
    valkey: String,
    group: String,
    #[serde(default)]
    sentinels: Vec<String>,
    password_file: Option<PathBuf>,
    certificate_authority: Option<PathBuf>,
    lease: Option<Serde<Duration>>,
    release_after: Option<Serde<Duration>>,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    /// With sentinels, its host is the name by which they know the primary.
    pub valkey: ConnectionInfo,
    pub sentinels: Vec<ConnectionInfo>,
    pub password_file: Option<PathBuf>,
    /// PEM certificates to trust in place of the system's.
    pub certificate_authority: Option<PathBuf>,
    pub group: String,
    /// How long the active node may be silent before a standby takes over.
    pub lease: Duration,
    /// How long the group may be silent before other groups take its players.
    pub release_after: Duration,
}

impl Section {
    pub fn check(self) -> Result<Cluster, Fault> {
        check_name(&self.group, "group")?;
        // It separates the parts of a key.
        require(!self.group.contains(':'), "group", || "may not contain a colon")?;
        let lease = span_or(self.lease, LEASE, "lease")?;
        require(lease >= SHORTEST_LEASE, "lease", || "must be at least 100ms")?;
        let release_after = span_or(self.release_after, RELEASE_AFTER, "release_after")?;
        require(release_after > lease, "release_after", || "must be longer than `lease`")?;
        let sentinels = self.sentinels.iter().map(|url| server(url, "sentinels"));
        Ok(Cluster {
            valkey: server(&self.valkey, "valkey")?,
            sentinels: sentinels.collect::<Result<_, _>>()?,
            password_file: self.password_file,
            certificate_authority: self.certificate_authority,
            group: self.group,
            lease,
            release_after,
        })
    }
}

/// The fault does not quote the URL, which may hold a password.
fn server(url: &str, key: &str) -> Result<ConnectionInfo, Fault> {
    let expected = "must be a URL such as redis://host:6379, or rediss://host:6379 for TLS";
    url.into_connection_info().map_err(|_| Fault::at(key, expected))
}
