//! A mock of one Kubernetes cluster with Agones: its allocator behind real mutual TLS, and the two
//! routes of its API server that release a game server.
//!
//! Where Agones would silently drop an unknown key or value, this fails the test.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use axum::extract::{self, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router, routing};
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, ExtendedKeyUsagePurpose, IsCa, KeyPair,
};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

pub const NAMESPACE: &str = "games";
const TOKEN: &str = "a-service-account-token";

type Labels = BTreeMap<String, String>;
type Shared = Arc<Mutex<World>>;
type Answer = (StatusCode, Json<Value>);

pub struct Cluster {
    pub world: Shared,
    pub files: TempDir,
    pub allocator: SocketAddr,
    api: SocketAddr,
}

#[derive(Default)]
pub struct World {
    pub servers: Vec<GameServer>,
    /// What goes wrong with the next requests for a ready server.
    pub faults: VecDeque<Fault>,
    /// Makes no capacity a success with no name, as one setting of Agones does.
    pub empty_success: bool,
    /// A request that takes effect just after the next search for its server.
    late: Option<Request>,
    violations: Vec<String>,
}

#[derive(Clone, Default, Debug)]
pub struct GameServer {
    pub name: String,
    pub allocated: bool,
    pub labels: Labels,
    pub annotations: Labels,
    version: u32,
}

