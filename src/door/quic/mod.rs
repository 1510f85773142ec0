//! The QUIC door of one worker: a port for each of its shards, and the connections on them.
//!
//! It drives quinn's protocol core from the worker's own pass. There is no task, lock or channel
//! per connection, and a connection is touched once a pass however much happened to it. So an
//! acknowledgement travels in the same packet as the response.

mod link;
mod packets;
mod port;
mod settings;
mod timers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use mio::Events;
use slab::Slab;

pub use settings::Settings;
pub(crate) use timers::{REVIEW_INTERVAL, Timers};

use super::probe::{DEFAULT_PER_SECOND, Responder};
use super::session::{HELLO_DEADLINE, SILENCE};
use super::udp::ReadBuffer;
use super::{Reception, Session, Socket};
use crate::cache::prefetch;
use crate::model::{Role, SessionId, ShardId};
use crate::runtime::Worker;
use crate::wire::{Encoding, Response};
use link::Link;
use port::{Port, Welcome};

/// Batches read from one socket in a pass, so that a flood cannot hold up answers.
const READS_PER_PASS: usize = 32;
const SMALL_PACKET: usize = 200;
/// A handshake costs as much as a hundred requests.
const HANDSHAKES_PER_PASS: usize = 8;
/// Connections that have shown no token: from here on a new one must prove its address.
const STRANGERS_BEFORE_RETRY: usize = 256;
const MAX_STRANGERS: usize = 8192;
/// The least wait before a player's packet is taken for lost, as in TCP. QUIC's own can be 30 ms,
/// and then a short stall at either end has every connection send probes, which prolongs it.
const PATIENCE_WITH_PLAYERS: Duration = Duration::from_millis(200);

pub struct Door {
    reception: Arc<Reception>,
    max_connections: usize,
    ports: Vec<Port>,
    links: Slab<Slot>,
    sessions: HashMap<SessionId, usize>,
    strangers: usize,
    /// The links that something has happened to since they last sent.
    touched: Vec<usize>,
    timers: Timers,
    next_review: Instant,
    probes: Responder,
    read_buffer: ReadBuffer,
    send_buffer: Vec<u8>,
}

/// A link, beside what is read of every link each second.
struct Slot {
    link: Box<Link>,
    port: usize,
    touched: bool,
    /// Whether it has yet to show a token.
    stranger: bool,
    /// When it is closed, unless it is heard from.
    expires: Instant,
}

impl Door {
    /// The poll's token for each socket must be its place in `sockets`.
    pub fn new(
        sockets: Vec<(ShardId, Socket)>,
        settings: &Settings,
        reception: Arc<Reception>,
        max_connections: usize,
    ) -> Self {
        let now = Instant::now();
        Self {
            reception,
            max_connections,
            ports: sockets
                .into_iter()
                .map(|(shard, socket)| Port::new(shard, socket, settings))
                .collect(),
            links: Slab::new(),
            sessions: HashMap::default(),
            strangers: 0,
            touched: Vec::new(),
            timers: Timers::default(),
            next_review: now,
            probes: Responder::new(DEFAULT_PER_SECOND, now),
            read_buffer: ReadBuffer::default(),
            send_buffer: Vec::new(),
        }
    }

    /// How long the door can go without a pass, if no packet comes. None if it has work in hand.
    pub fn patience(&self) -> Option<Duration> {
        let busy = |port: &Port| port.readable || !port.endpoint.waiting.is_empty();
        if !self.touched.is_empty() || self.ports.iter().any(busy) {
            return None;
        }
        let next = self.timers.earliest().map_or(self.next_review, |due| due.min(self.next_review));
        Some(next.saturating_duration_since(Instant::now()))
    }

    /// Reads the sockets, serves the timers, and gives the worker the requests that came.
    pub fn receive(&mut self, events: &Events, worker: &mut Worker, now: Instant) {
        for event in events {
            if let Some(port) = self.ports.get_mut(event.token().0) {
                port.readable = true;
            }
        }
        for port in 0..self.ports.len() {
            worker.count_packets(self.read_socket(port, now));
            self.accept(port, worker, now);
        }
        while let Some(key) = self.timers.pop_due(now) {
            touch(&mut self.links, &mut self.touched, key).link.connection.handle_timeout(now);
        }
        if now >= self.next_review {
            self.review(now);
        }
        for &key in &self.touched {
            let slot = &mut self.links[key];
            slot.link.read(&self.reception, worker, self.ports[slot.port].shard, now);
            if slot.stranger && slot.link.session.role().is_some() {
                (slot.stranger, slot.expires) = (false, now + SILENCE);
                self.strangers -= 1;
            }
        }
    }

    /// Takes a response, and says whether its session is here.
    pub fn deliver(&mut self, session: SessionId, response: &Response) -> bool {
        let Some(&key) = self.sessions.get(&session) else { return false };
        touch(&mut self.links, &mut self.touched, key).link.session.deliver(response);
        true
    }

