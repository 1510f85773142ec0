use muster::model::Role;
use serde_json::Value;

use crate::harness::{DUEL, Server, muster};

const FORGERY: &str = "x\n2027-01-01T00:00:00Z  INFO forged \u{1b}[2J\"}";
const PASSWORD: &str = "hunter2";

/// The log of a reload, asked for by a hostile name, of a file with a broken line that has a password.
async fn log_in(format: &str) -> String {
    let mut server = Server::start(DUEL);
    server.kill();
    let mut command = muster();
    command.args(["--log-format", format]);
    server.launch_until(command, "serving").unwrap();
    let token = server.token(Role::Operator, FORGERY);
    server.configure(&format!("[fleet]\nurl = \"https://me:{PASSWORD}@example.com"));
    assert_eq!(server.call_as(&token, "POST /v1/reload", Value::Null).await.0, 422);
    let (log, secret) =
        (server.stop(), std::fs::read_to_string(server.data_dir().join("secret")).unwrap());
    assert!([PASSWORD, &token, &secret].iter().all(|secret| !log.contains(secret)), "{log}");
    assert!(log.lines().count() == 1 && !log.contains('\u{1b}'), "{log}");
    log
}

#[tokio::test]
async fn a_record_is_one_line_with_text_kept_as_text_and_no_secret() {
    assert!(log_in("text").await.contains("ERROR reload refused by=\"x\\n2027"));
    let record: Value = serde_json::from_str(&log_in("json").await).unwrap();
    assert_eq!(
        [&record["level"], &record["message"], &record["by"]],
        ["ERROR", "reload refused", FORGERY]
    );
    assert!(record["cause"].as_str().unwrap().contains("line 5: `url =`"), "{record}");
}

#[test]
fn a_failure_to_start_is_a_record_too() {
    let flags = ["serve", "--log-format", "json", "--config", "missing.toml"];
    let record: Value =
        serde_json::from_slice(&muster().args(flags).output().unwrap().stderr).unwrap();
    assert!(record["cause"].as_str().unwrap().starts_with("missing.toml"), "{record}");
}
