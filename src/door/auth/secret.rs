//! The node's own tokens: JWTs signed with the node's secret (HS256).

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};

use super::{ADVISED_BYTES, decode, named, validation};
use crate::config::Server;
use crate::door::keys::read_or_make;
use crate::model::{Caller, Role};
use crate::wire::{Code, Problem};

const VARIABLE: &str = "MUSTER_SECRET";
const AUDIENCE: &str = "muster";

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
        let (source, bytes) = match Self::file(server) {
            None => (
                VARIABLE.to_owned(),
                std::env::var_os(VARIABLE).unwrap_or_default().into_encoded_bytes(),
            ),
            Some(path) => {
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

    /// Where the secret is kept, unless `MUSTER_SECRET` gives it.
    pub fn file(server: &Server) -> Option<PathBuf> {
        std::env::var_os(VARIABLE).is_none().then(|| server.data_dir.join("secret"))
    }

    /// Refuses an empty secret.
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        let validation = validation(vec![Algorithm::HS256], AUDIENCE);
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
        self.recognise(token).unwrap_or_else(|| {
            Err(Code::BadToken.because("the token was not signed with this node's secret"))
        })
    }

    /// The verdict on a token, unless somebody else signed it.
    pub(super) fn recognise(&self, token: &str) -> Option<Result<Caller, Problem>> {
        let claims = decode(token, &self.checking, &self.validation)?;
        Some(claims.and_then(|Claims { role, sub, rating, uncertainty, .. }| {
            Ok(Caller { rating, uncertainty, ..named(role, sub)? })
        }))
    }

    /// A key for another purpose, which stays the same across restarts.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, &self.bytes)
    }
}
