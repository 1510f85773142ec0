//! `muster check`

use std::io::Write;
use std::path::PathBuf;

use crate::config::Config;

#[derive(clap::Args)]
pub struct Check {
    /// The configuration
    file: PathBuf,
}

impl Check {
    pub fn run(self) -> anyhow::Result<()> {
        let Config { server, rules, .. } = Config::load(&self.file)?;
        let mut out = std::io::stdout().lock();
        writeln!(out, "The configuration is valid. HTTP is on {}.", server.listen)?;
        for shard in rules.shards() {
            let (queue, region) = (rules.queue_of(shard), rules.region_of(shard));
            let (teams, seats, port) =
                (queue.teams.len(), queue.seats(), server.shard_address(shard.index()).port());
            writeln!(
                out,
                "UDP {port}: {} in {}, {seats} players in {teams} teams",
                queue.name, region.name
            )?;
        }
        Ok(())
    }
}
