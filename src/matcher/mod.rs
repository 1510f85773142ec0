//! Turns a snapshot of a shard into proposed matches, and judges a proposal before it commits.
//!
//! The matcher only proposes. Its snapshot may be stale, so the shard claims the tickets and asks
//! [`validate`] about their current data.

mod index;

use std::sync::Arc;

pub use index::{Bucket, Index, Listing};

use crate::model::{Queue, Sites, Time};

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
#[derive(Debug)]
pub struct Proposal {
    pub picks: Vec<Pick>,
}

#[derive(Debug)]
pub struct Pick {
    pub listing: Listing,
    /// A place in [`Queue::teams`].
    pub team: u8,
}

/// The matcher of one shard.
#[derive(Default)]
pub struct Matcher {}

impl Matcher {
    /// Proposes matches that share no ticket, those of the longest waiters first.
    pub fn round(&mut self, _snapshot: &Snapshot) -> Vec<Proposal> {
        todo!()
    }
}

/// The rule that a proposal breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {}

/// Checks a proposal against every rule of its queue, and chooses its data centre among `sites`.
pub fn validate(
    _proposal: &Proposal,
    _queue: &Queue,
    _sites: Sites,
    _now: Time,
) -> Result<Option<usize>, Violation> {
    todo!()
}
