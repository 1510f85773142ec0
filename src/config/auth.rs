//! The `[auth]` table: whose tokens the node takes, besides its own.

use std::path::PathBuf;
use std::time::Duration;

use humantime_serde::Serde;
use reqwest::Url;
use serde::Deserialize;

use super::fault::{Fault, private_url, require, sensible};

/// How long a key that the studio has withdrawn may still be believed.
const DEFAULT_REFRESH: Duration = Duration::from_mins(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of settings")]
pub(super) struct Section {
    audience: String,
    issuer: Option<String>,
    role_claim: Option<String>,
    secret_file: Option<PathBuf>,
    public_key_file: Option<PathBuf>,
    jwks_url: Option<String>,
    jwks_refresh: Option<Serde<Duration>>,
}

#[derive(Clone, Debug)]
pub struct Auth {
    pub audience: String,
    pub issuer: Option<String>,
    /// The claim that names the role. With none, every token of the studio's is a player's.
    pub role_claim: Option<String>,
    pub keys: KeySource,
}

#[derive(Clone, Debug)]
pub enum KeySource {
    Secret(PathBuf),
    PublicKey(PathBuf),
    Jwks { url: Url, refresh: Duration },
}

impl Section {
    pub fn check(self) -> Result<Auth, Fault> {
        let Self { audience, issuer, role_claim, jwks_refresh, .. } = self;
        require(!audience.is_empty(), "audience", || "must not be empty")?;
        require(
            jwks_refresh.is_none() || self.jwks_url.is_some(),
            "jwks_refresh",
            || "needs `jwks_url`",
        )?;
        let keys = match (self.secret_file, self.public_key_file, self.jwks_url) {
            (Some(path), None, None) => KeySource::Secret(path),
            (None, Some(path), None) => KeySource::PublicKey(path),
            (None, None, Some(url)) => {
                let refresh = jwks_refresh.map_or(DEFAULT_REFRESH, Serde::into_inner);
                let refresh = sensible(refresh, "jwks_refresh")?;
                KeySource::Jwks { url: private_url(&url, "jwks_url")?, refresh }
            }
            _ => {
                let rule = "give exactly one of `secret_file`, `public_key_file` and `jwks_url`";
                return Err(Fault::at("jwks_url", rule));
            }
        };
        Ok(Auth { audience, issuer, role_claim, keys })
    }
}
