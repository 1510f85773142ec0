//! A ticket's way out, if it does not play.

use super::home::Phase;
use super::request::{Served, Step};
use super::{Effect, Shard};
use crate::claim::Leave;
use crate::model::{Ticket, Time};
use crate::wire::journal::{Closed, Fact};
use crate::wire::{Notice, Reason, State};

impl Shard {
    /// The request then waits, and is answered from whatever durable end the ticket comes to. So
    /// "cancelled" and "too late" are both true when they are said.
    pub(super) fn cancel(&mut self, ticket: &Ticket) -> Served {
        Ok(self.defer(ticket).unwrap_or_else(|| {
            self.withdraw(ticket.slot, Reason::Cancelled);
            Step::AwaitTicket(ticket.slot)
        }))
    }

    /// Takes a ticket out of the queue, unless a match has it first. The first reason stands.
    pub(super) fn withdraw(&mut self, slot: u32, reason: Reason) {
        let entry = &mut self.entries[slot as usize];
        entry.leaving.get_or_insert(reason);
        match entry.ticket.word.leave() {
            Leave::Closed => self.close(slot),
            Leave::UpToHolder | Leave::Repeated => self.relist(slot),
        }
    }

    /// Journals the end of a ticket whose word has closed.
    pub(super) fn close(&mut self, slot: u32) {
        self.shelve(slot);
        let entry = &mut self.entries[slot as usize];
        entry.phase = Phase::Closing;
        let reason = entry.leaving.expect("a word closes only after its ticket asked to leave");
        let mut stub = Vec::new();
        entry.ticket.stub().pack(&mut stub);
        let closed = Closed {
            ticket: entry.ticket.id().to_owned(),
            reason: reason.into(),
            stub: stub.into(),
        };
        self.write(Fact::Closed(closed), Effect::Release { slot, reason });
    }

    /// The close is durable.
    pub(super) fn release(&mut self, slot: u32, reason: Reason, at: Time) {
        let entry = self.entries.remove(slot as usize);
        self.record_wait(&entry.ticket, false);
        self.directory.discharge(&entry.ticket, reason, at);
        *self.tally.closed.entry(reason).or_default() += 1;
        let notice =
            Notice { state: State::Closed.into(), reason: reason.into(), ..Notice::default() };
        self.notify(entry.followers(), entry.ticket.id(), &notice);
        self.unpark(slot);
    }
}
