//! What a shard asks of the player store, and what it journals for it.
//!
//! A join takes its players first and asks second. So nothing about them can reach the log between
//! the question and the answer, and a cancel that follows the join finds a ticket to wait for.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use prost::Message;

use super::join::overloaded;
use super::matches::Match;
use super::request::{Served, Step};
use super::{Effect, Origin, Output, Shard};
use crate::model::{Time, check_id, check_skill, limits};
use crate::players::{About, Answer, Query};
use crate::rating::Model;
use crate::wire::journal::{Fact, Joined, Lineup, LineupSeat, Pardoned, RatingSet};
use crate::wire::{Body, Code, NewRating, Problem};

/// A question that the player store has yet to answer.
pub(super) struct Asked {
    pub since: Time,
    origin: Origin,
    /// For a join: the ticket's slot, and the record that admits it.
    join: Option<(u32, Joined)>,
}

impl Shard {
    pub(super) fn fetch(&mut self, origin: Origin, about: About, join: Option<(u32, Joined)>) {
        self.asked.push_back(Asked { since: self.now, origin, join });
        let query = Query { date: self.date(), rules: Arc::clone(&self.rules), about };
        self.out.actions.push(Output::Fetch(query));
    }

    pub(super) fn fetched(&mut self, answer: Answer) {
        let Asked { origin, join, .. } = self.asked.pop_front().expect("an answer was asked for");
        match (answer, join) {
            (Answer::Admitted(stored), Some((slot, joined))) => {
                self.entries[slot as usize].ticket.set_stored(&stored, &self.rules);
                self.write_join(slot, Joined { stored, ..joined }, origin);
            }
            (Answer::Refused(problem), Some((slot, _))) => self.turn_away(slot, origin, problem),
            (Answer::Refused(problem), None) => self.refuse(origin, problem),
            (Answer::Player(record), None) => self.answer(origin, Body::Player(record)),
            _ => unreachable!("the player store answers in order"),
        }
    }

    pub(super) fn read_player(&mut self, origin: Origin, player: &str) -> Served {
        check_id(player, "the player's id")?;
        self.check_backlog()?;
        self.fetch(origin, About::Player(player.to_owned()), None);
        Ok(Step::Written)
    }

    /// Takes all the ratings or none.
    pub(super) fn set_ratings(&mut self, origin: Origin, ratings: &[NewRating]) -> Served {
        if ratings.len() > limits::RATINGS_SET {
            let detail = format!("a request may set at most {} ratings", limits::RATINGS_SET);
            return Err(Code::TooLarge.because(detail));
        }
        let facts = ratings.iter().enumerate().map(|(index, rating)| {
            self.rating_set(rating).map_err(|problem| Problem {
                detail: format!("ratings[{index}]: {}", problem.detail),
                ..problem
            })
        });
        let facts = facts.collect::<Result<Vec<_>, _>>()?;
        self.check_backlog()?;
        if self.directory.store_is_behind.load(Ordering::Relaxed) {
            return Err(overloaded("the player store is behind"));
        }
        facts.into_iter().for_each(|fact| self.record(fact));
        self.after_writes(Effect::Done(origin));
        Ok(Step::Written)
    }

    fn rating_set(&self, new: &NewRating) -> Result<Fact, Problem> {
        check_id(&new.player, "the player's id")?;
        check_skill(Some(new.rating), new.uncertainty)?;
        let queue = self.rules.find_queue(&new.queue)?;
        let elo = self.rules.queues[queue].rating_model == Model::Elo;
        Ok(Fact::RatingSet(RatingSet { rating: Some(new.clone()), elo }))
    }

    pub(super) fn lift_penalty(&mut self, origin: Origin, player: &str) -> Served {
        check_id(player, "the player's id")?;
        self.write(Fact::Pardoned(Pardoned { player: player.to_owned() }), Effect::Done(origin));
        Ok(Step::Written)
    }

    /// The encoded [`Lineup`] of a match in which any rating came from the store.
    pub(super) fn lineup(&self, game: &Match, leavers: &[String]) -> Option<Vec<u8>> {
        // A match is rated even if its queue has been retired while it ran.
        let queue = self.rules.queues.iter().find(|queue| queue.name == game.venue.queue)?;
        let places = || self.rated_seats(game, leavers).map(|seat| (seat, game.occupant(seat)));
        places().find(|(_, (ticket, member))| ticket.is_stored(*member, queue))?;
        let seats = places().map(|(seat, (ticket, member))| {
            let stored = ticket.is_stored(member, queue);
            let given = (!stored).then(|| ticket.skill(member, queue));
            LineupSeat {
                player: ticket.player_id(member).to_owned(),
                team: seat.team.into(),
                party: seat.ticket.into(),
                stored,
                rating: given.map_or(0.0, |skill| skill.rating),
                uncertainty: given.map_or(0.0, |skill| skill.uncertainty),
            }
        });
        let mut seats: Vec<_> = seats.collect();
        // A team of bots alone is no opponent, or beating bots would be a way to climb.
        for (&bots, team) in game.bots.iter().zip(0..) {
            if seats.iter().any(|seat| seat.team == team) {
                let ratings =
                    places().map(|(_, (ticket, member))| ticket.skill(member, queue).rating);
                let rating = ratings.sum::<f64>() / places().count() as f64;
                let bot = LineupSeat { team, rating, ..LineupSeat::default() };
                seats.extend(std::iter::repeat_n(bot, bots.into()));
            }
        }
        let elo = queue.rating_model == Model::Elo;
        Some(Lineup { queue: queue.name.clone(), elo, seats }.encode_to_vec())
    }
}
