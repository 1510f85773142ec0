//! A node's side of a shared player store: it answers queries, and never waits long for the table.
//!
//! A batch of queries costs one read. When the table cannot be read in time, or lacks records that
//! the backlog has forgotten, the store is *down*: tickets that bring their ratings are admitted,
//! and other queries are refused at once, while another thread connects again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::saver::{Progress, REDIAL, Saver, Setback, roll};
use super::table::{Dial, Mark, Table, TableError};
use crate::model::Rules;
use crate::players::{About, Answer, Follower, Memory, Query, Unsaved};
use crate::store::{Log, StoreError};
use crate::wire::Code;
use crate::wire::journal::Record;

/// Queries in one read, so that a pile of them does not make a healthy table seem slow.
const QUERIES: usize = 1000;
/// Unsaved changes that one read may depend on.
const MAX_BEARING: usize = 20_000;
/// With this many profiles in the backlog, a join is about a second ahead of the table.
const BEHIND: usize = 20_000;
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How often a query that waits for the saver looks again.
const GLANCE: Duration = Duration::from_millis(2);
/// How long a stop waits for the last results to be saved. The journal has them in any case.
const FAREWELL: Duration = Duration::from_millis(200);

pub(super) struct Shared {
    progress: Arc<Progress>,
    dial: Dial,
    timeout: Duration,
    reader: Reader,
    down: bool,
    saver: Thread,
    saver_ended: Receiver<Result<(), StoreError>>,
}

enum Reader {
    Ready(Box<dyn Table>),
    Dialling(Receiver<Box<dyn Table>>),
}

impl Shared {
    /// Waits at most `patience` to learn the table's mark. It works without, once the table is back.
    pub fn open(
        dial: Dial,
        rules: Arc<Rules>,
        log: Log,
        end: u64,
        (timeout, patience): (Duration, Duration),
    ) -> anyhow::Result<Self> {
        let (sender, first) = mpsc::channel();
        let once = Arc::clone(&dial);
        spawn("player-dial", move || sender.send(probe(&once, timeout)).ok());
        let first = first.recv_timeout(patience).ok();
        let down = matches!(first, Some(Err(_)));
        let (table, mark) = first.and_then(Result::ok).unzip();
        let position = mark.map_or(Some(0), Mark::position).ok_or(Setback::Importing)?;
        if mark == Some(Mark::Absent) && log.oldest()?.unwrap_or(end) > 0 {
            return Err(Setback::Stranger.into());
        }

        if position > end {
            tracing::warn!(
                position,
                end,
                "the journal was rewound, and the player store is ahead of it"
            );
        }

        let progress = Progress::new(rules, end.max(position));
        let (saver, again) = (Saver::new(Arc::clone(&progress), log), Arc::clone(&dial));
        let (sender, saver_ended) = mpsc::channel();
        let saver = spawn("player-save", move || sender.send(saver.run(&again)).ok());
        let reader = table.map_or_else(|| redial(&dial, timeout, &progress), Reader::Ready);
        Ok(Self { progress, dial, timeout, reader, down, saver, saver_ended })
    }

    pub fn position(&self) -> u64 {
        self.progress.backlog.lock().span().end
    }

