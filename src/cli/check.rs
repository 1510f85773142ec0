//! `muster check`

use std::io::Write;
use std::path::PathBuf;

use crate::config::Config;

#[derive(clap::Args)]
pub struct Check {
    /// A TOML file. The files and services that it names are not opened
    file: PathBuf,
}

impl Check {
    pub fn run(self) -> anyhow::Result<()> {
        let Config { server, rules, .. } = Config::load(&self.file)?;
        let mut out = std::io::stdout().lock();
        writeln!(out, "The configuration is valid. HTTP is on {}.", server.listen)?;
        for shard in rules.shards() {
            let (queue, region) = (rules.queue_of(shard), rules.region_of(shard));
            let (port, seats) = (server.shard_address(shard.index()).port(), queue.seats());
            writeln!(out, "UDP {port}: {} in {}, matches of {seats}", queue.name, region.name)?;
        }
        Ok(())
    }
}
