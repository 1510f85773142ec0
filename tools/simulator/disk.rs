//! A disk in memory that keeps no more of its promises than [`Disk`] demands.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use muster::store::{Disk, Pen};
use parking_lot::{Mutex, MutexGuard};
use rand::{Rng, RngExt};

/// Its clones are the same disk.
#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    files: BTreeMap<String, Shared>,
    synced_files: BTreeMap<String, Shared>,
    /// The changes from `synced_files` to `files`.
    relinks: Vec<Relink>,
    /// Changes and syncs that are left before the process dies, if it is to.
    fuse: Option<u32>,
}

/// A creation, a removal or a rename. It happens whole or not at all.
struct Relink {
    remove: Option<String>,
    insert: Option<(String, Shared)>,
}

type Shared = Arc<Mutex<File>>;

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    synced: Vec<u8>,
    /// The changes from `synced` to `bytes`, each with its offset.
    writes: Vec<(usize, Vec<u8>)>,
}

struct MemoryPen {
    disk: MemoryDisk,
    file: Shared,
    offset: usize,
}

impl MemoryDisk {
    /// After `steps` more changes and syncs, every one fails until the next crash.
    pub fn light_fuse(&self, steps: u32) {
        self.0.lock().fuse = Some(steps);
    }

    /// The process dies. What it did not sync is still there, and still at risk.
    pub fn kill(&self) {
        self.0.lock().fuse = None;
    }

    /// Any part of what was not synced is lost. Returns how many writes were torn.
    pub fn cut_power(&self, rng: &mut impl Rng) -> usize {
        let State { files, synced_files, relinks, fuse } = &mut *self.0.lock();
        *fuse = None;
        for relink in relinks.drain(..).filter(|_| rng.random()) {
            relink.apply(synced_files);
        }
        files.clone_from(synced_files);
        files.values().map(|file| file.lock().cut_power(rng)).sum()
    }

    /// The last name that has this ending.
    pub fn newest(&self, ending: &str) -> Option<String> {
        self.0.lock().files.keys().rfind(|name| name.ends_with(ending)).cloned()
    }

    fn spend(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        if let Some(fuse) = &mut state.fuse {
            *fuse = fuse.checked_sub(1).ok_or(io::ErrorKind::BrokenPipe)?;
        }
        Ok(state)
    }

    fn file(&self, name: &str) -> io::Result<Shared> {
        Ok(self.0.lock().files.get(name).ok_or(io::ErrorKind::NotFound)?.clone())
    }

    fn relink(&self, remove: Option<&str>, insert: Option<(&str, Shared)>) -> io::Result<()> {
        let insert = insert.map(|(name, file)| (name.to_owned(), file));
        let (relink, mut state) =
            (Relink { remove: remove.map(Into::into), insert }, self.spend()?);
        relink.apply(&mut state.files);
        state.relinks.push(relink);
        Ok(())
    }
}

impl Relink {
    fn apply(&self, files: &mut BTreeMap<String, Shared>) {
        if let Some(name) = &self.remove {
            files.remove(name);
        }
        files.extend(self.insert.clone());
    }
}

impl File {
    fn sync(&mut self) {
        for (offset, bytes) in self.writes.drain(..) {
            put(&mut self.synced, offset, &bytes);
        }
    }

    /// Of each write, all or nothing may land, or its start, its end or its middle.
    fn cut_power(&mut self, rng: &mut impl Rng) -> usize {
        let mut torn = 0;
        for (offset, bytes) in self.writes.drain(..) {
            let start = if rng.random() { 0 } else { rng.random_range(0..=bytes.len()) };
            let end =
                if rng.random() { bytes.len() } else { rng.random_range(start..=bytes.len()) };
            if rng.random_ratio(4, 5) {
                put(&mut self.synced, offset + start, &bytes[start..end]);
                torn += usize::from(end - start < bytes.len());
            }
        }
        self.bytes.clone_from(&self.synced);
        torn
    }
}

fn put(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    if end > file.len() {
        file.extend_from_slice(&vec![0; end - file.len()]);
    }
    file[offset..end].copy_from_slice(bytes);
}

impl Disk for MemoryDisk {
    fn path(&self) -> &Path {
        "memory".as_ref()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().files.keys().cloned().collect())
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        Ok(self.file(name)?.lock().bytes.len() as u64)
    }

    fn read(&self, name: &str) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(Cursor::new(self.file(name)?.lock().bytes.clone())))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn Pen>> {
        let file = Shared::default();
        self.relink(None, Some((name, file.clone())))?;
        Ok(Box::new(MemoryPen { disk: self.clone(), file, offset: 0 }))
    }

    fn cut(&self, name: &str, length: u64) -> io::Result<()> {
        drop(self.spend()?);
        let file = self.file(name)?;
        let mut file = file.lock();
        file.sync();
        file.bytes.truncate(length as usize);
        file.synced.truncate(length as usize);
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.relink(Some(from), Some((to, self.file(from)?)))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.file(name)?;
        self.relink(Some(name), None)
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.spend()?;
        state.synced_files = state.files.clone();
        state.relinks.clear();
        Ok(())
    }
}

impl Write for MemoryPen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        drop(self.disk.spend()?);
        let mut file = self.file.lock();
        put(&mut file.bytes, self.offset, bytes);
        file.writes.push((self.offset, bytes.into()));
        self.offset += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for MemoryPen {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(offset) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        self.offset = offset as usize;
        Ok(offset)
    }
}

impl Pen for MemoryPen {
    fn sync(&mut self) -> io::Result<()> {
        self.disk.spend().map(|_| self.file.lock().sync())
    }

    fn reserve(&mut self, bytes: usize) -> io::Result<()> {
        muster::store::reserve_with_zeros(self, bytes)
    }
}
