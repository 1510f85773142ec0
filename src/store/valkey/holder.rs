//! The active node's side of the lease: it sends the steps, and keeps sending while Valkey is away.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use redis::{Connection, FromRedisValue, Pipeline, RedisResult, Script};

use super::Group;
use super::group::text_of;
use crate::engine::Holds;
use crate::model::Key;
use crate::store::{Chain, Ended, Head, Heard, Reply, Step, Term};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("step.lua")));

/// The steps kept to repair a rewound log: about six seconds' worth at 20,000 joins a second.
const REPAIRABLE_BYTES: usize = 64 << 20;
/// What a step with no data takes to keep.
const STEP_BYTES: usize = 256;
const STEPS_PER_LEASE: u32 = 5;
const RETRY: Duration = Duration::from_millis(50);

pub struct Holder {
    pub group: Arc<Group>,
    pub term: Arc<Term>,
    /// Of the group.
    number: u64,
    pub epoch: u64,
    tenure: u64,
    sender: Mutex<Sender>,
    /// The serial of the last step that was acknowledged.
    serial: AtomicU64,
    /// How many times it has found the log rewound.
    pub rewinds: AtomicU64,
    gives_up: AtomicBool,
    ended: OnceLock<Ended>,
}

struct Sender {
    chain: Chain<Change>,
    connection: Option<Connection>,
    last_step: Instant,
}

/// The arguments of `step.lua` that differ from one step to the next.
#[derive(Default)]
pub(super) struct Change {
    pub action: &'static str,
    pub name: String,
    pub argument: String,
    pub data: Vec<u8>,
    pub taken: Vec<u8>,
    pub freed: Vec<u8>,
}

impl Holder {
    /// Takes the lease if the head is still `found`, and keeps it until it ends or is dropped.
    pub fn take_over(group: &Arc<Group>, found: Head) -> io::Result<Option<Arc<Self>>> {
        let (lease, asked) = (group.settings.lease, Instant::now());
        let change = Change { action: "take over", ..Change::default() };
        let chain = Chain::take_over(found, rand::random(), lease, change, REPAIRABLE_BYTES);
        let Head { epoch, tenure, .. } = chain.head();
        let holder = Arc::new(Self {
            number: group.number().map_err(io::Error::other)?,
            group: Arc::clone(group),
            term: Arc::new(Term::until(asked + lease)),
            epoch,
            tenure,
            sender: Mutex::new(Sender { chain, connection: None, last_step: asked }),
            serial: AtomicU64::new(0),
            rewinds: AtomicU64::new(0),
            gives_up: AtomicBool::new(false),
            ended: OnceLock::new(),
        });
        let mut sender = holder.sender.lock();
        let reply = holder.send(&mut sender).map_err(io::Error::other)?;
        if reply.head != sender.chain.head() || sender.chain.hear(reply).is_err() {
            // It may have been reading from a primary that the sentinels have replaced.
            group.reconnect();
            return Ok(None);
        }
        drop(sender);
        holder.every(lease / STEPS_PER_LEASE / 2, "lease", Self::renew)?;
        if group.address.has_sentinels() {
            let mut primary = None;
            holder
                .every(lease / 2, "sentinels", move |holder| holder.follow_primary(&mut primary))?;
        }
        Ok(Some(holder))
    }

    pub fn ended(&self) -> Option<Ended> {
        self.ended.get().copied()
    }

    /// Has whoever waits for Valkey fail instead.
    pub fn give_up(&self) {
        self.gives_up.store(true, Ordering::Relaxed);
    }

    /// Lets a standby take over at once. If Valkey is away, the lease runs out instead.
    pub fn hand_over(&self) {
        self.give_up();
        let mut sender = self.sender.lock();
        self.step(&mut sender, Change::default(), |head| head.lease_ms = 0).ok();
        self.end(Ended::Stopping);
    }

    /// The end of the log, as far as this node has tried to write it.
    pub fn position(&self) -> u64 {
        self.sender.lock().chain.head().position
    }

    /// The players that other groups have taken from this one.
    pub fn lost_players(&self) -> io::Result<BTreeSet<Key>> {
        let (lost,): (Vec<_>,) = self.read(redis::pipe().smembers(self.group.key("lost")))?;
        Ok(players(&lost).collect())
    }

    /// Counts it, and puts back what is kept beside the log.
    pub fn note_rewind(&self) {
        self.rewinds.fetch_add(1, Ordering::Relaxed);
        if let Err(error) = self.group.offer_again() {
            tracing::warn!(%error, "cannot put the cluster's secret and certificate back");
        }
    }

    /// An id that no other file has had.
    pub(super) fn new_file(&self) -> String {
        format!("{}-{:x}", self.epoch, rand::random::<u64>())
    }

    /// Makes a change, with which the log ends at `position` if one is given. If other groups hold
    /// any of its players, it changes nothing and returns those.
    pub(super) fn change(&self, change: Change, position: Option<u64>) -> io::Result<Vec<Key>> {
        let mut sender = self.sender.lock();
        let done = self
            .step(&mut sender, change, |head| head.position = position.unwrap_or(head.position));
        // A checkpoint's next write must not overtake a commit that waits.
        MutexGuard::unlock_fair(sender);
        done.map_err(io::Error::other)
    }

