//! Configurations and traces, as the commands read them.

use crate::harness::{DUEL, muster};

const A: &str = r#"{"at": 0, "id": "a", "queues": ["duel"], "players": [{"id": "a"}]}"#;
const B: &str = r#"{"at": 1, "id": "b", "queues": ["duel"], "players": [{"id": "b"}]}"#;

/// The events, or the error.
fn replay(config: &str, trace: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rules.toml"), config).unwrap();
    std::fs::write(folder.path().join("trace.jsonl"), trace).unwrap();
    let mut command = muster();
    command.current_dir(folder.path()).args(["replay", "--config", "rules.toml", "trace.jsonl"]);
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn a_fault_in_a_configuration_names_its_file_line_and_key() {
    let error = replay(&format!("{DUEL}max_wiat = \"1s\""), A).unwrap_err();
    assert!(error.starts_with("error: rules.toml: line 6: `queue.duel.max_wiat`"), "{error}");
}

#[test]
fn a_fault_in_a_trace_names_its_file_line_and_key() {
    for (from, to, key) in [
        (r#""at": 1"#, r#""at": "1""#, "`at`"),
        (r#""at": 1"#, r#""at": -1"#, "`at`"),
        (r#""at": 1, "#, "", "`at`"),
        (r#""at": 1"#, r#""at": 1, "cancel_at": 0.5"#, "`cancel_at`"),
        ("queues", "queue", "`queue`"),
        (r#""b"}]"#, r#""b", "rating": "high"}]"#, "`players[0].rating`"),
        ("}]}", "}]", "EOF"),
        ("}]}", "}],}", "3: trailing comma"),
        ("{", "# {", "a trace has one JSON object a line"),
    ] {
        let error = replay(DUEL, format!("{A}\n\n{}\n", B.replace(from, to))).unwrap_err();
        assert!(
            error.starts_with("error: trace.jsonl: line 3: ") && error.contains(key),
            "{error}"
        );
    }
}

#[test]
fn a_trace_as_windows_saves_it_gives_the_same_events() {
    let clean = replay(DUEL, format!("{A}\n{B}\n")).unwrap();
    assert!(clean.contains("\"matched\""));
    assert_eq!(replay(DUEL, format!("\u{feff}{B}\r\n\r\n  {A}")).unwrap(), clean);
}

#[test]
fn the_deployment_files_have_valid_configurations_and_a_port_for_each_shard() {
    let deploy = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tools/deploy");
    for (folder, manifest, entry, times) in [
        ("compose", "compose.yaml", ":PORT:PORT/udp", 2),
        ("kubernetes", "service.yaml", "port: PORT, protocol: UDP", 1),
    ] {
        let folder = deploy.join(folder);
        let output = muster().arg("check").arg(folder.join("muster.toml")).output().unwrap();
        let report = String::from_utf8(output.stdout).unwrap();
        let ports = report.lines().filter_map(|line| line.strip_prefix("UDP ")?.split_once(':'));
        let ports: Vec<_> = ports.map(|(port, _)| port).collect();
        assert!(!ports.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
        let manifest = std::fs::read_to_string(folder.join(manifest)).unwrap();
        for port in ports {
            assert_eq!(manifest.matches(&entry.replace("PORT", port)).count(), times, "{port}");
        }
    }
}
