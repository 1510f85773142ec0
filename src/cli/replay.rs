//! `muster replay`

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context;

use super::ConfigFile;
use crate::replay::{read_trace, replay};
use crate::wire::Happening;

#[derive(clap::Args)]
pub struct Replay {
    #[command(flatten)]
    config: ConfigFile,
    /// JSON Lines: one ticket a line, with `at` in seconds from the start
    trace: PathBuf,
}

impl Replay {
    pub fn run(self) -> anyhow::Result<()> {
        let (rules, name) = (self.config.load()?.rules, || self.trace.display().to_string());
        let trace = read_trace(BufReader::new(File::open(&self.trace).with_context(name)?))
            .with_context(name)?;
        let (tickets, mut matches, mut closed, mut refused) = (trace.len(), 0, 0, 0);
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        replay(&rules, trace, |event| {
            match event.what {
                Happening::Matched { .. } => matches += 1,
                Happening::Closed { .. } => closed += 1,
                Happening::Refused { .. } => refused += 1,
            }
            serde_json::to_writer(&mut out, event)?;
            out.write_all(b"\n")
        })?;
        out.flush()?;
        eprintln!(
            "{tickets} tickets: {matches} matches, {closed} closed unmatched, {refused} refused"
        );
        Ok(())
    }
}
