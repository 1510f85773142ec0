//! Applies the log to a shared table, a batch at a time.
//!
//! A batch is written only if the table's mark is where the batch starts, and moves the mark in the
//! same step. So a lost reply, a restart or a deposed node that wakes up applies nothing twice. After
//! any surprise, the saver reads the mark again and goes on from there.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::table::{Dial, Mark, Table, TableError};
use crate::model::Rules;
use crate::players::{Backlog, Follower, Memory, Unsaved, concerns_players};
use crate::store::{Log, StoreError};

/// Profiles in a batch. Valkey serves nobody else, the journal included, while it writes them.
pub(super) const BATCH: usize = 1000;
/// Records read from the log for one batch, however few concern players.
const STRIDE: u64 = 200_000;
/// How long results gather. Other groups see one this much after its own does.
const GATHER: Duration = Duration::from_millis(20);
/// How often the mark moves when no record concerns players. A successor reads the log from there.
const ADVANCE: Duration = Duration::from_millis(200);
/// It outlasts the locks of a node that stopped in mid-transaction.
pub(super) const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const REDIAL: Duration = Duration::from_millis(200);
/// Profiles that the backlog may hold: seven seconds of results at full load.
const CAPACITY: usize = 200_000;

/// What the saver shares with the thread that answers queries.
pub(super) struct Progress {
    pub backlog: Mutex<Backlog>,
    pub rules: Arc<Rules>,
    /// The table's mark, when the saver last saw it, or a reader saw that it had gone back.
    pub saved: Arc<AtomicU64>,
    pub stopping: AtomicBool,
}

pub(super) struct Saver {
    progress: Arc<Progress>,
    log: Log,
    /// Nothing, while it is in doubt.
    mark: Option<Mark>,
    /// The furthest that this node or one before it can have put the mark.
    claimed: u64,
    /// It shrinks when a batch meets another group's, so that some batch always gets through.
    batch: usize,
    written: Instant,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Setback {
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Log(#[from] StoreError),
    #[error("an import into the player store was cut short: run `muster import` again")]
    Importing,
    #[error(
        "the player store has never followed this journal, whose first records are gone: run \
         `muster import`, or check the `postgres` setting"
    )]
    Stranger,
}

impl Progress {
    /// For a log that ends at `end`.
    pub fn new(rules: Arc<Rules>, end: u64) -> Arc<Self> {
        let backlog = Mutex::new(Backlog::new(end, CAPACITY));
        Arc::new(Self { backlog, rules, saved: Arc::default(), stopping: AtomicBool::new(false) })
    }

    /// Profiles that reflect the log before `position`, with those of `records` that come later.
    pub fn follow(
        &self,
        profiles: Memory,
        position: u64,
        records: &[Arc<Unsaved>],
    ) -> Follower<Memory> {
        let mut follower = Follower::new(profiles, position, Arc::clone(&self.rules));
        records.iter().for_each(|unsaved| follower.note(unsaved.position, unsaved.record.clone()));
        follower
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Acquire)
    }
}

/// `players` and those of `records`, each once. Writers that lock rows in one order never deadlock.
pub(super) fn roll<'a>(mut players: Vec<&'a str>, records: &'a [Arc<Unsaved>]) -> Vec<&'a str> {
    players.extend(records.iter().flat_map(|unsaved| &unsaved.players).map(String::as_str));
    players.sort_unstable();
    players.dedup();
    players
}

impl Saver {
    pub fn new(progress: Arc<Progress>, log: Log) -> Self {
        let claimed = progress.backlog.lock().span().end;
        Self { progress, log, mark: None, claimed, batch: BATCH, written: Instant::now() }
    }

