//! The few file operations that the journal needs: on a directory, on Valkey or in a simulation.
//!
//! The journal assumes no more than this of a power cut: a file keeps what was written before its
//! last sync, and the directory keeps the names that it had at its own last sync. Any part of what
//! came later may survive too.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::error::{At, StoreError};
use super::format::HEADER;
use crate::engine::Holds;
use crate::model::Key;

const ZEROS: usize = 1 << 20;

/// One directory of files.
pub trait Disk: Send + Sync {
    /// Where it is, for messages.
    fn path(&self) -> &Path;
    fn list(&self) -> io::Result<Vec<String>>;
    fn size(&self, name: &str) -> io::Result<u64>;
    fn read(&self, name: &str) -> io::Result<Box<dyn Read>>;
    /// As [`Self::read`], from a byte on.
    fn read_from(&self, name: &str, offset: u64) -> io::Result<Box<dyn Read>> {
        let mut file = self.read(name)?;
        io::copy(&mut file.by_ref().take(offset), &mut io::sink())?;
        Ok(file)
    }
    /// Makes an empty file, in place of any that has the name.
    fn create(&self, name: &str) -> io::Result<Box<dyn Pen>>;
    /// Shortens a file, and makes what is left of it durable.
    fn cut(&self, name: &str, length: u64) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes the names durable.
    fn sync(&self) -> io::Result<()>;
}

/// A file that is open for writing. It follows the file through a rename.
pub trait Pen: Write + Send {
    /// Makes the contents durable.
    fn sync(&mut self) -> io::Result<()>;
    /// Prepares a file that has only its header for this many bytes of frames.
    fn reserve(&mut self, bytes: usize) -> io::Result<()>;
    /// Makes one more frame durable, after which the log ends at position `_end`. A store that
    /// groups share changes the holds with it. If other groups hold any of the players to be
    /// taken, it returns those and changes nothing.
    fn commit(&mut self, frame: &[u8], _end: u64, _: &Holds) -> io::Result<Vec<Key>> {
        self.write_all(frame).and_then(|()| self.sync()).map(|()| Vec::new())
    }
}

/// A sync then changes no file metadata, which makes it three times as cheap, and a full disk
/// shows before any record is at stake.
pub fn reserve_with_zeros(file: &mut (impl Pen + Seek), bytes: usize) -> io::Result<()> {
    let zeros = vec![0; ZEROS.min(bytes)];
    for _ in 0..bytes.div_ceil(ZEROS) {
        // A part at a time, so that the log's own syncs never queue behind a long flush.
        file.write_all(&zeros).and_then(|()| file.sync())?;
    }
    file.seek(SeekFrom::Start(HEADER as u64)).map(drop)
}

/// A real directory. One that is locked belongs to this process alone.
pub struct LocalDisk {
    path: PathBuf,
    _lock: Option<File>,
}

impl LocalDisk {
    /// Only for reading.
    pub(super) fn unlocked(data_dir: &Path) -> Self {
        Self { path: data_dir.join("journal"), _lock: None }
    }

    /// The journal's directory within `data_dir`, which is made if need be.
    pub fn lock(data_dir: &Path) -> Result<Self, StoreError> {
        let path = Self::unlocked(data_dir).path;
        fs::create_dir_all(&path).at(&path)?;
        sync_directory(data_dir).at(data_dir)?;
        let lock = File::create(path.join("lock")).at(&path)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: Some(lock) }),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(data_dir.into())),
            Err(TryLockError::Error(error)) => Err(error).at(&path),
        }
    }
}

impl Disk for LocalDisk {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(&self.path)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        Ok(fs::metadata(self.path.join(name))?.len())
    }

    fn read(&self, name: &str) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(File::open(self.path.join(name))?))
    }

    fn read_from(&self, name: &str, offset: u64) -> io::Result<Box<dyn Read>> {
        let mut file = File::open(self.path.join(name))?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Box::new(file))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn Pen>> {
        Ok(Box::new(File::create(self.path.join(name))?))
    }

    fn cut(&self, name: &str, length: u64) -> io::Result<()> {
        let file = File::options().write(true).open(self.path.join(name))?;
        file.set_len(length).and_then(|()| file.sync_all())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        sync_directory(&self.path)
    }
}

impl Pen for File {
    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }

    fn reserve(&mut self, bytes: usize) -> io::Result<()> {
        reserve_with_zeros(self, bytes)
    }
}

/// Windows cannot open a directory, and journals the names itself.
pub(super) fn sync_directory(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}
