//! The embedded player store: profiles in fjall, with the recent changes in memory.
//!
//! The journal is its write-ahead log, so fjall's own is not used. A *save* adds one sorted table
//! to fjall, in one atomic step, with every changed profile and the log position that they
//! reflect. After a crash the store is at its last save, and reads the log from there.
//!
//! A row's key is the digest of the player's id, since short keys are the quickest to search. Its
//! value is the length of the id in one byte, the id, and the encoded profile.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;

use fjall::config::{BlockSizePolicy, CompressionPolicy, PinningPolicy, RestartIntervalPolicy};
use fjall::{Database, Keyspace, KeyspaceCreateOptions};
use foldhash::{HashMap, HashMapExt};
use prost::Message;

use crate::model::{Key, Rules};
use crate::players::{Follower, Profile, Shelf};
use crate::store::Log;
use crate::store::error::{At, StoreError};

/// The key of the log position. It is longer than any digest, so it sorts after them all.
const POSITION: &[u8] = &[0xff; 17];
/// A save is due after any of these. They bound the memory held and the work of a restart, and
/// are large because each save brings nearer a compaction of all that is stored.
const SAVE_PROFILES: usize = 100_000;
const SAVE_BYTES: usize = 32 << 20;
const SAVE_RECORDS: u64 = 400_000;
/// Records that a follower may have noted before it stops to apply them.
const MAX_BACKLOG: usize = 20_000;
/// A backlog is applied this many profiles at a time, with a rest between, so that a burst of
/// results takes neither the thread nor its core from joins for more than half a millisecond.
const SLICE: usize = 96;
/// With this many records in the backlog, slices grow.
const BACKLOG_PER_SLICE: usize = 4000;
/// The cache is for new tables' filters and indexes, since few data blocks are read twice. It has
/// four parts for each core, and each of those must fit in a part.
const CACHE_BYTES_PER_CORE: u64 = 8 << 20;
/// Rows remembered from a player's join, to spare their result a read. At a hundred players a
/// second, one lasts about twenty minutes.
const RECALLED: usize = 1 << 17;

type Row = Box<[u8]>;
type Table = HashMap<Key, Row>;

