//! `muster export`

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Context;

use super::ConfigFile;
use super::progress::Progress;
use crate::store::{Log, StoreError};

/// Records read at once. Lines are written between reads.
const PAGE: u64 = 8192;
/// Far longer than a node takes to finish writing a frame.
const WRITE_TIME: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    config: ConfigFile,
}

impl Export {
    pub fn run(self) -> anyhow::Result<()> {
        let mut log = Log::beside(&self.config.load()?.server.data_dir);
        let Some(mut next) = log.oldest().context("cannot read the node's journal")? else {
            return Ok(());
        };
        let (mut export, mut progress) = (crate::replay::Export::default(), Progress::start());
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let mut faulted_at = None;
        loop {
            let end = next + PAGE;
            let read = log.read(next..end, |position, record| {
                progress.step(format_args!("exported up to position {position}"));
                export.apply(record).map_err(StoreError::Unreadable)?;
                next = position + 1;
                Ok(ControlFlow::Continue(()))
            });
            std::iter::from_fn(|| export.take_ended()).try_for_each(|a| a.write(&mut out))?;
            match read {
                // A frame that the node is still writing looks damaged, but not for long.
                Err(StoreError::Damaged { .. }) if faulted_at.replace(next) != Some(next) => {
                    std::thread::sleep(WRITE_TIME);
                }
                read => {
                    if read?.context("the node trimmed its log during the export")? < end {
                        break;
                    }
                }
            }
        }
        export.finish().try_for_each(|arrival| arrival.write(&mut out))?;
        Ok(out.flush()?)
    }
}
