//! What is remembered of players: ratings, history and penalties, as a function of the log.
//!
//! The engine keeps none of it. A shard journals what happened and asks a [`Query`] when it needs
//! to know. A driver gives a [`Follower`] each durable record *before* it reports that record
//! durable to any shard, so whoever has been told of a result finds it counted.

mod backlog;
mod change;
mod follower;
mod profile;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

pub use backlog::{Backlog, Unsaved};
pub use change::concerns_players;
pub use follower::Follower;
pub use profile::{Profile, Standing};

use crate::model::{Date, Rules, Ticket};
use crate::wire::journal::StoredRating;
use crate::wire::{PlayerRecord, Problem};

#[derive(Debug)]
pub struct Query {
    pub date: Date,
    /// The asker's, which have any queue that a reload has added.
    pub rules: Arc<Rules>,
    pub about: About,
}

impl Query {
    pub fn players(&self) -> impl Iterator<Item = &str> {
        let (ticket, player) = match &self.about {
            About::Ticket(ticket) => (Some(ticket), None),
            About::Player(player) => (None, Some(player.as_str())),
        };
        ticket.into_iter().flat_map(|ticket| ticket.player_ids()).chain(player)
    }
}

#[derive(Debug)]
pub enum About {
    /// May these players queue, and how are those rated who brought no rating?
    Ticket(Arc<Ticket>),
    Player(String),
}

#[derive(Debug)]
pub enum Answer {
    Admitted(Vec<StoredRating>),
    Refused(Problem),
    Player(PlayerRecord),
}

/// Where a follower keeps profiles, by player id.
pub trait Shelf {
    type Error;

    /// The default profile, for a player who has none.
    fn get(&mut self, player: &str) -> Result<Profile, Self::Error>;

    fn put(&mut self, player: String, profile: Profile);

    /// Leaves nothing of the player, not even the id.
    fn remove(&mut self, player: String);
}

/// The shelf of a replay or a simulation.
pub type Memory = BTreeMap<String, Profile>;

impl Shelf for Memory {
    type Error = Infallible;

    fn get(&mut self, player: &str) -> Result<Profile, Infallible> {
        Ok(BTreeMap::get(self, player).cloned().unwrap_or_default())
    }

    fn put(&mut self, player: String, profile: Profile) {
        self.insert(player, profile);
    }

    fn remove(&mut self, player: String) {
        BTreeMap::remove(self, &player);
    }
}
