//! Holds the node to its promises, with none of its code but the schemas.
//!
//! The audit sees each request as it reaches the node, each record as it becomes durable, and each
//! response as it leaves a shard. From the records it keeps its own books:
//!
//! - `books` checks that each record is legal after those before it.
//! - `rules` checks each match against its queue.
//! - `backfill` checks each change to a running match's seats.
//! - `blame` checks that each penalty and each ending had its cause.
//! - `profiles` checks what the player store says.
//! - `told` checks that each response says only what is already in the books.

mod backfill;
mod blame;
mod books;
mod profiles;
mod rules;
mod told;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::Range;
use std::rc::Rc;

use muster::model::{Key, Time};
use muster::wire::journal::StoredRating;
use muster::wire::{self, Command, Reason};

use crate::faults::Tally;
use crate::network::Call;
use crate::plan::Plan;

/// The first ten are in the order that the docs give them.
#[derive(Clone, Copy, Debug)]
pub enum Promise {
    /// Nobody holds two tickets or seats.
    Exclusivity,
    /// What was acknowledged survives, and a ticket ends once, with a true reason.
    Durability,
    /// A cancelled ticket never plays.
    Cancellation,
    /// A match obeys its queue's rules.
    Rules,
    /// A room or a slot has at most one match, and none leaks.
    Rooms,
    /// A ticket keeps its waiting time.
    Age,
    /// Only the guilty are penalised.
    Justice,
    /// A result counts once.
    Results,
    /// A repeated or late message or timer changes nothing.
    Repeats,
    /// Every index empties.
    Emptiness,
    /// Nobody acts or sees beyond their token.
    Authority,
    /// Matches resume, and every request is answered.
    Progress,
    /// A group has one active node, and one that was deposed commits nothing.
    Fence,
    /// Valkey holds exactly the players of the live tickets.
    Holds,
}

pub struct Audit {
    pub tally: Tally,
    /// The rules in force.
    plan: Plan,
    position: u64,
    /// How many times the node has started.
    starts: u32,
    /// Every request that has reached the node. Its id is its place here.
    requests: Vec<Request>,
    unanswered: BTreeSet<u64>,
    /// When any shard was stalled, since the node last started.
    stalls: Vec<Range<Time>>,

    tickets: BTreeMap<String, Ticket>,
    /// The ticket that holds each busy player.
    holders: BTreeMap<String, String>,
    games: BTreeMap<String, Game>,
    /// The match in each room that is out of use.
    rooms: BTreeMap<Room, String>,
    profiles: BTreeMap<String, profiles::Profile>,
    parties: BTreeMap<u64, Vec<String>>,
    /// Every code that a party has had, with its members at the time.
    past_parties: BTreeSet<(String, Vec<String>)>,
    /// Every instance of a game server that has registered.
    instances: BTreeSet<(String, u64)>,
}

/// A number, with a data centre if each has its own.
type Room = (Option<String>, u32);

struct Request {
    call: Rc<Call>,
    at: Time,
    /// How far the ticket that it names had been reported to have got.
    floor: Progress,
}

struct Ticket {
    request: wire::Ticket,
    stored: Vec<StoredRating>,
    /// Its wait began between its first request and its record.
    asked: Time,
    joined: Time,
    tethered: bool,
    /// Whether a party's leader queued it.
    by_party: bool,
    /// The match that has it.
    game: Option<String>,
    failed_allocations: u32,
    end: Option<Reason>,
    reported: Progress,
    /// It was told that it was too late to cancel.
    spent: bool,
    /// Its players whom the node has learned that another group took.
    lost: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Unknown,
    Waiting,
    Assigned,
    Closed,
}

struct Game {
    view: wire::Match,
    /// As it was before each backfill.
    earlier: Vec<wire::Match>,
    asks_for_players: bool,
    formed: Time,
    /// When that became durable, and in which start of the node.
    known: (Time, u32),
    /// For each ticket that has been told of its ready check, the next request's id at that moment.
    offered: BTreeMap<String, usize>,
    accepted: BTreeSet<String>,
    attempts: u32,
    /// The attempts that have not been reclaimed.
    outstanding: BTreeMap<u32, Room>,
    /// Set once it is assigned.
    lease_end: Option<Time>,
    end: Option<Reason>,
    ranks: Vec<u32>,
}

impl Promise {
    #[track_caller]
    pub fn broken(self, how: impl Display) -> ! {
        panic!("the promise of {self:?} is broken: {how}")
    }

    #[track_caller]
    pub fn demand(self, holds: bool, how: impl FnOnce() -> String) {
        if !holds {
            self.broken(how());
        }
    }
}

