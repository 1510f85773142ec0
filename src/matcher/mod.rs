//! Turns a snapshot of a shard into proposed matches, and judges a proposal before it commits.
//!
//! A round goes through these steps, and the same snapshots always give the same proposals:
//!
//! 1. `pool` keeps the tickets that have enough players within reach.
//! 2. `search` gathers a match around one of them, longest waiter first.
//! 3. `balance` splits it into the fairest teams.
//!
//! The matcher only proposes. Its snapshot may be stale, so the shard claims the tickets and asks
//! [`validate`] about their current data.

mod balance;
mod index;
mod lane;
mod packing;
mod pool;
mod search;
mod terms;
#[cfg(test)]
mod tests;
mod validate;

use std::sync::Arc;

pub use index::{Bucket, Index, Listing};
pub use validate::{Violation, next_site, validate};

use crate::model::{Queue, Sites, Time};
use balance::Balance;
use pool::Pool;
use search::Search;

/// What one round sees.
pub struct Snapshot {
    pub now: Time,
    pub queue: Arc<Queue>,
    /// The data centres in which a match may play. Empty if the region has none.
    pub sites: Sites,
    /// The waiting tickets, in ascending order of rating.
    pub buckets: Vec<Bucket>,
}

/// A match that the matcher would make.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub picks: Vec<Pick>,
}

#[derive(Clone, Debug)]
pub struct Pick {
    pub listing: Listing,
    /// A place in [`Queue::teams`].
    pub team: u8,
}

/// The matcher of one shard.
#[derive(Default)]
pub struct Matcher {
    pool: Pool,
    search: Search,
    balance: Balance,
    seeds: Vec<(Time, usize)>,
}

impl Matcher {
    /// Proposes matches that share no ticket, those of the longest waiters first.
    pub fn round(&mut self, snapshot: &Snapshot) -> Vec<Proposal> {
        let Self { pool, search, balance, seeds } = self;
        let queue = &*snapshot.queue;
        pool.fill(snapshot);
        search.start_round();
        seeds.clear();
        let hopeful = (0..pool.entries.len()).filter(|&at| pool.is_crowded(at));
        seeds.extend(hopeful.map(|at| (pool.entries[at].joined, at)));
        seeds.sort_unstable();
        let mut proposals = Vec::new();
        for &(_, seed) in &*seeds {
            if !pool.is_free(seed) || !search.gather(seed, pool, queue) {
                continue;
            }
            let teams = balance.split(search.group(), search.packing(), pool, queue);
            let picks = search.group().iter().zip(teams).map(|(&at, team)| {
                pool.take(at);
                Pick { listing: pool.entries[at].listing(snapshot).clone(), team }
            });
            proposals.push(Proposal { picks: picks.collect() });
        }
        proposals
    }
}
