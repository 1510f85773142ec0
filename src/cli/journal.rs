//! Reads a node's journal from outside, while the node may be writing it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::progress::Progress;
use crate::config::Config;
use crate::store::valkey::{Group, ValkeyDisk};
use crate::store::{Folder, Log, StoreError};
use crate::wire::journal::Record;

/// Records read at once.
const PAGE: u64 = 8192;
/// Far longer than a node takes to finish writing a frame.
const WRITE_TIME: Duration = Duration::from_millis(200);

/// Gives `each` every record that is kept, with its position.
pub(super) fn read_journal(
    config: &Config,
    mut each: impl FnMut(u64, Record) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut log = match &config.cluster {
        Some(cluster) => {
            Log::over(Folder::of(ValkeyDisk::reading(&Arc::new(Group::connect(cluster)?))))
        }
        None => Log::beside(&config.server.data_dir),
    };
    let Some(mut next) = log.oldest().context("cannot read the node's journal")? else {
        return Ok(());
    };
    let (mut page, mut progress, mut faulted_at) = (Vec::new(), Progress::start(), None);
    loop {
        let end = next + PAGE;
        let read = log.read(next..end, |position, record| {
            page.push((position, record));
            next = position + 1;
            Ok(ControlFlow::Continue(()))
        });
        page.drain(..).try_for_each(|(position, record)| each(position, record))?;
        progress.step(format_args!("read up to position {next}"));
        match read {
            // A frame that the node is still writing looks damaged, but not for long.
            Err(StoreError::Damaged { .. }) if faulted_at.replace(next) != Some(next) => {
                std::thread::sleep(WRITE_TIME);
            }
            read => match read? {
                Some(reached) if reached >= end => next = reached,
                _ => break,
            },
        }
    }
    ensure!(log.oldest()? <= Some(next), "the node trimmed its log while it was being read");
    Ok(())
}
