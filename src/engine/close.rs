//! A ticket's way out, if it does not play.

use super::directory::player_keys;
use super::home::Phase;
use super::offer::Offered;
use super::ready::Quit;
use super::request::{Served, Step, too_late};
use super::{Effect, Origin, Peer, Shard};
use crate::claim::Leave;
use crate::model::{Caller, Role, Ticket, Time};
use crate::wire::journal::{Closed, Fact, Leaving};
use crate::wire::{Body, Notice, Reason, State};

impl Shard {
    /// The request waits, and is answered from whatever the ticket durably comes to. So "cancelled"
    /// and "too late" are both true when they are said.
    pub(super) fn cancel(&mut self, origin: Origin, caller: &Caller, ticket: &Ticket) -> Served {
        if let Some(step) = self.defer(ticket) {
            return Ok(step);
        }
        let offer = self.entries[ticket.slot as usize].offer().cloned();
        if let Some(offer) = offer.filter(|offer| offer.check.is_none()) {
            self.withdraw(ticket.slot, Reason::Cancelled);
            let leaving =
                Leaving { ticket: ticket.id().to_owned(), reason: Reason::Cancelled.into() };
            let refusal = Body::Problem(too_late(Some(offer.game.view())));
            self.write(Fact::Leaving(leaving), Effect::Answer(origin, Box::new(refusal)));
            return Ok(Step::Written);
        }
        // A backend that cancels a party does not say whose wish it was.
        let actor = match caller.role {
            Role::Player => Some(caller.subject.as_str()),
            Role::Operator => None,
            _ => (ticket.size() == 1).then(|| ticket.player_id(0)),
        };
        Ok(self.pull_out(origin, ticket, Reason::Cancelled, actor))
    }

    /// Takes a ticket out of the queue or its ready check, at the wish of `actor`.
    pub(super) fn pull_out(
        &mut self,
        origin: Origin,
        ticket: &Ticket,
        reason: Reason,
        actor: Option<&str>,
    ) -> Step {
        let entry = &self.entries[ticket.slot as usize];
        if let Some(Offered { offer, known }) = entry.offered.as_deref() {
            let culprit = actor.filter(|_| origin.received >= *known).map(str::to_owned);
            let quit = Quit { id: offer.game.id, ticket: ticket.key, reason, culprit };
            self.tell(offer.game.host, Peer::Quit(quit));
        }
        self.withdraw(ticket.slot, reason);
        Step::AwaitTicket(ticket.slot)
    }

    /// Takes a ticket out of the queue, unless a match has it first. The first reason stands.
    pub(super) fn withdraw(&mut self, slot: u32, reason: Reason) {
        let entry = &mut self.entries[slot as usize];
        entry.leaving.get_or_insert(reason.into());
        match entry.ticket.word.leave() {
            Leave::Closed => self.close(slot),
            Leave::UpToHolder | Leave::Repeated => self.relist(slot),
        }
    }

    /// Journals the end of a ticket whose word has closed.
    pub(super) fn close(&mut self, slot: u32) {
        self.shelve(slot);
        self.free_holds(slot);
        let entry = &mut self.entries[slot as usize];
        entry.phase = Phase::Closing;
        let reason = entry
            .leaving
            .map(Reason::from)
            .expect("a word closes only after its ticket asked to leave");
        let mut stub = Vec::new();
        entry.ticket.stub().pack(&mut stub);
        let closed = Closed {
            ticket: entry.ticket.id().to_owned(),
            reason: reason.into(),
            stub: stub.into(),
            rule_set: self.rules.queue_of(self.id).rule_set(),
        };
        self.write(Fact::Closed(closed), Effect::Release { slot, reason });
    }

    /// The close is durable.
    pub(super) fn release(&mut self, slot: u32, reason: Reason, at: Time) {
        let entry = self.entries.remove(slot as usize);
        self.record_wait(&entry.ticket, false);
        self.directory.discharge(&entry.ticket, &player_keys(&entry.ticket), reason, at);
        *self.tally.closed.entry(reason).or_default() += 1;
        let notice =
            Notice { state: State::Closed.into(), reason: reason.into(), ..Notice::default() };
        self.notify(entry.followers(), entry.ticket.id(), &notice);
        self.unpark(slot);
    }
}
