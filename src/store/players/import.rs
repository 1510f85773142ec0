//! Moves an embedded installation's players to a shared store.
//!
//! The table's mark for the installation's log says how far that has got, so an import can be
//! repeated: the profiles are copied until the mark is set, and after that only the log is applied.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::PlayerSite;
use super::embedded::Disk;
use super::saver::{BATCH, Progress, Saver, WRITE_TIMEOUT};
use super::table::{Mark, Page, Table};
use crate::engine::Recovery;
use crate::model::Rules;
use crate::players::Memory;
use crate::store::{self, Folder};

pub struct Imported {
    /// Profiles copied from the embedded store.
    pub profiles: usize,
    /// Records of the journal that were applied after them.
    pub records: u64,
}

impl PlayerSite {
    /// No node may be running in `data_dir`. `copied` hears how many profiles have been.
    pub fn import(
        &self,
        data_dir: &Path,
        rules: &Arc<Rules>,
        mut copied: impl FnMut(usize),
    ) -> anyhow::Result<Imported> {
        let path = data_dir.join("players");
        ensure!(path.is_dir(), "{} holds no embedded player store", data_dir.display());
        let mut recovery = Recovery::simulated(Arc::clone(rules));
        let opened = store::open(Folder::lock(data_dir)?, &mut recovery)?;
        let (log, end) = (opened.log(), opened.appender.position());
        let nowhere = "there is nowhere to import to: set `postgres` in [players], or [cluster]";
        let dial = self.dial(&log)?.context(nowhere)?;
        self.migrate(None)?;
        let mut table = dial(WRITE_TIMEOUT)?;
        let oldest = log.oldest()?.unwrap_or(end);

        let (mut profiles, mark) = (0, table.read(&[])?.mark);
        let from = match mark {
            Mark::At(position) if position >= oldest => position,
            // The embedded store has run on, if there is a mark, and the log no longer reaches it.
            _ => {
                let disk = Disk::open(path)?;
                let mut rows = disk.profiles();
                while let batch = rows.by_ref().take(BATCH).collect::<Result<Memory, _>>()?
                    && !batch.is_empty()
                {
                    copy(&mut *table, &batch, Mark::Importing)?;
                    (profiles..).take(batch.len()).for_each(&mut copied);
                    profiles += batch.len();
                }
                copy(&mut *table, &Memory::new(), Mark::At(disk.position()))?;
                disk.position()
            }
        };
        let mut saver = Saver::new(Progress::new(Arc::clone(rules), end), log);
        while saver.save(&mut *table, true)? {}
        Ok(Imported { profiles, records: end - from })
    }
}

fn copy(table: &mut dyn Table, batch: &Memory, mark: Mark) -> anyhow::Result<()> {
    let players: Vec<_> = batch.keys().map(String::as_str).collect();
    let mut merge = |page: &mut Page| {
        page.mark = mark;
        for (player, profile) in batch {
            page.profiles.entry(player.clone()).or_default().merge(profile);
        }
    };
    while !table.update(&players, &mut merge)? {}
    Ok(())
}