pub(super) struct Embedded {
    /// Rows as they were last read from disk, each in the one place that its key allows.
    recalled: Vec<Option<(Key, Row)>>,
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
pub(super) struct Disk {
    profiles: Keyspace,
    /// Its threads end when the last handle is dropped.
    _database: Database,
    path: PathBuf,
    /// The position of the last complete save.
    saved: Arc<AtomicU64>,
}

impl Embedded {
    /// Opens the store, and gives it the log up to `end`.
    pub fn open(
        data_dir: &Path,
        rules: Arc<Rules>,
        log: &mut Log,
        end: u64,
    ) -> Result<Follower<Self>, StoreError> {
        let disk = Disk::open(data_dir.join("players"))?;
        let (position, path) = (disk.position(), disk.path.clone());
        let store = Self {
            recalled: vec![None; RECALLED],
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

    /// Applies a slice of the backlog, and returns whether there is more.
    pub fn work(follower: &mut Follower<Self>) -> Result<bool, StoreError> {
        follower.work(SLICE * (1 + follower.backlog() / BACKLOG_PER_SLICE))?;
        Self::keep_up(follower)?;
        Ok(follower.backlog() > 0)
    }

    /// Starts a save if one is due. It waits for a moment with no backlog and no other save, and
    /// makes one only when it has waited too long.
    fn keep_up(follower: &mut Follower<Self>) -> Result<(), StoreError> {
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

    /// Saves, and moves the rows to new files. fjall's own compaction keeps old ones for a while.
    pub fn compact(mut follower: Follower<Self>) -> Result<(), StoreError> {
        follower.catch_up()?;
        follower.shelf.await_save()?;
        follower.shelf.start_save(follower.position())?;
        follower.shelf.await_save()?;
        let path = follower.shelf.disk.path.clone();
        let draft = path.with_extension("new");
        let (old, new) = (&follower.shelf.disk, Disk::open(draft.clone())?);
        let copy = || {
            let mut ingestion = new.profiles.start_ingestion()?;
            for row in old.profiles.iter() {
                row.into_inner().and_then(|(key, value)| ingestion.write(key, value))?;
            }
            ingestion.finish()
        };
        copy().map_err(|error| failure(error, &draft))?;
        drop((follower, new));
        std::fs::remove_dir_all(&path).and_then(|()| std::fs::rename(draft, &path)).at(&path)
    }

    /// An empty row stands for none.
    fn set(&mut self, key: Key, row: Row) {
        self.recalled[key.fingerprint() as usize % RECALLED].take_if(|(held, _)| *held == key);
        self.fresh_bytes += row.len();
        self.fresh_bytes -= self.fresh.insert(key, row).map_or(0, |old| old.len());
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

impl Shelf for Embedded {
    type Error = StoreError;

    fn get(&mut self, player: &str) -> Result<Profile, StoreError> {
        let key = Key::of(player);
        let place = &mut self.recalled[key.fingerprint() as usize % RECALLED];
        let recalled = place.as_ref().filter(|(held, _)| *held == key).map(|(_, row)| row);
        let row =
            match recalled.or_else(|| self.fresh.get(&key)).or_else(|| self.previous.get(&key)) {
                Some(row) => row,
                None => {
                    let found = self.disk.profiles.get(key.to_bytes());
                    let found = found.map_err(|error| failure(error, &self.disk.path))?;
                    &place.insert((key, found.as_deref().unwrap_or_default().into())).1
                }
            };
        Profile::decode(row.get(1 + player.len()..).unwrap_or_default())
            .map_err(StoreError::Unreadable)
    }

    fn put(&mut self, player: String, profile: Profile) {
        let mut row = Vec::with_capacity(1 + player.len() + profile.encoded_len());
        row.push(player.len() as u8);
        row.extend_from_slice(player.as_bytes());
        profile.encode(&mut row).expect("the buffer grows");
        self.set(Key::of(&player), row.into());
    }

    fn remove(&mut self, player: String) {
        self.set(Key::of(&player), Row::default());
    }
}

impl Drop for Embedded {
    /// The directory is free for the next process only once a save has ended. If it fails, the
    /// log still has everything.
    fn drop(&mut self) {
        self.await_save().ok();
    }
}

impl Disk {
    pub fn open(path: PathBuf) -> Result<Self, StoreError> {
        // Every read is of one profile, so blocks are small and quick to search.
        let options = || {
            KeyspaceCreateOptions::default()
                .data_block_compression_policy(CompressionPolicy::disabled())
                .data_block_size_policy(BlockSizePolicy::all(2048))
                .data_block_restart_interval_policy(RestartIntervalPolicy::all(1))
                .index_block_pinning_policy(PinningPolicy::all(true))
                .filter_block_pinning_policy(PinningPolicy::all(true))
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
        let open = || {
            let builder =
                Database::builder(&path).cache_size(CACHE_BYTES_PER_CORE * cores).worker_threads(1);
            let database = builder.open()?;
            let profiles = database.keyspace("profiles", options)?;
            let position = profiles.get(POSITION)?.map(|bytes| u64::decode(&bytes[..]));
            Ok((database, profiles, position.unwrap_or(Ok(0))))
        };
        let (_database, profiles, position) = open().map_err(|error| failure(error, &path))?;
        let saved = Arc::new(position.map_err(StoreError::Unreadable)?.into());
        Ok(Self { profiles, _database, path, saved })
    }

    /// Of the last complete save.
    pub fn position(&self) -> u64 {
        self.saved.load(Ordering::Acquire)
    }

    /// Every player that has been saved.
    pub fn profiles(&self) -> impl Iterator<Item = Result<(String, Profile), StoreError>> {
        let rows = self.profiles.range(..POSITION).map(|row| row.value());
        rows.filter(|row| !matches!(row, Ok(row) if row.is_empty())).map(|row| {
            let row = row.map_err(|error| failure(error, &self.path))?;
            let (player, profile) = row[1..].split_at(row[0].into());
            let profile = Profile::decode(profile).map_err(StoreError::Unreadable)?;
            Ok((String::from_utf8_lossy(player).into(), profile))
        })
    }

    fn save(&self, table: &Table, position: u64) -> fjall::Result<()> {
        let mut rows: Vec<_> = table.iter().map(|(key, row)| (key.to_bytes(), row)).collect();
        rows.sort_unstable_by_key(|row| u128::from_be_bytes(row.0));
        let mut ingestion = self.profiles.start_ingestion()?;
        rows.into_iter().try_for_each(|(key, row)| match &row[..] {
            [] => ingestion.write_tombstone(key),
            row => ingestion.write(key, row),
        })?;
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
