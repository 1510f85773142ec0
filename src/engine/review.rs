//! Decides when a waiting ticket's followers hear of it again.
//!
//! A ticket is reviewed each time that its wait doubles, and its followers are told only if that
//! finds news. Deadlines are already kept in order of joining, so a cursor into them for each age
//! finds the tickets that are due, and a ticket needs no timer of its own. Work is paced: when
//! there is too much, the youngest tickets come first and others miss a review.

use std::ops::Bound::{Excluded, Included};
use std::time::Duration;

use super::{Shard, Timer};
use crate::model::Time;
use crate::wire::Waiting;

/// A ticket that matches sooner than this is never reviewed.
const FIRST_AGE: Duration = Duration::from_secs(3);
/// The last review comes after 27 hours.
const AGES: usize = 16;
const PERIOD: Duration = Duration::from_secs(1);
/// If each is news to a player's own connection, a batch takes a millisecond and a half.
const BATCH: usize = 128;
/// Between full batches. A shard then reviews at most 2,560 tickets a second.
const PAUSE: Duration = Duration::from_millis(50);
/// An estimate is news once it has moved by this many seconds, and by a quarter.
const NOTICEABLE_SECONDS: u16 = 5;

#[derive(Default)]
pub(super) struct Reviews {
    scheduled: bool,
    /// For each age, the last timer that was looked at.
    cursors: [Option<(Time, Timer)>; AGES],
}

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
        if !self.reviews.scheduled {
            self.schedule_reviews(PERIOD);
        }
    }

    pub(super) fn review_tickets(&mut self) {
        let max_wait = self.rules.queue_of(self.id).max_wait;
        let mut due = Vec::new();
        for stage in 0..AGES {
            let age = FIRST_AGE * (1 << stage);
            let Some(left) = max_wait.checked_sub(age) else { break };
            let deadline_in = |span| (self.now + span, Timer::Review);
            // A ticket of twice this age belongs to the next stage.
            let oldest = deadline_in(left.saturating_sub(age));
            let cursor = &mut self.reviews.cursors[stage];
            let from = cursor.map_or(oldest, |cursor| cursor.max(oldest));
            let timers = self.timers.range((Excluded(from), Included(deadline_in(left).max(from))));
            for &(time, timer) in timers.take(BATCH - due.len()) {
                *cursor = Some((time, timer));
                due.push(timer);
            }
        }
        self.reviews.scheduled = false;
        if !self.entries.is_empty() {
            self.schedule_reviews(if due.len() == BATCH { PAUSE } else { PERIOD });
        }
        for timer in due {
            if let Timer::Deadline(slot) = timer {
                self.review(slot);
            }
        }
    }

    fn schedule_reviews(&mut self, after: Duration) {
        self.reviews.scheduled = true;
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
