//! Parties that play again and again, and whose ratings the node keeps.
//!
//! The one that has rested longest queues next, which gives the node's caches the least help.

use std::collections::VecDeque;

use foldhash::HashMap;
use uuid::Uuid;

use super::Target;
use super::crowd::Crowd;
use crate::model::{Key, Role, limits};
use crate::wire::{NewRating, Ticket};

/// That of a player with some hundreds of games.
const SETTLED_UNCERTAINTY: f64 = 80.0;

pub(super) struct Regulars {
    /// The same in every run.
    crowd: Crowd,
    resting: VecDeque<usize>,
    /// The party on each open ticket.
    playing: HashMap<usize, usize>,
}

impl Regulars {
    /// Gives the node the rating of everyone in `parties` parties.
    pub async fn import(target: &Target, queue: usize, parties: usize) -> anyhow::Result<Self> {
        let crowd = Crowd::new(target.rules.clone(), queue, 0, 0)?;
        let regulars = Self { crowd, resting: (0..parties).collect(), playing: HashMap::default() };
        let client = target.connect(Role::Backend, "load").await?;
        let players = (0..parties).flat_map(|party| regulars.party(party, 0).players);
        let mut ratings = players.map(|player| NewRating {
            queue: target.rules.queues[queue].name.clone(),
            rating: player.rating(),
            uncertainty: Some(SETTLED_UNCERTAINTY),
            games: None,
            player: player.id,
        });
        while let batch = ratings.by_ref().take(limits::RATINGS_SET).collect::<Vec<_>>()
            && !batch.is_empty()
        {
            client.set_ratings(batch).await?;
        }
        client.close().await;
        Ok(regulars)
    }

    /// Puts a party on a ticket, without ratings. If none is resting, it is a party of newcomers.
    pub fn queue(&mut self, number: usize, id: String, region: usize) -> Ticket {
        let party = self.resting.pop_front().unwrap_or(self.playing.len());
        self.playing.insert(number, party);
        let mut ticket = Ticket { id, ..self.party(party, region) };
        ticket.players.iter_mut().for_each(|player| player.rating = None);
        ticket
    }

    /// The ids of the players on a ticket, if it is open and one of theirs.
    pub fn members(&self, ticket: usize) -> Option<impl Iterator<Item = String>> {
        Some(self.crowd.members(*self.playing.get(&ticket)?).map(|id| scattered(&id)))
    }

    pub fn release(&mut self, ticket: usize) {
        self.resting.extend(self.playing.remove(&ticket));
    }

    fn party(&self, party: usize, region: usize) -> Ticket {
        let mut ticket = self.crowd.party(party, region);
        for player in &mut ticket.players {
            player.id = scattered(&player.id);
        }
        ticket
    }
}

/// A crowd's ids count up. Real ones are scattered, which is harder on a sorted store.
fn scattered(id: &str) -> String {
    Uuid::from_bytes(Key::of(id).to_bytes()).to_string()
}
