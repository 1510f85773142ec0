//! The WebSocket door of one worker.
//!
//! The HTTP thread does the handshakes, and hands each connection over through the [`Gate`]. From
//! then on the worker drives it from its own pass, as it does QUIC: no task, lock or channel lies
//! between a socket and its shard.

mod buffers;
mod gate;
mod link;
mod transport;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use mio::{Events, Interest, Poll, Registry, Token};
use slab::Slab;
use tungstenite::protocol::frame::coding::CloseCode;

use buffers::Buffers;
use gate::Arrival;
pub use gate::Gate;

use super::Reception;
use super::session::{HELLO_DEADLINE, SILENCE};
use crate::model::{SessionId, limits};
use crate::runtime::Worker;
use crate::wire::Response;
use link::Link;

/// The poll's lower tokens are the shards' UDP sockets.
const FIRST_TOKEN: usize = limits::SHARDS;
/// A connection that has been quiet for this long is pinged. A client's own heartbeats come sooner.
const PING_AFTER: Duration = Duration::from_secs(7);
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

pub struct Door {
    reception: Arc<Reception>,
    registry: Registry,
    arrivals: Receiver<Arrival>,
    links: Slab<Slot>,
    sessions: HashMap<SessionId, usize>,
    /// The links that something has happened to since they last sent.
    touched: Vec<usize>,
    buffers: Buffers,
    next_review: Instant,
}

/// A link, beside what is read of every link each second.
struct Slot {
    link: Box<Link>,
    touched: bool,
    /// It has yet to show a token, or has been pinged. Either way it needs no ping.
    owes_answer: bool,
    /// When it is closed, unless it is heard from.
    expires: Instant,
}

impl Door {
    /// Opens a door on `gate`. The doors must be opened in the order of their workers.
    pub fn new(gate: &mut Gate, poll: &Poll, reception: Arc<Reception>) -> io::Result<Self> {
        Ok(Self {
            reception,
            registry: poll.registry().try_clone()?,
            arrivals: gate.add_worker(),
            links: Slab::new(),
            sessions: HashMap::default(),
            touched: Vec::new(),
            buffers: Buffers::default(),
            next_review: Instant::now(),
        })
    }

    /// How long the door can go without a pass, if nothing comes. None if it has work in hand.
    pub fn patience(&self) -> Option<Duration> {
        self.touched.is_empty().then(|| self.next_review.saturating_duration_since(Instant::now()))
    }

    /// Takes in new connections, reads the sockets, and gives the worker the requests that came.
    pub fn receive(&mut self, events: &Events, worker: &mut Worker, now: Instant) {
        for event in events {
            let key = event.token().0.wrapping_sub(FIRST_TOKEN);
            if self.links.contains(key) {
                self.touch(key).socket().note(event);
            }
        }
        while let Ok(arrival) = self.arrivals.try_recv() {
            self.admit(Link::new(arrival, worker.new_session()), now);
        }
        for &key in &self.touched {
            let slot = &mut self.links[key];
            let bytes = slot.link.read(&self.reception, worker);
            if bytes > 0 && slot.link.session.role().is_some() {
                (slot.owes_answer, slot.expires) = (false, now + SILENCE);
                worker.count_packets(1);
            }
        }
        if now >= self.next_review {
            self.review(now);
        }
    }

    /// Takes a response, if its session is here.
    pub fn deliver(&mut self, session: SessionId, response: &Response) {
        if let Some(&key) = self.sessions.get(&session) {
            self.touch(key);
            let session = &mut self.links[key].link.session;
            self.buffers.lend(&mut session.outbox);
            session.deliver(response);
        }
    }

    /// Sends all that is ready, and lets go of connections that have ended.
    pub fn send(&mut self, worker: &mut Worker) {
        self.touched.retain(|&key| {
            let Slot { link, touched, .. } = &mut self.links[key];
            link.write(&mut self.buffers);
            if let Some(farewell) = link.session.farewell() {
                worker.give(link.shard, farewell);
            }
            if link.is_spent() {
                self.sessions.remove(&link.session.id());
                // Closing the socket takes it out of the poll.
                self.links.remove(key);
                return false;
            }
            *touched = link.can_read_on();
            *touched
        });
    }

    /// Tells every client that the node is going.
    pub fn close(&mut self) {
        for (_, slot) in &mut self.links {
            slot.link.close(CloseCode::Away, "the node is stopping");
        }
    }

    fn admit(&mut self, mut link: Link, now: Instant) {
        let (key, interest) = (self.links.vacant_key(), Interest::READABLE | Interest::WRITABLE);
        let token = Token(FIRST_TOKEN + key);
        if let Err(error) = self.registry.register(&mut link.socket().stream, token, interest) {
            return tracing::warn!(%error, "cannot take a WebSocket connection");
        }
        self.sessions.insert(link.session.id(), key);
        let (link, expires) = (Box::new(link), now + HELLO_DEADLINE);
        self.links.insert(Slot { link, touched: false, owes_answer: true, expires });
        self.touch(key);
    }

    fn review(&mut self, now: Instant) {
        self.next_review = now + REVIEW_INTERVAL;
        let quiet = now + (SILENCE - PING_AFTER);
        let is_due = |slot: &Slot| slot.expires <= if slot.owes_answer { now } else { quiet };
        let due = self.links.iter().filter(|(_, slot)| is_due(slot)).map(|(key, _)| key);
        for key in due.collect::<Vec<_>>() {
            let slot = &mut self.links[key];
            if std::mem::replace(&mut slot.owes_answer, true) {
                let stranger = slot.link.session.role().is_none();
                let why = if stranger { "no hello in time" } else { "silent for too long" };
                slot.link.close(CloseCode::Policy, why);
            } else {
                // Counted from the ping, so that a stall of the node's own drops nobody.
                slot.expires = quiet;
                slot.link.ping();
            }
            self.touch(key);
        }
    }

    fn touch(&mut self, key: usize) -> &mut Link {
        let slot = &mut self.links[key];
        if !std::mem::replace(&mut slot.touched, true) {
            self.touched.push(key);
        }
        &mut slot.link
    }
}
