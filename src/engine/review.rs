//! Decides when a waiting ticket's followers hear of it again.
//!
//! A ticket is reviewed each time that its wait doubles, and its followers are told only if that
//! finds news. Work is paced: when there is too much, the youngest tickets come first and others
//! miss a review.

use std::time::Duration;

use super::entries::CURSORS;
use super::{Shard, Timer};
use crate::wire::Waiting;

/// A ticket that matches sooner than this is never reviewed.
const FIRST_AGE: Duration = Duration::from_secs(3);
const PERIOD: Duration = Duration::from_secs(1);
/// If each is news to a player's own connection, a batch takes a millisecond and a half.
const BATCH: usize = 128;
/// Between full batches. A shard then reviews at most 2,560 tickets a second.
const PAUSE: Duration = Duration::from_millis(50);
/// An estimate is news once it has moved by this many seconds, and by a quarter.
const NOTICEABLE_SECONDS: u16 = 5;

/// What a ticket's followers last heard, in six bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Told {
    need: u8,
    /// The median and the 80th percentile, rounded up. Zero is unknown.
    seconds: [u16; 2],
}

impl Told {
    pub fn of(waiting: &Waiting) -> Self {
        let whole = |seconds: Option<f64>| seconds.map_or(0, |s| (s.ceil() as u16).max(1));
        Self { need: waiting.need as u8, seconds: [waiting.wait_p50, waiting.wait_p80].map(whole) }
    }

    fn is_news_after(self, earlier: Self) -> bool {
        let moved = |(&new, old): (&u16, u16)| {
            (new == 0) != (old == 0) || new.abs_diff(old) >= NOTICEABLE_SECONDS.max(old / 4)
        };
        self.need != earlier.need || self.seconds.iter().zip(earlier.seconds).any(moved)
    }
}

impl Shard {
    /// Reviews go on from now until no ticket is left.
    pub(super) fn start_reviews(&mut self) {
        if !self.reviewing {
            self.schedule_reviews(PERIOD);
        }
    }

    /// Gives every ticket one more review, after news that may concern them all.
    pub(super) fn review_all(&mut self) {
        self.unreviewed = 0..self.entries.slots();
    }

    pub(super) fn review_tickets(&mut self) {
        let mut due = Vec::new();
        for cursor in 1..CURSORS {
            let age = FIRST_AGE * (1 << (cursor - 1));
            // A ticket of twice this age belongs to the next cursor.
            self.entries.skip(cursor, self.now.before(2 * age));
            let reached = std::iter::from_fn(|| self.entries.pass(cursor, self.now.before(age)));
            due.extend(reached.take(BATCH - due.len()));
        }
        let owed =
            self.unreviewed.by_ref().filter(|&slot| self.entries.get(slot as usize).is_some());
        due.extend(owed.take(BATCH - due.len()));
        self.reviewing = false;
        if !self.entries.is_empty() {
            self.schedule_reviews(if due.len() == BATCH { PAUSE } else { PERIOD });
        }
        due.into_iter().for_each(|slot| self.review(slot));
    }

    fn schedule_reviews(&mut self, after: Duration) {
        self.reviewing = true;
        self.timers.insert((self.now + after, Timer::Review));
    }

    fn review(&mut self, slot: u32) {
        let entry = &self.entries[slot as usize];
        if entry.listed
            && !entry.followers().is_empty()
            && Told::of(&self.waiting(entry)).is_news_after(entry.told)
        {
            self.notify_waiting(slot);
        }
    }
}
