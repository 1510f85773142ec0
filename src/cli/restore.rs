//! `muster restore`

use std::io::Write;
use std::path::PathBuf;

use super::ConfigFile;
use crate::store::restore;

#[derive(clap::Args)]
pub struct Restore {
    #[command(flatten)]
    config: ConfigFile,
    /// What `muster backup` made
    directory: PathBuf,
}

impl Restore {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load()?;
        let (position, data_dir) =
            (restore(&config, &self.directory)?, config.server.data_dir.display());
        Ok(writeln!(std::io::stdout(), "Restored {data_dir}, as of position {position}.")?)
    }
}
