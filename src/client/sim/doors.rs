//! A run's connections, and which of them each request takes.
//!
//! A *line* is a way to send requests. The first lines are always a backend's QUIC links, which
//! park tickets. Arrivals take those too, or one line for each player, or one for all of HTTP.
//! The last lines are those of the simulated game servers, if the run has any.
//!
//! The run's shards are numbered queue by queue, and lines are dealt to their ports in turn.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;

use super::Plan;
use super::crowd::Crowd;
use super::http::Http;
use super::servers::Simulated;
use super::swarm::{Member, Swarm};
use super::websocket::{Dialler, WebSocket};
use crate::client::{Client, Connector, Error, Event, Link, Options, Trust};
use crate::config::Config;
use crate::door::{Secret, certificate_path};
use crate::model::{Caller, Provisioner, Role, Rules};
use crate::wire::{Command, GameServer};

/// Outlasts any run, so that a reconnection is never refused.
const TOKEN_LIFE: Duration = Duration::from_hours(24 * 7);
/// Connections being opened at once. A connector lets no more than this shake hands.
const OPENING: usize = 32;
/// Players on one UDP socket, so that its buffer holds a packet or two for each.
const PLAYERS_PER_SOCKET: usize = 2500;
/// The time that game servers are given to unregister.
const FAREWELL: Duration = Duration::from_millis(400);

/// The door that arrivals come through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Via {
    /// Many players batched over a few QUIC connections, as from a studio's backend
    Gateway,
    /// One player on each QUIC connection
    Quic,
    /// One player on each WebSocket connection
    Websocket,
    /// A backend that sends what is due as one HTTP batch, and polls for matches
    Http,
    /// The same, with a request for each join, poll and result
    HttpSingle,
}

/// A running node.
pub struct Target {
    pub rules: Arc<Rules>,
    pub http: SocketAddr,
    pub https: bool,
    /// Each shard's UDP address.
    pub shards: Vec<SocketAddr>,
    /// The first ports of the group's other nodes.
    pub standbys: Vec<SocketAddr>,
    /// PEM text.
    pub certificate: Vec<u8>,
    /// A name on that certificate.
    pub server_name: String,
    pub secret: Secret,
}

enum Line<T> {
    Quic(Link<T>),
    Player(Member<T>),
    WebSocket(WebSocket<T>),
    Http(Http<T>),
    Server(Simulated<T>),
}

pub(super) struct Doors<T> {
    via: Via,
    lines: Vec<Line<T>>,
    connectors: Vec<Connector>,
    swarms: Vec<Swarm<T>>,
    /// How many of the lines are a backend's links: fewer than `shards`, or a multiple.
    backends: usize,
    shards: usize,
    /// The first of the game servers' lines.
    servers: usize,
    turn: usize,
    /// Players' lines that have no ticket, longest idle first.
    free: VecDeque<usize>,
    /// The ticket on each player's line.
    occupants: Vec<Option<usize>>,
}

impl Target {
    /// Reads the secret and the certificate of the node that `config` started.
    pub fn new(
        config: &Config,
        http: SocketAddr,
        shards: Vec<SocketAddr>,
        server_name: String,
    ) -> anyhow::Result<Self> {
        let path = certificate_path(&config.server);
        let certificate = std::fs::read(&path).with_context(|| {
            format!("cannot read the node's certificate, {}. Has it been started?", path.display())
        })?;
        let (https, secret) = (config.server.tls.is_some(), Secret::load(&config.server)?);
        Ok(Self {
            rules: config.rules.clone(),
            http,
            https,
            shards,
            standbys: Vec::new(),
            certificate,
            server_name,
            secret,
        })
    }

    /// Connects to the first shard, which keeps the node's parties and game servers.
    pub async fn connect(&self, role: Role, subject: &str) -> Result<Client, Error> {
        let token = self.secret.sign(&Caller::new(role, subject), TOKEN_LIFE);
        Client::connect(self.options(0), token).await
    }

