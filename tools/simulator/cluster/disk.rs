//! The simulated group's files in the model of Valkey.

use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::Arc;

use muster::engine::Holds;
use muster::model::Key;
use muster::store::{Disk, Pen};
use parking_lot::Mutex;

use super::holder::Holder;
use super::model::{Action, Change, Store};

pub struct ModelDisk {
    pub store: Arc<Mutex<Store>>,
    /// With none, it can only be read.
    pub holder: Option<Holder>,
}

struct ModelPen {
    holder: Holder,
    file: u64,
}

impl ModelDisk {
    fn contents(&self, name: &str) -> io::Result<Arc<Vec<u8>>> {
        let group = &self.store.lock().own;
        let file = group.files.get(name).ok_or(ErrorKind::NotFound)?;
        Ok(group.contents.get(file).cloned().unwrap_or_default())
    }

    fn holder(&self) -> io::Result<&Holder> {
        Ok(self.holder.as_ref().ok_or(ErrorKind::ReadOnlyFilesystem)?)
    }

    fn change(&self, action: Action) -> io::Result<()> {
        self.holder()?.step(Change { action, ..Change::default() }, |_| ()).map(drop)
    }
}

impl Disk for ModelDisk {
    fn path(&self) -> &Path {
        "model".as_ref()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.store.lock().own.files.keys().cloned().collect())
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        Ok(self.contents(name)?.len() as u64)
    }

    fn read(&self, name: &str) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(Cursor::new(self.contents(name)?.to_vec())))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn Pen>> {
        let holder = self.holder()?.clone();
        let file = holder.new_file();
        self.change(Action::Name(name.into(), file))?;
        Ok(Box::new(ModelPen { holder, file }))
    }

    fn cut(&self, _: &str, _: u64) -> io::Result<()> {
        unreachable!("a takeover finds no torn write")
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.contents(from).and_then(|_| self.change(Action::Rename(from.into(), to.into())))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.change(Action::Remove(name.into()))
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

impl Write for ModelPen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let action = Action::Append(self.file, bytes.into());
        self.holder.step(Change { action, ..Change::default() }, |_| ()).map(|_| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Pen for ModelPen {
    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn reserve(&mut self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn commit(&mut self, frame: &[u8], end: u64, holds: &Holds) -> io::Result<Vec<Key>> {
        let (action, holds) = (Action::Append(self.file, frame.into()), holds.clone());
        self.holder.step(Change { action, holds }, |head| head.position = end)
    }
}
