//! A group's files. A write is whole and durable when it returns, so there is nothing to sync.

use std::collections::VecDeque;
use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redis::{FromRedisValue, Pipeline};

use super::holder::Change;
use super::{Group, Holder};
use crate::engine::Holds;
use crate::model::Key;
use crate::store::{Disk, Pen};

/// Commits wait for each write of a checkpoint, so none is longer than a millisecond or so.
const WRITE_BYTES: usize = 128 << 10;
/// A read asks for twice as many entries each time, until they come to this or to [`READ_ENTRIES`].
const READ_BYTES: usize = 256 << 10;
const READ_ENTRIES: usize = 256;

#[derive(Clone)]
pub struct ValkeyDisk {
    group: Arc<Group>,
    /// With none, it can only be read, and a read fails at once if Valkey is away.
    holder: Option<Arc<Holder>>,
    path: PathBuf,
}

/// Stream entries: the id of each, and its one field.
type Entries = Vec<(String, ((), Vec<u8>))>;

struct File {
    disk: ValkeyDisk,
    key: String,
    /// Of the first byte that has not been fetched.
    offset: u64,
    fetched: VecDeque<Cursor<Vec<u8>>>,
    entries: usize,
}

struct ValkeyPen {
    holder: Arc<Holder>,
    file: String,
    length: usize,
}

impl ValkeyDisk {
    pub fn reading(group: &Arc<Group>) -> Self {
        Self { group: Arc::clone(group), holder: None, path: group.key("files").into() }
    }

    pub fn writing(holder: &Arc<Holder>) -> Self {
        Self { holder: Some(Arc::clone(holder)), ..Self::reading(&holder.group) }
    }

    fn query<T: FromRedisValue>(&self, commands: &Pipeline) -> io::Result<T> {
        match &self.holder {
            Some(holder) => holder.read(commands),
            None => self.group.read(commands).map(|(_, reply)| reply).map_err(io::Error::other),
        }
    }

    /// The key of a file's stream.
    fn find(&self, name: &str) -> io::Result<String> {
        let (file,): (Option<String>,) =
            self.query(redis::pipe().hget(self.group.key("files"), name))?;
        Ok(self.group.key(&format!("file:{}", file.ok_or(ErrorKind::NotFound)?)))
    }

    fn holder(&self) -> io::Result<&Arc<Holder>> {
        Ok(self.holder.as_ref().ok_or(ErrorKind::ReadOnlyFilesystem)?)
    }

    fn change(&self, action: &'static str, name: &str, argument: &str) -> io::Result<()> {
        let change =
            Change { action, name: name.into(), argument: argument.into(), ..Change::default() };
        self.holder()?.change(change, None).map(drop)
    }
}

impl Disk for ValkeyDisk {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.query(redis::pipe().hkeys(self.group.key("files"))).map(|(names,)| names)
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        let mut last = redis::pipe();
        last.cmd("XREVRANGE").arg((self.find(name)?, "+", "-", "COUNT", 1));
        let (entries,): (Entries,) = self.query(&last)?;
        entries.first().map_or(Ok(0), |(id, _)| end_of(id))
    }

    fn read(&self, name: &str) -> io::Result<Box<dyn Read>> {
        self.read_from(name, 0)
    }

    fn read_from(&self, name: &str, offset: u64) -> io::Result<Box<dyn Read>> {
        let (disk, key) = (self.clone(), self.find(name)?);
        Ok(Box::new(File { disk, key, offset, fetched: VecDeque::new(), entries: 2 }))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn Pen>> {
        let holder = Arc::clone(self.holder()?);
        let file = holder.new_file();
        self.change("name", name, &file)?;
        Ok(Box::new(ValkeyPen { holder, file, length: 0 }))
    }

    /// No write is ever torn, so there is never anything to cut.
    fn cut(&self, name: &str, length: u64) -> io::Result<()> {
        if self.size(name)? == length { Ok(()) } else { Err(ErrorKind::InvalidData.into()) }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        // A script that failed half-way would leave the step half applied.
        self.find(from)?;
        self.change("rename", to, from)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.change("remove", name, "")
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

impl File {
    fn fetch(&mut self) -> io::Result<()> {
        let mut next = redis::pipe();
        next.exists(&self.key).cmd("XRANGE");
        next.arg((&self.key, format!("0-{}", self.offset + 1), "+", "COUNT", self.entries));
        let (exists, entries): (bool, Entries) = self.disk.query(&next)?;
        // A file that is removed while it is read must not seem to end there.
        exists.then_some(()).ok_or(ErrorKind::NotFound)?;
        let start = self.offset;
        for (id, (_, bytes)) in entries {
            let (end, mut entry) = (end_of(&id)?, Cursor::new(bytes));
            entry.set_position((entry.get_ref().len() as u64).saturating_sub(end - self.offset));
            self.fetched.push_back(entry);
            self.offset = end;
        }
        let grows = self.offset - start < READ_BYTES as u64;
        self.entries =
            if grows { self.entries * 2 } else { self.entries / 2 }.clamp(1, READ_ENTRIES);
        Ok(())
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fetched.pop_front_if(|entry| entry.position() == entry.get_ref().len() as u64);
        if self.fetched.is_empty() {
            self.fetch()?;
        }
        self.fetched.front_mut().map_or(Ok(0), |entry| entry.read(buffer))
    }
}

impl ValkeyPen {
    fn append(&mut self, bytes: &[u8], holds: &Holds, end: Option<u64>) -> io::Result<Vec<Key>> {
        let length = self.length + bytes.len();
        let (name, argument, data) = (self.file.clone(), length.to_string(), bytes.into());
        let change = Change { action: "append", name, argument, data, ..Change::default() };
        let busy = self.holder.change(change.with(holds), end)?;
        if busy.is_empty() {
            self.length = length;
        }
        Ok(busy)
    }
}

impl Write for ValkeyPen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part = &bytes[..bytes.len().min(WRITE_BYTES)];
        if !part.is_empty() {
            self.append(part, &Holds::default(), None)?;
        }
        Ok(part.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Pen for ValkeyPen {
    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn reserve(&mut self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn commit(&mut self, frame: &[u8], end: u64, holds: &Holds) -> io::Result<Vec<Key>> {
        self.append(frame, holds, Some(end))
    }
}

fn end_of(id: &str) -> io::Result<u64> {
    let end = id.strip_prefix("0-").and_then(|end| end.parse().ok());
    Ok(end.ok_or(ErrorKind::InvalidData)?)
}