    pub fn saved(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.progress.saved)
    }

    pub fn is_down(&self) -> bool {
        self.down
    }

    pub fn is_behind(&self) -> bool {
        self.progress.backlog.lock().weight() > BEHIND
    }

    pub fn note(&mut self, records: impl Iterator<Item = (u64, Record)>, end: u64) {
        for (position, record) in records {
            let unsaved = Unsaved::new(position, record);
            self.progress.backlog.lock().push(unsaved);
        }
        self.progress.backlog.lock().skip_to(end);
    }

    /// Passes on the saver's failure, and notices the end of an outage when nobody is asking.
    pub fn work(&mut self) -> Result<(), StoreError> {
        if self.down {
            self.look_up(&[]);
        }
        self.saver_ended.try_recv().unwrap_or(Ok(()))
    }

    pub fn answer(&mut self, queries: Vec<Query>, answers: &mut Vec<Answer>) {
        let mut queries = queries.into_iter();
        while let batch = queries.by_ref().take(QUERIES).collect::<Vec<_>>()
            && !batch.is_empty()
        {
            let players: Vec<_> = batch.iter().flat_map(Query::players).collect();
            let (mut follower, whole) = self.look_up(&players);
            answers.extend(batch.into_iter().map(|query| {
                if whole || matches!(&query.about, About::Ticket(ticket) if !ticket.needs_ratings())
                {
                    let Ok(answer) = follower.answer(query);
                    answer
                } else {
                    let problem = Code::Unavailable.because("the player store is down or behind");
                    Answer::Refused(problem.retry_after(RETRY_AFTER))
                }
            }));
        }
    }

    /// What is known of these players, and whether that is all. If not, it is what the backlog
    /// holds, which keeps those who were penalised during an outage locked out.
    fn look_up(&mut self, players: &[&str]) -> (Follower<Memory>, bool) {
        let deadline = Instant::now() + if self.down { Duration::ZERO } else { self.timeout };
        loop {
            let (start, records) = {
                let backlog = self.progress.backlog.lock();
                (backlog.span().start, backlog.bearing_on(players, MAX_BEARING))
            };
            if let Some(records) = &records
                && self.progress.saved.load(Ordering::Acquire) >= start
                && let Some((profiles, position)) = self.read(&roll(players.to_vec(), records))
            {
                if position < start {
                    self.progress.saved.store(position, Ordering::Release);
                    continue;
                }
                if std::mem::take(&mut self.down) {
                    tracing::info!("the player store answers again");
                }
                return (self.progress.follow(profiles, position, records), true);
            }
            if Instant::now() >= deadline || self.progress.is_stopping() {
                if !std::mem::replace(&mut self.down, true) {
                    tracing::error!(
                        "the player store is down or behind: only tickets with ratings may join"
                    );
                }
                return (
                    self.progress.follow(Memory::new(), 0, &records.unwrap_or_default()),
                    false,
                );
            }
            std::thread::sleep(GLANCE);
        }
    }

    fn read(&mut self, players: &[&str]) -> Option<(Memory, u64)> {
        if let Reader::Dialling(connected) = &self.reader {
            self.reader = Reader::Ready(connected.try_recv().ok()?);
        }
        let Reader::Ready(table) = &mut self.reader else { return None };
        match table.read(players) {
            Ok(page) => Some((page.profiles, page.mark.position()?)),
            Err(error) => {
                tracing::warn!(%error, "cannot read players");
                self.reader = redial(&self.dial, self.timeout, &self.progress);
                None
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.progress.stopping.store(true, Ordering::Release);
        self.saver.unpark();
        if let Err(RecvTimeoutError::Timeout) = self.saver_ended.recv_timeout(FAREWELL) {
            tracing::warn!("the last results are saved from the journal at the next start");
        }
    }
}

/// A connection that has shown that it can read.
fn probe(dial: &Dial, timeout: Duration) -> Result<(Box<dyn Table>, Mark), TableError> {
    let mut table = dial(timeout)?;
    let mark = table.read(&[])?.mark;
    Ok((table, mark))
}

fn redial(dial: &Dial, timeout: Duration, progress: &Arc<Progress>) -> Reader {
    let (dial, progress, (sender, connected)) =
        (Arc::clone(dial), Arc::clone(progress), mpsc::channel());
    spawn("player-dial", move || {
        while !progress.is_stopping() {
            match probe(&dial, timeout) {
                Ok((table, _)) => return sender.send(table).ok(),
                Err(_) => std::thread::sleep(REDIAL),
            }
        }
        None
    });
    Reader::Dialling(connected)
}

/// Nobody joins these threads, since a stop must not wait for a database that hangs.
fn spawn(name: &str, run: impl FnOnce() -> Option<()> + Send + 'static) -> Thread {
    let thread = std::thread::Builder::new().name(name.into()).spawn(run);
    thread.expect("the system has room for a thread").thread().clone()
}
