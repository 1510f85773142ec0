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
#[command(name = "muster", version)]
pub struct Cli {
    /// How the log is written, on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a node
    Serve(serve::Serve),
    /// Run a node with simulated players, and show matches forming
    Demo(demo::Demo),
    /// Validate a configuration
    Check(check::Check),
    /// Print a token
    Token(token::Token),
    /// Run a trace through the engine on a simulated clock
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
    /// Move an embedded installation's players to PostgreSQL or a cluster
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
    /// The configuration [default: loopback, with a `duel` and a `ranked` queue]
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
