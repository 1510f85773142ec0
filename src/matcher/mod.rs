//! Turns a snapshot of a shard into proposed matches, and judges a proposal before it commits.
//! `docs/matching.md` is the manual.
//!
//! - `pool` holds a round's tickets, and `round` decides which of them get to start a search.
//! - `search` gathers one match. It asks `terms` about bands, `sieve` or `vetoes` about company,
//!   `packing` about parties and `casting` about roles, and has `balance` split the teams.
//! - `outlook` and `huddle` say what waiting on would cost, under the adaptive policy.
//! - `outlook`, `news` and `rematch` are all that is remembered from round to round.
//!
//! The same snapshots always give the same proposals. The matcher only proposes: its snapshot may
//! be stale, so the shard claims the tickets and asks [`validate`] about their current data.

mod arrivals;
mod backfill;
mod balance;
mod casting;
mod group;
mod huddle;
mod index;
mod lane;
mod load;
mod news;
mod outlook;
mod packing;
mod pool;
mod prospects;
mod rematch;
mod round;
mod search;
mod sieve;
mod terms;
#[cfg(test)]
mod tests;
mod validate;
mod vetoes;

use std::sync::Arc;

use smallvec::SmallVec;

pub use backfill::{Stayer, Vacancy};
pub use index::{Bucket, Index, Listing};
pub use prospects::Prospects;
pub use validate::{Violation, next_site, validate};

use crate::model::{Queue, Sites, Time};

/// What one round sees.
pub struct Snapshot {
    pub now: Time,
    pub queue: Arc<Queue>,
    /// The data centres in which a new match may play. Empty if the region has none.
    pub sites: Sites,
    /// The waiting tickets, in ascending order of rating.
    pub buckets: Vec<Bucket>,
    /// The running matches that ask for players. They are served first, in this order.
    pub vacancies: Vec<Arc<Vacancy>>,
}

/// A match that the matcher would make, or players that it would add to one.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub picks: Vec<Pick>,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// A new match of players alone, on the teams that its picks name.
    Players,
    /// A new match on all the queue's teams, with bots in the seats that its picks leave.
    WithBots,
    /// The picks join a running match. They need not fill it.
    Backfill(Arc<Vacancy>),
}

#[derive(Clone, Debug)]
pub struct Pick {
    pub listing: Listing,
    /// A place in [`Queue::teams`].
    pub team: u8,
    pub roles: Roles,
}

/// Each member's place in the queue's roles. Empty if it has none.
pub type Roles = SmallVec<[u8; 16]>;

/// The matcher of one shard.
#[derive(Default)]
pub struct Matcher {
    news: news::News,
    outlook: outlook::Outlook,
    recent: rematch::Recent,
    search: search::Search,
}

impl Matcher {
    /// Proposes matches that share no ticket: backfill, then those of the longest waiters first.
    pub fn round(&mut self, snapshot: &Snapshot) -> Vec<Proposal> {
        round::play(self, snapshot)
    }
}

impl Proposal {
    /// How many of the queue's teams play. They are its first.
    pub fn teams(&self, queue: &Queue) -> usize {
        match &self.kind {
            Kind::Players => {
                self.picks.iter().map(|pick| usize::from(pick.team) + 1).max().unwrap_or(0)
            }
            Kind::WithBots => queue.teams.len(),
            Kind::Backfill(vacancy) => vacancy.loads.len(),
        }
    }

    /// How many bots play on each team. Empty in a match that has none.
    pub fn bots(&self, queue: &Queue) -> Box<[u8]> {
        let Kind::WithBots = self.kind else { return Box::default() };
        let mut bots: Box<[u8]> = queue.teams.iter().map(|team| team.size as u8).collect();
        self.picks.iter().for_each(|pick| bots[usize::from(pick.team)] -= pick.listing.size);
        bots
    }
}
