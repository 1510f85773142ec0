//! Profiles in PostgreSQL: connections, the schema, and what is wrong with either.
//!
//! The client is asynchronous only so that every call can have a deadline. A server that has
//! stopped still acknowledges packets, so no setting of the socket would do.

mod rows;

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::Context;
use refinery::error::Kind;
use refinery::{Migration, Runner};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::runtime::Runtime;
use tokio_postgres::Client;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::rows::Rows;
use super::table::{Page, Source, Table, TableError};
use crate::config::{Postgres, read_named};

const PASSWORD: &str = "MUSTER_POSTGRES_PASSWORD";
/// In order. One that has been released never changes.
const MIGRATIONS: [(&str, &str); 1] = [("V1__players", include_str!("migrations/V1__players.sql"))];
/// For each host, so that a silent one leaves time to try the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// For a whole connection, with every host that it tries.
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
const MIGRATION_TIMEOUT: Duration = Duration::from_mins(5);
/// Every statement looks rows up by key, and its plan must not date from when the tables were
/// empty. A node that is paused in a transaction must not keep its successor from the rows.
const SESSION: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan; SET idle_in_transaction_session_timeout = '5s'";

#[derive(Clone)]
pub(super) struct Database {
    config: tokio_postgres::Config,
    tls: MakeRustlsConnect,
    /// For messages. It holds no password.
    pub name: String,
}

struct Link {
    /// It is taken only to be dropped.
    runtime: Option<Runtime>,
    name: String,
}

struct Connection {
    client: Client,
    rows: Rows,
    link: Link,
    timeout: Duration,
}

impl Database {
    pub fn new(Postgres { url, certificate_authority }: &Postgres) -> anyhow::Result<Self> {
        let mut config = url.clone();
        if let Ok(password) = std::env::var(PASSWORD) {
            config.password(password.trim_end_matches(['\r', '\n']));
        }
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.connect_timeout(*url.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT));
        config.application_name(url.get_application_name().unwrap_or("muster"));
        // "Prefer" would let anybody on the way turn TLS off.
        if url.get_ssl_mode() == SslMode::Prefer {
            let plain = url.get_hosts().iter().all(is_local) && certificate_authority.is_none();
            config.ssl_mode(if plain { SslMode::Disable } else { SslMode::Require });
        }

        let mut roots = RootCertStore::empty();
        if let Some(path) = certificate_authority {
            let pem = read_named(path)?;
            let read: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();
            let read = read.with_context(|| format!("cannot read {}", path.display()))?;
            let (added, _) = roots.add_parsable_certificates(read);
            anyhow::ensure!(added > 0, "{} holds no PEM certificate", path.display());
        } else if config.get_ssl_mode() != SslMode::Disable {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let tls = rustls::ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { name: name_of(&config), config, tls: MakeRustlsConnect::new(tls) })
    }

    /// Checks the address, the password and the database, and brings the schema up to date.
    /// `patience` is for the connection, if the usual is too long.
    pub fn migrate(&self, patience: Option<Duration>) -> Result<(), TableError> {
        // The caller may be a task, which cannot enter a second runtime.
        let migrated =
            std::thread::scope(|scope| scope.spawn(|| self.migrate_here(patience)).join());
        migrated.expect("a migration does not panic")
    }

    fn migrate_here(&self, patience: Option<Duration>) -> Result<(), TableError> {
        let (link, mut client) = self.link(patience.unwrap_or(DIAL_TIMEOUT))?;
        // Nodes that start together take turns. The lock ends with the connection.
        let survey =
            "SELECT current_setting('server_encoding'), pg_advisory_lock(hashtext('muster'))";
        let encoding: String = link.run(MIGRATION_TIMEOUT, async {
            let encoding = client.query_one(survey, &[]).await?.try_get(0)?;
            // A role that was given the schema may not be allowed to make one.
            if client
                .query_opt("SELECT FROM pg_namespace WHERE nspname = 'muster'", &[])
                .await?
                .is_none()
            {
                client.batch_execute("CREATE SCHEMA muster").await?;
            }
            Ok(encoding)
        })?;
        let refused = |why: String| Err(TableError::Refused(format!("{} {why}", self.name)));
        if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
            return refused(format!("has the encoding {encoding}, and players' ids need UTF8"));
        }
        let migrations = MIGRATIONS
            .map(|(name, sql)| Migration::unapplied(name, sql).expect("it is well named"));
        let mut runner = Runner::new(&migrations);
        runner.set_migration_table_name("muster.migrations");
        let migrating = async { Ok(runner.set_grouped(true).run_async(&mut client).await) };
        let Err(error) = link.run(MIGRATION_TIMEOUT, migrating)? else { return Ok(()) };
        match error.kind() {
            Kind::MissingVersion(found) => refused(format!(
                "has schema version {}, and this build knows only up to {}: run a newer Muster",
                found.version(),
                MIGRATIONS.len()
            )),
            _ => refused(format!("cannot be migrated: {}", causes(&error))),
        }
    }

    pub fn connect(&self, source: Source, timeout: Duration) -> Result<Box<dyn Table>, TableError> {
        let (link, client) = self.link(DIAL_TIMEOUT)?;
        let rows = link.run(DIAL_TIMEOUT, async {
            // Or a statement that was given up on could hold its connection for ever.
            let limit = format!("SET statement_timeout = {}", (timeout * 2).as_millis());
            client.batch_execute(&format!("{SESSION}; {limit}")).await?;
            Rows::prepare(&client, source).await
        });
        // A node that started during an outage has yet to migrate. Its next connection will do.
        if let Err(TableError::Refused(_)) = rows {
            self.migrate(None)?;
        }
        Ok(Box::new(Connection { client, rows: rows?, link, timeout }))
    }

    fn link(&self, patience: Duration) -> Result<(Link, Client), TableError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| TableError::Unreachable(error.to_string()))?;
        let link = Link { runtime: Some(runtime), name: self.name.clone() };
        let (client, driver) = link.run(patience, self.config.connect(self.tls.clone()))?;
        link.runtime().spawn(driver);
        Ok((link, client))
    }
}