    /// Saves until the node stops, through any outage. It fails only if the table is beyond the log.
    pub fn run(mut self, dial: &Dial) -> Result<(), StoreError> {
        let mut complaint = None;
        while !self.progress.is_stopping() {
            let outcome = dial(WRITE_TIMEOUT).map_err(Setback::from).and_then(|mut table| {
                loop {
                    let last = self.progress.is_stopping();
                    while self.save(&mut *table, last)? {}
                    if complaint.take().is_some() {
                        tracing::info!("results are being saved again");
                    }
                    if last {
                        return Ok(());
                    }
                    std::thread::park_timeout(GATHER);
                }
            });
            match outcome {
                Ok(()) => break,
                Err(Setback::Log(ahead @ StoreError::Ahead { .. })) => return Err(ahead),
                Err(setback) => {
                    let error = setback.to_string();
                    if complaint.as_ref() != Some(&error) {
                        tracing::error!(
                            error,
                            "results wait in the journal, and are not being saved"
                        );
                    }
                    (complaint, self.mark) = (Some(error), None);
                    std::thread::park_timeout(REDIAL);
                }
            }
        }
        Ok(())
    }

    /// Saves one batch, and returns whether another is ready. `hurry` moves the mark however little.
    pub fn save(&mut self, table: &mut dyn Table, hurry: bool) -> Result<bool, Setback> {
        let mark = match self.mark {
            Some(mark) if mark.position() == Some(self.progress.saved.load(Ordering::Acquire)) => {
                mark
            }
            _ => self.find_mark(table)?,
        };
        let from = mark.position().ok_or(Setback::Importing)?;
        let (span, held) = {
            let backlog = self.progress.backlog.lock();
            (backlog.span(), (backlog.span().start <= from).then(|| backlog.oldest(self.batch)))
        };
        let due = hurry || held.is_none() || self.written.elapsed() >= ADVANCE;
        let (records, to) = match held {
            Some(held) => held,
            None => self.reread(mark, from..span.start.min(from + STRIDE))?,
        };
        if to == from || (records.is_empty() && !due) {
            return Ok(false);
        }

        self.claimed = self.claimed.max(to);
        let mut in_step = false;
        let written = table.update(&roll(Vec::new(), &records), &mut |page| {
            in_step = page.mark == mark;
            if in_step {
                let profiles = std::mem::take(&mut page.profiles);
                let mut follower = self.progress.follow(profiles, from, &records);
                let Ok(()) = follower.catch_up();
                (page.profiles, page.mark) = (follower.shelf, Mark::At(to));
            }
        })?;
        if written && in_step {
            (self.batch, self.written) = (BATCH.min(self.batch * 2), Instant::now());
            self.reach(Mark::At(to), to);
            Ok(to < span.end)
        } else {
            (self.batch, self.mark) = (self.batch.div_ceil(2), None);
            Ok(true)
        }
    }

    fn find_mark(&mut self, table: &mut dyn Table) -> Result<Mark, Setback> {
        let mark = table.read(&[])?.mark;
        let position = mark.position().ok_or(Setback::Importing)?;
        let end = self.progress.backlog.lock().span().end;
        if position > end {
            return Err(StoreError::Ahead { position, end }.into());
        }
        if position > self.claimed {
            let skipped = self.claimed..position;
            tracing::error!(?skipped, "the journal was rewound, and these records count as saved");
            self.claimed = position;
        }
        self.reach(mark, position);
        Ok(mark)
    }

    fn reach(&mut self, mark: Mark, position: u64) {
        self.mark = Some(mark);
        self.progress.saved.store(position, Ordering::Release);
        self.progress.backlog.lock().forget_before(position);
    }

    /// A batch of records that the backlog no longer has, or never had.
    fn reread(
        &mut self,
        mark: Mark,
        positions: std::ops::Range<u64>,
    ) -> Result<(Vec<Arc<Unsaved>>, u64), Setback> {
        let (mut records, mut weight) = (Vec::new(), 0);
        let reached = self.log.read(positions.clone(), |position, record| {
            if weight >= self.batch {
                return Ok(ControlFlow::Break(()));
            }
            if concerns_players(&record) {
                let unsaved = Unsaved::new(position, record);
                weight += unsaved.weight();
                records.push(unsaved);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        match reached {
            Some(reached) => Ok((records, reached)),
            None if mark == Mark::Absent => Err(Setback::Stranger),
            None => {
                // With no segment, all that the log has is in the backlog.
                let held = self.progress.backlog.lock().span().start;
                let lost = positions.start
                    ..self.log.oldest()?.unwrap_or(held).clamp(positions.start, held);
                tracing::error!(
                    ?lost,
                    "the player store went back further than the journal reaches"
                );
                Ok((records, lost.end))
            }
        }
    }
}
