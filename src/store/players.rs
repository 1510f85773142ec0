//! The embedded player store: profiles in fjall, with the recent changes in memory.
//!
//! The journal is its write-ahead log, so fjall's own is not used. A *save* adds one sorted table
//! to fjall, in one atomic step, with every changed profile and the log position that they
//! reflect. After a crash the store is at its last save, and reads the log from there.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;

use fjall::config::{BlockSizePolicy, PartitioningPolicy, RestartIntervalPolicy};
use fjall::{Database, Keyspace, KeyspaceCreateOptions};
use foldhash::{HashMap, HashMapExt};
use prost::Message;

use super::error::{At, StoreError};
use super::log::Log;
use crate::model::Rules;
use crate::players::{Follower, Profile, Shelf};

/// The key of the log position. No player's id is this, since it is not UTF-8, and it sorts last.
const POSITION: &[u8] = &[0xff];
/// A save is due after any of these. They bound the memory held and the work of a restart, and
/// are large because each save brings nearer a compaction of all that is stored.
const SAVE_PROFILES: usize = 100_000;
const SAVE_BYTES: usize = 32 << 20;
const SAVE_RECORDS: u64 = 400_000;
/// Records that a follower may have noted before it stops to apply them.
const MAX_BACKLOG: usize = 20_000;
/// It is for filters and indexes. Players come in no order, so few data blocks are read twice.
const CACHE_BYTES: u64 = 32 << 20;

/// Encoded profiles.
type Table = HashMap<String, Box<[u8]>>;

pub struct PlayerStore {
    /// Changed since the last save began.
    fresh: Table,
    fresh_bytes: usize,
    /// What the last save wrote, or is still writing.
    previous: Arc<Table>,
    previous_position: u64,
    saving: Option<JoinHandle<Result<(), StoreError>>>,
    disk: Disk,
}

#[derive(Clone)]
struct Disk {
    profiles: Keyspace,
    /// Its threads end when the last handle is dropped.
    _database: Database,
    path: PathBuf,
    /// The position of the last complete save.
    saved: Arc<AtomicU64>,
}

impl PlayerStore {
    /// Opens the store, and gives it the log up to `end`.
    pub fn open(
        data_dir: &Path,
        rules: Arc<Rules>,
        log: &mut Log,
        end: u64,
    ) -> Result<Follower<Self>, StoreError> {
        let disk = Disk::open(data_dir.join("players"))?;
        let (position, path) = (disk.saved.load(Ordering::Relaxed), disk.path.clone());
        let store = Self {
            fresh: Table::new(),
            fresh_bytes: 0,
            previous: Arc::default(),
            previous_position: position,
            saving: None,
            disk,
        };
        let mut follower = Follower::new(store, position, rules);
        let reached = log.read(position..end, |position, record| {
            follower.note(position, record);
            Self::keep_up(&mut follower).map(ControlFlow::Continue)
        })?;
        if reached == Some(end) { Ok(follower) } else { Err(StoreError::OutOfStep(path)) }
    }