impl Drop for Link {
    /// A runtime's own drop would wait for a slow look-up of a name, and would panic in a task.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Link {
    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("the link is whole")
    }

    fn run<T>(
        &self,
        timeout: Duration,
        call: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, TableError> {
        let name = &self.name;
        let outcome = self.runtime().block_on(async { tokio::time::timeout(timeout, call).await });
        let late = |_| TableError::Unreachable(format!("{name} did not answer within {timeout:?}"));
        outcome.map_err(late)?.map_err(|error| {
            let message = format!("cannot use {name}: {}", causes(&error));
            // The classes of a lost connection, a lack of resources and a restart.
            let passing =
                |code: &str| ["08", "53", "57"].iter().any(|class| code.starts_with(class));
            let lost = || {
                let io = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
                // A bad certificate is reported as bad data.
                error.is_closed()
                    || io.is_some_and(|io| io.kind() != std::io::ErrorKind::InvalidData)
            };
            if error.code().map_or_else(lost, |code| passing(code.code())) {
                TableError::Unreachable(message)
            } else {
                TableError::Refused(message)
            }
        })
    }
}

impl Table for Connection {
    fn read(&mut self, players: &[&str]) -> Result<Page, TableError> {
        self.link.run(self.timeout, self.rows.read(&self.client, players))
    }

    fn update(
        &mut self,
        players: &[&str],
        edit: &mut dyn FnMut(&mut Page),
    ) -> Result<bool, TableError> {
        self.link.run(self.timeout, self.rows.update(&self.client, players, edit))
    }
}

/// A server's detail may quote a row, and so a player's id, so it is left out.
fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let lines = chain.map(|error| error.to_string().lines().take(1).collect::<String>());
    lines.collect::<Vec<_>>().join(": ")
}

fn is_local(host: &Host) -> bool {
    let Host::Tcp(name) = host else { return true };
    name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn name_of(config: &tokio_postgres::Config) -> String {
    let host = match &config.get_hosts()[0] {
        Host::Tcp(name) => name.clone(),
        #[cfg(unix)]
        Host::Unix(path) => path.display().to_string(),
    };
    let port = config.get_ports().first().unwrap_or(&5432);
    let database = config.get_dbname().or(config.get_user()).unwrap_or_default();
    format!("PostgreSQL at {host}:{port}/{database}")
}
