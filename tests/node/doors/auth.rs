//! The studio's own tokens. Its key publisher is a mock, on loopback.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use muster::config::Config;
use parking_lot::Mutex;
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ED25519, PKCS_RSA_SHA256};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::peer::Door;
use crate::harness::{DUEL, Server, eventually, muster};

const SECRET: &str = "the studio's secret, long enough to be safe";

#[derive(Clone)]
struct Signer {
    header: Header,
    key: EncodingKey,
}

impl Signer {
    fn with_secret(secret: &str) -> Self {
        Self {
            header: Header::default(),
            key: EncodingKey::from_secret(secret.as_bytes()).unwrap(),
        }
    }

    /// With the public key as PEM.
    fn generate(algorithm: Algorithm, id: &str) -> (Self, String) {
        let (kind, read): (_, fn(&[u8]) -> _) = match algorithm {
            Algorithm::ES256 => (&PKCS_ECDSA_P256_SHA256, EncodingKey::from_ec_pem),
            Algorithm::EdDSA => (&PKCS_ED25519, EncodingKey::from_ed_pem),
            _ => (&PKCS_RSA_SHA256, EncodingKey::from_rsa_pem),
        };
        let pair = KeyPair::generate_for(kind).unwrap();
        let mut header = Header::new(algorithm);
        header.kid = Some(id.to_owned());
        (
            Self { header, key: read(pair.serialize_pem().as_bytes()).unwrap() },
            pair.public_key_pem(),
        )
    }

    fn jwk(&self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.key, self.header.alg).unwrap();
        jwk.common.key_id = self.header.kid.clone();
        json!(jwk)
    }

    /// A good token for Ada, with these claims changed. A null takes one out.
    fn sign(&self, changes: Value) -> String {
        let exp = get_current_timestamp() + 600;
        let claims = json!({"sub": "ada", "aud": ["game", "shop"], "iss": "studio", "exp": exp});
        let mut claims = claims.as_object().unwrap().clone();
        claims.extend(changes.as_object().unwrap().clone());
        claims.retain(|_, value| !value.is_null());
        jsonwebtoken::encode(&self.header, &claims, &self.key).unwrap()
    }
}

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn rules(auth: &str) -> String {
    format!("[auth]\naudience = 'game'\nissuer = 'studio'\n{auth}\n{DUEL}")
}

/// Why a token is refused, if it is.
async fn refusal(server: &Server, token: &str) -> Option<String> {
    let (status, body) = server.call_as(token, "GET /v1/queues", Value::Null).await;
    assert!(matches!(status, 200 | 401), "{body}");
    body["detail"].as_str().map(str::to_owned)
}

#[tokio::test]
async fn a_shared_secret_admits_players_and_every_claim_is_checked() {
    let secret = file(&format!("\u{feff}{SECRET}\r\n"));
    let mut server = Server::start(&rules(&format!("secret_file = {:?}", secret.path())));
    let (studio, now) = (Signer::with_secret(SECRET), get_current_timestamp());
    let mut tokens = vec![studio.sign(json!({"role": "backend"}))];
    for door in Door::ALL {
        let mut ada = door.open(&server, tokens[0].clone(), "ada").await.unwrap();
        assert_eq!(ada.ask(json!({"read_events": {}})).await["code"], "forbidden");
    }
    assert_eq!(server.join("the node's own token", 0.0).await.0, 201);
    for (token, cause) in [
        (studio.sign(json!({"exp": now - 60})), "expired"),
        (studio.sign(json!({"exp": null})), "no `exp`"),
        (studio.sign(json!({"nbf": now + 600})), "not valid yet"),
        (studio.sign(json!({"aud": "shop"})), "`aud` must be \"game\""),
        (studio.sign(json!({"aud": null})), "no `aud`"),
        (studio.sign(json!({"iss": "somebody"})), "`iss`"),
        (studio.sign(json!({"iss": null})), "no `iss`"),
        (studio.sign(json!({"sub": null})), "`sub`"),
        (Signer::with_secret("another secret").sign(json!({})), "no key"),
    ] {
        let detail = refusal(&server, &token).await.unwrap();
        assert!(detail.contains(cause), "{detail}");
        assert!(Door::ALL[1].open(&server, token.clone(), "ada").await.is_err());
        tokens.push(token);
    }
    let own = std::fs::read_to_string(server.data_dir().join("secret")).unwrap();
    let log = server.stop();
    let signatures = tokens.iter().map(|token| token.rsplit('.').next().unwrap());
    assert!(signatures.chain([SECRET, &own]).all(|secret| !log.contains(secret)), "{log}");
}

