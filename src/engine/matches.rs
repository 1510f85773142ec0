//! A match as a node holds it. It points into its tickets, where the wire form repeats their ids.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::SmallVec;

use super::capacity::Berth;
use super::directory::Digest;
use super::ready::Check;
use super::{Attempt, Peer, Request, Shard, Timer};
use crate::model::{Caller, MatchId, Queue, Role, ShardId, Sites, Ticket, Time};
use crate::wire::{self, Reason};

#[derive(Clone, Debug)]
pub struct Match {
    pub(super) id: MatchId,
    pub(super) host: ShardId,
    /// Its place among its host's matches.
    pub(super) slot: u32,
    pub(super) room: u32,
    pub(super) venue: Arc<Venue>,
    /// Set once a provisioner has given one.
    pub(super) server: Option<Arc<wire::GameServer>>,
    /// All that have had a seat.
    pub(super) tickets: Box<[Arc<Ticket>]>,
    pub(super) seats: Box<[Seat]>,
    /// How many play on each team. Empty if none does.
    pub(super) bots: Box<[u8]>,
    pub(super) turnover: Option<Box<Turnover>>,
}

/// What backfill has done to a match.
#[derive(Clone, Debug, Default)]
pub(super) struct Turnover {
    /// How many of its tickets it added. They are the last.
    pub newcomers: usize,
    /// The seats of those who had left by then.
    pub replaced: Vec<Seat>,
}

/// The names in a match. They are kept with it, since the rules may change while it runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Venue {
    pub queue: String,
    pub region: String,
    pub datacenter: Option<String>,
    pub teams: Vec<String>,
    pub roles: Vec<String>,
    pub rule_set: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Seat {
    pub team: u8,
    /// A place in [`Match::tickets`].
    pub ticket: u16,
    pub member: u8,
    /// A place in [`Venue::roles`].
    pub role: Option<u8>,
}

/// What only the host knows of a match.
pub(super) struct Hosted {
    pub game: Arc<Match>,
    pub stage: Stage,
    /// When the stage runs out.
    pub due: Time,
    /// Absent if the rules have changed so that no pool has its room.
    pub berth: Option<Berth>,
    /// How many times a provisioner has been asked.
    pub attempts: u32,
    /// Requests that wait for it to end.
    pub parked: Vec<Request>,
}

/// It changes when a record is written. Nobody is told until that is durable.
pub(super) enum Stage {
    Checking(Box<Check>),
    /// With the data centres that have been tried.
    Allocating(Sites),
    /// With the absentees, once its server has confirmed the roster.
    Running(Option<Digest>),
    /// Its last record is not durable yet.
    Ending,
}

impl Hosted {
    pub fn new(game: Match, berth: Option<Berth>) -> Self {
        Self {
            game: Arc::new(game),
            stage: Stage::Ending,
            due: Time::default(),
            berth,
            attempts: 0,
            parked: Vec::new(),
        }
    }

    /// The latest attempt, if there has been one.
    pub fn attempt(&self) -> Option<Attempt> {
        (self.attempts > 0).then_some(Attempt { id: self.game.id, number: self.attempts })
    }
}

impl Shard {
    /// Moves a match to a stage that runs out at `due`.
    pub(super) fn enter(&mut self, slot: u32, stage: Stage, due: Option<Time>) {
        self.set_due(slot, due);
        if let Stage::Checking(check) =
            std::mem::replace(&mut self.hosted[slot as usize].stage, stage)
        {
            self.cohorts.settle(check.opened);
        }
    }

    pub(super) fn set_due(&mut self, slot: u32, due: Option<Time>) {
        let hosted = &mut self.hosted[slot as usize];
        self.timers.remove(&(hosted.due, Timer::Stage(slot)));
        if let Some(due) = due {
            hosted.due = due;
            self.timers.insert((due, Timer::Stage(slot)));
        }
    }

    pub(super) fn end_stage(&mut self, slot: u32, due: Time) {
        self.notice_delay(due);
        match self.hosted[slot as usize].stage {
            Stage::Checking(_) => self.expire_check(slot),
            Stage::Allocating(_) => self.retry(slot),
            Stage::Running(_) => self.finish(slot, Reason::LeaseExpired, None),
            Stage::Ending => unreachable!("an ending match has no timer"),
        }
    }