impl Audit {
    pub fn new(plan: Plan) -> Self {
        let (tally, requests, unanswered, stalls, tickets, holders) = Default::default();
        let (games, rooms, profiles, parties, past_parties, instances) = Default::default();
        Self {
            tally,
            plan,
            position: 0,
            starts: 0,
            requests,
            unanswered,
            stalls,
            tickets,
            holders,
            games,
            rooms,
            profiles,
            parties,
            past_parties,
            instances,
        }
    }

    /// How many records are durable.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn running_matches(&self) -> usize {
        self.games.values().filter(|game| game.lease_end.is_some() && game.end.is_none()).count()
    }

    /// A node that has just started owes no answers, and has no excuse not to know the whole log.
    pub fn restarted(&mut self, plan: Plan) {
        (self.plan, self.starts) = (plan, self.starts + 1);
        self.unanswered.clear();
        self.stalls.clear();
        for ticket in self.tickets.values_mut() {
            let game = ticket.game.as_ref().map(|id| &self.games[id]);
            ticket.reported = match (ticket.end, game.and_then(|game| game.lease_end)) {
                (Some(_), _) => Progress::Closed,
                (None, Some(_)) => Progress::Assigned,
                (None, None) => Progress::Waiting,
            };
        }
    }

    /// The players that Valkey should hold.
    pub fn holds(&self) -> BTreeSet<Key> {
        self.holders.keys().map(Key::of).collect()
    }

    /// Those of them whom the node knows that another group took.
    pub fn lost(&self) -> BTreeSet<Key> {
        let lost =
            self.holders.iter().filter(|(player, id)| self.tickets[*id].lost.contains(player));
        lost.map(|(player, _)| Key::of(player)).collect()
    }

    /// A node that is taking over has read that another group took these players.
    pub fn lose(&mut self, players: &BTreeSet<Key>) {
        for (player, id) in self.holders.clone() {
            if players.contains(&Key::of(&player)) {
                self.ticket(&id).lost.push(player);
            }
        }
    }

    pub fn stalled(&mut self, span: Range<Time>) {
        self.stalls.push(span);
    }

    /// Returns the request's id.
    pub fn arrived(&mut self, call: &Rc<Call>, at: Time) -> u64 {
        let ticket = ticket_of(&call.command).and_then(|id| self.tickets.get(id));
        let floor = ticket.map_or(Progress::Unknown, |ticket| ticket.reported);
        let id = self.requests.len() as u64;
        self.requests.push(Request { call: Rc::clone(call), at, floor });
        self.unanswered.insert(id);
        id
    }

    pub fn assert_all_ended(&self) {
        let open: Vec<_> = self.tickets.iter().filter(|(_, ticket)| ticket.end.is_none()).collect();
        Promise::Durability.demand(open.is_empty(), || format!("{} never ends", open[0].0));
        Promise::Rooms
            .demand(self.rooms.is_empty(), || format!("{:?} stay out of use", self.rooms));
    }

    pub fn assert_all_answered(&self) {
        for &id in &self.unanswered {
            let command = &self.requests[id as usize].call.command;
            // A server's latest poll is meant to wait.
            let held =
                matches!(command, Command::Poll(_)) && id as usize + 60 > self.requests.len();
            Promise::Progress
                .demand(held, || format!("request {id} is never answered: {command:?}"));
        }
    }

    /// The requests about a ticket that their callers had a right to, with their ids.
    fn requests_about<'a>(&'a self, ticket: &'a str) -> impl Iterator<Item = (usize, &'a Request)> {
        self.requests.iter().enumerate().filter(move |(_, request)| {
            !request.call.trespass && ticket_of(&request.call.command) == Some(ticket)
        })
    }
}

fn ticket_of(command: &Command) -> Option<&str> {
    match command {
        Command::Join(wire::Ticket { id, .. })
        | Command::QueueParty(wire::PartyTicket { id, .. }) => Some(id),
        Command::Status(target) | Command::Resume(target) | Command::Cancel(target) => {
            Some(&target.ticket)
        }
        Command::Accept(answer) | Command::Decline(answer) => Some(&answer.ticket),
        Command::ReportLatency(wire::LatencyReport { ticket, .. })
        | Command::Leave(wire::PlayerOnTicket { ticket, .. }) => Some(ticket),
        _ => None,
    }
}

impl Ticket {
    fn players(&self) -> Vec<String> {
        self.request.players.iter().map(|player| player.id.clone()).collect()
    }
}

impl Game {
    fn tickets(&self) -> BTreeSet<String> {
        self.all_seats().map(|seat| seat.ticket.clone()).collect()
    }

    fn has(&self, ticket: &str) -> bool {
        self.all_seats().any(|seat| seat.ticket == ticket)
    }

    /// From the first to the present one.
    fn views(&self) -> impl Iterator<Item = &wire::Match> {
        self.earlier.iter().chain([&self.view])
    }

    /// With those who were replaced, and with repeats.
    fn all_seats(&self) -> impl Iterator<Item = &wire::Seat> {
        self.views().flat_map(wire::Match::seats)
    }
}