    /// Reads from a server that has every acknowledged step, waiting for one if need be.
    pub(super) fn read<T: FromRedisValue>(&self, commands: &Pipeline) -> io::Result<T> {
        loop {
            let serial = self.serial.load(Ordering::Acquire);
            match self.group.read(commands) {
                Ok((head, reply)) if head.tenure == self.tenure && head.serial >= serial => {
                    return Ok(reply);
                }
                _ => self.group.reconnect(),
            }
            self.pause().map_err(io::Error::other)?;
        }
    }

    fn step(
        &self,
        sender: &mut Sender,
        change: Change,
        alter: impl FnOnce(&mut Head),
    ) -> Result<Vec<Key>, Ended> {
        self.ended().map_or(Ok(()), Err)?;
        let (mut after, began) = (sender.chain.head(), Instant::now());
        alter(&mut after);
        let size = STEP_BYTES + change.data.len() + change.taken.len() + change.freed.len();
        sender.chain.push(change, size, after);
        let busy = self.deliver(sender).map_err(|ended| self.end(ended))?;
        if busy.is_empty() {
            self.serial.store(sender.chain.head().serial, Ordering::Release);
            self.term.extend(began + after.lease());
            sender.last_step = began;
        }
        Ok(busy)
    }

    /// Sends until Valkey has every step, or refuses the newest for its players.
    fn deliver(&self, sender: &mut Sender) -> Result<Vec<Key>, Ended> {
        let mut away = false;
        while sender.chain.next().is_some() {
            let reply = match self.send(sender) {
                Ok(reply) => reply,
                Err(error) => {
                    if !std::mem::replace(&mut away, true) {
                        tracing::warn!(%error, "cannot write to {}, and keeps trying", self.group.address);
                    }
                    sender.chain.hear_nothing();
                    self.pause()?;
                    continue;
                }
            };
            let (found, written) = (reply.head.position, sender.chain.head().position);
            match sender.chain.hear(reply)? {
                Heard::Progress => {}
                Heard::Barred(players) => return Ok(players),
                Heard::Rewound { steps } => {
                    tracing::error!(
                        found,
                        written,
                        steps,
                        "the log in Valkey was rewound, and is being repaired"
                    );
                    self.note_rewind();
                }
            }
        }
        if away {
            tracing::info!("writes to {} again", self.group.address);
        }
        Ok(Vec::new())
    }

    fn send(&self, Sender { chain, connection, .. }: &mut Sender) -> RedisResult<Reply> {
        let Step { before, after, change, acknowledged, .. } = chain.next().expect("one is due");
        let settings = &self.group.settings;
        let mut call = SCRIPT.arg((text_of(before), text_of(after)));
        call.arg((change.action, &change.name, &change.argument));
        call.arg(&change.data).arg(&change.taken).arg(&change.freed).arg(acknowledged);
        call.arg((&settings.group, self.number, settings.release_after.as_millis() as u64));
        // A connection that has failed may yet deliver a stale reply, so it is not used again.
        let mut open = connection.take().map_or_else(|| self.group.address.connect(), Ok)?;
        let (head, raided, busy): (_, _, Vec<_>) = call.invoke(&mut open)?;
        *connection = Some(open);
        Ok(Reply { head, raided, busy: players(&busy).collect() })
    }

    /// Before another try.
    fn pause(&self) -> Result<(), Ended> {
        let given_up = self.gives_up.load(Ordering::Relaxed).then_some(Ended::Stopping);
        self.ended().or(given_up).map_or(Ok(()), Err)?;
        thread::sleep(RETRY);
        Ok(())
    }

    fn end(&self, why: Ended) -> Ended {
        self.term.end();
        *self.ended.get_or_init(|| why)
    }

    /// Takes an empty step if nothing else has taken one lately.
    fn renew(&self) {
        let mut sender = self.sender.lock();
        if sender.last_step.elapsed() >= self.group.settings.lease / STEPS_PER_LEASE / 2 {
            self.step(&mut sender, Change::default(), |_| ()).ok();
        }
    }

    /// A primary that the sentinels have replaced takes writes until they tell it so.
    fn follow_primary(&self, known: &mut Option<String>) {
        if let Ok(primary) = self.group.address.primary().map(|primary| primary.to_string())
            && known.replace(primary.clone()) != Some(primary)
        {
            self.sender.lock().connection = None;
        }
    }

    /// Repeats a chore on a thread of its own, for as long as the tenure lasts.
    fn every(
        self: &Arc<Self>,
        interval: Duration,
        name: &str,
        mut chore: impl FnMut(&Self) + Send + 'static,
    ) -> io::Result<()> {
        let holder: Weak<Self> = Arc::downgrade(self);
        let repeat = move || {
            while holder
                .upgrade()
                .filter(|holder| holder.ended().is_none())
                .map(|holder| chore(&holder))
                .is_some()
            {
                thread::sleep(interval);
            }
        };
        thread::Builder::new().name(name.into()).spawn(repeat).map(drop)
    }
}

impl Change {
    pub fn with(self, Holds { taken, freed }: &Holds) -> Self {
        let taken = taken.iter().flat_map(|hold| hold.player.to_bytes()).collect();
        Self { taken, freed: freed.iter().flat_map(|player| player.to_bytes()).collect(), ..self }
    }
}

fn players(digests: &[Vec<u8>]) -> impl Iterator<Item = Key> {
    digests.iter().filter_map(|digest| digest[..].try_into().ok()).map(Key::from_bytes)
}
