//! The `[server]` table.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;

use super::fault::{Fault, require, sensible, within};
use crate::model::limits;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// TCP for HTTP. UDP for QUIC and probes, one port a shard from this one up.
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    pub rooms: u32,
    #[serde(with = "humantime_serde")]
    pub reconnect_grace: Duration,
    /// How long a stopping node waits for ready checks and allocations.
    #[serde(with = "humantime_serde")]
    pub drain_timeout: Duration,
    pub max_waiting: usize,
    pub max_connections: usize,
    /// Megabytes of log kept for readers of events, beyond what recovery needs.
    pub event_log_mb: u32,
    /// With none, QUIC uses a certificate made on first start, and HTTP is plain.
    pub tls: Option<Tls>,
    /// States that a proxy encrypts HTTP, which may then be plain beyond loopback.
    pub tls_proxy: bool,
    /// The web pages that may call the node, besides its own. `"*"` stands for all.
    pub allowed_origins: Vec<String>,
    pub rate_limit: RateLimit,
}

/// Requests a second for one token subject, over all its connections.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimit {
    pub player: NonZeroU32,
    /// For any other role.
    pub service: NonZeroU32,
    /// For one address, of requests that show no good token.
    pub stranger: NonZeroU32,
}

impl Default for RateLimit {
    fn default() -> Self {
        // A person makes a few requests a minute, and a backend may speak for a whole node. A
        // stranger's rate keeps the dearest check of a token to a fraction of a core.
        let rate = |rate| NonZeroU32::new(rate).expect("it is not zero");
        Self { player: rate(100), service: rate(1_000_000), stranger: rate(200) }
    }
}

/// PEM files.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7440).into(),
            data_dir: "muster-data".into(),
            // Enough for five million players, two to a room.
            rooms: 2_500_000,
            // After a restart, 200,000 handshakes take one core about a minute.
            reconnect_grace: Duration::from_secs(90),
            // Most checks are answered by then, and `docker stop` kills after ten seconds.
            drain_timeout: Duration::from_secs(4),
            max_waiting: 2_000_000,
            max_connections: 250_000,
            // About a million tickets.
            event_log_mb: 512,
            tls: None,
            tls_proxy: false,
            allowed_origins: Vec::new(),
            rate_limit: RateLimit::default(),
        }
    }
}

impl Server {
    /// The UDP address of a shard. Port zero leaves every port to the system.
    pub fn shard_address(&self, shard: usize) -> SocketAddr {
        let port = match self.listen.port() {
            0 => 0,
            first => first + shard as u16,
        };
        SocketAddr::new(self.listen.ip(), port)
    }

    pub(super) fn check(&self, shards: usize) -> Result<(), Fault> {
        require(usize::from(self.listen.port()) + shards - 1 <= u16::MAX.into(), "listen", || {
            format!("{shards} shards need that many ports from this one up")
        })?;
        let encrypted = self.tls.is_some() || self.tls_proxy;
        require(encrypted || self.listen.ip().is_loopback(), "listen", || {
            "beyond loopback, tokens would cross the network in the clear: set \
             `tls = { certificate = \"…\", key = \"…\" }`, or `tls_proxy = true` if a proxy encrypts HTTP"
        })?;
        for origin in self.allowed_origins.iter().filter(|&origin| origin != "*") {
            require(is_origin(origin), "allowed_origins", || {
                format!(
                    "{origin:?} is not an origin as a browser sends it, such as \
                     \"https://play.example.com\": lower case, with no path and no default port"
                )
            })?;
        }
        for rate in [self.rate_limit.player, self.rate_limit.service, self.rate_limit.stranger] {
            within(rate.get(), 1..=100_000_000, "rate_limit")?;
        }
        within(self.rooms, 1..=limits::ROOMS, "rooms")?;
        within(self.max_waiting, 1..=100_000_000, "max_waiting")?;
        within(self.max_connections, 1..=10_000_000, "max_connections")?;
        sensible(self.reconnect_grace, "reconnect_grace").map(drop)
    }
}

fn is_origin(text: &str) -> bool {
    Url::parse(text).is_ok_and(|url| {
        let port = url.port().map_or_else(String::new, |port| format!(":{port}"));
        let host = url.host_str().filter(|host| !host.contains('*'));
        host.is_some_and(|host| text == format!("{}://{host}{port}", url.scheme()))
    })
}
