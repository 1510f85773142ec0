//! Finds Valkey's primary, connects to it, and checks that it is fit to hold a journal.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use redis::io::tcp::TcpSettings;
use redis::{
    Client, Connection, ConnectionAddr, ConnectionInfo, ErrorKind, InfoDict, RedisError,
    RedisResult, TlsCertificates,
};

use crate::config::{Cluster, read_named};

/// For a connection, and for each reply. It bounds how long a dead primary goes unnoticed.
const PATIENCE: Duration = Duration::from_secs(2);
/// Older scripts cannot read the time and then write.
const OLDEST_VERSION: u32 = 7;

/// Its `Display` holds no password.
#[derive(Clone)]
pub struct Address {
    valkey: ConnectionInfo,
    sentinels: Vec<ConnectionInfo>,
    authority: Option<Vec<u8>>,
}

impl Address {
    pub fn new(cluster: &Cluster) -> anyhow::Result<Self> {
        let mut valkey = cluster.valkey.clone();
        if let Some(path) = &cluster.password_file {
            let password = String::from_utf8(read_named(path)?);
            let password = password.with_context(|| format!("{} is not UTF-8", path.display()))?;
            let login = valkey.redis_settings().clone().set_password(password);
            valkey = valkey.set_redis_settings(login);
        }
        let authority = cluster.certificate_authority.as_deref().map(read_named).transpose()?;
        Ok(Self { valkey, sentinels: cluster.sentinels.clone(), authority })
    }

    /// A connection to whichever server is the primary now.
    pub fn connect(&self) -> RedisResult<Connection> {
        self.open(self.valkey.clone().set_addr(self.primary()?))
    }

    /// Whether the primary can change.
    pub fn has_sentinels(&self) -> bool {
        !self.sentinels.is_empty()
    }

    /// As the first sentinel to answer knows it.
    pub(super) fn primary(&self) -> RedisResult<ConnectionAddr> {
        let mut found = Ok(self.valkey.addr().clone());
        for sentinel in &self.sentinels {
            found = self.ask(sentinel);
            if found.is_ok() {
                break;
            }
        }
        found
    }

    /// Names what is wrong with the address, the password or the server's settings.
    pub fn check(&self) -> anyhow::Result<()> {
        let reach = || -> RedisResult<_> {
            let mut connection = self.connect()?;
            Ok((redis::cmd("INFO").query::<InfoDict>(&mut connection)?, connection))
        };
        let (info, mut connection) =
            reach().map_err(|error| anyhow!("cannot use {self}: {error}"))?;
        let setting = |name: &str| info.get::<String>(name).unwrap_or_default();
        let version = setting("redis_version");
        let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
        ensure!(
            major >= Some(OLDEST_VERSION),
            "{self} has version {version}, and 7 is the oldest that will do"
        );
        ensure!(
            setting("role") == "master",
            "{self} is a replica or a sentinel, and not the primary"
        );
        ensure!(
            setting("cluster_enabled") != "1",
            "{self} has `cluster-enabled yes`, and a journal needs one primary"
        );
        let policy = setting("maxmemory_policy");
        ensure!(
            policy == "noeviction",
            "{self} has `maxmemory-policy {policy}`, which would discard tickets: set `noeviction`"
        );
        // A hosted server may not allow CONFIG.
        let fsync = redis::cmd("CONFIG").arg("GET").arg("appendfsync").query(&mut connection);
        let synced = fsync.is_ok_and(|(_, policy): (String, String)| policy == "always");
        if setting("aof_enabled") != "1" || !synced {
            tracing::warn!(
                "{self} does not show `appendonly yes` and `appendfsync always`: if it and the \
                 active node stop together, acknowledged tickets may be lost"
            );
        }
        Ok(())
    }

    /// The library's own sentinel client waits for a silent server without limit.
    fn ask(&self, sentinel: &ConnectionInfo) -> RedisResult<ConnectionAddr> {
        let mut primary = self.valkey.addr().clone();
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
            &mut primary
        {
            let mut question = redis::cmd("SENTINEL");
            question.arg("GET-MASTER-ADDR-BY-NAME").arg(&*host);
            let answer: Option<_> = question.query(&mut self.open(sentinel.clone())?)?;
            let unknown =
                (ErrorKind::InvalidClientConfig, "the sentinels know no primary by that name");
            (*host, *port) = answer.ok_or(RedisError::from(unknown))?;
        }
        Ok(primary)
    }

    fn open(&self, server: ConnectionInfo) -> RedisResult<Connection> {
        let server = server.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match (server.addr(), self.authority.clone()) {
            (ConnectionAddr::TcpTls { .. }, root_cert @ Some(_)) => {
                Client::build_with_tls(server, TlsCertificates { client_tls: None, root_cert })
            }
            _ => Client::open(server),
        };
        let connection = client?.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        connection.set_write_timeout(Some(PATIENCE))?;
        Ok(connection)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.valkey.addr(), self.sentinels.first()) {
            (
                ConnectionAddr::Tcp(name, _) | ConnectionAddr::TcpTls { host: name, .. },
                Some(first),
            ) => {
                write!(formatter, "Valkey {name:?} of the sentinel at {}", first.addr())
            }
            (address, _) => write!(formatter, "Valkey at {address}"),
        }
    }
}
