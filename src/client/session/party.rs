//! A player's own party, across connections. A session follows it once a party command has acted
//! for "myself", which only a player can ask.

use super::{Event, Following, Session};
use crate::client::Error;
use crate::wire::{Body, Code, Command, Notice, Party, PartyEntry, PartyMember, State};

#[derive(Default)]
pub(super) struct Membership {
    /// The player is in a party, or has asked to be.
    pub followed: bool,
    /// The last ticket that the caller was given, so that it is not given again.
    pub ticket: String,
}

/// Whether the answer to this command says what party the connection's own player is in.
pub(super) fn concerns_own_party(command: &Command) -> bool {
    match command {
        Command::CreateParty(PartyEntry { player, .. })
        | Command::JoinParty(PartyEntry { player, .. }) => {
            player.as_ref().is_none_or(|player| player.id.is_empty())
        }
        Command::Party(member) | Command::LeaveParty(member) => member.player.is_empty(),
        Command::Kick(kick) => kick.leader.is_empty(),
        _ => false,
    }
}

impl<T, F: FnMut(Event<T>)> Session<T, F> {
    /// Asking for the party makes this the connection that hears of it.
    pub(super) fn reattach(&mut self) {
        if self.membership.followed {
            self.put(Command::Party(PartyMember::default()), None);
        }
    }

    /// Takes in the answer to a command that concerns the player's own party.
    pub(super) fn party_answered(&mut self, answer: &Result<Body, Error>, reattaching: bool) {
        match answer {
            Ok(Body::Party(party)) => self.regrouped(party.clone()),
            Ok(_) => self.regrouped(Party::default()),
            Err(_) if !reattaching => {}
            Err(error) if error.code() == Some(Code::Overloaded) => self.reattach(),
            Err(_) => self.regrouped(Party::default()),
        }
    }

    pub(super) fn regrouped(&mut self, party: Party) {
        self.membership.followed = !party.members.is_empty();
        // It was queued while this connection was not there to be told.
        if let Some(ticket) = party.ticket.as_ref().filter(|ticket| self.is_new(ticket)) {
            self.tickets.insert(ticket.clone(), Following::Adopted);
            self.to_resume.push(ticket.clone());
        }
        (self.report)(Event::Party(party));
    }

    /// Reports a notice as the party's new ticket, if it is the first news of one.
    pub(super) fn adopt(&mut self, notice: &Notice) -> bool {
        let [ticket] = &notice.tickets[..] else { return false };
        let first = matches!(self.tickets.get(ticket), Some(Following::Adopted))
            || notice.state() != State::Closed && self.is_new(ticket);
        if !first || notice.superseded {
            return false;
        }
        if super::is_last(notice.state()) {
            self.tickets.remove(ticket);
        } else {
            self.tickets.insert(ticket.clone(), Following::Waiting);
        }
        self.membership.ticket.clone_from(ticket);
        (self.report)(Event::PartyTicket(notice.status_of(ticket.clone())));
        true
    }

    fn is_new(&self, ticket: &str) -> bool {
        self.membership.ticket != ticket && !self.tickets.contains_key(ticket)
    }
}
