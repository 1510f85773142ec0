//! The file work of a backup: a directory seized at one moment, and one that is filled by a draft.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{bail, ensure};
use tempfile::TempDir;

use super::JOURNAL;
use crate::store::StoreError;
use crate::store::disk::sync_directory;
use crate::store::error::At;
use crate::store::format::intact_length;

/// A node adds or removes a file about once a second at most, so few tries are ever needed.
const TRIES: usize = 50;
const BETWEEN_TRIES: Duration = Duration::from_millis(20);
/// A gap in a segment that is still there after this many more reads is damage.
const REREADS: usize = 4;

/// Paths from a root, in order, so that a directory comes before what it holds.
#[derive(Default, PartialEq)]
struct Listing {
    directories: BTreeSet<PathBuf>,
    files: BTreeSet<PathBuf>,
}

/// The files that a directory had at one moment. They are open, so they outlast their names. A node
/// only adds to a file, or replaces it whole.
pub(super) struct Moment {
    root: PathBuf,
    directories: BTreeSet<PathBuf>,
    files: Vec<(PathBuf, File)>,
}

/// A hidden directory whose parts move to the one around it, once they are complete.
pub(super) struct Draft {
    folder: TempDir,
    target: PathBuf,
    parts: Vec<&'static str>,
}

impl Listing {
    fn of(root: &Path, parts: &[&str]) -> io::Result<Self> {
        let mut listing = Self::default();
        let mut left: Vec<_> =
            parts.iter().map(PathBuf::from).filter(|part| root.join(part).exists()).collect();
        while let Some(name) = left.pop() {
            if root.join(&name).is_dir() {
                for entry in fs::read_dir(root.join(&name))? {
                    left.push(name.join(entry?.file_name()));
                }
                listing.directories.insert(name);
            } else if name.extension().is_none_or(|extension| extension != "draft") {
                listing.files.insert(name);
            }
        }
        Ok(listing)
    }
}

impl Moment {
    pub fn of(root: &Path, parts: &[&str]) -> anyhow::Result<Self> {
        rlimit::increase_nofile_limit(u64::MAX)?;
        for _ in 0..TRIES {
            let listing = Listing::of(root, parts).at(root)?;
            let open = |name: &PathBuf| match File::open(root.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                file => file.map(|file| Some((name.clone(), file))).at(&root.join(name)),
            };
            let files = listing.files.iter().map(open).collect::<Result<Option<_>, _>>()?;
            if let Some(files) = files
                && Listing::of(root, parts).at(root)? == listing
            {
                return Ok(Self { root: root.into(), directories: listing.directories, files });
            }
            sleep(BETWEEN_TRIES);
        }
        bail!("the files in {} never stood still", root.display())
    }

    /// The newest segment comes first. If that has any record, those before it are complete.
    pub fn copy_to(self, target: &Path) -> Result<(), StoreError> {
        make_directories(target, &self.directories)?;
        for (name, mut file) in self.files.into_iter().rev() {
            let (source, path) = (self.root.join(&name), target.join(&name));
            if name.starts_with(JOURNAL)
                && name.extension().is_some_and(|extension| extension == "log")
            {
                fs::write(&path, whole_frames(&mut file, &source)?).at(&path)?;
            } else {
                File::create(&path)
                    .and_then(|mut copy| io::copy(&mut file, &mut copy))
                    .at(&path)?;
            }
            file.metadata()
                .and_then(|about| fs::set_permissions(&path, about.permissions()))
                .at(&path)?;
        }
        Ok(())
    }
}

/// A segment up to the frame that is being written, if one is.
fn whole_frames(segment: &mut File, path: &Path) -> Result<Vec<u8>, StoreError> {
    let mut read = || {
        let mut bytes = Vec::new();
        segment.rewind().and_then(|()| segment.read_to_end(&mut bytes)).at(path)?;
        bytes.truncate(intact_length(&bytes, path)?);
        Ok(bytes)
    };
    // If the writer overtakes the reader, that leaves a gap which looks like damage.
    (0..REREADS).fold(read(), |outcome, _| outcome.or_else(|_| read()))
}

/// Copies those of `names` that `source` has among its `parts`.
pub(super) fn copy<'a>(
    source: &Path,
    parts: &[&str],
    names: impl Iterator<Item = &'a PathBuf>,
    target: &Path,
) -> Result<(), StoreError> {
    let Listing { directories, files } = Listing::of(source, parts).at(source)?;
    make_directories(target, &directories)?;
    for name in names.filter(|&name| files.contains(name)) {
        fs::copy(source.join(name), target.join(name)).at(&target.join(name))?;
    }
    Ok(())
}

pub(super) fn digests(
    root: &Path,
    parts: &[&str],
) -> Result<BTreeMap<PathBuf, String>, StoreError> {
    let digest = |name: PathBuf| {
        let (path, mut hasher) = (root.join(&name), blake3::Hasher::new());
        File::open(&path).and_then(|file| hasher.update_reader(file)).at(&path)?;
        Ok((name, hasher.finalize().to_string()))
    };
    Listing::of(root, parts).at(root)?.files.into_iter().map(digest).collect()
}

fn make_directories(root: &Path, names: &BTreeSet<PathBuf>) -> Result<(), StoreError> {
    names.iter().map(|name| root.join(name)).try_for_each(|path| fs::create_dir(&path).at(&path))
}

impl Draft {
    /// It is inside `target`, which may be a mount point. That must have none of `parts`.
    pub fn within(target: &Path, parts: &[&'static str]) -> anyhow::Result<Self> {
        for path in parts.iter().rev().map(|part| target.join(part)) {
            ensure!(
                !path.exists(),
                "{} exists, and is never overwritten: move it away",
                path.display()
            );
        }
        fs::create_dir_all(target).at(target)?;
        let folder = tempfile::Builder::new().prefix(".draft-").tempdir_in(target).at(target)?;
        Ok(Self { folder, target: target.into(), parts: parts.into() })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes the parts durable, and moves them in order.
    pub fn publish(self) -> Result<(), StoreError> {
        let (draft, target) = (self.folder.path(), &self.target);
        let Listing { directories, files } = Listing::of(draft, &self.parts).at(draft)?;
        for path in files.iter().map(|name| draft.join(name)) {
            File::open(&path).and_then(|file| file.sync_all()).at(&path)?;
        }
        directories.iter().try_for_each(|name| sync_directory(&draft.join(name)).at(draft))?;
        for part in self.parts.iter().filter(|part| draft.join(part).exists()) {
            fs::rename(draft.join(part), target.join(part))
                .and_then(|()| sync_directory(target))
                .at(target)?;
        }
        Ok(())
    }
}
