//! `muster tune`

use std::io::{self, Write};

use anyhow::ensure;

use super::progress::Progress;
use super::replay::{Files, summarise};
use super::{ConfigFile, queue_named};
use crate::model::limits;
use crate::replay::{Target, Tuner, advice};

#[derive(clap::Args)]
pub struct Tune {
    #[command(flatten)]
    config: ConfigFile,
    /// Such as "median wait under 30 s" or "timeouts under 1%". Repeat it to ask for several
    #[arg(long, default_value = "p90 wait under 90 s")]
    target: Vec<Target>,
    /// The queue to tune [default: each that the trace uses]
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Ceilings on rating spread to try, with commas between [default: the queue's own]
    #[arg(long, value_name = "POINTS", value_delimiter = ',')]
    max: Vec<f64>,
    #[command(flatten)]
    files: Files,
}

impl Tune {
    pub fn run(self) -> anyhow::Result<()> {
        let sensible = |max: &f64| (0.0..=limits::RATING).contains(max);
        ensure!(self.max.iter().all(sensible), "--max takes numbers from 0 to {}", limits::RATING);
        let rules = &*self.config.load()?.rules;
        let only = self.queue.map(|name| queue_named(rules, &name)).transpose()?;
        let mut progress = Progress::start();
        let trace = &self.files.read_trace(&mut progress)?;
        let configured = summarise(rules, "the configured bands", trace, &mut progress)?;
        write!(io::stderr(), "{}\n{}", configured.headline(), configured.refusals())?;

        let tuner = Tuner { rules, trace, targets: &self.target, ceilings: &self.max };
        let mut tunings = Vec::new();
        for queue in only.map_or(0..rules.queues.len(), |queue| queue..queue + 1) {
            let name = &rules.queues[queue].name;
            let tuning = tuner.tune(&configured, queue, |band, done| {
                progress.step(format_args!("replayed {:.0}% with {name} at {band}", 100.0 * done));
            })?;
            let Some(tuning) = tuning else { continue };
            write!(io::stderr(), "\n{tuning}")?;
            if let Some(settings) = tuning.settings() {
                writeln!(io::stdout(), "{settings}")?;
            }
            tunings.push(tuning);
        }
        ensure!(!tunings.is_empty(), "the trace has no ticket for a queue that was to be tuned");
        self.files.write_report(|trace| advice(trace, &tunings))?;
        ensure!(tunings.iter().all(|tuning| tuning.settings().is_some()), "a target was not met");
        Ok(())
    }
}
