//! What the players of a ticket or a team add up to, and how fair a set of teams is.

use std::ops::{Add, Sub};

use super::Listing;
use crate::model::Queue;
use crate::rating::Side;

/// A count of players for each role, a byte each. Without roles, everyone counts as the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lineup(u128);

/// Each number is a sum over players.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub lineup: Lineup,
    pub players: usize,
    pub rating: f64,
    pub uncertainty: f64,
    pub variance: f64,
    /// The size of each player's party.
    pub company: f64,
}

impl Lineup {
    pub fn one(role: u8) -> Self {
        Self(1 << (8 * role))
    }

    pub fn count(self, role: usize) -> usize {
        self.0.to_le_bytes()[role].into()
    }
}

impl Load {
    /// A whole ticket, with its members in these roles.
    pub fn of(listing: &Listing, roles: &[u8], queue: &Queue) -> Self {
        let (ticket, size) = (&listing.ticket, f64::from(listing.size));
        let mut load = Self {
            lineup: Lineup(if roles.is_empty() { listing.size.into() } else { 0 }),
            players: listing.size.into(),
            rating: listing.rating * size,
            uncertainty: f64::from(listing.uncertainty) * size,
            variance: f64::from(listing.uncertainty).powi(2) * size,
            company: size * size,
        };
        for (member, &role) in roles.iter().enumerate() {
            load.lineup = load.lineup + Lineup::one(role);
            if ticket.wishes.as_ref().is_some_and(|wishes| wishes.has_role_ratings()) {
                // The listing's rating is for everyone's favourite role.
                load.rating +=
                    ticket.rating(member, queue, Some(role)) - ticket.rating(member, queue, None);
            }
        }
        load
    }

    pub fn mean_rating(&self) -> f64 {
        self.rating / self.players as f64
    }
}

/// How far apart the teams' means of some number are. Empty teams are left out.
pub fn gap(teams: &[Load], number: impl Fn(&Load) -> f64) -> f64 {
    let means = teams.iter().filter(|team| team.players > 0).map(|t| number(t) / t.players as f64);
    let (low, high) = means.fold((f64::MAX, f64::MIN), |(low, high), m| (low.min(m), high.max(m)));
    (high - low).max(0.0)
}

/// Whether the weakest team has the chance that the queue requires. A running match that is
/// already below that, with the teams `before`, may take players who leave it no worse.
pub fn is_fair(teams: &[Load], before: &[Load], queue: &Queue) -> bool {
    queue.format.min_win_chance.is_none_or(|floor| {
        weakest_chance(teams, queue) >= floor.min(weakest_chance(before, queue))
    })
}

fn weakest_chance(teams: &[Load], queue: &Queue) -> f64 {
    let playing = || teams.iter().filter(|team| team.players > 0);
    let by_rating = |a: &&Load, b: &&Load| a.mean_rating().total_cmp(&b.mean_rating());
    let side = |team: &Load| Side {
        players: team.players,
        rating_sum: team.rating,
        variance_sum: team.variance,
    };
    let extremes = playing().min_by(by_rating).zip(playing().max_by(by_rating));
    extremes.map_or(1.0, |(weak, strong)| queue.rating_model.win_chance(side(weak), side(strong)))
}

impl Add for Lineup {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            lineup: self.lineup + other.lineup,
            players: self.players + other.players,
            rating: self.rating + other.rating,
            uncertainty: self.uncertainty + other.uncertainty,
            variance: self.variance + other.variance,
            company: self.company + other.company,
        }
    }
}

impl Sub for Load {
    type Output = Self;

    /// `other` must be a part of `self`.
    fn sub(self, other: Self) -> Self {
        Self {
            lineup: Lineup(self.lineup.0 - other.lineup.0),
            players: self.players - other.players,
            rating: self.rating - other.rating,
            uncertainty: self.uncertainty - other.uncertainty,
            variance: (self.variance - other.variance).max(0.0),
            company: self.company - other.company,
        }
    }
}
