//! One player's record. Time passing never rewrites it: idleness and forgiveness are worked out
//! from its dates when it is read.

use std::time::Duration;

use bytes::{Buf, BufMut};
use prost::Message;

use crate::model::{Date, MatchId, PlayerRules, Rules, limits};
use crate::rating::{CALIBRATION_GAMES, Model, Skill};
use crate::wire;

const DAY: Duration = Duration::from_hours(24);
/// The size of a packed [`Step`]. PostgreSQL's view of history unpacks them too.
const STEP_BYTES: usize = 22;

#[derive(Clone, PartialEq, Message)]
pub struct Profile {
    #[prost(message, repeated, tag = 1)]
    pub standings: Vec<Standing>,
    /// Offences not yet forgiven, as of the latest.
    #[prost(uint32, tag = 2)]
    pub strikes: u32,
    #[prost(uint64, tag = 3)]
    pub locked_until: u64,
}

/// A player in one queue.
#[derive(Clone, PartialEq, Message)]
pub struct Standing {
    #[prost(string, tag = 1)]
    pub queue: String,
    #[prost(double, tag = 2)]
    pub rating: f64,
    #[prost(double, tag = 3)]
    pub uncertainty: f64,
    #[prost(uint32, tag = 4)]
    pub games: u32,
    /// The date of the last step.
    #[prost(uint64, tag = 5)]
    pub changed: u64,
    /// Packed steps, oldest first. Most readers skip them.
    #[prost(bytes, tag = 6)]
    pub history: Vec<u8>,
}

/// One change to a rating.
pub(super) struct Step {
    pub date: Date,
    pub from: f64,
    pub to: Skill,
    pub cause: Cause,
}

pub(super) enum Cause {
    /// `place` counts from 1.
    Played {
        id: u64,
        place: u8,
        left: bool,
    },
    Set {
        games: Option<u32>,
    },
}

impl Profile {
    pub fn standing(&self, queue: &str) -> Option<&Standing> {
        self.standings.iter().find(|standing| standing.queue == queue)
    }

    /// Takes those of `other`'s standings that are no older than its own, and the later lock.
    pub fn merge(&mut self, other: &Self) {
        for new in &other.standings {
            if self.standing(&new.queue).is_none_or(|old| old.changed <= new.changed) {
                self.standings.retain(|old| old.queue != new.queue);
                self.standings.push(new.clone());
            }
        }
        if other.locked_until > self.locked_until {
            (self.strikes, self.locked_until) = (other.strikes, other.locked_until);
        }
    }

    pub(super) fn skill(&self, queue: &str, model: Model, date: Date) -> Skill {
        self.standing(queue).map_or(model.newcomer(), |standing| standing.skill(model, date))
    }

    pub(super) fn take_step(&mut self, queue: &str, step: Step, rules: &PlayerRules) {
        let place = self.standings.iter().position(|standing| standing.queue == queue);
        let place = place.unwrap_or_else(|| {
            self.standings.push(Standing { queue: queue.to_owned(), ..Standing::default() });
            self.standings.len() - 1
        });
        let standing = &mut self.standings[place];
        standing.rating = step.to.rating.clamp(-limits::RATING, limits::RATING);
        standing.uncertainty = step.to.uncertainty.min(limits::RATING);
        standing.changed = standing.changed.max(step.date.0);
        standing.games = match step.cause {
            Cause::Played { .. } => standing.games.saturating_add(1),
            Cause::Set { games } => games.unwrap_or(standing.games),
        };
        step.pack(&mut standing.history);
        standing.history.drain(..standing.history.len().saturating_sub(rules.history * STEP_BYTES));
    }

    /// What is left of the player's lock.
    pub(super) fn locked_for(&self, date: Date) -> Duration {
        Date(self.locked_until) - date
    }

    /// Locks the player out, for longer the more strikes they have.
    pub(super) fn penalise(&mut self, date: Date, rules: &PlayerRules) {
        let strikes = (self.strikes(date, rules) as usize + 1).min(rules.penalties.len());
        if let Some(&lock) = rules.penalties[..strikes].last() {
            self.strikes = strikes as u32;
            self.locked_until = self.locked_until.max((date + lock).0);
        }
    }

    pub(super) fn pardon(&mut self) {
        (self.strikes, self.locked_until) = (0, 0);
    }

    pub(super) fn view(&self, id: String, date: Date, rules: &Rules) -> wire::PlayerRecord {
        let view = |standing: &Standing| {
            let queue = rules.queue_named(&standing.queue).map(|queue| &rules.queues[queue]);
            let model = queue.map(|queue| queue.rating_model).unwrap_or_default();
            let Skill { rating, uncertainty } = standing.skill(model, date);
            let history = standing.history.chunks_exact(STEP_BYTES).rev().map(Step::view).collect();
            let (games, calibrating) = (standing.games, standing.games < CALIBRATION_GAMES);
            let view = wire::Standing { rating, uncertainty, games, calibrating, history };
            (standing.queue.clone(), view)
        };
        let penalty = wire::Penalty {
            strikes: self.strikes(date, &rules.players),
            locked_for_ms: self.locked_for(date).as_millis() as u64,
        };
        let ratings = self.standings.iter().map(view).collect();
        wire::PlayerRecord { id, ratings, penalty: Some(penalty) }
    }

    /// Forgiveness starts when the lock ends, so that serving a long one does not earn it.
    fn strikes(&self, date: Date, rules: &PlayerRules) -> u32 {
        let forgiven = (date - Date(self.locked_until)).div_duration_f64(rules.penalty_decay);
        self.strikes.saturating_sub(forgiven as u32)
    }
}

impl Standing {
    fn skill(&self, model: Model, date: Date) -> Skill {
        let days = (date - Date(self.changed)).div_duration_f64(DAY) as u64;
        model.after_idling(Skill { rating: self.rating, uncertainty: self.uncertainty }, days)
    }
}

impl Step {
    fn pack(&self, history: &mut Vec<u8>) {
        let (id, place, left) = match self.cause {
            Cause::Played { id, place, left } => (id, place, left),
            Cause::Set { .. } => (0, 0, false),
        };
        history.reserve_exact(STEP_BYTES);
        history.put_u64_le(id);
        history.put_u32_le((self.date.0 / 1000) as u32);
        history.put_f32_le(self.to.rating as f32);
        history.put_f32_le((self.to.rating - self.from) as f32);
        history.put_slice(&[place, left.into()]);
    }

    fn view(mut packed: &[u8]) -> wire::RatingChange {
        wire::RatingChange {
            r#match: MatchId::new(packed.get_u64_le()).map(|id| id.to_string()),
            date_ms: u64::from(packed.get_u32_le()) * 1000,
            rating: packed.get_f32_le(),
            change: packed.get_f32_le(),
            place: packed.get_u8().into(),
            left: packed.get_u8() != 0,
        }
    }
}
