//! Many players on one UDP socket, each with a QUIC connection of their own.
//!
//! They send the packets that a [`crate::client::Link`] would. But one task drives quinn's protocol
//! core for them all, because a task, a timer and a channel for each would cost the load more than
//! a join costs the node.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::{ClientConfig, DatagramEvent, Endpoint, EndpointEvent};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::time::{sleep_until, timeout};

use super::player::{Player, Welcome};
use crate::cache::prefetch;
use crate::client::connector::{HANDSHAKES, local_address, quic_config};
use crate::client::link::SILENCE;
use crate::client::{Error, Event, Trust};
use crate::door::quic::{REVIEW_INTERVAL, Timers};
use crate::door::{ReadBuffer, Socket};
use crate::wire::Command;

/// For a player's first connection: time to find two nodes silent, and try a third.
const PATIENCE: Duration = Duration::from_secs(15);

/// Each player has one ticket at a time, which bounds the channel.
pub(super) struct Swarm<T>(UnboundedSender<Order<T>>);

/// One of a swarm's players.
pub(super) struct Member<T> {
    swarm: Swarm<T>,
    seat: usize,
}

#[expect(clippy::large_enum_variant, reason = "nearly every order is the large one")]
enum Order<T> {
    Add(String, Welcome),
    Ask(usize, Command, T),
    /// The sender is dropped once every connection has been closed.
    Close(oneshot::Sender<()>),
}

struct Driver<T, F> {
    socket: Socket<UdpSocket>,
    endpoint: Endpoint,
    config: ClientConfig,
    server_name: String,
    /// The first is taken for the active one.
    nodes: VecDeque<SocketAddr>,
    report: F,
    seats: Vec<Seat<T, F>>,
    /// The seat of each of the endpoint's connection handles.
    seat_of: Vec<usize>,
    /// The seats that something has happened to since they last sent.
    touched: Vec<usize>,
    timers: Timers,
    next_review: Instant,
    /// Seats that have lost their connections. They wait for the next review, and then their turn.
    resting: Vec<usize>,
    to_dial: VecDeque<usize>,
    greeting: usize,
    read_buffer: ReadBuffer,
    send_buffer: Vec<u8>,
}

struct Seat<T, F> {
    player: Box<Player<T, F>>,
    touched: bool,
    /// Since when the node has owed the player an answer, and said nothing.
    unheard_since: Option<Instant>,
}

impl<T: Send + 'static> Swarm<T> {
    /// `nodes` are one shard's address on each node of a group.
    pub async fn start(
        nodes: Vec<SocketAddr>,
        trust: &Trust,
        server_name: &str,
        report: impl FnMut(Event<T>) + Clone + Send + 'static,
    ) -> anyhow::Result<Self> {
        let driver = Driver {
            socket: Socket::over(UdpSocket::bind(local_address(nodes[0])).await?)?,
            endpoint: Endpoint::new(Arc::default(), None, false, None),
            config: quic_config(trust)?,
            server_name: server_name.to_owned(),
            nodes: nodes.into(),
            report,
            seats: Vec::new(),
            seat_of: Vec::new(),
            touched: Vec::new(),
            timers: Timers::default(),
            next_review: Instant::now(),
            resting: Vec::new(),
            to_dial: VecDeque::new(),
            greeting: 0,
            read_buffer: ReadBuffer::default(),
            send_buffer: Vec::new(),
        };
        let (sender, orders) = unbounded_channel();
        tokio::spawn(driver.run(orders));
        Ok(Self(sender))
    }

    /// Returns once the node has accepted `token`. The player reconnects until the swarm closes.
    pub async fn add(&self, token: String) -> Result<Member<T>, Error> {
        let (welcome, seat) = oneshot::channel();
        self.0.send(Order::Add(token, welcome)).ok();
        let silent = |_| Error::unreachable("no node took a player's connection");
        let seat = timeout(PATIENCE, seat).await.map_err(silent)?.map_err(|_| Error::Stopped)??;
        Ok(Member { swarm: Self(self.0.clone()), seat })
    }

    pub async fn close(&self) {
        let (closing, closed) = oneshot::channel();
        self.0.send(Order::Close(closing)).ok();
        closed.await.ok();
    }
}

impl<T> Member<T> {
    pub fn send(&self, command: Command, tag: T) -> Result<(), Error> {
        self.swarm.0.send(Order::Ask(self.seat, command, tag)).map_err(|_| Error::Stopped)
    }
}

impl<T, F: FnMut(Event<T>) + Clone> Driver<T, F> {
    async fn run(mut self, mut orders: UnboundedReceiver<Order<T>>) {
        /// As many as a read gives. The players of both stay in the cache until they have sent.
        const ORDERS_PER_TURN: usize = 32;
        let mut taken = Vec::new();
        loop {
            let due =
                self.timers.earliest().map_or(self.next_review, |due| due.min(self.next_review));
            tokio::select! {
                count = orders.recv_many(&mut taken, ORDERS_PER_TURN) => if count == 0 { return },
                _ = self.socket.inner().readable() => {}
                () = sleep_until(due.into()) => {}
            }
            let now = Instant::now();
            for order in taken.drain(..) {
                match order {
                    Order::Add(token, welcome) => self.add(token, welcome),
                    Order::Ask(seat, command, tag) => {
                        self.touch(seat).session.ask(command, tag);
                        self.seats[seat].unheard_since.get_or_insert(now);
                    }
                    Order::Close(_closing) => {
                        return (0..self.seats.len()).for_each(|seat| self.hang_up(seat, now));
                    }
                }
            }
            // While packets are unread, a timer would take for lost what they acknowledge.
            if self.read_socket(now) {
                tokio::task::consume_budget().await;
            } else {
                self.serve_timers(now);
            }
            while let Some(seat) = self.touched.pop() {
                self.serve(seat, now);
            }
            self.dial(now);
        }
    }

