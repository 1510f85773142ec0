//! A configuration and a data directory, on the same disk as the build, and what runs on them.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use muster::config::Config;
use muster::door::Secret;
use tempfile::TempDir;

use crate::process::{Process, muster};
use crate::table::Measured;

/// The keys of a queue.
pub const FIVES: &str = "teams = 2\nteam_size = 5\n";
pub const DUEL: &str = "teams = 2\nteam_size = 1\n";

pub struct Site {
    pub address: SocketAddr,
    pub config: String,
    /// The journal's, if the node is in a cluster.
    pub valkey: Option<Process>,
    pub folder: TempDir,
}

/// `usual`, unless `BENCH_SECONDS` is less.
pub fn seconds(usual: f64) -> f64 {
    let most = std::env::var("BENCH_SECONDS").map(|text| text.parse().expect("BENCH_SECONDS"));
    usual.min(most.unwrap_or(usual))
}

/// One region with two data centres, and `count` queues with these keys.
pub fn queues(count: usize, keys: &str) -> String {
    let queues: String = (0..count).map(|queue| format!("[queue.q{queue}]\n{keys}")).collect();
    format!("[region.eu]\ndatacenters = ['frankfurt', 'london']\n{queues}")
}

pub fn folder() -> TempDir {
    tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap()
}

/// A Redis that syncs every write, and listens as `flags` say.
pub fn redis(folder: &Path, flags: &[&str]) -> Process {
    let durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""];
    let program = ["redis-server", "--bind", "127.0.0.1", "--dir", folder.to_str().unwrap()];
    let mut redis = Process::start(&[&program[..], &durable, flags].concat());
    redis.until_it_says("eady to accept");
    redis
}

/// Below the ports that the system hands out, so that a node can come back on it.
fn free_address() -> SocketAddr {
    let any = || SocketAddr::from((Ipv4Addr::LOCALHOST, rand::random_range(7_000..9_900)));
    std::iter::repeat_with(any).find(|address| TcpListener::bind(address).is_ok()).unwrap()
}

impl Site {
    /// `rules` may start with more keys for `[server]`.
    pub fn new(rules: &str) -> Self {
        let (address, folder) = (free_address(), folder());
        let (config, data_dir) = (folder.path().join("muster.toml"), folder.path().join("data"));
        let text = format!("[server]\nlisten = '{address}'\ndata_dir = {data_dir:?}\n{rules}");
        std::fs::write(&config, text).unwrap();
        Self { address, config: config.to_str().unwrap().to_owned(), valkey: None, folder }
    }

    pub fn on_valkey(rules: &str) -> Self {
        let valkey = free_address();
        let site =
            Self::new(&format!("{rules}[cluster]\nvalkey = 'redis://{valkey}'\ngroup = 'g'\n"));
        let valkey = redis(site.folder.path(), &["--port", &valkey.port().to_string()]);
        Self { valkey: Some(valkey), ..site }
    }

    /// For another node of the same group.
    pub fn beside(&self) -> Self {
        let text = std::fs::read_to_string(&self.config).unwrap();
        let after_data_dir = text.splitn(4, '\n').last();
        Self::new(after_data_dir.unwrap())
    }

    /// Returns once a standby has read the log.
    pub fn stand_by(&self) -> Process {
        let mut node = Process::start(&[&muster(), "serve", "--config", &self.config]);
        node.until_it_says("following the log");
        node
    }

    /// Returns once the node's ports are open. `wrapper` is a command that runs it.
    pub fn start_under(&self, wrapper: &[&str]) -> Process {
        let mut node =
            Process::start(&[wrapper, &[&muster(), "serve", "--config", &self.config]].concat());
        node.until_it_says(" serving ");
        node
    }

    pub fn start(&self) -> Process {
        self.start_under(&[])
    }

    /// Returns once `/readyz` says so, with the time that took.
    pub fn serve(&self) -> (Process, Duration) {
        let (started, node) = (Instant::now(), self.start());
        assert_eq!(self.call("GET /readyz", "", ""), Some(200));
        (node, started.elapsed())
    }

    /// The status code, if the node answers.
    pub fn call(&self, route: &str, token: &str, body: &str) -> Option<u16> {
        let (mut http, mut status) = (TcpStream::connect(self.address).ok()?, [0; 12]);
        let head = format!(
            "Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {}",
            body.len()
        );
        http.write_all(format!("{route} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).ok()?;
        http.read_exact(&mut status).ok()?;
        str::from_utf8(&status).ok()?.strip_prefix("HTTP/1.1 ")?.parse().ok()
    }

    /// That of a node which has been started.
    pub fn secret(&self) -> Secret {
        Secret::load(&Config::load(Path::new(&self.config)).unwrap().server).unwrap()
    }

    pub fn load(&self, flags: &str, seconds: f64) -> Process {
        load(&self.config, &[], flags, seconds)
    }

    /// Starts a node, and runs a load to its end.
    pub fn measure(&self, flags: &str, usual_seconds: f64) -> Measured {
        let (node, mut load) = (self.start(), self.load(flags, seconds(usual_seconds)));
        let remarks = prepare(&node, &mut load, flags);
        Measured { remarks, ..self.follow(&node, &mut load, seconds(usual_seconds)) }
    }

    /// Follows a load that has just said `running` to its end.
    pub fn follow(&self, node: &Process, load: &mut Process, seconds: f64) -> Measured {
        let servers = || self.valkey.iter().chain([node]).map(Process::cpu_seconds).sum::<f64>();
        let before = (servers(), load.cpu_seconds());
        std::thread::sleep(Duration::from_secs_f64(seconds / 4.0));
        let settled = servers();
        load.until_it_says("finishing");
        let (end, load_cpu) = (servers(), load.cpu_seconds() - before.1);
        let (cpu, settled_cpu) = (end - before.0, end - settled);
        Measured { report: load.report(), cpu, settled_cpu, load_cpu, remarks: Vec::new() }
    }
}

/// Loads every queue in `config`. `wrapper` is a command that runs the load.
pub fn load(config: &str, wrapper: &[&str], flags: &str, seconds: f64) -> Process {
    let (muster, flags) = (muster(), format!("{flags} --duration {seconds}s --wind-down 60s"));
    let flags: Vec<_> = flags.split_whitespace().collect();
    Process::start(&[wrapper, &[&muster, "load", "--json", "--config", config], &flags].concat())
}

/// Follows a load until it is running, and says what its connections and parked tickets cost.
pub fn prepare(node: &Process, load: &mut Process, flags: &str) -> Vec<String> {
    /// With fewer, the node's own first allocations would show.
    const ENOUGH: f64 = 10_000.0;
    let (mut before, mut remarks) = (node.resident_bytes(), Vec::new());
    for (phase, flag, what) in
        [("connected", "--connections", "connection"), ("parked", "--waiting", "waiting ticket")]
    {
        load.until_it_says(phase);
        let grown = node.resident_bytes() - before;
        let count = flags.split(' ').skip_while(|&word| word != flag).nth(1);
        if let Some(count) =
            count.map(|count| count.parse().unwrap()).filter(|&n: &f64| n >= ENOUGH)
        {
            remarks.push(format!("{:.0} B a {what}", grown / count));
        }
        before += grown;
    }
    load.until_it_says("running");
    remarks
}
