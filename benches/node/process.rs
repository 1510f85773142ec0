//! Runs `muster` and reads what Linux knows of the process.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

const LISTEN: &str = "127.0.0.1:7540";
/// The unit of `/proc/PID/stat`.
const TICKS_PER_SECOND: f64 = 100.0;

/// User and system, of all a process's threads, unless it has ended.
pub fn cpu_seconds(process: &str) -> Option<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap());
    Some(ticks.sum::<f64>() / TICKS_PER_SECOND)
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: BufReader<ChildStderr>,
}

impl Process {
    /// `MUSTER` may name another build.
    pub fn start(arguments: &[&str]) -> Self {
        let binary = std::env::var_os("MUSTER").unwrap_or(env!("CARGO_BIN_EXE_muster").into());
        let mut command = Command::new(binary);
        let mut child =
            command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { log: BufReader::new(child.stderr.take().unwrap()), child }
    }

    pub fn until_it_says(&mut self, word: &str) {
        let mut log = String::new();
        while !log.contains(word) {
            assert!(self.log.read_line(&mut log).unwrap() > 0, "it ended before {word:?}:\n{log}");
        }
    }

    pub fn output(&mut self) -> String {
        std::io::read_to_string(self.child.stdout.take().unwrap()).unwrap()
    }

    pub fn cpu_seconds(&self) -> f64 {
        cpu_seconds(&self.child.id().to_string()).unwrap()
    }

    pub fn resident_bytes(&self) -> f64 {
        self.status_bytes("VmRSS:")
    }

    pub fn peak_bytes(&self) -> f64 {
        self.status_bytes("VmHWM:")
    }

    fn status_bytes(&self, field: &str) -> f64 {
        let status = self.read("status");
        let kib =
            status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        1024.0 * kib.unwrap().parse::<f64>().unwrap()
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// A configuration and a data directory, on the same disk as the build.
pub struct Site {
    config: PathBuf,
    _folder: TempDir,
}

impl Site {
    pub fn new(rules: &str) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (config, data_dir) = (folder.path().join("muster.toml"), folder.path().join("data"));
        std::fs::write(
            &config,
            format!("[server]\nlisten = {LISTEN:?}\ndata_dir = {data_dir:?}\n{rules}"),
        )
        .unwrap();
        Self { config, _folder: folder }
    }

    /// Returns once the node's ports are open.
    pub fn start(&self) -> Process {
        let mut node = Process::start(&["serve", "--config", self.config.to_str().unwrap()]);
        node.until_it_says(" serving ");
        node
    }

    /// Returns once `/readyz` says so, with the time that took.
    pub fn serve(&self) -> (Process, Duration) {
        let (started, node) = (Instant::now(), self.start());
        let (mut http, mut status) = (TcpStream::connect(LISTEN).unwrap(), [0; 12]);
        http.write_all(b"GET /readyz HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        http.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        (node, started.elapsed())
    }

    pub fn operator_token(&self) -> String {
        let config = self.config.to_str().unwrap();
        Process::start(&["token", "--role", "operator", "--config", config]).output().trim().into()
    }

    pub fn load(&self, arguments: &str) -> Process {
        let fixed = ["load", "--json", "--queue", "q", "--config", self.config.to_str().unwrap()];
        Process::start(&fixed.into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
    }
}

/// Sends one command over HTTP, and returns an answer that is no problem.
pub fn ask(token: &str, command: Value) -> Value {
    let (mut http, body) =
        (TcpStream::connect(LISTEN).unwrap(), json!({"commands": [command]}).to_string());
    let head = format!("Authorization: Bearer {token}\r\nContent-Length: {}", body.len());
    http.write_all(format!("POST /v1/batch HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes()).unwrap();
    let response = std::io::read_to_string(http).unwrap();
    let mut body: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    let answer = body["answers"][0].take();
    assert!(answer.is_object() && answer["problem"].is_null(), "{response}");
    answer
}