    fn add(&mut self, token: String, welcome: Welcome) {
        let seat = self.seats.len();
        let player = Box::new(Player::new(token, (welcome, seat), self.report.clone()));
        self.seats.push(Seat { player, touched: false, unheard_since: None });
        self.timers.set(seat, None, self.next_review);
        self.to_dial.push_back(seat);
    }

    fn touch(&mut self, seat: usize) -> &mut Player<T, F> {
        let Seat { player, touched, .. } = &mut self.seats[seat];
        if !std::mem::replace(touched, true) {
            prefetch(&**player);
            self.touched.push(seat);
        }
        player
    }

    /// Reads one batch, and says whether more may be waiting.
    fn read_socket(&mut self, now: Instant) -> bool {
        let Self { socket, endpoint, read_buffer, send_buffer, .. } = self;
        let mut events = Vec::new();
        let read = socket.inner().try_io(Interest::READABLE, || {
            let more = socket.receive(read_buffer, |from, datagram| {
                events.extend(socket.route(endpoint, (from, datagram), now, send_buffer));
            });
            if more { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
        });
        for event in events {
            if let DatagramEvent::ConnectionEvent(handle, event) = event {
                let seat = self.seat_of[handle.0];
                if let Some(connection) = self.touch(seat).connection() {
                    connection.handle_event(event);
                }
                self.seats[seat].unheard_since = None;
            }
        }
        read.is_ok()
    }

    fn serve_timers(&mut self, now: Instant) {
        while let Some(seat) = self.timers.pop_due(now) {
            if let Some(connection) = self.touch(seat).connection() {
                connection.handle_timeout(now);
            }
        }
        if now < self.next_review {
            return;
        }
        self.next_review = now + REVIEW_INTERVAL;
        self.to_dial.extend(self.resting.drain(..));
        for seat in 0..self.seats.len() {
            self.timers.review(seat, now);
            if self.seats[seat].unheard_since.is_some_and(|since| since + SILENCE <= now) {
                self.lose(seat, Error::unreachable("the node gave no answer"), now);
            }
        }
    }

    fn dial(&mut self, now: Instant) {
        while self.greeting < HANDSHAKES
            && let Some(seat) = self.to_dial.pop_front()
        {
            let (config, node) = (self.config.clone(), self.nodes[0]);
            match self.endpoint.connect(now, config, node, &self.server_name) {
                Ok((handle, connection)) => {
                    self.seat_of.resize(self.seat_of.len().max(handle.0 + 1), 0);
                    self.seat_of[handle.0] = seat;
                    self.seats[seat].player.connect(handle, connection);
                    self.seats[seat].unheard_since = Some(now);
                    self.greeting += 1;
                    self.serve(seat, now);
                }
                Err(error) => _ = self.seats[seat].player.fail(Error::tls(error)),
            }
        }
    }

    fn serve(&mut self, seat: usize, now: Instant) {
        let Seat { player, touched, unheard_since } = &mut self.seats[seat];
        *touched = false;
        let was_greeting = player.is_greeting();
        let outcome = player.exchange();
        self.greeting -= usize::from(was_greeting && !player.is_greeting());
        if player.is_greeting() || player.session.awaits_answers() {
            unheard_since.get_or_insert(now);
        }
        match outcome {
            Ok(()) => self.send(seat, now),
            Err(error) => self.lose(seat, error, now),
        }
    }

    fn send(&mut self, seat: usize, now: Instant) {
        if let Some((handle, connection)) = self.seats[seat].player.line() {
            self.socket.flush(&mut self.endpoint, (handle, connection), now, &mut self.send_buffer);
            self.timers.set(seat, connection.poll_timeout(), now);
        }
    }

    /// Gives up on a connection. The next one tries the next node.
    fn lose(&mut self, seat: usize, error: Error, now: Instant) {
        let player = &mut self.seats[seat].player;
        let Some(node) = player.connection().map(|lost| lost.remote_address()) else { return };
        if node == self.nodes[0] {
            self.nodes.rotate_left(1);
        }
        self.greeting -= usize::from(player.is_greeting());
        self.hang_up(seat, now);
        if self.seats[seat].player.fail(error) {
            self.resting.push(seat);
        }
    }

    fn hang_up(&mut self, seat: usize, now: Instant) {
        if let Some(connection) = self.seats[seat].player.connection() {
            connection.close(now, 0u8.into(), Default::default());
        }
        self.send(seat, now);
        if let Some(handle) = self.seats[seat].player.disconnect() {
            self.endpoint.handle_event(handle, EndpointEvent::drained());
        }
        self.timers.set(seat, None, now);
    }
}
