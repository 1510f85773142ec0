//! Reads ahead what a shard is about to work on.
//!
//! A ticket is out of the cache at nearly every stage of its life, and the work of a stage would
//! meet those misses one at a time. Loads that do not depend on each other overlap, so each loop
//! here fetches one link of the chain for many tickets at once. Nothing here changes any state.

use std::hint::black_box;

use super::matches::Match;
use super::{Effect, Shard};
use crate::model::Ticket;

/// Effects that are read ahead together. More would push the first out of the nearest cache.
pub(super) const EFFECTS: usize = 16;

impl Shard {
    /// For the next `count` effects.
    pub(super) fn warm_effects(&self, count: usize) {
        let effects = self.effects.iter().take(count).map(|(.., effect)| effect);
        let entries = effects.clone().filter_map(|effect| match effect {
            Effect::Open { slot, .. } | Effect::Release { slot, .. } => {
                self.entries.get(*slot as usize)
            }
            _ => None,
        });
        entries.for_each(|entry| entry.ticket.warm());

        let games = effects.filter_map(|effect| match effect {
            Effect::Announce { slot, .. } => Some((&*self.hosted[*slot as usize].game, &[][..])),
            Effect::FreeMatch { slot, players, .. } => {
                Some((&*self.hosted[*slot as usize].game, &players[..]))
            }
            _ => None,
        });
        games.clone().for_each(|(game, _)| game.warm_lists());
        games.clone().flat_map(|(game, _)| &game.tickets).for_each(|ticket| ticket.warm());
        for (game, players) in games {
            self.directory.prefetch_match(game.id);
            self.directory.prefetch(game.tickets.iter().map(|ticket| ticket.key), players);
        }
    }

    /// For tickets whose entries are about to be read or removed.
    pub(super) fn warm_entries<'a>(&self, tickets: impl Iterator<Item = &'a Ticket>) {
        let own =
            tickets.filter(|ticket| ticket.home == self.id).map(|ticket| ticket.slot as usize);
        own.for_each(|slot| self.entries.warm(slot));
    }
}

impl Match {
    pub(super) fn warm(&self) {
        self.warm_lists();
        self.tickets.iter().for_each(|ticket| ticket.warm());
    }

    fn warm_lists(&self) {
        black_box((
            self.seats.first().map(|seat| seat.team),
            self.tickets.last().map(std::sync::Arc::as_ptr),
        ));
    }
}