#[derive(Clone, Copy)]
pub enum Fault {
    Contention,
    /// It allocates, and hangs up.
    LostReply,
    /// It allocates, and never answers.
    Silence,
    /// It hangs up, and allocates later.
    LateWrite,
    /// Its own retry takes a second server, and it reports an error.
    Doubled,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Request {
    namespace: String,
    game_server_selectors: Vec<Selector>,
    metadata: Metadata,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Selector {
    match_labels: Labels,
    game_server_state: ServerState,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum ServerState {
    Ready,
    Allocated,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Metadata {
    labels: Labels,
    annotations: Labels,
}

impl Cluster {
    /// With these ready servers, each with its fleet.
    pub async fn start(servers: &[(&str, &str)]) -> Self {
        let server = |&(name, fleet): &(&str, &str)| GameServer {
            name: name.into(),
            labels: [("agones.dev/fleet".into(), fleet.into())].into(),
            ..GameServer::default()
        };
        let world = Shared::new(Mutex::new(World {
            servers: servers.iter().map(server).collect(),
            ..World::default()
        }));
        let (files, [server_ca, client_ca]) =
            (tempfile::tempdir().unwrap(), [(); 2].map(|()| authority()));
        let (certificate, key) = issue(&client_ca, ExtendedKeyUsagePurpose::ClientAuth);
        let token = format!("{TOKEN}\n");
        for (name, text) in [
            ("ca.crt", server_ca.pem()),
            ("tls.crt", certificate.pem()),
            ("tls.key", key.serialize_pem()),
            ("token", token),
        ] {
            std::fs::write(files.path().join(name), text).unwrap();
        }
        let mut clients = rustls::RootCertStore::empty();
        clients.add(client_ca.der().clone()).unwrap();
        let clients =
            WebPkiClientVerifier::builder_with_provider(clients.into(), default_provider().into())
                .build()
                .unwrap();

        let routes = Router::new().route("/gameserverallocation", routing::post(allocate));
        let allocator = listen(routes.with_state(world.clone()), &server_ca, clients).await;
        let path = format!("/apis/agones.dev/v1/namespaces/{NAMESPACE}/gameservers");
        let routes = Router::new()
            .route(&path, routing::get(list))
            .route(&format!("{path}/{{name}}"), routing::delete(delete));
        let api = listen(
            routes.with_state(world.clone()),
            &server_ca,
            WebPkiClientVerifier::no_client_auth(),
        )
        .await;
        Self { world, files, allocator, api }
    }

    /// The table for a data centre that this cluster serves.
    pub fn table(&self, datacenter: &str) -> String {
        let [ca, certificate, key] =
            ["ca.crt", "tls.crt", "tls.key"].map(|name| self.files.path().join(name));
        format!(
            "[fleet.agones.{datacenter}]\nurl = 'https://{}'\nca = {ca:?}\ncertificate = {certificate:?}\nkey = {key:?}
            namespace = '{NAMESPACE}'\nport = 'game'\nsettle = '100ms'\n",
            self.allocator
        )
    }

    /// One more line of that table.
    pub fn kubernetes(&self) -> String {
        let file = |name| Path::join(self.files.path(), name);
        format!(
            "kubernetes = {{ url = 'https://{}', ca = {:?}, token_file = {:?} }}\n",
            self.api,
            file("ca.crt"),
            file("token")
        )
    }

    /// Each server's name, and its attempt's number or other mark if it is allocated.
    pub fn census(&self) -> Vec<String> {
        let line = |server: &GameServer| match server.labels.get("muster/attempt") {
            Some(attempt) => format!("{} {}", server.name, attempt.rsplit('-').next().unwrap()),
            None => server.name.clone(),
        };
        self.world.lock().servers.iter().map(line).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || self.world.lock().violations.is_empty(),
            "{:?}",
            self.world.lock().violations
        );
    }
}

impl World {
    fn take(&mut self, request: &Request) -> Option<GameServer> {
        let fits = |server: &GameServer, selector: &Selector| {
            server.allocated == (selector.game_server_state == ServerState::Allocated)
                && selector
                    .match_labels
                    .iter()
                    .all(|(key, value)| server.labels.get(key) == Some(value))
        };
        let mut selectors =
            request.game_server_selectors.iter().filter(|_| request.namespace == NAMESPACE);
        let place = selectors
            .find_map(|selector| self.servers.iter().position(|server| fits(server, selector)))?;
        let server = &mut self.servers[place];
        (server.allocated, server.version) = (true, server.version + 1);
        server.labels.extend(request.metadata.labels.clone());
        server.annotations.extend(request.metadata.annotations.clone());
        Some(server.clone())
    }

    fn land_late_write(&mut self) {
        self.late.take().and_then(|request| self.take(&request));
    }
}

fn parse(text: &str) -> Result<Request, String> {
    let request: Request = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let is_name = |name: &str| {
        let inner =
            name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
        inner && (1..=63).contains(&name.len()) && name.trim_matches(['-', '_', '.']) == name
    };
    let is_key = |key: &String| key.splitn(2, '/').all(is_name);
    let (selectors, Metadata { labels, annotations }) =
        (&request.game_server_selectors, &request.metadata);
    let mut labels = selectors.iter().flat_map(|selector| &selector.match_labels).chain(labels);
    let narrow =
        !selectors.is_empty() && selectors.iter().all(|selector| !selector.match_labels.is_empty());
    let valid =
        labels.all(|(key, value)| is_key(key) && is_name(value)) && annotations.keys().all(is_key);
    if narrow && valid {
        Ok(request)
    } else {
        Err(format!("a bad label, or a selector of any server: {text}"))
    }
}

fn error(status: StatusCode, code: u32, message: &str) -> Answer {
    (status, Json(json!({"code": code, "message": message, "details": []})))
}

async fn allocate(State(world): State<Shared>, text: String) -> Answer {
    match respond(&mut world.lock(), &text) {
        Ok(answer) => return answer,
        Err(Fault::Silence) => {}
        // Unwinding is how a handler closes its connection.
        Err(_) => std::panic::resume_unwind(Box::new(())),
    }
    std::future::pending().await
}

fn respond(world: &mut World, text: &str) -> Result<Answer, Fault> {
    let Ok(request) = parse(text).map_err(|violation| world.violations.push(violation)) else {
        return Ok(error(StatusCode::BAD_REQUEST, 3, "malformed"));
    };
    let mut fresh = request.clone();
    fresh.game_server_selectors.retain(|selector| selector.game_server_state == ServerState::Ready);
    let found = match world.faults.pop_front_if(|_| !fresh.game_server_selectors.is_empty()) {
        None => world.take(&request),
        Some(Fault::Contention) => {
            return Ok(error(StatusCode::CONFLICT, 10, "too many concurrent requests"));
        }
        Some(Fault::Doubled) => {
            world.take(&fresh).and(world.take(&fresh));
            return Ok(error(StatusCode::INTERNAL_SERVER_ERROR, 2, "could not update"));
        }
        Some(fault @ Fault::LateWrite) => {
            world.late = Some(request);
            return Err(fault);
        }
        Some(fault) => {
            world.take(&request);
            return Err(fault);
        }
    };
    if fresh.game_server_selectors.is_empty() {
        world.land_late_write();
    }
    if found.is_none() && !world.empty_success {
        return Ok(error(
            StatusCode::TOO_MANY_REQUESTS,
            8,
            "there is no available GameServer to allocate",
        ));
    }
    let ports = json!([{"name": "voice", "port": 7001}, {"name": "game", "port": 7002}]);
    let (ports, address) = if found.is_some() { (ports, "2001:db8::7") } else { (json!([]), "") };
    let GameServer { name, labels, annotations, .. } = found.unwrap_or_default();
    Ok((
        StatusCode::OK,
        Json(json!({
            "gameServerName": name, "address": address, "ports": ports, "addresses": [], "nodeName": "n1",
            "source": "local", "metadata": {"labels": labels, "annotations": annotations}, "counters": {}, "lists": {},
        })),
    ))
}

fn authorise(headers: &HeaderMap) -> Result<(), StatusCode> {
    let given =
        headers.get("authorization").is_some_and(|value| *value == format!("Bearer {TOKEN}"));
    given.then_some(()).ok_or(StatusCode::UNAUTHORIZED)
}

async fn list(
    State(world): State<Shared>,
    headers: HeaderMap,
    Query(query): Query<Labels>,
) -> Result<Json<Value>, StatusCode> {
    authorise(&headers)?;
    // With no selector, an API server lists them all.
    let wanted = query.get("labelSelector").and_then(|selector| selector.split_once('='));
    let mut world = world.lock();
    let items = world.servers.iter().filter(|server| {
        wanted.is_none_or(|(key, value)| server.labels.get(key).is_some_and(|has| has == value))
    });
    let item = |server: &GameServer| json!({"metadata": {"name": server.name, "resourceVersion": server.version.to_string()}});
    let items: Vec<_> = items.map(item).collect();
    world.land_late_write();
    Ok(Json(json!({"kind": "GameServerList", "items": items})))
}

async fn delete(
    State(world): State<Shared>,
    extract::Path(name): extract::Path<String>,
    headers: HeaderMap,
    Json(options): Json<Value>,
) -> Result<(), StatusCode> {
    authorise(&headers)?;
    let servers = &mut world.lock().servers;
    let place =
        servers.iter().position(|server| server.name == name).ok_or(StatusCode::NOT_FOUND)?;
    let unchanged = options
        == json!({"preconditions": {"resourceVersion": servers[place].version.to_string()}});
    unchanged.then(|| drop(servers.remove(place))).ok_or(StatusCode::CONFLICT)
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(rcgen::DnType::CommonName, format!("ca {}", rand::random::<u64>()));
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(
    issuer: &CertifiedIssuer<'_, KeyPair>,
    purpose: ExtendedKeyUsagePurpose,
) -> (rcgen::Certificate, KeyPair) {
    let (mut params, key) =
        (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
    params.extended_key_usages.push(purpose);
    (params.signed_by(&key, issuer).unwrap(), key)
}

async fn listen(
    routes: Router,
    issuer: &CertifiedIssuer<'_, KeyPair>,
    clients: Arc<dyn ClientCertVerifier>,
) -> SocketAddr {
    let (certificate, key) = issue(issuer, ExtendedKeyUsagePurpose::ServerAuth);
    let key = key.serialize_der().try_into().unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_client_cert_verifier(clients);
    let tls = Arc::new(tls.with_single_cert(vec![certificate.into()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(Handshakes(listener, tls.into()), routes).into_future());
    address
}

struct Handshakes(TcpListener, TlsAcceptor);

impl axum::serve::Listener for Handshakes {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, address) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(socket).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[test]
fn the_mock_refuses_what_agones_would_silently_drop() {
    let good = r#"{"namespace": "games", "metadata": {"labels": {"a/b": "c"}},
        "gameServerSelectors": [{"matchLabels": {"k": "v"}, "gameServerState": "ALLOCATED"}]}"#;
    assert!(parse(good).is_ok());
    for (from, to) in [
        ("gameServerSelectors", "selectors"),
        ("ALLOCATED", "Allocated"),
        ("matchLabels", "matchExpressions"),
        (r#""labels""#, r#""label""#),
        (r#""namespace": "games","#, ""),
        (r#""c""#, r#""c d""#),
    ] {
        assert!(parse(&good.replace(from, to)).is_err(), "{to}");
    }
}
