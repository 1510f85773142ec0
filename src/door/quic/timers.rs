//! When each connection next needs attention, kept apart from the connections themselves.
//!
//! Every packet moves a connection's timer, nearly always later. So the heap is not updated then:
//! an entry that comes up early is checked against this table, which is far cheaper than touching
//! the connection. Distant timers stay out of the heap until a [`Timers::review`].

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

/// How often every link must be reviewed.
pub const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
const HORIZON: Duration = REVIEW_INTERVAL.saturating_mul(2);

#[derive(Default)]
pub struct Timers {
    /// By link.
    slots: Vec<Slot>,
    heap: BinaryHeap<Reverse<(Instant, usize)>>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    due: Option<Instant>,
    /// The time of the link's live entry in the heap.
    armed: Option<Instant>,
}

impl Timers {
    pub fn set(&mut self, link: usize, due: Option<Instant>, now: Instant) {
        if link >= self.slots.len() {
            self.slots.resize(link + 1, Slot::default());
        }
        self.slots[link].due = due;
        self.review(link, now);
    }

    pub fn review(&mut self, link: usize, now: Instant) {
        let slot = &mut self.slots[link];
        if let Some(due) = slot.due
            && due < slot.armed.unwrap_or(now + HORIZON)
        {
            slot.armed = Some(due);
            self.heap.push(Reverse((due, link)));
        }
    }

    /// No timer is due before this.
    pub fn earliest(&self) -> Option<Instant> {
        self.heap.peek().map(|entry| entry.0.0)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<usize> {
        while self.earliest()? <= now {
            let Reverse((armed, link)) = self.heap.pop()?;
            let slot = &mut self.slots[link];
            if slot.armed.take_if(|live| *live == armed).is_none() {
                continue;
            }
            if slot.due.take_if(|due| *due <= now).is_some() {
                return Some(link);
            }
            self.review(link, now);
        }
        None
    }
}
