//! The journal on real files, with small segments, fed by the real engine.

mod checkpoints;
mod damage;
mod lease;

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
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

impl Desk {
    fn open(data_dir: &Path) -> Result<Self, StoreError> {
        Self::on(LocalDisk::lock(data_dir)?)
    }

    fn on(disk: impl Disk + 'static) -> Result<Self, StoreError> {
        let rules = "server.rooms = 1000\n\
            queue.duel = { teams = 2, team_size = 1, rating_band = 10, max_wait = '1d' }";
        let mut recovery = Recovery::simulated(Config::parse(rules).unwrap().rules);
        let journal = open(Folder::on(disk, SEGMENT_BYTES), &mut recovery)?;
        Ok(Self { rig: Rig::new(recovery, journal.clock), journal })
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

/// The contents of a journal's files, by name.
#[derive(Clone, Debug, PartialEq)]
struct Files(BTreeMap<String, Vec<u8>>);

impl Files {
    fn of(data_dir: &Path) -> Self {
        let paths = fs::read_dir(data_dir.join("journal")).unwrap().map(|e| e.unwrap().path());
        let read = |path: PathBuf| {
            (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(path).unwrap())
        };
        Self(paths.map(read).collect())
    }

    /// A new data directory that holds them.
    fn lay_out(&self) -> TempDir {
        let data_dir = scratch();
        let journal = data_dir.path().join("journal");
        fs::create_dir(&journal).unwrap();
        self.0.iter().for_each(|(name, bytes)| fs::write(journal.join(name), bytes).unwrap());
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
