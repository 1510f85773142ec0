//! `muster generate`

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::ensure;

use super::{ConfigFile, queue_named};
use crate::client::sim::arrivals;
use crate::model::Time;
use crate::replay::Arrival;

#[derive(clap::Args)]
pub struct Generate {
    #[command(flatten)]
    config: ConfigFile,
    /// The queue that the tickets join
    #[arg(long, value_name = "NAME")]
    queue: String,
    /// Tickets a second, on average
    #[arg(long, value_name = "N", default_value_t = 3.0)]
    rate: f64,
    /// How long tickets arrive
    #[arg(long, default_value = "1h", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// The same seed gives the same trace
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Generate {
    pub fn run(self) -> anyhow::Result<()> {
        ensure!(self.rate > 0.0 && self.rate <= 1e6, "--rate must be above 0 and at most 1000000");
        let rules = self.config.load()?.rules;
        let tickets = arrivals(&rules, queue_named(&rules, &self.queue)?, self.rate, self.seed)?;
        let mut out = BufWriter::new(io::stdout().lock());
        for (at, ticket) in tickets.take_while(|(at, _)| *at - Time::default() < self.duration) {
            Arrival { at, cancel_at: None, ticket }.write(&mut out)?;
        }
        Ok(out.flush()?)
    }
}
