//! The ready check: every player must accept within the window.
//!
//! An answer goes to its ticket's home, which knows the match, and then to the host, which counts.

use std::sync::Arc;
use std::time::Duration;

use super::directory::KnownMatch;
use super::matches::{Match, Stage};
use super::offer::{Count, Offer};
use super::request::{Served, Step, member_of, too_late};
use super::{Effect, Origin, Peer, Shard};
use crate::model::{Key, MatchId, Ticket, Time};
use crate::wire::journal::{Accepted, Fact};
use crate::wire::{Body, Code, Problem, ReadyAnswer, Reason};

pub(super) struct Check {
    pub opened: Time,
    /// By player, in the order of [`Match::players`].
    accepted: Vec<bool>,
    /// Accepts whose records are not durable yet.
    unsynced: usize,
    /// The node restarted during it.
    interrupted: bool,
}

/// A ticket's wish to get out of a ready check.
#[derive(Debug)]
pub struct Quit {
    pub(super) id: MatchId,
    pub(super) ticket: Key,
    pub(super) reason: Reason,
    /// The player whose choice it was, if they can have known of the check.
    pub(super) culprit: Option<String>,
}

pub(super) fn check_is_over() -> Problem {
    Code::Stale.because("the ticket is not in that ready check, or it is over")
}

impl Check {
    fn new(game: &Match, opened: Time) -> Self {
        Self {
            opened,
            accepted: vec![false; game.players().count()],
            unsynced: 0,
            interrupted: false,
        }
    }

    pub fn resumed(game: &Match, opened: Time, accepted: &[String]) -> Self {
        let accepted =
            game.players().map(|player| accepted.iter().any(|id| id == player)).collect();
        Self { opened, accepted, unsynced: 0, interrupted: true }
    }

    pub fn is_complete(&self) -> bool {
        !self.accepted.contains(&false)
    }

    pub fn count(&self, deadline: Time) -> Count {
        let accepted = self.accepted.iter().filter(|&&accepted| accepted).count();
        Count { accepted, players: self.accepted.len(), deadline }
    }
}

impl Shard {
    pub(super) fn open_check(&mut self, slot: u32, window: Duration) {
        let game = Arc::clone(&self.hosted[slot as usize].game);
        let (check, deadline) = (Check::new(&game, self.now), self.now + window);
        let offer = Offer { game, check: Some(check.count(deadline)) };
        self.enter(slot, Stage::Checking(Box::new(check)), Some(deadline));
        self.watch_check(self.now);
        self.after_writes(Effect::Offer(Arc::new(offer)));
    }

    pub(super) fn accept(
        &mut self,
        origin: Origin,
        ticket: &Ticket,
        answer: &mut ReadyAnswer,
    ) -> Served {
        member_of(ticket, &answer.player)?;
        if answer.match_id.is_empty() {
            if let Some(step) = self.defer(ticket) {
                return Ok(step);
            }
            let entry = &self.entries[ticket.slot as usize];
            answer.match_id = entry.offer().ok_or_else(check_is_over)?.game.id.to_string();
        }
        let slot = match MatchId::parse(&answer.match_id)
            .and_then(|id| self.directory.find_match(id, self.now))
        {
            Some(KnownMatch::Running { host, .. }) if host != self.id => {
                return Ok(Step::Forward(host));
            }
            Some(KnownMatch::Running { slot, .. }) => slot,
            _ => return Err(check_is_over()),
        };
        let hosted = &mut self.hosted[slot as usize];
        let in_match = hosted.game.tickets.iter().any(|other| other.key == ticket.key);
        let place =
            hosted.game.players().position(|player| player == answer.player).filter(|_| in_match);
        let place = place.ok_or_else(check_is_over)?;
        let check = match &mut hosted.stage {
            Stage::Ending => return Ok(Step::AwaitMatch(slot)),
            Stage::Checking(check) if !check.accepted[place] => check,
            _ => return Ok(self.answer_after_writes(origin, Body::DONE_BEFORE)),
        };
        check.accepted[place] = true;
        check.unsynced += 1;
        let complete = check.is_complete();
        let accepted =
            Accepted { match_id: hosted.game.id.number(), player: answer.player.clone() };
        self.write(Fact::Accepted(accepted), Effect::Done(origin));
        if complete {
            self.proceed(slot);
        } else {
            self.after_writes(Effect::Count(slot));
        }
        Ok(Step::Written)
    }

    /// An accept is durable. Of several in one sync, the last tells the count for all.
    pub(super) fn spread_count(&mut self, slot: u32) {
        let hosted = &mut self.hosted[slot as usize];
        let Stage::Checking(check) = &mut hosted.stage else { return };
        check.unsynced -= 1;
        if check.unsynced == 0 {
            let offer =
                Offer { game: Arc::clone(&hosted.game), check: Some(check.count(hosted.due)) };
            self.spread_offer(&Arc::new(offer));
        }
    }

    /// As with a cancel, the request waits, and is answered from what the ticket comes to.
    pub(super) fn decline(&mut self, ticket: &Ticket, answer: &mut ReadyAnswer) -> Served {
        if let Some(step) = self.defer(ticket) {
            return Ok(step);
        }
        member_of(ticket, &answer.player)?;
        let offer =
            self.entries[ticket.slot as usize].offer().cloned().ok_or_else(check_is_over)?;
        if answer.match_id.is_empty() {
            answer.match_id = offer.game.id.to_string();
        }
        if MatchId::parse(&answer.match_id) != Some(offer.game.id) {
            return Err(check_is_over());
        }
        if offer.check.is_none() {
            return Err(too_late(Some(offer.game.view())));
        }
        let culprit = Some(answer.player.clone());
        let quit =
            Quit { id: offer.game.id, ticket: ticket.key, reason: Reason::Declined, culprit };
        self.tell(offer.game.host, Peer::Quit(quit));
        Ok(Step::AwaitTicket(ticket.slot))
    }

    /// If the check is over by now, the ticket's home will hear how it went.
    pub(super) fn quit(&mut self, Quit { id, ticket, reason, culprit }: Quit) {
        if let Some(slot) = self.slot_of(id)
            && matches!(self.hosted[slot as usize].stage, Stage::Checking(_))
        {
            self.void(
                slot,
                Reason::Declined,
                vec![(ticket, reason)],
                culprit.into_iter().collect(),
            );
        }
    }

    /// Those who stayed silent are to blame, unless the service may have silenced them.
    pub(super) fn expire_check(&mut self, slot: u32) {
        self.look_for_faults();
        let hosted = &self.hosted[slot as usize];
        let Stage::Checking(check) = &hosted.stage else { return };
        let (mut dismissed, mut penalised) = (Vec::new(), Vec::new());
        if !check.interrupted && !self.directory.faulted_after(check.opened) {
            let mut accepted = check.accepted.iter();
            for ticket in &hosted.game.tickets {
                let before = penalised.len();
                let silent =
                    ticket.player_ids().zip(&mut accepted).filter(|(_, accepted)| !**accepted);
                penalised.extend(silent.map(|(player, _)| player.to_owned()));
                dismissed
                    .extend((penalised.len() > before).then_some((ticket.key, Reason::Unanswered)));
            }
        }
        self.void(slot, Reason::Unanswered, dismissed, penalised);
    }

    /// Where this shard keeps a match that is durable and has not durably ended.
    pub(super) fn slot_of(&self, id: MatchId) -> Option<u32> {
        match self.directory.find_match(id, self.now)? {
            KnownMatch::Running { host, slot } if host == self.id => Some(slot),
            _ => None,
        }
    }
}
