//! A shard's rules change under it: by a reload, or when its queue's other rule set takes its turn.
//!
//! Tickets and matches stay where they are. Queues keep their numbers and their shapes, so a message
//! from a shard that is a moment ahead or behind still makes sense.

use std::sync::Arc;
use std::time::Duration;

use super::home::Phase;
use super::{Effect, Shard, Timer};
use crate::model::{Placement, Rules, Time};
use crate::wire::Reason;

/// Tickets are looked over this many at a time, with a rest between, so that even closing them all
/// holds up no answer for long.
const SIFTED: u32 = 512;
const REST: Duration = Duration::from_millis(1);

impl Shard {
    /// `rules` must be the [`Rules::successor`] of the shard's own.
    pub(super) fn reload(&mut self, rules: Arc<Rules>) {
        let mut pairs = self.rules.queues.iter().zip(&rules.queues);
        let moves_tickets = pairs.any(|(old, new)| {
            new.retired && !old.retired
                || new.max_party < old.max_party
                || new.other_regions_after != old.other_regions_after
        });
        self.adopt(rules);
        if moves_tickets {
            self.timers.retain(|(_, timer)| !matches!(timer, Timer::Widen(_) | Timer::Sift(_)));
            self.sift(0);
        }
    }

    /// Follows `rules`, with this shard's queue in the rule set whose turn it is.
    pub(super) fn adopt(&mut self, mut rules: Arc<Rules>) {
        let queue = Arc::clone(rules.queue_of(self.id));
        self.turn_ends = Time::NEVER;
        if let Some((set, end)) = queue.alternation.as_ref().map(|both| both.turn(self.now)) {
            Arc::make_mut(&mut rules).queues[usize::from(queue.number)] =
                Arc::new(queue.under(set));
            self.turn_ends = end;
        }
        let before = std::mem::replace(&mut self.rules, rules);
        if before.queue_of(self.id).party_rating != self.rules.queue_of(self.id).party_rating {
            let buckets = std::mem::take(&mut self.index).snapshot();
            for listing in buckets.iter().flat_map(|bucket| bucket.iter()) {
                self.index.insert(self.listing(Arc::clone(&listing.ticket)));
            }
            for slot in Vec::from_iter(self.backfills.keys().copied()) {
                self.after_writes(Effect::ReviewSeats(slot));
            }
        }
        self.venues.clear();
        self.abandon_round();
    }

    /// Looks over the tickets from a slot on: closes those that the rules no longer admit, and
    /// lists the rest in the regions that their waits now allow.
    pub(super) fn sift(&mut self, from: u32) {
        for slot in from..from + SIFTED {
            let entry = self.entries.get(slot as usize);
            let Some(entry) = entry.filter(|entry| entry.phase != Phase::Closing) else { continue };
            let mut queues =
                entry.placement.queues.iter().map(|&at| &self.rules.queues[usize::from(at)]);
            if queues.any(|queue| queue.retired || entry.ticket.size() > queue.max_party) {
                self.withdraw(slot, Reason::RulesChanged);
            } else if entry.phase == Phase::Queued {
                let narrow = Placement { widened: 0, ..entry.placement };
                let placement = narrow.after_waiting(self.now - entry.ticket.joined, &self.rules);
                if let Some(timer) = self.widening(slot) {
                    self.timers.remove(&timer);
                }
                self.place(slot, placement);
                self.timers.extend(self.widening(slot));
            }
        }
        if from + SIFTED < self.entries.slots() {
            self.timers.insert((self.now + REST, Timer::Sift(from + SIFTED)));
        }
    }
}