    /// The position before which the store no longer needs the log, now and as it advances.
    pub fn saved(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.disk.saved)
    }

    /// Starts a save if one is due. It waits for a moment with no backlog and no other save, and
    /// makes one only when it has waited too long.
    pub fn keep_up(follower: &mut Follower<Self>) -> Result<(), StoreError> {
        let position = follower.position();
        if follower.backlog() > MAX_BACKLOG || follower.shelf.saves_due(position) > 1 {
            follower.catch_up()?;
            follower.shelf.await_save()?;
        }
        if follower.shelf.saving.as_ref().is_some_and(JoinHandle::is_finished) {
            follower.shelf.await_save()?;
        }
        let idle = follower.backlog() == 0 && follower.shelf.saving.is_none();
        if idle && follower.shelf.saves_due(position) > 0 {
            follower.shelf.start_save(position)?;
        }
        Ok(())
    }

    fn saves_due(&self, position: u64) -> usize {
        let by_records = (position - self.previous_position) / SAVE_RECORDS;
        (self.fresh.len() / SAVE_PROFILES)
            .max(self.fresh_bytes / SAVE_BYTES)
            .max(by_records as usize)
    }

    fn start_save(&mut self, position: u64) -> Result<(), StoreError> {
        // Growing a table, or freeing one, would hold up joins for milliseconds.
        let room = Table::with_capacity(self.fresh.len());
        let table = Arc::new(std::mem::replace(&mut self.fresh, room));
        let spent = std::mem::replace(&mut self.previous, Arc::clone(&table));
        (self.fresh_bytes, self.previous_position) = (0, position);
        let disk = self.disk.clone();
        let saving = std::thread::Builder::new().name("player-save".into()).spawn(move || {
            drop(spent);
            disk.save(&table, position).map_err(|error| failure(error, &disk.path))
        });
        self.saving = Some(saving.at(&self.disk.path)?);
        Ok(())
    }

    fn await_save(&mut self) -> Result<(), StoreError> {
        self.saving.take().map_or(Ok(()), |saving| saving.join().expect("a save does not panic"))
    }
}

impl Shelf for PlayerStore {
    type Error = StoreError;

    fn get(&self, player: &str) -> Result<Profile, StoreError> {
        let profile = match self.fresh.get(player).or_else(|| self.previous.get(player)) {
            Some(recent) => Profile::decode(&recent[..]),
            None => {
                let found = self.disk.profiles.get(player);
                let found = found.map_err(|error| failure(error, &self.disk.path))?;
                Profile::decode(found.as_deref().unwrap_or_default())
            }
        };
        profile.map_err(StoreError::Unreadable)
    }

    fn put(&mut self, player: String, profile: Profile) {
        let encoded = profile.encode_to_vec();
        self.fresh_bytes += encoded.len();
        self.fresh_bytes -= self.fresh.insert(player, encoded.into()).map_or(0, |old| old.len());
    }
}

impl Drop for PlayerStore {
    /// The directory is free for the next process only once a save has ended. If it fails, the
    /// log still has everything.
    fn drop(&mut self) {
        self.await_save().ok();
    }
}

impl Disk {
    fn open(path: PathBuf) -> Result<Self, StoreError> {
        // Every read is of one profile, so blocks are small and quick to search.
        let options = || {
            KeyspaceCreateOptions::default()
                .data_block_size_policy(BlockSizePolicy::all(2048))
                .data_block_restart_interval_policy(RestartIntervalPolicy::all(2))
                .index_block_partitioning_policy(PartitioningPolicy::all(false))
        };
        let open = || {
            let builder = Database::builder(&path).cache_size(CACHE_BYTES).worker_threads(1);
            let database = builder.open()?;
            let profiles = database.keyspace("profiles", options)?;
            let position = profiles.get(POSITION)?.map(|bytes| u64::decode(&bytes[..]));
            Ok((database, profiles, position.unwrap_or(Ok(0))))
        };
        let (_database, profiles, position) = open().map_err(|error| failure(error, &path))?;
        let saved = Arc::new(position.map_err(StoreError::Unreadable)?.into());
        Ok(Self { profiles, _database, path, saved })
    }

    fn save(&self, table: &Table, position: u64) -> fjall::Result<()> {
        let mut rows: Vec<_> = table.iter().map(|(id, profile)| (id.as_bytes(), profile)).collect();
        rows.sort_unstable_by_key(|row| row.0);
        let mut ingestion = self.profiles.start_ingestion()?;
        rows.into_iter().try_for_each(|(id, profile)| ingestion.write(id, &profile[..]))?;
        ingestion.write(POSITION, position.encode_to_vec())?;
        ingestion.finish()?;
        self.saved.store(position, Ordering::Release);
        Ok(())
    }
}

fn failure(error: fjall::Error, path: &Path) -> StoreError {
    match error {
        fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)) => {
            StoreError::io(error, path)
        }
        error => StoreError::Players { path: path.into(), error },
    }
}