    /// How to reach the shard with this index.
    pub fn options(&self, shard: usize) -> Options {
        let addresses = self.addresses(shard).map(|address| address.to_string()).collect();
        let options = Options::new(self.shards[shard]).trusting(self.certificate.clone());
        Options { addresses, server_name: Some(self.server_name.clone()), ..options }
    }

    /// That shard's port on each node of the group.
    fn addresses(&self, shard: usize) -> impl Iterator<Item = SocketAddr> {
        let of_shard = move |node: &SocketAddr| {
            SocketAddr::new(node.ip(), node.port().saturating_add(shard as u16))
        };
        std::iter::once(self.shards[shard]).chain(self.standbys.iter().map(of_shard))
    }
}

impl Via {
    fn default_connections(self) -> usize {
        match self {
            Self::Gateway => 2,
            Self::Quic | Self::Websocket => 1000,
            Self::Http | Self::HttpSingle => 64,
        }
    }
}

impl<T: Send + 'static> Doors<T> {
    pub async fn open(
        target: &Target,
        plan: &Plan,
        crowd: &Crowd,
        events: UnboundedSender<Event<T>>,
    ) -> anyhow::Result<Self> {
        let regions = target.rules.regions.len();
        let shards = plan.queues.len() * regions;
        let connections = plan.connections.unwrap_or(plan.via.default_connections());
        let few = shards.min(Via::Gateway.default_connections());
        let (backends, players) = match plan.via {
            Via::Gateway if connections < shards => (connections, 0),
            Via::Gateway => (connections.next_multiple_of(shards), 0),
            Via::Quic | Via::Websocket => (few, connections),
            Via::Http | Via::HttpSingle => (few, 0),
        };
        let shard =
            |line: usize| target.rules.shard(plan.queues[line % shards / regions], line % regions);
        // Twice the parked tickets and two seconds of arrivals: a sparse table never rehashes.
        let expected_tickets = 2 * (plan.waiting + 2 * plan.rate as usize) / backends;
        let options = |line| Options { expected_tickets, ..target.options(shard(line).index()) };
        let connectors = (0..backends).map(|line| Connector::new(options(line)));
        let connectors = connectors.collect::<Result<Vec<_>, _>>()?;
        let sender = events.clone();
        let report = move |event| drop(sender.send(event));
        let (trust, mut swarms) = (Trust::Pem(target.certificate.clone()), Vec::new());
        if plan.via == Via::Quic {
            for socket in 0..players.div_ceil(PLAYERS_PER_SOCKET).next_multiple_of(shards) {
                let nodes = target.addresses(shard(socket).index()).collect();
                swarms
                    .push(Swarm::start(nodes, &trust, &target.server_name, report.clone()).await?);
            }
        }
        let diallers = (0..shards).map(|line| Dialler::new(target, shard(line)));
        let diallers = diallers.collect::<Result<Vec<_>, _>>()?;
        if plan.via == Via::Websocket {
            let files = rlimit::increase_nofile_limit(u64::MAX)?;
            ensure!(
                files > players as u64,
                "this process may open only {files} files: see `ulimit -Hn`"
            );
        }

        let backend = target.secret.sign(&Caller::new(Role::Backend, "load"), TOKEN_LIFE);
        let open = async |line: usize| {
            if line < backends {
                let link = Link::open(&connectors[line], backend.clone(), report.clone());
                return link.await.map(Line::Quic);
            }
            let (id, rating) = crowd.regular(line);
            let caller = Caller { rating: Some(rating), ..Caller::new(Role::Player, id) };
            let token = target.secret.sign(&caller, TOKEN_LIFE);
            if plan.via == Via::Websocket {
                let dialler = Arc::clone(&diallers[line % shards]);
                return WebSocket::open(dialler, token, report.clone()).await.map(Line::WebSocket);
            }
            swarms[line % swarms.len()].add(token).await.map(Line::Player)
        };
        let links = stream::iter(0..backends + players).map(open).buffered(OPENING);
        let mut lines: Vec<_> = links.try_collect().await?;
        if matches!(plan.via, Via::Http | Via::HttpSingle) {
            let http = Http::open(target, &backend, (plan.via, connections), events.clone());
            lines.push(Line::Http(http.await?));
        }
        let servers = lines.len();
        if target.rules.fleet.provisioner == Provisioner::Servers {
            let fleet = Simulated::fleet(target, plan, &events).await;
            lines.extend(
                fleet.context("cannot register a game server")?.into_iter().map(Line::Server),
            );
        }
        let (free, occupants) = ((backends..backends + players).collect(), vec![None; lines.len()]);
        Ok(Self {
            via: plan.via,
            lines,
            connectors,
            swarms,
            backends,
            shards,
            servers,
            turn: 0,
            free,
            occupants,
        })
    }

    pub fn send(&self, line: usize, command: Command, tag: T) -> Result<(), Error> {
        match &self.lines[line] {
            Line::Quic(link) => link.send(command, tag),
            Line::Player(player) => player.send(command, tag),
            Line::WebSocket(socket) => socket.send(command, tag),
            Line::Http(http) => http.send(command, tag),
            Line::Server(server) => {
                server.send(command, tag);
                Ok(())
            }
        }
    }

    /// Moves on to the next backend links, so that a batch leaves on as few as it can.
    pub fn next_batch(&mut self) {
        self.turn = (self.turn + 1) % self.backends;
    }

    /// The current batch's backend link for a shard. With too few links, the node must forward.
    pub fn backend(&self, shard: usize) -> usize {
        if self.backends < self.shards {
            self.turn % self.backends
        } else {
            (self.turn * self.shards + shard % self.shards) % self.backends
        }
    }

    /// The line for a new arrival, unless every player is busy.
    pub fn take(&mut self, ticket: usize) -> Option<usize> {
        match self.via {
            Via::Gateway => Some(self.backend(ticket)),
            Via::Http | Via::HttpSingle => Some(self.backends),
            Via::Quic | Via::Websocket => {
                self.free.pop_front().inspect(|&line| self.occupants[line] = Some(ticket))
            }
        }
    }

    /// Lets a player join again, if `ticket` is still theirs.
    pub fn release(&mut self, line: usize, ticket: usize) {
        if self.occupants[line].take_if(|occupant| *occupant == ticket).is_some() {
            self.free.push_back(line);
        }
    }

    pub fn is_player(&self, line: usize) -> bool {
        matches!(self.via, Via::Quic | Via::Websocket) && line >= self.backends
    }

    /// Whether the line's tickets hear nothing unless they ask.
    pub fn is_polled(&self, line: usize) -> bool {
        matches!(self.lines[line], Line::Http(_))
    }

    /// A player keeps to one shard. Other tickets are dealt to them all in turn.
    pub fn shard(&self, line: usize, ticket: usize) -> usize {
        (if self.is_player(line) { line } else { ticket }) % self.shards
    }

    /// The line that reports the result of a match heard of on `line`.
    pub fn reporter(&self, line: usize, server: Option<&GameServer>) -> usize {
        let own = server.and_then(|server| self.fleet().position(|own| own.id == server.id));
        match own {
            Some(place) => self.servers + place,
            None if self.is_player(line) => self.backend(line),
            None => line,
        }
    }

    fn fleet(&self) -> impl Iterator<Item = &Simulated<T>> {
        self.lines[self.servers..].iter().filter_map(|line| match line {
            Line::Server(server) => Some(server),
            _ => None,
        })
    }

    pub async fn close(&self) {
        timeout(FAREWELL, join_all(self.fleet().map(Simulated::close))).await.ok();
        join_all(self.swarms.iter().map(Swarm::close)).await;
        join_all(self.connectors.iter().map(Connector::close)).await;
    }
}
