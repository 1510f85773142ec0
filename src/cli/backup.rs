//! `muster backup`

use std::io::Write;
use std::path::PathBuf;

use super::ConfigFile;
use crate::store::back_up;

#[derive(clap::Args)]
pub struct Backup {
    #[command(flatten)]
    config: ConfigFile,
    /// Keep only what a node needs to go on, and no past events
    #[arg(long)]
    compact: bool,
    /// Where the backup goes. It is made if need be
    directory: PathBuf,
}

impl Backup {
    pub fn run(self) -> anyhow::Result<()> {
        let (config, mut out) = (self.config.load()?, std::io::stdout());
        let position = back_up(&config, &self.directory, self.compact)?;
        writeln!(out, "Backed up to {}, as of position {position}.", self.directory.display())?;
        if config.players.postgres.is_some() {
            writeln!(out, "The players are in PostgreSQL: back that up next, with pg_dump.")?;
        }
        Ok(())
    }
}
