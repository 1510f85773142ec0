//! What a node makes of its configuration and the files that this names.

use std::sync::Arc;
use std::time::SystemTime;

use crate::config::Config;
use crate::door::{self, Auth, Secret, quic};
use crate::engine::{Keys, Recovery};
use crate::fleet::Provider;
use crate::store::PlayerSite;
use crate::store::valkey::Group;

/// Making one connects to nothing, and names any fault. So a standby finds its own as it starts,
/// and not when it is needed.
pub(super) struct Kit {
    pub auth: Auth,
    pub tls: rustls::ServerConfig,
    pub quic: quic::Settings,
    pub players: PlayerSite,
    pub provider: Option<Provider>,
}

impl Kit {
    pub fn new(config: &Config, group: Option<&Group>) -> anyhow::Result<Self> {
        #[cfg(feature = "kafka")]
        config.kafka.iter().try_for_each(crate::runtime::check_kafka)?;
        let (secret, tls) = (Secret::load(&config.server)?, door::tls_config(&config.server)?);
        let provider = config.outside.as_ref().map(|outside| {
            let secret = secret.clone();
            Provider::new(outside, Box::new(move |caller, lifetime| secret.sign(caller, lifetime)))
        });
        Ok(Self {
            provider: provider.transpose()?,
            quic: quic::Settings::new(tls.clone(), &secret)?,
            auth: Auth::new(secret, config.auth.clone())?,
            players: PlayerSite::of(config, group.map(|group| group.address.clone()))?,
            tls,
        })
    }
}

/// An empty one, for the group with this number.
pub(super) fn recovery(config: &Config, group: u64) -> anyhow::Result<Recovery> {
    // Match numbers start from the date, so that a new data directory does not repeat old ones.
    // Its microseconds fit in these bits until the year 2255, and the rest tell groups apart.
    const DATE_BITS: u32 = 53;
    let last_match = group << DATE_BITS | SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64;
    let keys = Keys::new(&Secret::load(&config.server)?.derive("muster engine"));
    Ok(Recovery::new(Arc::clone(&config.rules), keys, last_match))
}
