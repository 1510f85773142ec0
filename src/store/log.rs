//! Reads durable records by position, from the segments that are still on disk.
//!
//! It has its own file handles and stops short of the frame being written, so it shares no lock
//! with the journal's writer.

use std::collections::VecDeque;
use std::io::BufReader;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::disk::LocalDisk;
use super::error::StoreError;
use super::folder::{Folder, Name};
use super::format::{HEADER, Next, Reader};
use super::history::decode;
use crate::wire::journal::Record;

/// Readers that can take turns without any having to search for its place.
const BOOKMARKS: usize = 64;

pub struct Log {
    folder: Arc<Folder>,
    /// Where recent reads ended, by the position that each would go on from.
    bookmarks: VecDeque<(u64, Place)>,
}

/// The start of a frame.
#[derive(Clone, Copy)]
struct Place {
    segment: u64,
    offset: u64,
}

impl Log {
    pub(super) fn new(folder: Arc<Folder>) -> Self {
        Self { folder, bookmarks: VecDeque::new() }
    }

    /// The log in a folder that another process may be writing.
    pub fn over(folder: Folder) -> Self {
        Self::new(Arc::new(folder))
    }

    /// The log in `data_dir`, which another process may be writing.
    pub fn beside(data_dir: &Path) -> Self {
        Self::over(Folder::on(LocalDisk::unlocked(data_dir), 0))
    }

    /// What tells this log from any other, for those who keep a position in it elsewhere. It is made
    /// when the log's writer first asks.
    pub fn identity(&self) -> Result<String, StoreError> {
        const SUBJECT: &str = "identity";
        self.note(SUBJECT)?.map(Ok).unwrap_or_else(|| {
            let identity = format!("{:016x}", rand::random::<u64>());
            self.write_note(SUBJECT, &identity).map(|()| identity)
        })
    }

    /// A short text that a follower keeps with the log.
    pub fn note(&self, subject: &str) -> Result<Option<String>, StoreError> {
        self.folder.note(subject)
    }

    /// It is durable on return, and replaces the last in one step.
    pub fn write_note(&self, subject: &str, text: &str) -> Result<(), StoreError> {
        self.folder.write_note(subject, text)
    }

    /// The position of the oldest record on disk, if there is any.
    pub fn oldest(&self) -> Result<Option<u64>, StoreError> {
        let mut starts = self.folder.segments()?.into_iter().map(|n| start_of(&self.folder, n));
        starts.find_map(Result::transpose).transpose()
    }

    /// Gives `each` the records at `positions`, which must be durable, until it declines one.
    /// Returns the position to go on from, or nothing if the first has been trimmed away.
    pub fn read(
        &mut self,
        positions: Range<u64>,
        mut each: impl FnMut(u64, Record) -> Result<ControlFlow<()>, StoreError>,
    ) -> Result<Option<u64>, StoreError> {
        self.read_encoded(positions, |position, bytes| each(position, decode(&bytes)?))
    }

    pub(super) fn read_encoded(
        &mut self,
        positions: Range<u64>,
        mut each: impl FnMut(u64, Bytes) -> Result<ControlFlow<()>, StoreError>,
    ) -> Result<Option<u64>, StoreError> {
        let mut next = positions.start;
        if positions.is_empty() {
            return Ok(Some(next));
        }
        let Some(mut place) = self.find(next)? else { return Ok(None) };
        'segments: loop {
            let path = self.folder.path_of(Name::Segment(place.segment));
            let Some(file) = self.folder.read_segment(place.segment, place.offset)? else {
                return Ok((next > positions.start).then_some(next));
            };
            let mut reader =
                Reader::resume(BufReader::with_capacity(1 << 16, file), &path, place.offset);
            loop {
                let frame = match reader.read()? {
                    Next::Frame(frame) if frame.position <= next => frame,
                    Next::Frame(_) => return Err(reader.damaged("records before it are missing")),
                    Next::Broken => return Err(reader.damaged("a frame fails its checksum")),
                    Next::End => break,
                };
                let wanted = next..positions.end.min(frame.position + u64::from(frame.count));
                let skipped = frame.records().skip((next - frame.position) as usize);
                if frame.is_gap() {
                    next = next.max(wanted.end);
                }
                for (position, bytes) in wanted.zip(skipped) {
                    if each(position, bytes)?.is_break() {
                        break 'segments;
                    }
                    next += 1;
                }
                if next == positions.end {
                    break 'segments;
                }
                place.offset = reader.offset();
            }
            place = Place { segment: place.segment + 1, offset: HEADER as u64 };
        }
        self.bookmarks.truncate(BOOKMARKS - 1);
        self.bookmarks.push_front((next, place));
        Ok(Some(next))
    }

    /// A frame at or before a position.
    fn find(&mut self, position: u64) -> Result<Option<Place>, StoreError> {
        let marked = self.bookmarks.iter().position(|mark| mark.0 == position);
        if let Some((_, place)) = marked.and_then(|index| self.bookmarks.remove(index))
            && self.folder.read_segment(place.segment, place.offset)?.is_some()
        {
            return Ok(Some(place));
        }
        for segment in self.folder.segments()?.into_iter().rev() {
            if start_of(&self.folder, segment)?.is_some_and(|start| start <= position) {
                return Ok(Some(Place { segment, offset: HEADER as u64 }));
            }
        }
        Ok(None)
    }
}

/// The position of a segment's first record, unless it has none yet or has just been trimmed.
pub(super) fn start_of(folder: &Folder, segment: u64) -> Result<Option<u64>, StoreError> {
    let path = folder.path_of(Name::Segment(segment));
    let Some(file) = folder.read_segment(segment, 0)? else { return Ok(None) };
    Ok(match Reader::new(file, &path)?.read()? {
        Next::Frame(frame) => Some(frame.position),
        Next::End | Next::Broken => None,
    })
}
