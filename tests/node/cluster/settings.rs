use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use super::{node, ready};
use crate::harness::{DUEL, Server, muster};
use crate::valkey::Valkey;

fn refusal(cluster: &str) -> String {
    Server::stopped(cluster).launch(muster()).unwrap_err()
}

#[test]
fn a_wrong_address_or_server_setting_is_named_at_start_up() {
    let mut valkey = Valkey::start();
    let cluster = valkey.cluster("west");
    valkey.ask::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    assert!(refusal(&cluster).contains("`maxmemory-policy allkeys-lru`"));
    valkey.ask::<()>(&["REPLICAOF", "127.0.0.1", "1"]);
    assert!(refusal(&cluster).contains("is a replica"));
    valkey.kill();
    let log = refusal(&cluster);
    assert!(log.contains(&format!("cannot use Valkey at 127.0.0.1:{}", valkey.port)), "{log}");
    let log = refusal("[cluster]\nvalkey = 'http://:hunter2@here'\ngroup = 'west'");
    assert!(log.contains("`cluster.valkey`") && !log.contains("hunter2"), "{log}");
}

#[tokio::test]
async fn tls_and_a_password_are_checked_and_the_password_is_never_logged() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate =
        CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority);
    let valkey = Valkey::with(
        &format!(
            "port 0\ntls-port {{port}}\ntls-cert-file {:?}\ntls-key-file {:?}\ntls-auth-clients no\nrequirepass hunter2\nsave \"\"",
            write("certificate.pem", &certificate.unwrap().pem()),
            write("key.pem", &key.serialize_pem()),
        ),
        &[],
    );
    let cluster = |login: &str, more: &str| {
        format!(
            "[cluster]\nvalkey = 'rediss://{login}127.0.0.1:{}'\ngroup = 'west'\nlease = '1m'\n{more}",
            valkey.port
        )
    };
    let trust = format!("certificate_authority = {:?}\n", write("authority.pem", &authority.pem()));

    let log = refusal(&cluster(":hunter2@", ""));
    assert!(log.contains("certificate") && !log.contains("hunter2"), "{log}");
    let log = refusal(&cluster(":hunter3@", &trust));
    assert!(log.contains("password") && !log.contains("hunter3"), "{log}");
    let password = format!("{trust}password_file = {:?}", write("password", "\u{feff}hunter2\r\n"));
    let node = node(&cluster("", &password), DUEL);
    ready(&node).await;
    assert_eq!(node.join("a", 0.0).await.0, 201);
}

#[tokio::test]
async fn a_token_that_is_made_on_any_machine_of_the_cluster_is_good_on_all() {
    let valkey = Valkey::start();
    let active = node(&(valkey.cluster("west") + "lease = '1m'"), DUEL);
    let elsewhere = Server::stopped(&valkey.cluster("east"));
    let mut command = muster();
    command.args(["token", "--role", "backend", "--config"]).arg(elsewhere.config_path());
    let token = String::from_utf8(command.output().unwrap().stdout).unwrap();
    ready(&active).await;
    assert_eq!(
        active.call_as(token.trim(), "GET /v1/queues", serde_json::Value::Null).await.0,
        200
    );
}
