//! What the threads of a node share.

use std::io;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use mio::Poll;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use super::events::Readers;
use super::journal::Submissions;
use super::mailbox::Mailbox;
use super::matching::Rounds;
use super::players::Desk;
use super::{Clock, Worker};
use crate::engine::{Directory, Input, Order, Service};
use crate::matcher::Proposal;
use crate::model::{Caller, Rules, SessionId, ShardId, Time};
use crate::store::valkey::Holder;
use crate::wire::{Body, Command, Response};

/// The low bits of a session id, which name its worker.
const WORKER_BITS: u32 = 16;
/// The serial number of the session that stands for all of a worker's one-off calls.
const CALLS: u64 = 1;

pub struct Hub {
    rules: ArcSwap<Rules>,
    pub(super) service: Mutex<Service>,
    pub directory: Arc<Directory>,
    pub clock: Clock,
    /// Absent on a node that is in no cluster.
    pub holder: Option<Arc<Holder>>,
    pub(super) mailboxes: Vec<Mailbox<Mail>>,
    pub(super) journal: Submissions,
    pub(super) rounds: Rounds,
    pub(super) orders: mpsc::UnboundedSender<(ShardId, Order)>,
    pub(super) players: Desk,
    pub(super) readers: Readers,
    /// The position before which the log is durable.
    pub(super) durable: AtomicU64,
    /// Those refused, and those applied.
    pub(super) reloads: [AtomicU64; 2],
    /// The position before which Kafka has every event, if there is a Kafka.
    pub(super) published: OnceLock<AtomicU64>,
    last_session: AtomicU64,
    stopping: watch::Sender<bool>,
}

pub(super) enum Mail {
    Input(ShardId, Input),
    /// For all of this worker's shards at once.
    Reload(Arc<Rules>),
    Wind(Service),
    Proposals(ShardId, Vec<Proposal>),
    /// For a session of this worker.
    Response(SessionId, Response),
    /// A request from a door that has no session.
    Call(Arc<Caller>, Command, oneshot::Sender<Body>),
    Visit(Box<dyn FnOnce(&Worker) + Send>),
}

#[derive(Debug, thiserror::Error)]
#[error("the node is stopping")]
pub struct Stopped;

impl Hub {
    /// Each of `polls` belongs to one worker. `orders` goes to the outside provisioner. The log goes
    /// on from `time` and `position`.
    pub fn new(
        rules: Arc<Rules>,
        directory: Arc<Directory>,
        (time, position): (Time, u64),
        holder: Option<Arc<Holder>>,
        polls: &[&Poll],
        orders: mpsc::UnboundedSender<(ShardId, Order)>,
    ) -> io::Result<Self> {
        Ok(Self {
            mailboxes: polls.iter().copied().map(Mailbox::new).collect::<io::Result<_>>()?,
            journal: Submissions::default(),
            rounds: Rounds::default(),
            orders,
            players: Desk::default(),
            readers: Readers::default(),
            durable: AtomicU64::new(position),
            reloads: Default::default(),
            published: OnceLock::new(),
            last_session: AtomicU64::new(CALLS),
            stopping: watch::Sender::new(false),
            rules: ArcSwap::new(rules),
            service: Mutex::new(Service::Open),
            directory,
            clock: Clock::resume(time, holder.as_ref().map(|holder| Arc::clone(&holder.term))),
            holder,
        })
    }

    /// The rules in force. A reload replaces them, and may add shards, but renumbers none.
    pub fn rules(&self) -> Arc<Rules> {
        self.rules.load_full()
    }

    /// `rules` must be the [`Rules::successor`] of those in force.
    pub fn reload(&self, rules: Arc<Rules>) {
        self.rules.store(Arc::clone(&rules));
        self.mailboxes.iter().for_each(|mailbox| mailbox.post([Mail::Reload(Arc::clone(&rules))]));
    }

    pub fn count_reload(&self, applied: bool) {
        self.reloads[usize::from(applied)].fetch_add(1, Ordering::Relaxed);
    }

    /// Shards are dealt to workers in turn.
    pub fn worker_of(&self, shard: ShardId) -> usize {
        shard.index() % self.mailboxes.len()
    }