    /// Sends a message to each shard that is home to one of a match's tickets.
    pub(super) fn tell_homes(&mut self, game: &Match, mut message: impl FnMut() -> Peer) {
        let mut homes: SmallVec<[ShardId; 16]> =
            game.tickets.iter().map(|ticket| ticket.home).collect();
        homes.sort_unstable();
        homes.dedup();
        for home in homes {
            self.tell(home, message());
        }
    }
}

impl Match {
    pub fn view(&self) -> wire::Match {
        let size = self.seats.len().div_ceil(self.venue.teams.len());
        let team = |name: &String| wire::Team {
            name: name.clone(),
            players: Vec::with_capacity(size),
            bots: 0,
        };
        let mut teams: Vec<_> = self.venue.teams.iter().map(team).collect();
        teams.iter_mut().zip(&self.bots).for_each(|(team, &bots)| team.bots = bots.into());
        for seat in &self.seats {
            let (ticket, member) = self.occupant(seat);
            teams[usize::from(seat.team)].players.push(wire::Seat {
                id: ticket.player_id(member).to_owned(),
                ticket: ticket.id().to_owned(),
                role: seat.role.map(|role| self.venue.roles[usize::from(role)].clone()),
                ..wire::Seat::default()
            });
        }
        wire::Match {
            id: self.id.to_string(),
            queue: self.venue.queue.clone(),
            region: self.venue.region.clone(),
            datacenter: self.venue.datacenter.clone(),
            room: self.room,
            server: self.server.as_deref().cloned(),
            teams,
            rule_set: self.venue.rule_set.clone(),
        }
    }

    /// Whether the caller may speak for the match: a backend, its server, or the holder of a token
    /// for this match alone.
    pub(super) fn is_run_by(&self, caller: &Caller) -> bool {
        caller.role == Role::Backend
            || self.server.as_ref().is_some_and(|server| server.id == caller.subject)
            || MatchId::parse(&caller.subject) == Some(self.id)
    }

    /// A seat's ticket, and its player's place on that.
    pub(super) fn occupant(&self, seat: &Seat) -> (&Arc<Ticket>, usize) {
        (&self.tickets[usize::from(seat.ticket)], seat.member.into())
    }

    /// The place of a seat's role among a queue's. The rules may have changed since it was given.
    pub(super) fn role_in(&self, queue: &Queue, seat: &Seat) -> Option<u8> {
        let name = &self.venue.roles[usize::from(seat.role?)];
        queue.format.roles.iter().position(|quota| quota.name == *name).map(|role| role as u8)
    }

    pub(super) fn players(&self) -> impl Iterator<Item = &str> {
        self.tickets.iter().flat_map(|ticket| ticket.player_ids())
    }

    /// The places of a player's ticket in the match, and of the player on it.
    pub(super) fn find_player(&self, player: &str) -> Option<(usize, usize)> {
        let mut tickets = self.tickets.iter().enumerate();
        tickets.find_map(|(place, ticket)| Some((place, ticket.member_named(player)?)))
    }
}

/// The seats that a view shows, and the roles that they name. A ticket that is not in `tickets` is
/// added from `find`. `None` if there is no such ticket, or it has no such player.
pub(super) fn seats_in(
    view: &wire::Match,
    tickets: &mut Vec<Arc<Ticket>>,
    find: impl Fn(&str) -> Option<Arc<Ticket>>,
) -> Option<(Box<[Seat]>, Vec<String>)> {
    let roles: BTreeSet<_> = view.seats().filter_map(|seat| seat.role.as_ref()).collect();
    let mut seats = Vec::new();
    for (players, team) in view.teams.iter().map(|team| &team.players).zip(0..=u8::MAX) {
        for seat in players {
            let known = tickets.iter().position(|ticket| ticket.id() == seat.ticket);
            let place = known.unwrap_or(tickets.len());
            if known.is_none() {
                tickets.push(find(&seat.ticket)?);
            }
            let member = tickets[place].member_named(&seat.id)? as u8;
            let role = roles.iter().position(|&role| Some(role) == seat.role.as_ref());
            seats.push(Seat { team, ticket: place as u16, member, role: role.map(|r| r as u8) });
        }
    }
    Some((seats.into(), roles.into_iter().cloned().collect()))
}

pub(super) fn bots_in(view: &wire::Match) -> Box<[u8]> {
    let bots = view.teams.iter().map(|team| team.bots as u8);
    if bots.clone().any(|bots| bots > 0) { bots.collect() } else { Box::default() }
}
