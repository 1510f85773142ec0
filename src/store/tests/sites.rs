//! The two places that can hold a journal, and a disk that dies.

#[expect(dead_code, reason = "no server is restarted or questioned here")]
#[path = "../../../tests/node/valkey.rs"]
mod server;

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

use tempfile::TempDir;

use super::{scratch, unlocked};
use crate::config::Config;
use crate::engine::Recovery;
use crate::store::valkey::{Group, Holder, ValkeyDisk};
use crate::store::{Disk, Folder, LocalDisk, Opened, Pen, Shadow, StoreError, open};

pub trait Site {
    type Disk: Disk + 'static;

    fn writer(&self) -> Self::Disk;
    fn reader(&self) -> Self::Disk;
    /// Starts as a node does here.
    fn open(&self, folder: Folder, recovery: Recovery) -> Result<(Opened, Recovery), StoreError>;
}

pub struct Directory(TempDir);

/// A group on a real server.
pub struct Valkey {
    group: Arc<Group>,
    _server: server::Valkey,
}

impl Default for Directory {
    fn default() -> Self {
        Self(scratch())
    }
}

impl Site for Directory {
    type Disk = LocalDisk;

    fn writer(&self) -> LocalDisk {
        self.reader()
    }

    fn reader(&self) -> LocalDisk {
        unlocked(self.0.path())
    }

    fn open(
        &self,
        folder: Folder,
        mut recovery: Recovery,
    ) -> Result<(Opened, Recovery), StoreError> {
        Ok((open(folder, &mut recovery)?, recovery))
    }
}

impl Default for Valkey {
    fn default() -> Self {
        let server = server::Valkey::with("port {port}\nsave \"\"", &[]);
        let settings = Config::parse(&server.cluster("west")).unwrap().cluster.unwrap();
        Self { group: Arc::new(Group::connect(&settings).unwrap()), _server: server }
    }
}

impl Site for Valkey {
    type Disk = ValkeyDisk;

    fn writer(&self) -> ValkeyDisk {
        loop {
            // The last writer may renew its lease in between.
            if let Some(holder) =
                Holder::take_over(&self.group, self.group.head().unwrap()).unwrap()
            {
                return ValkeyDisk::writing(&holder);
            }
        }
    }

    fn reader(&self) -> ValkeyDisk {
        ValkeyDisk::reading(&self.group)
    }

    fn open(&self, folder: Folder, recovery: Recovery) -> Result<(Opened, Recovery), StoreError> {
        let mut shadow = Shadow::load(Folder::of(self.reader()), recovery)?;
        shadow.follow(self.group.head().unwrap().position)?;
        shadow.take_over(folder)
    }
}

/// Passes on a number of changes and then fails every one, as if the process had been killed.
pub struct Mortal<T> {
    pub inner: T,
    pub life: Arc<AtomicIsize>,
}

impl<T> Mortal<T> {
    fn spend(&self) -> io::Result<()> {
        let alive = self.life.fetch_sub(1, Ordering::Relaxed) > 0;
        if alive { Ok(()) } else { Err(io::Error::other("killed")) }
    }
}

impl<D: Disk> Disk for Mortal<D> {
    fn path(&self) -> &Path {
        self.inner.path()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.inner.list()
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        self.inner.size(name)
    }

    fn read(&self, name: &str) -> io::Result<Box<dyn Read>> {
        self.inner.read(name)
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn Pen>> {
        self.spend()?;
        Ok(Box::new(Mortal { inner: self.inner.create(name)?, life: Arc::clone(&self.life) }))
    }

    fn cut(&self, name: &str, length: u64) -> io::Result<()> {
        self.spend().and_then(|()| self.inner.cut(name, length))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.spend().and_then(|()| self.inner.rename(from, to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.spend().and_then(|()| self.inner.remove(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.inner.sync()
    }
}

impl Write for Mortal<Box<dyn Pen>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.spend().and_then(|()| self.inner.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl Pen for Mortal<Box<dyn Pen>> {
    fn reserve(&mut self, bytes: usize) -> io::Result<()> {
        self.spend().and_then(|()| self.inner.reserve(bytes))
    }

    fn sync(&mut self) -> io::Result<()> {
        self.inner.sync()
    }
}
