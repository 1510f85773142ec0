//! A player's party, as their client follows it.

use tokio::sync::watch;

use super::requests::{News, random_id};
use super::{Client, Error, TicketHandle};
use crate::wire::{Command, Kick, Party, PartyEntry, PartyMember, PartyTicket, Player};

/// The latest that a client knows of its party.
#[derive(Clone)]
pub(super) struct Known {
    pub party: Result<Party, Error>,
    /// The last ticket that the player was put on by somebody else.
    pub ticket: Option<(String, watch::Receiver<News>)>,
}

/// What happens to a party.
pub enum PartyEvent {
    /// Its members or its code changed.
    Changed(Party),
    /// It has a ticket that this client did not make.
    Queued(TicketHandle),
    /// The player left or was kicked, or the party was dissolved.
    Left,
}

/// Follows the player's party. It keeps the connection open, and dropping it leaves nothing.
pub struct PartyHandle {
    client: Client,
    known: watch::Receiver<Known>,
    /// As last given to the caller.
    party: Party,
    ticket: String,
}

impl Client {
    /// Starts a party that the player leads. `player.id` is not needed.
    pub async fn create_party(&self, player: Player) -> Result<PartyHandle, Error> {
        self.enter(Command::CreateParty(entry(player, ""))).await
    }

    /// Enters a friend's party, which is consent to be queued by its leader.
    pub async fn join_party(&self, code: &str, player: Player) -> Result<PartyHandle, Error> {
        self.enter(Command::JoinParty(entry(player, code))).await
    }

    /// Takes over the player's party from an earlier process. Fails with `unknown_party` if they
    /// are in none.
    pub async fn resume_party(&self) -> Result<PartyHandle, Error> {
        self.enter(Command::Party(PartyMember::default())).await
    }

    async fn enter(&self, command: Command) -> Result<PartyHandle, Error> {
        let known = self.party.clone();
        let ticket = known.borrow().ticket.as_ref().map(|(id, _)| id.clone()).unwrap_or_default();
        self.request(command).await?;
        let party = known.borrow().party.clone()?;
        Ok(PartyHandle { client: self.clone(), known, party, ticket })
    }
}

impl PartyHandle {
    /// What a friend needs to enter, as of the last event.
    pub fn code(&self) -> &str {
        &self.party.code
    }

    /// The leader comes first. As of the last event.
    pub fn members(&self) -> &[String] {
        &self.party.members
    }

    /// Waits for the next event. Changes that come close together may be given as one.
    pub async fn next(&mut self) -> Result<PartyEvent, Error> {
        loop {
            let Known { party, ticket } = self.known.borrow_and_update().clone();
            let party = party?;
            if party.members.is_empty() {
                self.party = party;
                return Ok(PartyEvent::Left);
            } else if (&party.code, &party.members) != (&self.party.code, &self.party.members) {
                self.party = party.clone();
                return Ok(PartyEvent::Changed(party));
            } else if let Some((id, news)) = ticket.filter(|(id, _)| *id != self.ticket) {
                self.ticket.clone_from(&id);
                let ticket = TicketHandle::new(self.client.clone(), id, news);
                return Ok(PartyEvent::Queued(ticket.probing()));
            }
            self.known.changed().await.map_err(|_| Error::Stopped)?;
        }
    }

    /// Queues the whole party, if the player leads it. The others get [`PartyEvent::Queued`].
    pub async fn queue(&self, queues: &[&str]) -> Result<TicketHandle, Error> {
        let queues = queues.iter().map(|&queue| queue.to_owned()).collect();
        let ticket = PartyTicket { id: random_id(), queues, ..PartyTicket::default() };
        self.client.follow(Command::QueueParty(ticket)).await.map(TicketHandle::probing)
    }

    /// Removes a member and changes the code, if the player leads the party.
    pub async fn kick(&self, player: &str) -> Result<(), Error> {
        let kick = Kick { leader: String::new(), player: player.into() };
        self.client.request(Command::Kick(kick)).await.map(drop)
    }

    pub async fn leave(&self) -> Result<(), Error> {
        self.client.request(Command::LeaveParty(PartyMember::default())).await.map(drop)
    }
}

fn entry(player: Player, code: &str) -> PartyEntry {
    PartyEntry { player: Some(Player { id: String::new(), ..player }), code: code.into() }
}
