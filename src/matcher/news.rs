//! Which parts of a pool have changed since the last round.
//!
//! Worth moves slowly. So where nobody has come, a search that failed would fail again, and
//! is repeated only once in a few rounds, and at a ticket's deadline.

use super::outlook::ROUNDS_BETWEEN_SEARCHES;
use super::pool::Pool;
use crate::model::Time;

/// The most entries that are remembered.
const FOLLOWED: usize = 1024;

#[derive(Default)]
pub struct News {
    /// The rating and the time of joining of each entry that the last round left, in order.
    left: Vec<(f64, Time)>,
    next_review: Time,
}

impl News {
    /// Marks the entries that are new or at their deadline, and says whether any is.
    pub fn mark(&mut self, pool: &mut Pool, now: Time) -> bool {
        if !is_followed(pool) {
            return true;
        }
        if self.next_review <= now {
            self.next_review = now + pool.queue.tick * ROUNDS_BETWEEN_SEARCHES;
            return true;
        }
        let (mut left, mut any) = (&self.left[..], false);
        for entry in &mut pool.entries {
            let mark = (entry.rating(), entry.listing.joined);
            let gone = left.iter().take_while(|&&other| other < mark).count();
            let known = left.get(gone) == Some(&mark);
            left = &left[gone + usize::from(known)..];
            entry.is_news = !known || entry.last_round;
            any |= entry.is_news;
        }
        any
    }

    /// Remembers the entries that no proposal took.
    pub fn note(&mut self, pool: &Pool) {
        let left = pool
            .entries
            .iter()
            .enumerate()
            .filter(|&(at, _)| pool.lanes.is_empty() || pool.is_free(at));
        self.left.clear();
        if is_followed(pool) {
            self.left.extend(left.map(|(_, entry)| (entry.rating(), entry.listing.joined)));
        }
    }
}

/// Where tickets refuse each other, a newcomer can complete a match far from it, and in a large
/// pool every round has news everywhere.
fn is_followed(pool: &Pool) -> bool {
    !pool.is_refusing() && pool.entries.len() <= FOLLOWED
}
