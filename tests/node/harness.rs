//! A `muster serve` process in a temporary directory.

use std::io::{BufRead, BufReader, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use muster::config::Config;
use muster::door::Secret;
use muster::model::{Caller, Role};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

pub use crate::signal::signal;

/// A duel whose rounds come quickly.
pub const DUEL: &str =
    "[queue.duel]\nteams = 2\nteam_size = 1\ntick = \"20ms\"\nrating_band = 100\n";

/// Only a broken test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn muster() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_muster"));
    command.env_remove("MUSTER_SECRET");
    command
}

pub struct Server {
    pub address: SocketAddr,
    pub folder: TempDir,
    process: Option<(Child, BufReader<ChildStderr>)>,
    http: reqwest::Client,
}

impl Server {
    /// `rules` may start with more keys for `[server]`.
    pub fn start(rules: &str) -> Self {
        let mut server = Self::stopped(rules);
        while let Err(log) = server.launch(muster()) {
            assert!(log.contains("cannot listen"), "{log}");
            server = Self::stopped(rules);
        }
        server
    }

    /// Its ports are below those that the system hands out, so that it can come back on them.
    pub fn stopped(rules: &str) -> Self {
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
        let server = Self {
            address: (Ipv4Addr::LOCALHOST, rand::random_range(10_000..32_000)).into(),
            folder: tempfile::tempdir().unwrap(),
            process: None,
            http: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .pool_max_idle_per_host(0)
                .build()
                .unwrap(),
        };
        server.configure(rules);
        server
    }

    /// Takes effect at the next start.
    pub fn configure(&self, rules: &str) {
        let text = format!(
            "[server]\nlisten = \"{}\"\ndata_dir = {:?}\n{rules}",
            self.address,
            self.data_dir()
        );
        std::fs::write(self.config_path(), text).unwrap();
    }

    pub fn config_path(&self) -> PathBuf {
        self.folder.path().join("muster.toml")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn config(&self) -> Config {
        Config::load(&self.config_path()).unwrap()
    }

    /// Runs `command serve` until it is serving, or returns what it said before it exited.
    pub fn launch(&mut self, command: Command) -> Result<(), String> {
        self.launch_until(command, " serving ")
    }

    /// The same, until its log has `words`.
    pub fn launch_until(&mut self, mut command: Command, words: &str) -> Result<(), String> {
        command.args(["serve", "--config"]).arg(self.config_path()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        self.process = Some((child, stderr));
        self.read_log_until(words).map(drop).inspect_err(|_| assert!(!self.wait().0))
    }

    /// Returns what it read, as an error if the process exited first.
    pub fn read_log_until(&mut self, words: &str) -> Result<String, String> {
        let mut log = String::new();
        while !log.contains(words) {
            if self.process.as_mut().unwrap().1.read_line(&mut log).unwrap() == 0 {
                return Err(log);
            }
        }
        Ok(log)
    }

    /// Runs a command in the node's folder, and returns what it printed, as an error if it failed.
    pub fn run(&self, words: &str) -> Result<String, String> {
        let mut command = muster();
        command.current_dir(&self.folder).args(words.split(' ')).args(["--config", "muster.toml"]);
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    pub fn id(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        if self.process.is_some() {
            eprint!("{}", self.stop());
        }
    }

    /// The same, and it returns the log since the node began serving.
    pub fn stop(&mut self) -> String {
        self.process.as_mut().unwrap().0.kill().unwrap();
        self.wait().1
    }

    /// Waits for the process to exit, and returns whether it succeeded and the rest of its log.
    pub fn wait(&mut self) -> (bool, String) {
        let (mut child, mut stderr) = self.process.take().unwrap();
        let mut log = String::new();
        stderr.read_to_string(&mut log).unwrap();
        (child.wait().unwrap().success(), log)
    }

    pub fn restart(&mut self) {
        self.kill();
        self.launch(muster()).unwrap();
    }

    pub fn token(&self, role: Role, subject: &str) -> String {
        Secret::load(&self.config().server)
            .unwrap()
            .sign(&Caller::new(role, subject), Duration::from_secs(600))
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method, format!("http://{}{path}", self.address)).timeout(PATIENCE)
    }

    /// Calls a route such as `"GET /v1/tickets/t1"`, and returns the status code and JSON.
    pub async fn call_as(&self, token: &str, route: &str, body: Value) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let request = self.request(method.parse().unwrap(), path).bearer_auth(token);
        let response =
            if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// The same, as a backend.
    pub async fn call(&self, route: &str, body: Value) -> (u16, Value) {
        self.call_as(&self.token(Role::Backend, "test"), route, body).await
    }

    /// Queues one player for a duel, on a ticket of the same name.
    pub async fn join(&self, name: &str, rating: f64) -> (u16, Value) {
        let ticket =
            json!({"id": name, "queues": ["duel"], "players": [{"id": name, "rating": rating}]});
        self.call("POST /v1/tickets", ticket).await
    }

    pub async fn status(&self, ticket: &str) -> Value {
        self.call(&format!("GET /v1/tickets/{ticket}"), Value::Null).await.1
    }

    /// Polls a ticket until it is in `state`.
    pub async fn until(&self, ticket: &str, state: &str) -> Value {
        eventually(async || {
            Some(self.status(ticket).await).filter(|status| status["state"] == state)
        })
        .await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

pub async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let attempts = async {
        loop {
            match attempt().await {
                Some(value) => return value,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    soon(attempts).await
}

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it never happened")
}
