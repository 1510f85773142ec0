//! Turns a token into a caller. It is a JWT, signed by the node or by the studio.
//!
//! A token must have an audience and an expiry. No refusal or log line repeats a token or a key.

mod jwks;
mod secret;
mod studio;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::de::DeserializeOwned;

pub use secret::Secret;

use crate::config;
use crate::model::{Caller, Role, limits};
use crate::wire::{Code, Problem};
use studio::Studio;

/// Anyone who holds one token can try guesses at a secret offline.
const ADVISED_BYTES: usize = 32;

pub struct Auth {
    secret: Secret,
    studio: Option<Studio>,
}

impl Auth {
    pub fn new(secret: Secret, studio: Option<config::Auth>) -> anyhow::Result<Self> {
        Ok(Self { secret, studio: studio.map(Studio::new).transpose()? })
    }

    /// A token whose key is being looked for is refused with a time to retry.
    pub fn verify(&self, token: &str) -> Result<Caller, Problem> {
        match &self.studio {
            Some(studio) => self.secret.recognise(token).unwrap_or_else(|| studio.verify(token)),
            None => self.secret.verify(token),
        }
    }

    /// The same, for the node's own tokens alone.
    pub fn verify_own(&self, token: &str) -> Result<Caller, Problem> {
        self.secret.verify(token)
    }

    /// Waits a little for the result of a search for a key.
    pub async fn next_keys(&self) {
        if let Some(jwks) = self.jwks() {
            jwks.next_fetch().await;
        }
    }

    /// Keeps the studio's published keys up to date, if it publishes any.
    pub async fn follow_keys(&self) {
        if let Some(jwks) = self.jwks() {
            jwks.follow().await;
        }
    }

    fn jwks(&self) -> Option<&jwks::Jwks> {
        self.studio.as_ref()?.jwks()
    }
}

fn validation(algorithms: Vec<Algorithm>, audience: &str) -> Validation {
    // The leeway is enough for clocks that are kept in time. The library's default is a minute.
    let mut validation =
        Validation { algorithms, validate_nbf: true, leeway: 5, ..Validation::default() };
    validation.set_audience(&[audience]);
    validation.set_required_spec_claims(&["exp", "aud"]);
    validation
}

/// The claims of a token or what is wrong with it, unless another key signed it.
fn decode<T: DeserializeOwned>(
    token: &str,
    key: &DecodingKey,
    validation: &Validation,
) -> Option<Result<T, Problem>> {
    let error = match jsonwebtoken::decode(token, key, validation) {
        Ok(token) => return Some(Ok(token.claims)),
        Err(error) => error,
    };
    let detail = match error.kind() {
        ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => return None,
        ErrorKind::ExpiredSignature => "the token has expired".to_owned(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".to_owned(),
        ErrorKind::InvalidAudience => {
            let audience = validation.aud.iter().flatten().next();
            format!("the token's `aud` must be {:?}", audience.map_or("", String::as_str))
        }
        ErrorKind::InvalidIssuer => "the token's `iss` is not this node's issuer".to_owned(),
        ErrorKind::MissingRequiredClaim(claim) => format!("the token has no `{claim}`"),
        ErrorKind::Json(error) => format!("the token's JSON is wrong: {:.200}", error.to_string()),
        _ => "the token is not a JWT".to_owned(),
    };
    Some(Err(Code::BadToken.because(detail)))
}

/// A player and a game server are known by their subject, so they must have one.
fn named(role: Role, subject: String) -> Result<Caller, Problem> {
    let most = limits::ID_BYTES;
    if matches!(role, Role::Player | Role::Server) && !(1..=most).contains(&subject.len()) {
        return Err(Code::BadToken.because(format!("`sub` must have 1 to {most} bytes")));
    }
    Ok(Caller::new(role, subject))
}
