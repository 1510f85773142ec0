//! The journal on real files and a real Valkey, with small segments, fed by the real engine.

mod damage;
mod lease;
mod sites;
mod suite;

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use super::{Batch, Disk, Folder, LocalDisk, Opened, StoreError, open};
use crate::config::Config;
use crate::engine::{Recovery, Rig};
use crate::model::{Caller, Role, SessionId, Time};
use crate::wire::{Body, Command, MatchResult, Player, Ticket, TicketId};

/// Room for a few dozen joins.
const SEGMENT_BYTES: usize = 2048;

/// A node with nothing but its engine and its journal.
struct Desk {
    rig: Rig,
    journal: Opened,
}

/// What a backend can learn of each of some tickets.
type Seen = Vec<String>;

fn recovery() -> Recovery {
    let rules = "server.rooms = 1000\n\
        queue.duel = { teams = 2, team_size = 1, rating_band = 10, max_wait = '1d' }";
    Recovery::simulated(Config::parse(rules).unwrap().rules)
}

fn folder(disk: impl Disk + 'static) -> Folder {
    Folder::on(disk, SEGMENT_BYTES)
}

impl Desk {
    fn open(data_dir: &Path) -> Result<Self, StoreError> {
        let mut recovery = recovery();
        Ok(Self::of((open(folder(unlocked(data_dir)), &mut recovery)?, recovery)))
    }

    fn of((journal, recovery): (Opened, Recovery)) -> Self {
        Self { rig: Rig::new(recovery, journal.clock), journal }
    }

    fn ask(&mut self, command: Command) -> Body {
        let backend = Arc::new(Caller::new(Role::Backend, "test"));
        self.rig.request(SessionId(NonZeroU64::MIN), 1, &backend, command);
        let mut responses = self.rig.responses.drain(..).map(|(_, response)| response);
        responses.rfind(|response| response.id == 1).unwrap().body.unwrap()
    }

    fn join(&mut self, name: &str, rating: f64) {
        let player = Player { id: name.into(), rating: Some(rating), ..Player::default() };
        let (id, queues, players) = (name.into(), vec!["duel".into()], vec![player]);
        self.ask(Command::Join(Ticket { id, queues, players, ..Ticket::default() }));
    }

    /// Takes a second to leave tickets that were cancelled and finished, named after `round`. Every
    /// tenth round, the match runs on.
    fn play(&mut self, round: u32) {
        let [first, second, quitter] = names(round);
        self.join(&first, 1500.0);
        self.join(&second, 1500.0);
        self.join(&quitter, 9000.0);
        self.ask(Command::Cancel(TicketId { ticket: quitter }));
        self.rig.advance(Time(self.rig.now().0 + 1_000_000));
        let Body::Status(status) = self.ask(Command::Status(TicketId { ticket: first })) else {
            panic!("round {round} has no ticket");
        };
        if !round.is_multiple_of(10) {
            let (match_id, ranks) = (status.r#match.unwrap().id, vec![1, 2]);
            self.ask(Command::ReportResult(MatchResult { match_id, ranks, leavers: Vec::new() }));
        }
    }

    /// Appends what the engine has written, as one frame.
    fn sync(&mut self) {
        let mut batch = Batch::default();
        self.rig.records.drain(..).for_each(|record| batch.push(&record));
        if self.journal.appender.needs_spare(&batch) {
            let spare = self.journal.spares.make().unwrap();
            self.journal.last_complete = self.journal.appender.roll(spare);
        }
        self.journal.appender.append(&mut batch).unwrap();
    }

    fn play_and_sync(&mut self, rounds: std::ops::Range<u32>) {
        for round in rounds {
            self.play(round);
            self.sync();
        }
    }

    fn see(&mut self, tickets: impl IntoIterator<Item = String>) -> Seen {
        let see = |ticket| match self.ask(Command::Status(TicketId { ticket })) {
            Body::Status(status) => match status.r#match {
                Some(game) => format!("{game:?}"),
                None => format!("{} {}", status.state(), status.reason()),
            },
            _ => "unknown".to_owned(),
        };
        tickets.into_iter().map(see).collect()
    }

    fn see_rounds(&mut self, rounds: u32) -> Seen {
        self.see((0..rounds).flat_map(names))
    }
}

fn names(round: u32) -> [String; 3] {
    ["first", "second", "quitter"].map(|name| format!("{name}-{round}"))
}

/// In memory if the system offers that: these tests sync thousands of times.
fn scratch() -> TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

/// A lock could outlive its disk, in a process that another test is starting.
fn unlocked(data_dir: &Path) -> LocalDisk {
    let disk = LocalDisk::unlocked(data_dir);
    fs::create_dir_all(disk.path()).unwrap();
    disk
}

/// The contents of a journal's files, by name.
#[derive(Clone, Debug, PartialEq)]
struct Files(BTreeMap<String, Vec<u8>>);

impl Files {
    fn of(data_dir: &Path) -> Self {
        Self::on(&unlocked(data_dir))
    }

    fn on(disk: &impl Disk) -> Self {
        let read = |name: String| {
            let mut bytes = Vec::new();
            disk.read(&name).unwrap().read_to_end(&mut bytes).unwrap();
            (name, bytes)
        };
        Self(disk.list().unwrap().into_iter().map(read).collect())
    }

    fn size_on(disk: &impl Disk) -> u64 {
        disk.list().unwrap().iter().map(|name| disk.size(name).unwrap()).sum()
    }

    /// In place of all that the disk has.
    fn write_to(&self, disk: &impl Disk) {
        disk.list().unwrap().iter().for_each(|name| disk.remove(name).unwrap());
        for (name, bytes) in &self.0 {
            disk.create(name).unwrap().write_all(bytes).unwrap();
        }
    }

    /// A new data directory that holds them.
    fn lay_out(&self) -> TempDir {
        let data_dir = scratch();
        self.write_to(&unlocked(data_dir.path()));
        data_dir
    }

    fn named(&self, extension: &str) -> Vec<String> {
        self.0.keys().filter(|name| name.ends_with(extension)).cloned().collect()
    }

    fn with(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut files = self.clone();
        change(files.0.get_mut(name).unwrap());
        files
    }
}
