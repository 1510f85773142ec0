//! The studio's own tokens.
//!
//! A key is tried only with the algorithms of its own kind, so a public key is never taken for a
//! shared secret.

use std::path::Path;

use anyhow::{Context, ensure};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::jwks::Jwks;
use super::{ADVISED_BYTES, decode, named, validation};
use crate::config::{self, KeySource, read_named};
use crate::model::{Caller, Role};
use crate::wire::{Code, Problem};

pub(super) struct Studio {
    settings: config::Auth,
    keys: Keys,
}

enum Keys {
    Fixed(DecodingKey),
    Published(Jwks),
}

#[derive(Deserialize)]
struct Claims {
    #[serde(default)]
    sub: String,
    rating: Option<f64>,
    uncertainty: Option<f64>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Studio {
    pub fn new(settings: config::Auth) -> anyhow::Result<Self> {
        let keys = match &settings.keys {
            KeySource::Secret(path) => Keys::Fixed(read_secret(path)?),
            KeySource::PublicKey(path) => Keys::Fixed(read_public_key(path)?),
            KeySource::Jwks { url, refresh } => Keys::Published(Jwks::new(url.clone(), *refresh)?),
        };
        Ok(Self { settings, keys })
    }

    pub fn jwks(&self) -> Option<&Jwks> {
        match &self.keys {
            Keys::Fixed(_) => None,
            Keys::Published(jwks) => Some(jwks),
        }
    }

    pub fn verify(&self, token: &str) -> Result<Caller, Problem> {
        let untrusted = || Code::BadToken.because("no key that this node trusts signed the token");
        let header = jsonwebtoken::decode_header(token).map_err(|_| untrusted())?;
        let check = |key: &DecodingKey| self.check(token, header.alg, key);
        let claims = match &self.keys {
            Keys::Fixed(key) => check(key),
            Keys::Published(_) if header.alg.family() == AlgorithmFamily::Hmac => None,
            Keys::Published(jwks) => jwks.keys_for(&header)?.iter().find_map(check),
        };
        let Claims { sub, rating, uncertainty, others } = claims.ok_or_else(untrusted)??;
        Ok(Caller { rating, uncertainty, ..named(self.role(&others)?, sub)? })
    }

    fn check(
        &self,
        token: &str,
        algorithm: Algorithm,
        key: &DecodingKey,
    ) -> Option<Result<Claims, Problem>> {
        let mut validation = validation(vec![algorithm], &self.settings.audience);
        if let Some(issuer) = &self.settings.issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".to_owned());
        }
        (key.family() == algorithm.family()).then(|| decode(token, key, &validation))?
    }

    fn role(&self, claims: &Map<String, Value>) -> Result<Role, Problem> {
        let claim = self.settings.role_claim.as_ref().and_then(|name| claims.get_key_value(name));
        claim.map_or(Ok(Role::Player), |(name, role)| {
            Role::deserialize(role).map_err(|_| {
                Code::BadToken
                    .because(format!("`{name}` must be player, backend, server or operator"))
            })
        })
    }
}

fn read_secret(path: &Path) -> anyhow::Result<DecodingKey> {
    let (secret, name) = (read_named(path)?, path.display());
    ensure!(!secret.starts_with(b"-----BEGIN"), "{name} holds a key: name it as `public_key_file`");
    ensure!(
        secret.len() >= ADVISED_BYTES,
        "the secret in {name} could be guessed: it needs {ADVISED_BYTES} bytes"
    );
    Ok(DecodingKey::from_secret(&secret)?)
}

fn read_public_key(path: &Path) -> anyhow::Result<DecodingKey> {
    let (pem, name) = (read_named(path)?, path.display());
    let private = String::from_utf8_lossy(&pem).contains("PRIVATE KEY");
    ensure!(!private, "{name} holds a private key: give the node only its public half");
    let readers = [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem];
    let key = readers.iter().find_map(|reader| reader(&pem).ok());
    key.with_context(|| format!("{name} must hold an RSA, EC or Ed25519 public key as PEM"))
}
