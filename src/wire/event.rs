//! What happened, as a line of JSON. An event is read from one journal record alone, and takes
//! that record's position. `docs/events.md` is the manual.

use std::collections::BTreeMap;

use prost::Message;
use serde::Serialize;

use super::journal::{Accepted, Arrived, Attempted, Fact, Joined, PauseChanged, Reclaimed, Record};
use super::json::is_default;
use super::{Code, Match, NewRating, Reason, Ticket};

#[derive(Debug, Serialize)]
pub struct Event {
    /// Seconds on the node's clock, to the millisecond.
    pub at: f64,
    #[serde(flatten)]
    pub what: Happening,
    /// A refusal has none, since it changes nothing and is not journaled.
    #[serde(skip_serializing_if = "is_default")]
    pub position: Option<u64>,
    /// Since 1970. A replay starts then.
    pub date_ms: u64,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Happening {
    Joined {
        ticket: String,
        queues: Vec<String>,
        players: Vec<Entrant>,
    },
    LatencyReported {
        ticket: String,
        player: String,
        latency: BTreeMap<String, f32>,
    },
    /// A match formed that needs a ready check or a game server.
    Proposed {
        r#match: Match,
    },
    Accepted {
        match_id: String,
        player: String,
    },
    /// A ticket will close if its match falls through.
    Leaving {
        ticket: String,
        reason: Reason,
    },
    /// A proposed match fell through.
    Voided {
        match_id: String,
        reason: Reason,
        penalised: Vec<String>,
    },
    /// A game server is being asked for.
    Allocating {
        match_id: String,
        attempt: u32,
        datacenter: Option<String>,
    },
    /// Nothing runs under that attempt any more.
    Reclaimed {
        match_id: String,
        attempt: u32,
    },
    /// Its players were assigned.
    Matched {
        r#match: Match,
    },
    /// A ticket ended without playing.
    Closed {
        ticket: String,
        reason: Reason,
        #[serde(skip_serializing_if = "is_default")]
        rule_set: Option<String>,
    },
    Refused {
        ticket: String,
        reason: Code,
        detail: String,
    },
    /// A game server confirmed its roster.
    Arrived {
        match_id: String,
        absent: Vec<String>,
    },
    /// A player was freed from a running match.
    Left {
        match_id: String,
        player: String,
    },
    /// A running match started or stopped asking for players.
    BackfillAsked {
        match_id: String,
        wanted: bool,
    },
    /// These tickets were assigned to a running match, which is now as shown.
    Backfilled {
        r#match: Match,
        tickets: Vec<String>,
    },
    /// A match ended, and its tickets with it.
    Finished {
        match_id: String,
        reason: Reason,
        ranks: Vec<u32>,
        leavers: Vec<String>,
        tickets: Vec<String>,
    },
    /// An operator paused or resumed a queue.
    PauseChanged {
        queue: String,
        paused: bool,
        by: String,
    },
    RatingSet(NewRating),
    PenaltyLifted {
        player: String,
    },
    /// A player's record was deleted. Whoever keeps a copy should delete theirs.
    PlayerErased {
        player: String,
    },
}

/// A player on a new ticket, with the rating that they are matched on.
#[derive(Debug, Serialize)]
pub struct Entrant {
    pub id: String,
    /// From the request or the token.
    #[serde(skip_serializing_if = "is_default")]
    pub rating: Option<f64>,
    /// From the player store, by queue.
    #[serde(skip_serializing_if = "is_default")]
    pub stored: BTreeMap<String, f64>,
}

impl Event {
    /// An event of a replay that has no record.
    pub fn new(micros: u64, what: Happening) -> Self {
        let at = (micros as f64 / 1e3).round() / 1e3;
        Self { at, what, position: None, date_ms: micros / 1000 }
    }

    pub fn of(position: u64, record: Record) -> Option<Self> {
        let what = Happening::of(record.fact?)?;
        Some(Self { position: Some(position), date_ms: record.date, ..Self::new(record.at, what) })
    }
}

impl Happening {
    fn of(fact: Fact) -> Option<Self> {
        Some(match fact {
            Fact::Joined(joined) => Self::joined(joined)?,
            Fact::LatencyReported(reported) => {
                let super::LatencyReport { ticket, player, latency } = reported.report?;
                Self::LatencyReported { ticket, player, latency }
            }
            Fact::Matched(matched) => {
                Self::Matched { r#match: Match::decode(matched.r#match).ok()? }
            }
            Fact::Proposed(proposed) => {
                Self::Proposed { r#match: Match::decode(proposed.r#match).ok()? }
            }
            Fact::Accepted(Accepted { match_id, player }) => {
                Self::Accepted { match_id: name(match_id), player }
            }
            Fact::Leaving(wish) => Self::Leaving { reason: wish.reason(), ticket: wish.ticket },
            Fact::Voided(voided) => Self::Voided {
                match_id: name(voided.match_id),
                reason: voided.reason(),
                penalised: voided.penalised,
            },
            Fact::Attempted(Attempted { match_id, attempt, datacenter, .. }) => {
                Self::Allocating { match_id: name(match_id), attempt, datacenter }
            }
            Fact::Reclaimed(Reclaimed { match_id, attempt }) => {
                Self::Reclaimed { match_id: name(match_id), attempt }
            }
            Fact::Arrived(Arrived { match_id, absent }) => {
                Self::Arrived { match_id: name(match_id), absent }
            }
            Fact::Closed(closed) => Self::Closed {
                reason: closed.reason(),
                ticket: closed.ticket,
                rule_set: closed.rule_set,
            },
            Fact::Left(left) => Self::Left { match_id: name(left.match_id), player: left.player },
            Fact::BackfillAsked(asked) => {
                Self::BackfillAsked { match_id: name(asked.match_id), wanted: asked.wanted }
            }
            Fact::Backfilled(filled) => Self::Backfilled {
                r#match: Match::decode(filled.r#match).ok()?,
                tickets: filled.tickets,
            },
            Fact::Finished(end) => Self::Finished {
                match_id: name(end.match_id),
                reason: end.reason(),
                ranks: end.ranks,
                leavers: end.leavers,
                tickets: end.tickets,
            },
            Fact::Measured(_) | Fact::ServerChanged(_) | Fact::PartyChanged(_) => return None,
            Fact::PauseChanged(PauseChanged { queue, paused, by }) => {
                Self::PauseChanged { queue, paused, by }
            }
            Fact::RatingSet(set) => Self::RatingSet(set.rating?),
            Fact::Erased(erased) => Self::PlayerErased { player: erased.player },
            Fact::Pardoned(pardoned) => Self::PenaltyLifted { player: pardoned.player },
        })
    }

    fn joined(joined: Joined) -> Option<Self> {
        let Ticket { id, queues, players, .. } = Ticket::decode(joined.ticket).ok()?;
        let entrant = |player: super::Player| Entrant {
            id: player.id,
            rating: player.rating,
            stored: BTreeMap::new(),
        };
        let mut players: Vec<_> = players.into_iter().map(entrant).collect();
        for stored in joined.stored {
            players.get_mut(stored.member as usize)?.stored.insert(stored.queue, stored.rating);
        }
        Some(Self::Joined { ticket: id, queues, players })
    }
}

fn name(match_id: u64) -> String {
    format!("m{match_id}")
}