    /// Sends all that is ready, and lets go of connections that have ended.
    pub fn send(&mut self, worker: &mut Worker, now: Instant) {
        let mut touched = std::mem::take(&mut self.touched);
        touched.retain(|&key| self.send_on(key, worker, now));
        self.touched = touched;
    }

    /// Tells every client that the node is going.
    pub fn close(&mut self, worker: &mut Worker) {
        let now = Instant::now();
        for key in self.keys() {
            touch(&mut self.links, &mut self.touched, key).link.close("the node is stopping", now);
        }
        self.send(worker, now);
    }

    /// Returns how many packets' worth it read. A gateway's full packet holds several requests.
    fn read_socket(&mut self, port: usize, now: Instant) -> usize {
        let mut bytes = 0;
        let Port { socket, readable, endpoint, .. } = &mut self.ports[port];
        for _ in 0..READS_PER_PASS {
            *readable = *readable
                && socket.receive(&mut self.read_buffer, |from, datagram| {
                    bytes += datagram.len().max(SMALL_PACKET);
                    if datagram.first() == Some(&0) {
                        self.probes.answer(socket, from, datagram, now);
                    } else if let Some((key, event)) = endpoint.route(socket, from, datagram, now) {
                        let slot = touch(&mut self.links, &mut self.touched, key);
                        slot.link.connection.handle_event(event);
                        if !slot.stranger {
                            slot.expires = now + SILENCE;
                        }
                    }
                });
        }
        bytes / SMALL_PACKET
    }

    fn accept(&mut self, port: usize, worker: &Worker, now: Instant) {
        for _ in 0..self.ports[port].endpoint.waiting.len().min(HANDSHAKES_PER_PASS) {
            let welcome =
                if self.links.len() >= self.max_connections || self.strangers >= MAX_STRANGERS {
                    Welcome::Nobody
                } else if self.strangers >= STRANGERS_BEFORE_RETRY {
                    Welcome::ProvenAddresses
                } else {
                    Welcome::Anyone
                };
            let Some((handle, connection)) = self.ports[port].accept(welcome, now) else {
                continue;
            };
            let address = Some(connection.remote_address().ip().into());
            let id = worker.new_session();
            let session = Session::new(id, Encoding::Protobuf, address);
            let link = Box::new(Link::new(connection, handle, session));
            let key = self.links.insert(Slot {
                link,
                port,
                touched: true,
                stranger: true,
                expires: now + HELLO_DEADLINE,
            });
            let links = &mut self.ports[port].endpoint.links;
            links.resize(links.len().max(handle.0 + 1), 0);
            links[handle.0] = key;
            self.sessions.insert(id, key);
            self.timers.set(key, None, now);
            self.touched.push(key);
            self.strangers += 1;
        }
    }

    fn review(&mut self, now: Instant) {
        self.next_review = now + REVIEW_INTERVAL;
        for key in self.keys() {
            self.timers.review(key, now);
            if self.links[key].expires <= now {
                let slot = touch(&mut self.links, &mut self.touched, key);
                slot.link.close(
                    if slot.stranger { "no hello in time" } else { "silent for too long" },
                    now,
                );
            }
        }
    }

    fn keys(&self) -> Vec<usize> {
        self.links.iter().map(|(key, _)| key).collect()
    }

    /// Returns whether the link needs another pass.
    fn send_on(&mut self, key: usize, worker: &mut Worker, now: Instant) -> bool {
        let slot = &mut self.links[key];
        let (link, port) = (&mut *slot.link, &mut self.ports[slot.port]);
        link.write(now);
        let line = (link.handle, &mut link.connection);
        let sent = port.socket.flush(&mut port.endpoint.quic, line, now, &mut self.send_buffer);
        // A packet takes every acknowledgement that is owed, so no such timer is put off.
        let patient = sent && link.session.role() == Some(Role::Player);
        let earliest = if patient { now + PATIENCE_WITH_PLAYERS } else { now };
        self.timers.set(key, link.connection.poll_timeout().map(|due| due.max(earliest)), now);
        if let Some(farewell) = link.session.farewell() {
            worker.give(port.shard, farewell);
        }
        if link.connection.is_drained() && link.session.is_over() {
            self.sessions.remove(&link.session.id());
            self.strangers -= usize::from(slot.stranger);
            self.timers.set(key, None, now);
            self.links.remove(key);
            return false;
        }
        slot.touched = link.can_read_on();
        slot.touched
    }
}

fn touch<'a>(links: &'a mut Slab<Slot>, touched: &mut Vec<usize>, key: usize) -> &'a mut Slot {
    let slot = &mut links[key];
    if !std::mem::replace(&mut slot.touched, true) {
        prefetch(&*slot.link);
        touched.push(key);
    }
    slot
}
