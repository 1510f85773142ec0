//! `muster export`

use std::io::{self, BufWriter, Write};

use super::ConfigFile;
use super::journal::read_journal;

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    config: ConfigFile,
}

impl Export {
    pub fn run(self) -> anyhow::Result<()> {
        let mut export = crate::replay::Export::default();
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        read_journal(&self.config.load()?, |_, record| {
            export.apply(record)?;
            Ok(std::iter::from_fn(|| export.take_ended()).try_for_each(|a| a.write(&mut out))?)
        })?;
        export.finish().try_for_each(|arrival| arrival.write(&mut out))?;
        Ok(out.flush()?)
    }
}
