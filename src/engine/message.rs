//! What goes into a shard, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use super::canvass::Canvass;
use super::capacity::Berth;
use super::erasure::Erasure;
use super::matches::Match;
use super::offer::Offer;
use super::overview::Draft;
use super::ready::Quit;
use super::void::Setback;
use super::{Attempt, Hold, Holds, Order, Reply};
use crate::matcher::{Proposal, Snapshot};
use crate::model::{Caller, MatchId, Rules, SessionId, ShardId, Ticket, Time};
use crate::players::{Answer, Query};
use crate::wire::journal::Record;
use crate::wire::{self, Body, Command, EventQuery};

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
    /// From a host to the steward, which is the provisioner of registered servers.
    Order(ShardId, Order),
    /// What came of an order. It may be late, repeated or lost.
    Reply(Attempt, Reply),
    Proposal(Proposal),
    /// The last proposal of the round has been given.
    RoundEnded,
    /// The answer to the shard's oldest [`Output::Fetch`].
    Fetched(Answer),
    /// Another group holds this player, so the ticket's join is not among the records that are
    /// next reported durable.
    Barred(Hold),
    /// The node served nobody for this long, while its clock stood still.
    Outage(Duration),
    /// This many of the shard's records are durable.
    Durable(u64),
    /// The [`Rules::successor`] of the shard's rules. Any shard that they add must exist already.
    Reload(Arc<Rules>),
    /// The node is on its way to stopping.
    Wind(Service),
    /// The shard's deadline has come.
    Tick,
}

/// How much a shard still takes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    Open,
    /// It refuses joins and forms no match. Matches that have formed go on.
    Draining,
    /// It also lets no deadline pass, so that it falls still once requests stop coming.
    Closing,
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
    /// To the homes of a match's tickets: how far it has durably got.
    Offered(Arc<Offer>),
    /// To the homes of a match's tickets: it is assigned. One gets the view that was journaled, to
    /// save it making another.
    Seated(Arc<Match>, Option<wire::Match>),
    /// To the homes of a match's tickets: it fell through, and their words are yours to give back.
    Returned(Arc<Setback>),
    /// To a host: a ticket in a ready check wants out.
    Quit(Quit),
    /// To a host: a registered server's reply, which is owed an answer.
    Answered(Attempt, Reply, Origin),
    /// To a host: a server that has no order for the attempt says that it is ready.
    Repeated(Attempt, Arc<wire::GameServer>, Origin),
    /// To the steward: this match no longer needs this slot.
    Vacated(MatchId, Berth),
    /// From a host to the steward: this match was recovered in this slot.
    Resumed(ShardId, MatchId, Berth),
    /// To a host: the server of this slot is gone.
    ServerLost(MatchId, Berth),
    /// To every shard: show that you are running.
    RollCall,
    /// To every shard: a queue was paused or resumed.
    PauseChanged,
    /// To every shard: add your figures.
    Overview(Arc<Canvass<Draft>>),
    /// To every shard: forget this player.
    Erase(Arc<Canvass<Erasure>>),
    /// From a ticket's home: add its prospects in your queue.
    Explain(Arc<Canvass<wire::Explanation>>, Arc<Ticket>),
}

#[derive(Default)]
pub struct Outputs {
    /// For the journal, in order.
    pub records: Vec<Record>,
    /// For the journal, in the same write as those records.
    pub holds: Holds,
    /// Safe to carry out at once.
    pub actions: Vec<Output>,
}

pub enum Output {
    Answer(Origin, Body),
    /// A notice, or a party that has changed.
    Notify(SessionId, Body),
    /// Have the outside provisioner carry this out, and give the shard an [`Input::Reply`].
    Provision(Order),
    Send(ShardId, Input),
    /// Run the matcher, then give each proposal and [`Input::RoundEnded`].
    Round(Snapshot),
    /// Ask a follower that has noted every durable record, and give [`Input::Fetched`].
    Fetch(Query),
    /// Answer this request from the log.
    ReadEvents(Origin, EventQuery),
}
