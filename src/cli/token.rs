//! `muster token`

use std::io::Write;
use std::time::Duration;

use super::ConfigFile;
use crate::config::Config;
use crate::door::{Secret, share_keys};
use crate::model::{Caller, Role};
use crate::store::valkey::Group;

#[derive(clap::Args)]
pub struct Token {
    #[command(flatten)]
    config: ConfigFile,
    /// What its bearer may do
    #[arg(long)]
    role: Role,
    /// The id of the player, game server or operator [default: the role's name]
    #[arg(long, value_name = "ID")]
    subject: Option<String>,
    /// A player's rating, which the node believes because it is signed
    #[arg(long, allow_negative_numbers = true)]
    rating: Option<f64>,
    /// How long the token is good for
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = humantime::parse_duration)]
    lifetime: Duration,
}

impl Token {
    pub fn run(self) -> anyhow::Result<()> {
        anyhow::ensure!(self.rating.is_none_or(f64::is_finite), "--rating must be a finite number");
        let Config { server, cluster, .. } = self.config.load()?;
        if let Some(cluster) = cluster
            && Secret::file(&server).is_some_and(|file| !file.exists())
        {
            share_keys(&server, &Group::connect(&cluster)?)?;
        }
        let secret = Secret::load(&server)?;
        let subject = self.subject.unwrap_or_else(|| format!("{:?}", self.role).to_lowercase());
        let token = secret.sign(
            &Caller { rating: self.rating, ..Caller::new(self.role, subject) },
            self.lifetime,
        );
        secret.verify(&token)?;
        Ok(writeln!(std::io::stdout(), "{token}")?)
    }
}
