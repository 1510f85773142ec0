//! What goes into a shard, and what comes out.

use std::sync::Arc;

use super::matches::Match;
use crate::matcher::{Proposal, Snapshot};
use crate::model::{Caller, SessionId, ShardId, Ticket, Time};
use crate::wire::journal::Record;
use crate::wire::{self, Body, Command, Notice};

#[derive(Debug)]
pub enum Input {
    /// Comes first, and once: puts recovered tickets back in play.
    Start,
    /// Any shard takes any request, and forwards it if need be.
    Request(Request),
    /// A player's connection ended, and all its requests have been answered.
    Gone {
        session: SessionId,
        caller: Arc<Caller>,
    },
    Peer(Peer),
    Proposal(Proposal),
    /// The last proposal of the round has been given.
    RoundEnded,
    /// This many of the shard's records are durable.
    Durable(u64),
    /// The shard's deadline has come.
    Tick,
}

#[derive(Debug)]
pub struct Request {
    pub origin: Origin,
    pub caller: Arc<Caller>,
    pub command: Command,
}

/// Where the answer to a request goes. Every request gets exactly one.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub session: SessionId,
    pub request: u64,
    pub received: Time,
    /// Whether the session outlasts the request, and so can be sent notices.
    pub connected: bool,
}

/// What shards tell each other. Messages from one shard to another must arrive once and in order.
#[derive(Debug)]
pub enum Peer {
    /// From a ticket's home: it may match in your queue.
    List(Arc<Ticket>),
    Unlist(Arc<Ticket>),
    /// To a ticket's home: giving its word back closed it.
    Dropped(Arc<Ticket>),
    /// To a ticket's home: it had a match, but no room.
    NoRoom(Arc<Ticket>),
    /// To the homes of a match's tickets: the match is durable.
    Seated(Arc<Match>, Arc<wire::Match>),
}

#[derive(Default)]
pub struct Outputs {
    /// For the journal, in order.
    pub records: Vec<Record>,
    /// Safe to carry out at once.
    pub actions: Vec<Output>,
}

pub enum Output {
    Answer(Origin, Body),
    Notify(SessionId, Notice),
    Send(ShardId, Input),
    /// Run the matcher, then give each proposal and [`Input::RoundEnded`].
    Round(Snapshot),
}
