//! Opens a journal: cuts a torn tail, gives recovery what matters, and starts a new segment.
//!
//! No file is changed until all have been read, so a journal that is refused stays as it was found.

use std::io::Read;
use std::sync::Arc;

use super::appender::{Appender, Spares};
use super::checkpoint::{Checkpointer, remove_litter};
use super::error::{At, StoreError};
use super::folder::{Folder, Name};
use super::format::{HEADER, intact_length};
use super::history::{End, History, Kept, decode, read_file};
use super::log::Log;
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

impl Opened {
    /// A reader of its own.
    pub fn log(&self) -> Log {
        Log::new(Arc::clone(&self.checkpointer.folder))
    }
}

/// Where the whole frames of a log end.
struct Tail {
    /// The last segment that has any, or else the checkpoint's number.
    segment: u64,
    /// How much of that segment they fill, if a torn write may follow them.
    length: Option<usize>,
}

pub fn open(folder: Folder, recovery: &mut Recovery) -> Result<Opened, StoreError> {
    let base = History::through(&folder, 0)?.base;
    let tail = find_tail(&folder, base, newest_segment(&folder, base)?)?;

    restore_outcomes(&folder, base, recovery)?;
    let history = History::through(&folder, tail.segment)?.ending_at(tail.length);
    let end = history.sift(|kept| match kept {
        Kept::Outcome(record, _) => Ok(recovery.restore(record)?),
        Kept::Open(bytes) => Ok(recovery.restore(&decode(&bytes)?)?),
    })?;

    // A killed process leaves names and frames that only the system's cache may hold. What was read
    // above must be durable before anything is removed or answered on the strength of it.
    folder.sync()?;
    if let Some(length) = tail.length {
        folder.cut(Name::Segment(tail.segment), length)?;
    }
    go_on(folder, tail.segment, end)
}

/// Those that the checkpoint numbered `base` vouches for.
pub(super) fn restore_outcomes(
    folder: &Folder,
    base: u64,
    recovery: &mut Recovery,
) -> Result<(), StoreError> {
    for name in folder.list()? {
        if matches!(name, Name::Outcomes(number, _) if number <= base) {
            read_file(folder, name, None, 0, &mut |bytes| Ok(recovery.restore(&decode(&bytes)?)?))?;
        }
    }
    Ok(())
}

/// Clears away what the last writer left unfinished, and starts the segment after `last`.
pub(super) fn go_on(folder: Folder, last: u64, end: End) -> Result<Opened, StoreError> {
    for unused in folder.segments()?.into_iter().rev().take_while(|&segment| segment > last) {
        // One at a time, so that a power cut leaves no gap.
        folder.remove(Name::Segment(unused)).and_then(|()| folder.sync())?;
    }
    folder.remove_drafts()?;
    remove_litter(&folder, History::through(&folder, 0)?.base, Time::default())?;

    let folder = Arc::new(folder);
    let mut spares = Spares { folder: Arc::clone(&folder), next: last + 1 };
    let appender = Appender { segment: spares.make()?, position: end.position };
    Ok(Opened {
        appender,
        spares,
        checkpointer: Checkpointer { folder, min_segments: 4, retention: None },
        clock: end.clock,
        last_complete: last,
    })
}

/// Segments follow the checkpoint with no gap. Even an unused one shows that the one before existed.
fn newest_segment(folder: &Folder, base: u64) -> Result<u64, StoreError> {
    folder.list()?.into_iter().try_fold(base, |newest, name| match name {
        Name::Segment(number) if number == newest + 1 => Ok(number),
        Name::Segment(number) if number > newest => {
            Err(StoreError::Missing(folder.path_of(Name::Segment(newest + 1))))
        }
        _ => Ok(newest),
    })
}

fn find_tail(folder: &Folder, base: u64, newest: u64) -> Result<Tail, StoreError> {
    for segment in (base + 1..=newest).rev() {
        let (name, mut bytes) = (Name::Segment(segment), Vec::new());
        let path = folder.path_of(name);
        folder.read(name)?.read_to_end(&mut bytes).at(&path)?;
        let length = intact_length(&bytes, &path)?;
        if length > HEADER {
            return Ok(Tail { segment, length: Some(length) });
        }
        // A segment is written only after the one before it is synced, so that one cannot be torn.
        if bytes[HEADER..].iter().any(|&byte| byte != 0) {
            return Ok(Tail { segment: segment - 1, length: None });
        }
    }
    Ok(Tail { segment: base, length: None })
}
