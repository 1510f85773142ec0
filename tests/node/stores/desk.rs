//! A journal and its player store with no node around them, and the profiles that they should give.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use muster::config::Config;
use muster::engine::{Keys, Recovery};
use muster::model::Date;
use muster::players::{About, Answer, Follower, Memory, Query};
use muster::store::valkey::Address;
use muster::store::{self, Batch, Folder, LocalDisk, Opened, PlayerSite, PlayerStore};
use muster::wire::PlayerRecord;
use muster::wire::journal::{Fact, Finished, Lineup, LineupSeat, Record};
use prost::Message;
use tempfile::TempDir;

use crate::harness::PATIENCE;

pub const TODAY: Date = Date(1_800_000_000_000);

pub struct Desk {
    pub config: Config,
    pub journal: Opened,
    /// Follows the same records in memory.
    model: Follower<Memory>,
    _folder: TempDir,
}

impl Desk {
    pub fn new(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut config = Config::parse(settings).unwrap();
        config.server.data_dir = folder.path().into();
        let mut recovery = Recovery::new(Arc::clone(&config.rules), Keys::new(&[0; 32]), 0);
        let disk = Folder::on(LocalDisk::lock(folder.path()).unwrap(), 1 << 12);
        let journal = store::open(disk, &mut recovery).unwrap();
        let model = Follower::new(Memory::new(), 0, Arc::clone(&config.rules));
        Self { config, journal, model, _folder: folder }
    }

    pub fn end(&self) -> u64 {
        self.journal.appender.position()
    }

    pub fn open(&self) -> PlayerStore {
        let valkey = self.config.cluster.as_ref().map(|cluster| Address::new(cluster).unwrap());
        let site = PlayerSite::of(&self.config, valkey).unwrap();
        site.open(Arc::clone(&self.config.rules), self.journal.log(), self.end()).unwrap()
    }

    /// Journals facts, and tells `stores` of them.
    pub fn write(
        &mut self,
        facts: impl IntoIterator<Item = Fact>,
        stores: &mut [&mut PlayerStore],
    ) {
        let record = |fact| Record { at: 0, date: TODAY.0, fact: Some(fact) };
        let records: Vec<_> = (self.end()..).zip(facts.into_iter().map(record)).collect();
        let mut batch = Batch::default();
        for (position, record) in &records {
            batch.push(record);
            self.model.note(*position, record.clone());
        }
        self.journal.appender.append(&mut batch).unwrap();
        stores.iter_mut().for_each(|store| store.note(records.iter().cloned(), self.end()));
    }

    pub fn until_saved(&self, store: &mut PlayerStore) {
        until(|| {
            store.work().unwrap();
            store.is_up() && store.saved().load(Ordering::Acquire) == self.end()
        });
    }

    #[track_caller]
    pub fn assert_knows(&mut self, store: &mut PlayerStore, player: &str) {
        let Ok(Answer::Player(expected)) = self.model.answer(about(player)) else { unreachable!() };
        assert_eq!(read(store, player), expected);
    }
}

pub fn until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn about(player: &str) -> Query {
    Query { date: TODAY, rules: Config::default().rules, about: About::Player(player.into()) }
}

pub fn ask(store: &mut PlayerStore, player: &str) -> Answer {
    let mut answers = Vec::new();
    store.answer(vec![about(player)], &mut answers).unwrap();
    answers.remove(0)
}

#[track_caller]
pub fn read(store: &mut PlayerStore, player: &str) -> PlayerRecord {
    match ask(store, player) {
        Answer::Player(record) => record,
        other => panic!("{other:?}"),
    }
}

/// The second half of `players` loses to the first.
pub fn result(queue: &str, players: &[impl AsRef<str>]) -> Fact {
    let seats = players.iter().enumerate().map(|(place, player)| LineupSeat {
        player: player.as_ref().into(),
        team: (2 * place / players.len()) as u32,
        party: place as u32,
        stored: true,
        ..LineupSeat::default()
    });
    let lineup = Lineup { queue: queue.into(), elo: false, seats: seats.collect() };
    let (match_id, lineup) = (rand::random_range(1..=u64::MAX), lineup.encode_to_vec().into());
    Fact::Finished(Finished { match_id, ranks: vec![1, 2], lineup, ..Finished::default() })
}
