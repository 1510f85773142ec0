//! The `muster` command. Each subcommand has a file.

mod backup;
mod beacon;
mod check;
mod demo;
mod export;
mod generate;
mod import;
mod journal;
mod load;
mod logs;
mod progress;
mod replay;
mod report;
mod restore;
mod serve;
mod signals;
mod token;
mod tune;

use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, Parser, Subcommand};

pub use logs::LogFormat;

use crate::config::Config;
use crate::model::Rules;

/// A game matchmaking server
#[derive(Parser)]
#[command(name = "muster", version, after_help = "To see it work, run `muster demo`.")]
pub struct Cli {
    /// How the log is written, on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    #[arg(display_order = 100)] // After each command's own options.
    pub log_format: LogFormat,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a node, which queues players and matches them
    Serve(serve::Serve),
    /// Run a node with simulated players, and show matches forming
    Demo(demo::Demo),
    /// Validate a configuration, and list its ports
    Check(check::Check),
    /// Print a token for a node
    ///
    /// It is signed with MUSTER_SECRET, or else with the file `secret` in the data directory,
    /// which is made if it is missing. So run this where the node runs, with the same --config.
    Token(token::Token),
    /// Match a trace of arrivals on a simulated clock, and sum up the waits and matches
    Replay(replay::Replay),
    /// Find the settings that make the best matches from a trace within a target wait
    Tune(tune::Tune),
    /// Print a trace of simulated players
    Generate(generate::Generate),
    /// Print a trace of the arrivals in a node's journal, even while it runs
    Export(export::Export),
    /// Sum up the waits and matches in a node's journal, by rule set too
    Report(report::Report),
    /// Copy a node's data to a directory, even while it runs
    Backup(backup::Backup),
    /// Fill an empty data directory from a backup
    Restore(restore::Restore),
    /// Copy a stopped node's players from its data directory to PostgreSQL or a cluster
    Import(import::Import),
    /// Load a running node, and check that no ticket is lost or matched twice
    Load(load::Load),
    /// Answer latency probes, in a game data centre
    Beacon(beacon::Beacon),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Serve(command) => command.run(),
            Self::Demo(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Token(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Tune(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Backup(command) => command.run(),
            Self::Restore(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Load(command) => command.run(),
            Self::Beacon(command) => command.run(),
        }
    }
}

#[derive(Args)]
struct ConfigFile {
    /// A TOML file [default: `duel` and `ranked` on 127.0.0.1:7440, data in ./muster-data]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    fn load(&self) -> anyhow::Result<Config> {
        self.config.as_deref().map_or_else(|| Ok(Config::default()), Config::load)
    }
}

fn queue_named(rules: &Rules, name: &str) -> anyhow::Result<usize> {
    rules.queue_named(name).with_context(|| {
        let names: Vec<_> = rules.queues.iter().map(|queue| &queue.name).collect();
        format!("there is no queue {name:?}, only {names:?}")
    })
}