#[tokio::test]
async fn a_public_key_of_each_kind_admits_the_role_that_the_token_claims() {
    for algorithm in [Algorithm::RS256, Algorithm::ES256, Algorithm::EdDSA] {
        let (studio, pem) = Signer::generate(algorithm, "only");
        let key = file(&pem);
        let auth = format!("role_claim = 'muster_role'\npublic_key_file = {:?}", key.path());
        let server = Server::start(&rules(&auth));
        for (role, status) in [(json!("backend"), 200), (Value::Null, 403), (json!("king"), 401)] {
            let token = studio.sign(json!({"muster_role": role}));
            assert_eq!(server.call_as(&token, "GET /v1/events", Value::Null).await.0, status);
        }
        // The second takes the public key for a shared secret.
        for other in [Signer::generate(Algorithm::ES256, "only").0, Signer::with_secret(pem.trim())]
        {
            assert!(refusal(&server, &other.sign(json!({}))).await.unwrap().contains("no key"));
        }
    }
}

#[tokio::test]
async fn published_keys_rotate_and_outlast_an_outage() {
    let [old, new] = [(Algorithm::ES256, "old"), (Algorithm::RS256, "new")]
        .map(|(algorithm, id)| Signer::generate(algorithm, id).0);
    let published = Arc::new(Mutex::new(Some(json!({"keys": [{"kty": "future"}, old.jwk()]}))));
    let shown = Arc::clone(&published);
    let publisher = axum::Router::new().fallback(async move || {
        shown.lock().clone().map(axum::Json).ok_or(StatusCode::BAD_GATEWAY)
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/keys?key=hunter2", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, publisher).into_future());
    let mut server = Server::start(&rules(&format!("jwks_url = '{url}'")));
    let (old_token, new_token) = (old.sign(json!({})), new.sign(json!({})));
    assert_eq!(refusal(&server, &old_token).await, None);

    *published.lock() = None;
    assert!(refusal(&server, &new_token).await.unwrap().contains("`kid`"));
    assert_eq!(refusal(&server, &old_token).await, None);

    *published.lock() = Some(json!({"keys": [new.jwk()]}));
    eventually(async || Door::ALL[1].open(&server, new_token.clone(), "ada").await.ok()).await;
    let withdrawn = Door::ALL[1].open(&server, old_token, "ada").await.err().unwrap();
    assert!(withdrawn["retry_after_ms"].is_u64());
    let log = server.stop();
    assert!(log.contains("502") && !log.contains("hunter2"), "{log}");
}

#[test]
fn a_key_that_cannot_serve_is_named_at_start() {
    let private = KeyPair::generate().unwrap().serialize_pem();
    for (setting, text, cause) in [
        ("secret_file", "short", "could be guessed"),
        ("secret_file", &Signer::generate(Algorithm::ES256, "").1, "`public_key_file`"),
        ("public_key_file", &private, "a private key"),
        ("public_key_file", SECRET, "public key as PEM"),
    ] {
        let key = file(text);
        let mut server = Server::stopped(&rules(&format!("{setting} = {:?}", key.path())));
        let log = server.launch(muster()).unwrap_err();
        assert!(log.contains(cause) && !log.contains(text), "{log}");
    }
    for (text, cause) in [
        (rules(""), "exactly one"),
        (rules("jwks_url = 'http://example.com/keys'"), "must be https"),
        ("[server]\nallowed_origins = ['https://example.com/']".into(), "not an origin"),
    ] {
        assert!(Config::parse(&text).unwrap_err().message.contains(cause));
    }
}

#[tokio::test]
async fn an_address_that_keeps_failing_is_limited_on_every_door() {
    let secret = file(SECRET);
    let auth = rules(&format!("secret_file = {:?}", secret.path()));
    let server = Server::start(&format!("rate_limit.stranger = 1\n{auth}"));
    let good = Signer::with_secret(SECRET).sign(json!({}));
    let refusal =
        async |door: Door, token: &str| door.open(&server, token.into(), "ada").await.err();
    let is_limit = |problem: &Value| problem["code"] == "rate_limited";
    // The Rust client waits out a limit, so another door has to show that QUIC's failure counted.
    eventually(async || {
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(refusal(Door::Quic, "nonsense").await.unwrap()["code"], "bad_token");
        refusal(Door::Http, "nonsense").await.filter(is_limit)
    })
    .await;
    for door in Door::ALL.into_iter().filter(|&door| door != Door::Quic) {
        // Once the address is over its limit, the studio's keys are not even tried.
        eventually(async || {
            refusal(door, "nonsense").await;
            refusal(door, &good).await.filter(is_limit)
        })
        .await;
        assert_eq!(server.call("GET /v1/queues", Value::Null).await.0, 200);
    }
    eventually(async || refusal(Door::Http, &good).await.is_none().then_some(())).await;
}
