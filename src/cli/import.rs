//! `muster import`

use std::io::Write;
use std::path::PathBuf;

use super::ConfigFile;
use super::progress::Progress;
use crate::store::valkey::Address;
use crate::store::{Imported, PlayerSite};

#[derive(clap::Args)]
pub struct Import {
    #[command(flatten)]
    config: ConfigFile,
    /// The data directory of a node that is stopped [default: the configuration's]
    #[arg(long, value_name = "DIRECTORY")]
    from: Option<PathBuf>,
}

impl Import {
    pub fn run(self) -> anyhow::Result<()> {
        let (config, mut progress) = (self.config.load()?, Progress::start());
        let from = self.from.as_ref().unwrap_or(&config.server.data_dir);
        let copied = |count| progress.step(format_args!("copied {count} players"));
        let valkey = config.cluster.as_ref().map(Address::new).transpose()?;
        let Imported { profiles, records } =
            PlayerSite::of(&config, valkey)?.import(from, &config.rules, copied)?;
        let done = format!("Copied {profiles} players, and applied {records} journal records.");
        Ok(writeln!(std::io::stdout(), "{done} The store is up to date with {}.", from.display())?)
    }
}
