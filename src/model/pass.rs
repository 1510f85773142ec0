//! Join tokens: JWTs signed with Ed25519, so that a game server can check one but not make one.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::{Deserialize, Serialize};

/// `{"alg":"EdDSA"}`
const HEADER: &str = "eyJhbGciOiJFZERTQSJ9";

/// What a join token says. It has no expiry: it is worthless once its match has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass<S = String> {
    #[serde(rename = "sub")]
    pub player: S,
    #[serde(rename = "match")]
    pub match_id: S,
    /// The id of the game server.
    #[serde(rename = "aud")]
    pub server: S,
}

/// It keeps the expanded key, which the JWT library would derive again for every token, at the
/// cost of a second signature.
pub struct PassSigner(Ed25519KeyPair);

pub struct PassChecker {
    key: DecodingKey,
    validation: Validation,
}

impl PassSigner {
    pub fn new(seed: &[u8; 32]) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a seed"))
    }

    pub fn public_key(&self) -> String {
        BASE64.encode(self.0.public_key())
    }

    pub fn sign(&self, pass: &Pass<&str>) -> String {
        let mut token = format!("{HEADER}.");
        BASE64.encode_string(serde_json::to_vec(pass).expect("strings are JSON"), &mut token);
        let signature = self.0.sign(token.as_bytes());
        token.push('.');
        BASE64.encode_string(signature, &mut token);
        token
    }
}

impl PassChecker {
    /// Checks tokens for the game server `server`, with a node's `join_key`.
    pub fn new(join_key: &str, server: &str) -> jsonwebtoken::errors::Result<Self> {
        let mut validation = Validation::new(Algorithm::EdDSA);
        validation.set_audience(&[server]);
        validation.set_required_spec_claims(&["aud", "sub"]);
        Ok(Self { key: DecodingKey::from_ed_components(join_key)?, validation })
    }

    /// The caller must still see that it is running the pass's match.
    pub fn check(&self, token: &str) -> jsonwebtoken::errors::Result<Pass> {
        jsonwebtoken::decode(token, &self.key, &self.validation).map(|token| token.claims)
    }
}
