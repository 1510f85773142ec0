//! A real PostgreSQL server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::signal::try_signal;

pub const PASSWORD: &str = "open-sesame";
/// The server refuses to run as root.
const NOBODY: u32 = 65534;

/// Debian keeps the server's programs off the path, in a directory for each version.
static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders = versions.map(|version| version.path().join("bin"));
    folders.filter(|folder| folder.join("initdb").exists()).max().unwrap_or_default()
});

/// A new cluster's files, which are much quicker to copy than to make.
static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
    let (template, made) = (std::env::current_exe().unwrap().with_file_name("initdb-data"), home());
    std::fs::write(made.path().join("password"), PASSWORD).unwrap();
    let options = "-D data -U muster --pwfile password --auth-host scram-sha-256 --auth-local trust \
                   -E UTF8 --no-locale --no-sync --wal-segsize 1";
    run(program("initdb", &made).args(options.split(' ')));
    std::fs::remove_dir_all(&template).ok();
    run(Command::new("cp").arg("-a").arg(made.path().join("data")).arg(&template));
    template
});

pub struct Postgres {
    pub port: u16,
    pub folder: TempDir,
    process: Option<Child>,
    paused: Vec<u32>,
}

impl Postgres {
    pub fn start() -> Self {
        let mut postgres = Self { port: 0, folder: home(), process: None, paused: Vec::new() };
        run(Command::new("cp").arg("-a").arg(&*TEMPLATE).arg(postgres.data()));
        // Tests stop the server and never the machine, so syncing would only slow them.
        postgres.set("fsync = off\nshared_buffers = 16MB\nmax_connections = 20\nlc_messages = 'C'");
        let started = (0..20).any(|_| {
            postgres.port = rand::random_range(10_000..32_000);
            postgres.launch()
        });
        assert!(started, "PostgreSQL does not start");
        postgres
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Takes effect at the next start.
    pub fn set(&self, settings: &str) {
        let file = std::fs::File::options().append(true).open(self.data().join("postgresql.conf"));
        writeln!(file.unwrap(), "{settings}").unwrap();
    }

    /// Has the server take only TLS from its next start, and returns the certificate's path.
    pub fn require_tls(&self) -> PathBuf {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let rules = "local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256".into();
        let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
        for (name, text) in
            [("server.crt", certificate), ("server.key", key), ("pg_hba.conf", rules)]
        {
            let path = self.data().join(name);
            std::fs::write(&path, text).unwrap();
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
            chown(&path, Some(self.data().metadata().unwrap().uid()), None).unwrap();
        }
        self.set("ssl = on");
        self.data().join("server.crt")
    }

    /// Returns whether it came to serve.
    pub fn launch(&mut self) -> bool {
        let mut command = program("postgres", &self.folder);
        command.args(["-D", "data", "-h", "127.0.0.1", "-p", &self.port.to_string(), "-k"]);
        let child = command.arg(self.folder.path()).stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(self.process.insert(child).stderr.take().unwrap());
        let mut log = log.lines().map_while(Result::ok);
        let ready = log.any(|line| line.contains("ready to accept connections"));
        std::thread::spawn(move || log.count());
        ready
    }

    pub fn url(&self) -> String {
        format!("postgres://muster:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// The `[players]` table of a node that takes no busy machine for an outage.
    pub fn players(&self) -> String {
        format!("[players]\npostgres = {:?}\ntimeout = '30s'\n", self.url())
    }

    /// A line for each row, with `|` between the columns.
    pub fn ask(&self, sql: &str) -> String {
        let mut psql = program("psql", &self.folder);
        psql.args(["-XAtq", "-U", "muster", "-d", "postgres", "-p", &self.port.to_string()]);
        run(psql.arg("-h").arg(self.folder.path()).args(["-c", sql]))
    }

    /// Their ids, with the first that started first.
    pub fn processes(&self) -> Vec<u32> {
        let others = self.ask("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()");
        let first = self.process.as_ref().unwrap().id();
        [first].into_iter().chain(others.lines().map(|id| id.parse().unwrap())).collect()
    }

    /// Stops all its processes where they are, with their connections open.
    pub fn pause(&mut self) {
        self.paused = self.processes();
        self.paused.retain(|&process| try_signal(process, "STOP"));
    }

    pub fn resume(&mut self) {
        self.paused.drain(..).for_each(|process| _ = try_signal(process, "CONT"));
    }

    /// Its immediate shutdown, after which it recovers as from a crash.
    pub fn kill(&mut self) {
        self.resume();
        if let Some(mut child) = self.process.take() {
            try_signal(child.id(), "QUIT");
            child.wait().unwrap();
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A directory of the user that runs the server.
fn home() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    if folder.path().metadata().unwrap().uid() == 0 {
        chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    folder
}

fn program(name: &str, home: &TempDir) -> Command {
    let (mut command, owner) = (Command::new(PROGRAMS.join(name)), home.path().metadata().unwrap());
    if owner.uid() == NOBODY {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(home);
    command
}

fn run(command: &mut Command) -> String {
    let output = command.output().expect("tools/test installs PostgreSQL");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}
