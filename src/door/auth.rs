//! Tokens: JWTs signed with the node's secret (HS256).

use std::time::Duration;

use anyhow::{Context, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};

use super::keys::read_or_make;
use crate::config::Server;
use crate::model::{Caller, Role, limits};
use crate::wire::{Code, Problem};

const VARIABLE: &str = "MUSTER_SECRET";
const AUDIENCE: &str = "muster";
/// Anyone who holds one token can try guesses at the secret offline.
const ADVISED_BYTES: usize = 32;

#[derive(Clone)]
pub struct Secret {
    bytes: Vec<u8>,
    signing: EncodingKey,
    checking: DecodingKey,
    validation: Validation,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    role: Role,
    #[serde(default)]
    sub: String,
    exp: u64,
    #[serde(skip_deserializing)]
    aud: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    rating: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uncertainty: Option<f64>,
}

impl Secret {
    /// `MUSTER_SECRET` if it is set, or else the file `secret` in the data directory.
    pub fn load(server: &Server) -> anyhow::Result<Self> {
        let path = server.data_dir.join("secret");
        let (source, bytes) = match std::env::var_os(VARIABLE) {
            Some(secret) => (VARIABLE.to_owned(), secret.into_encoded_bytes()),
            None => {
                let text =
                    read_or_make(&path, || Ok(Alphanumeric.sample_string(&mut rand::rng(), 48)))?;
                (path.display().to_string(), text.trim().into())
            }
        };
        ensure!(
            bytes.len() >= ADVISED_BYTES || server.listen.ip().is_loopback(),
            "the signing secret in {source} could be guessed: beyond loopback it needs {ADVISED_BYTES} bytes"
        );
        Self::new(bytes).with_context(|| format!("the signing secret in {source} is empty"))
    }

    /// Refuses an empty secret.
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_audience(&[AUDIENCE]);
        validation.set_required_spec_claims(&["exp", "aud"]);
        validation.validate_nbf = true;
        // Enough for clocks that are kept in time. The library's default is a minute.
        validation.leeway = 5;
        let (signing, checking) =
            (EncodingKey::from_secret(&bytes).ok()?, DecodingKey::from_secret(&bytes).ok()?);
        Some(Self { bytes, signing, checking, validation })
    }

    pub fn sign(&self, caller: &Caller, lifetime: Duration) -> String {
        let Caller { role, rating, uncertainty, .. } = *caller;
        let exp = jsonwebtoken::get_current_timestamp().saturating_add(lifetime.as_secs());
        let claims =
            Claims { role, sub: caller.subject.clone(), exp, aud: AUDIENCE, rating, uncertainty };
        jsonwebtoken::encode(&Header::default(), &claims, &self.signing)
            .expect("the key suits HS256")
    }

    pub fn verify(&self, token: &str) -> Result<Caller, Problem> {
        let token = jsonwebtoken::decode::<Claims>(token, &self.checking, &self.validation);
        let Claims { role, sub, rating, uncertainty, .. } =
            token.map_err(|error| refusal(error.kind()))?.claims;
        if matches!(role, Role::Player | Role::Server)
            && !(1..=limits::ID_BYTES).contains(&sub.len())
        {
            return Err(
                Code::BadToken.because(format!("`sub` must have 1 to {} bytes", limits::ID_BYTES))
            );
        }
        Ok(Caller { rating, uncertainty, ..Caller::new(role, sub) })
    }

    /// A key for another purpose, which stays the same across restarts.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, &self.bytes)
    }
}

fn refusal(kind: &ErrorKind) -> Problem {
    Code::BadToken.because(match kind {
        ErrorKind::ExpiredSignature => "the token has expired".to_owned(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".to_owned(),
        ErrorKind::InvalidSignature => {
            "the token was not signed with this node's secret".to_owned()
        }
        ErrorKind::InvalidAlgorithm => "the token must be signed with HS256".to_owned(),
        ErrorKind::InvalidAudience => format!("the token's `aud` must be {AUDIENCE:?}"),
        ErrorKind::MissingRequiredClaim(claim) => format!("the token has no `{claim}`"),
        ErrorKind::Json(error) => {
            format!("the token's claims are wrong: {:.200}", error.to_string())
        }
        _ => "the token is not a JWT".to_owned(),
    })
}
