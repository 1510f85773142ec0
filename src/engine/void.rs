//! A match that falls through before it is assigned. Its tickets go back to their homes.

use std::sync::Arc;

use super::directory::Ending;
use super::matches::{Match, Stage};
use super::{Effect, Peer, Shard};
use crate::model::{Key, Time};
use crate::wire::Reason;
use crate::wire::journal::{Fact, Leaving, Voided};

#[derive(Debug)]
pub struct Setback {
    pub(super) game: Arc<Match>,
    pub(super) reason: Reason,
    /// The tickets that close, and why. The rest are queued again.
    pub(super) dismissed: Vec<(Key, Reason)>,
}

impl Shard {
    pub(super) fn void(
        &mut self,
        slot: u32,
        reason: Reason,
        dismissed: Vec<(Key, Reason)>,
        penalised: Vec<String>,
    ) {
        self.enter(slot, Stage::Ending, None);
        let game = Arc::clone(&self.hosted[slot as usize].game);
        // These come first, so that no prefix of the log queues a dismissed ticket again.
        for ticket in &game.tickets {
            if let Some(&(_, reason)) = dismissed.iter().find(|(key, _)| *key == ticket.key) {
                self.record(Fact::Leaving(Leaving {
                    ticket: ticket.id().to_owned(),
                    reason: reason.into(),
                }));
            }
        }
        self.record(Fact::Voided(Voided {
            match_id: game.id.number(),
            reason: reason.into(),
            penalised,
        }));
        self.give_up_berth(slot, false);
        self.after_writes(Effect::Return {
            slot,
            setback: Arc::new(Setback { game, reason, dismissed }),
        });
    }

    /// The void is durable.
    pub(super) fn return_tickets(&mut self, slot: u32, setback: &Arc<Setback>, at: Time) {
        let hosted = self.hosted.remove(slot as usize);
        self.directory.remember_match(setback.game.id, Ending::voided(setback.reason), at);
        *self.tally.voided.entry(setback.reason).or_default() += 1;
        self.tell_homes(&setback.game, || Peer::Returned(Arc::clone(setback)));
        hosted.parked.into_iter().for_each(|request| self.serve(request));
    }
}