    pub(super) fn worker_of_session(session: SessionId) -> usize {
        (session.0.get() & ((1 << WORKER_BITS) - 1)) as usize
    }

    pub(super) fn new_session(&self, worker: usize) -> SessionId {
        session(self.last_session.fetch_add(1, Ordering::Relaxed) + 1, worker)
    }

    pub(super) fn calls_session(worker: usize) -> SessionId {
        session(CALLS, worker)
    }

    pub fn post(&self, shard: ShardId, input: Input) {
        self.mailboxes[self.worker_of(shard)].post([Mail::Input(shard, input)]);
    }

    /// Empties each worker's outbox into its mailbox.
    pub(super) fn post_all(&self, outboxes: &mut [Vec<Mail>]) {
        for (outbox, mailbox) in outboxes.iter_mut().zip(&self.mailboxes) {
            if !outbox.is_empty() {
                mailbox.post(outbox.drain(..));
            }
        }
    }

    /// Runs one command, from any thread.
    pub async fn call(&self, caller: Arc<Caller>, command: Command) -> Result<Body, Stopped> {
        let (reply, answer) = oneshot::channel();
        self.mailboxes[0].post([Mail::Call(caller, command, reply)]);
        self.unless_stopped(answer).await
    }

    /// Starts several commands in one pass. Their answers come in the same order.
    pub async fn call_all(
        &self,
        caller: &Arc<Caller>,
        commands: Vec<Command>,
    ) -> Result<Vec<Body>, Stopped> {
        let (mail, answers): (Vec<_>, Vec<_>) = commands
            .into_iter()
            .map(|command| {
                let (reply, answer) = oneshot::channel();
                (Mail::Call(Arc::clone(caller), command, reply), answer)
            })
            .unzip();
        self.mailboxes[0].post(mail);
        // The last is usually answered last, so waiting for it first takes one wake-up.
        let mut bodies = Vec::with_capacity(answers.len());
        for answer in answers.into_iter().rev() {
            bodies.push(self.unless_stopped(answer).await?);
        }
        bodies.reverse();
        Ok(bodies)
    }

    /// Has a worker make a pass.
    pub fn wake(&self, worker: usize) {
        self.mailboxes[worker].post([Mail::Visit(Box::new(|_| ()))]);
    }

    /// Runs `look` on each worker's own thread, between its passes.
    pub async fn visit<T: Send + 'static>(
        &self,
        look: fn(&Worker) -> T,
    ) -> Result<Vec<T>, Stopped> {
        let mut seen = Vec::new();
        for mailbox in &self.mailboxes {
            let (reply, answer) = oneshot::channel();
            mailbox.post([Mail::Visit(Box::new(move |worker| drop(reply.send(look(worker)))))]);
            seen.push(self.unless_stopped(answer).await?);
        }
        Ok(seen)
    }

    /// Whether every worker answers, and no shard has long been waiting for the matcher or disk.
    pub async fn is_healthy(&self) -> bool {
        const PATIENCE: Duration = Duration::from_secs(5);
        let stalls = tokio::time::timeout(PATIENCE, self.visit(Worker::stalled_for)).await;
        matches!(stalls, Ok(Ok(stalls)) if stalls.iter().all(|&stall| stall < PATIENCE))
    }

    /// Asks every thread to end.
    pub fn stop(&self) {
        self.stopping.send_replace(true);
        self.holder.as_deref().inspect(|holder| holder.give_up());
        (0..self.mailboxes.len()).for_each(|worker| self.wake(worker));
        self.journal.interrupt();
        self.rounds.interrupt();
        self.players.interrupt();
        self.readers.interrupt();
    }

    pub fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    pub async fn stopped(&self) {
        self.stopping.subscribe().wait_for(|&stopping| stopping).await.ok();
    }

    async fn unless_stopped<T>(&self, answer: oneshot::Receiver<T>) -> Result<T, Stopped> {
        tokio::select! {
            biased;
            answer = answer => answer.map_err(|_| Stopped),
            () = self.stopped() => Err(Stopped),
        }
    }
}

fn session(serial: u64, worker: usize) -> SessionId {
    SessionId(NonZeroU64::new(serial << WORKER_BITS | worker as u64).expect("serials start at 1"))
}
