//! A real Valkey or Redis server on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

pub struct Valkey {
    pub port: u16,
    pub folder: TempDir,
    process: Option<Child>,
}

impl Valkey {
    /// One that syncs every write.
    pub fn start() -> Self {
        Self::with("port {port}\nappendonly yes\nappendfsync always\nsave \"\"", &[])
    }

    /// `{port}` in its configuration stands for a free one.
    pub fn with(configuration: &str, arguments: &[&str]) -> Self {
        for _ in 0..20 {
            let (port, folder) = (rand::random_range(10_000..32_000), tempfile::tempdir().unwrap());
            let text = format!("bind 127.0.0.1\n{configuration}\n");
            let text = text.replace("{port}", &port.to_string());
            std::fs::write(folder.path().join("valkey.conf"), text).unwrap();
            let mut valkey = Self { port, folder, process: None };
            if valkey.launch(arguments) {
                return valkey;
            }
        }
        panic!("the server does not start with {configuration}");
    }

    /// Returns whether it came to serve.
    pub fn launch(&mut self, arguments: &[&str]) -> bool {
        let spawn = |program| {
            let mut command = Command::new(program);
            command.arg("./valkey.conf").args(arguments).current_dir(&self.folder);
            command.stdout(Stdio::piped()).spawn()
        };
        let child = spawn("valkey-server").or_else(|_| spawn("redis-server"));
        let child = self.process.insert(child.expect("tools/test installs redis-server"));
        let mut log = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let ready = log.any(|line| line.contains("Ready to accept") || line.contains("+monitor"));
        std::thread::spawn(move || log.count());
        ready
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// The `[cluster]` table of a node in `group`.
    pub fn cluster(&self, group: &str) -> String {
        format!("[cluster]\nvalkey = {:?}\ngroup = {group:?}\n", self.url())
    }

    pub fn ask<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::cmd(command[0]).arg(&command[1..]).query(&mut connection).unwrap()
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.process.take() {
            child.kill().ok();
            child.wait().unwrap();
        }
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        self.kill();
    }
}
