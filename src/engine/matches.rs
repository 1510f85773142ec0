//! A match as a node holds it. It points into its tickets, where the wire form repeats their ids.

use std::sync::Arc;

use super::Request;
use crate::model::{MatchId, ShardId, Ticket, Time};
use crate::wire;

#[derive(Debug)]
pub struct Match {
    pub(super) id: MatchId,
    pub(super) host: ShardId,
    /// Its place among its host's matches.
    pub(super) slot: u32,
    pub(super) room: u32,
    pub(super) venue: Arc<Venue>,
    pub(super) tickets: Box<[Arc<Ticket>]>,
    pub(super) seats: Box<[Seat]>,
}

/// The names in a match. They are kept with it, since the rules may change while it runs.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Venue {
    pub queue: String,
    pub region: String,
    pub datacenter: Option<String>,
    pub teams: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Seat {
    pub team: u8,
    /// A place in [`Match::tickets`].
    pub ticket: u8,
    pub member: u8,
}

/// What only the host knows of a match.
pub(super) struct Hosted {
    pub game: Arc<Match>,
    pub lease_end: Time,
    /// Its `Finished` record is not durable yet.
    pub ending: bool,
    /// Requests that wait for it to end.
    pub parked: Vec<Request>,
}

impl Match {
    pub(super) fn view(&self) -> wire::Match {
        let team = |name: &String| wire::Team { name: name.clone(), players: Vec::new() };
        let mut teams: Vec<_> = self.venue.teams.iter().map(team).collect();
        for seat in &self.seats {
            let ticket = &self.tickets[usize::from(seat.ticket)];
            teams[usize::from(seat.team)].players.push(wire::Seat {
                id: ticket.player_id(seat.member.into()).to_owned(),
                ticket: ticket.id().to_owned(),
                role: None,
            });
        }
        wire::Match {
            id: self.id.to_string(),
            queue: self.venue.queue.clone(),
            region: self.venue.region.clone(),
            datacenter: self.venue.datacenter.clone(),
            room: self.room,
            teams,
        }
    }

    /// The places of a player's ticket in the match, and of the player on it.
    pub(super) fn find_player(&self, player: &str) -> Option<(usize, usize)> {
        let mut tickets = self.tickets.iter().enumerate();
        tickets.find_map(|(place, ticket)| Some((place, ticket.member_named(player)?)))
    }
}
