//! Opens a journal: cuts a torn tail, gives recovery what matters, and starts a new segment.

use std::fs::{self, OpenOptions};
use std::sync::Arc;

use super::appender::{Appender, Spares};
use super::checkpoint::{Checkpointer, remove_litter};
use super::error::{At, StoreError};
use super::folder::{Folder, Name};
use super::format::{HEADER, intact_length};
use super::history::{History, Kept, decode, read_file};
use crate::engine::Recovery;
use crate::model::Time;

pub struct Opened {
    pub appender: Appender,
    pub spares: Spares,
    pub checkpointer: Checkpointer,
    /// The node's time when it last wrote.
    pub clock: Time,
    /// The number of the last segment that will not be written again.
    pub last_complete: u64,
}

pub fn open(folder: Folder, recovery: &mut Recovery) -> Result<Opened, StoreError> {
    folder.remove_drafts()?;
    let base = History::through(&folder, 0)?.base;
    remove_litter(&folder, base, Time::default())?;
    let last = cut_tail(&folder)?.unwrap_or(base);

    for name in folder.list()?.into_iter().filter(|name| matches!(name, Name::Outcomes(..))) {
        read_file(&folder, name, 0, &mut |bytes| Ok(recovery.restore(&decode(&bytes)?)?))?;
    }
    let end = History::through(&folder, last)?.sift(|kept| match kept {
        Kept::Outcome(record, _) => Ok(recovery.restore(record)?),
        Kept::Open(bytes) => Ok(recovery.restore(&decode(&bytes)?)?),
    })?;

    let folder = Arc::new(folder);
    let mut spares = Spares { folder: Arc::clone(&folder), next: last + 1 };
    let appender = Appender { segment: spares.make()?, position: end.position };
    Ok(Opened {
        appender,
        spares,
        checkpointer: Checkpointer { folder },
        clock: end.clock,
        last_complete: last,
    })
}

/// Removes what follows the last whole frame, and returns the number of that frame's segment.
fn cut_tail(folder: &Folder) -> Result<Option<u64>, StoreError> {
    // A segment is written only after the one before it is synced, so once one is found to have
    // been written, those before it have no right to be torn.
    let mut may_be_torn = true;
    for name in folder.list()?.into_iter().rev() {
        let Name::Segment(number) = name else { break };
        if !may_be_torn {
            return Ok(Some(number));
        }
        let path = folder.path_of(name);
        let bytes = fs::read(&path).at(&path)?;
        let length = intact_length(&bytes, &path)?;
        if length > HEADER {
            // This also syncs a frame that a killed process wrote but had not synced.
            let file = OpenOptions::new().write(true).open(&path).at(&path)?;
            file.set_len(length as u64).and_then(|()| file.sync_all()).at(&path)?;
            return Ok(Some(number));
        }
        may_be_torn = bytes[HEADER..].iter().all(|&byte| byte == 0);
        folder.remove(name)?;
    }
    Ok(None)
}
