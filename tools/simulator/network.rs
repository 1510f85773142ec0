//! Carries requests and responses between clients and the node, and loses, delays and repeats them.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::rc::Rc;
use std::sync::Arc;

use muster::engine::{Input, Origin, Request};
use muster::model::{Caller, Role, SessionId};
use muster::wire::{Body, Command};

use crate::faults::Fault;
use crate::world::World;

/// It stands for every request that has no connection. Real sessions count up from above it.
const NO_SESSION: SessionId = SessionId(NonZeroU64::MIN);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Client {
    /// On their own connection.
    Player(usize),
    /// A backend's connection.
    Gateway,
    /// Anyone with no connection, whose requests can therefore outlive a restart.
    Http,
    /// A registered game server, also with no connection.
    Server(usize),
}

#[derive(Debug)]
pub struct Call {
    pub client: Client,
    pub caller: Arc<Caller>,
    pub command: Command,
    /// The caller has no right to this.
    pub trespass: bool,
}

#[derive(Default)]
pub struct Network {
    sessions: BTreeMap<SessionId, Session>,
    /// The session that each client has open.
    current: BTreeMap<Client, SessionId>,
    opened: u64,
}

struct Session {
    client: Client,
    caller: Arc<Caller>,
    unanswered: usize,
}

impl Call {
    pub fn new(client: Client, caller: Caller, command: Command) -> Self {
        Self { client, caller: Arc::new(caller), command, trespass: false }
    }

    pub fn backend(client: Client, command: Command) -> Self {
        Self::new(client, Caller::new(Role::Backend, "studio"), command)
    }
}

impl Network {
    pub fn forget_sessions(&mut self) {
        self.sessions.clear();
        self.current.clear();
    }

    fn session_for(&mut self, call: &Call) -> SessionId {
        if matches!(call.client, Client::Http | Client::Server(_)) {
            return NO_SESSION;
        }
        *self.current.entry(call.client).or_insert_with(|| {
            self.opened += 1;
            let (id, caller) =
                (SessionId(NO_SESSION.0.saturating_add(self.opened)), call.caller.clone());
            self.sessions.insert(id, Session { client: call.client, caller, unanswered: 0 });
            id
        })
    }

    fn is_open(&self, client: Client, session: SessionId) -> bool {
        session == NO_SESSION || self.current.get(&client) == Some(&session)
    }
}

impl World {
    pub fn send(&mut self, call: Call) {
        let (session, call) = (self.network.session_for(&call), Rc::new(call));
        self.carry(move |world| world.arrive(session, &call));
    }

    /// Runs `deliver` once soon, if all goes well.
    pub fn carry(&mut self, deliver: impl FnOnce(&mut Self) + Clone + 'static) {
        if self.mishap(Fault::MessageLost) {
            return;
        }
        if self.mishap(Fault::MessageRepeated) {
            let delay = if self.chance(50) { 1..20 } else { 20..8000 };
            self.after(delay, deliver.clone());
        }
        let delay = if self.mishap(Fault::MessageLate) { 100..5000 } else { 1..20 };
        self.after(delay, deliver);
    }

    pub fn hang_up(&mut self, client: Client) {
        if let Some(session) = self.network.current.remove(&client) {
            self.suffer(Fault::ConnectionDropped);
            self.part_if_done(session);
        }
    }

    pub fn answer(&mut self, origin: Origin, body: Body) {
        self.trace(format_args!("ANSWER {} {body:?}", origin.request));
        let now = self.node_time();
        let call = self.audit.answered(origin.request, &body, now);
        if let Some(session) = self.network.sessions.get_mut(&origin.session) {
            session.unanswered -= 1;
            self.part_if_done(origin.session);
        }
        self.respond(origin.session, call.client, move |world| world.hear(&call, body));
    }

    pub fn notify(&mut self, session: SessionId, body: Body) {
        let now = self.node_time();
        let Some(Session { client, caller, .. }) = self.network.sessions.get(&session) else {
            return self.audit.notified(None, &body, now);
        };
        let client = *client;
        self.trace(format_args!("NOTICE {client:?} {body:?}"));
        self.audit.notified(Some(caller), &body, now);
        self.respond(session, client, move |world| world.learn(client, body));
    }

    fn respond(
        &mut self,
        session: SessionId,
        client: Client,
        hear: impl FnOnce(&mut Self) + Clone + 'static,
    ) {
        self.carry(move |world| {
            if world.network.is_open(client, session) {
                hear(world);
            }
        });
    }

    fn hear(&mut self, call: &Call, body: Body) {
        match call.client {
            Client::Server(server) => self.server_hears(server, &call.command, body),
            _ if call.trespass => {}
            client => self.crowd_hears(client, &call.command, body),
        }
    }

    fn arrive(&mut self, session: SessionId, call: &Rc<Call>) {
        if self.node.is_none() || !self.network.is_open(call.client, session) {
            return;
        }
        if let Some(session) = self.network.sessions.get_mut(&session) {
            session.unanswered += 1;
        }
        let (received, shard) = (self.node_time(), self.any_shard());
        let request = self.audit.arrived(call, received);
        self.trace(format_args!("ASK {request} {:?} {:?}", call.client, call.command));
        let origin = Origin { session, request, received, connected: session != NO_SESSION };
        let (caller, command) = (call.caller.clone(), call.command.clone());
        self.give(shard, Input::Request(Request { origin, caller, command }));
    }

    /// As a door does, tells the engine of a player's lost connection after its last answer.
    fn part_if_done(&mut self, id: SessionId) {
        let Session { client, unanswered, .. } = self.network.sessions[&id];
        if unanswered > 0 || self.network.is_open(client, id) {
            return;
        }
        let caller = self.network.sessions.remove(&id).expect("it was just read").caller;
        if caller.role == Role::Player && self.node.is_some() {
            let shard = self.any_shard();
            self.in_node(self.now, move |world| {
                world.give(shard, Input::Gone { session: id, caller })
            });
        }
    }
}
