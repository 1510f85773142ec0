//! What players ask of their parties. Any shard checks a request, so that one which would be
//! refused never ends a ticket.

use std::sync::Arc;

use super::party::{Asker, Change, Party, SharedParty, code_key};
use super::request::{Served, Step};
use super::{Origin, STEWARD, Shard};
use crate::model::{Caller, Key, Role, check_player, limits};
use crate::wire::journal::PartyChanged;
use crate::wire::{self, Body, Code, Kick, PartyEntry, PartyTicket, Player, Problem};

impl Shard {
    pub(super) fn create_party(
        &mut self,
        origin: Origin,
        caller: &Caller,
        entry: &PartyEntry,
    ) -> Served {
        let player = entrant(entry)?;
        if self.id != STEWARD {
            return Ok(Step::Forward(STEWARD));
        }
        if let Ok(shared) = self.party_of(&player.id) {
            let follows = shared.lock().place_of(&player.id).is_some_and(|place| place > 0);
            return if follows {
                Err(in_another_party())
            } else {
                self.admit(origin, caller, &shared, player)
            };
        }
        self.check_load()?;
        if self.parties.len() >= limits::PARTIES {
            return Err(Code::Overloaded
                .because(format!("a node holds at most {} parties", limits::PARTIES)));
        }
        let (shared, code) = (self.new_party(None), self.new_code(&player.id));
        let mut party = shared.lock();
        let record = PartyChanged { code, members: vec![player.clone()], ..party.record.clone() };
        Ok(self.change_party(
            &shared,
            &mut party,
            Change { record, asker: Some(asker(origin, caller, &player.id)) },
        ))
    }

    pub(super) fn join_party(
        &mut self,
        origin: Origin,
        caller: &Caller,
        entry: &PartyEntry,
    ) -> Served {
        let player = entrant(entry)?;
        let shared =
            self.directory.party_codes.get(&code_key(&entry.code)).map(|party| Arc::clone(&party));
        let shared = shared.ok_or_else(|| Code::UnknownParty.because("no party has this code"))?;
        if self.party_of(&player.id).is_ok_and(|own| !Arc::ptr_eq(&own, &shared)) {
            return Err(in_another_party());
        }
        self.admit(origin, caller, &shared, player)
    }

    /// Adds a player to a party, or replaces what it has of them.
    fn admit(
        &mut self,
        origin: Origin,
        caller: &Caller,
        shared: &SharedParty,
        player: &Player,
    ) -> Served {
        let mut party = shared.lock();
        let place = party.place_of(&player.id);
        if let Some(step) = self.defer_party(&party, place.is_some() || party.links.is_empty()) {
            return Ok(step);
        }
        let mut record = party.record.clone();
        let most = self.rules.queues.iter().map(|queue| queue.max_party).max().unwrap_or(1);
        match place {
            Some(place) if record.members[place] == *player => {
                return Ok(self.show(origin, caller, &mut party));
            }
            Some(place) => record.members[place] = player.clone(),
            None if record.members.len() >= most => {
                return Err(
                    Code::PartyFull.because(format!("no queue takes a party of more than {most}"))
                );
            }
            None => {
                if let Some(ticket) = self.waiting_party_ticket(&party) {
                    drop(party);
                    // A newcomer may not spoil a match that has been found.
                    let matched = ticket.home == self.id
                        && self.entries[ticket.slot as usize].offered.is_some();
                    let refusal = || Code::WrongState.because("the party has been offered a match");
                    return if matched {
                        Err(refusal())
                    } else {
                        Ok(self.end_party_ticket(origin, &ticket, &player.id))
                    };
                } else if self.id != STEWARD {
                    return Ok(Step::Forward(STEWARD));
                }
                record.members.push(player.clone());
            }
        }
        Ok(self.change_party(
            shared,
            &mut party,
            Change { record, asker: Some(asker(origin, caller, &player.id)) },
        ))
    }

    pub(super) fn show_party(&mut self, origin: Origin, caller: &Caller, player: &str) -> Served {
        let shared = self.party_of(player)?;
        let mut party = shared.lock();
        Ok(self
            .defer_party(&party, party.place_of(player).is_none())
            .unwrap_or_else(|| self.show(origin, caller, &mut party)))
    }

    fn show(&self, origin: Origin, caller: &Caller, party: &mut Party) -> Step {
        if caller.role == Role::Player && origin.connected {
            party.connect(&caller.subject, origin.session);
        }
        Step::Answer(Body::Party(self.party_view(party)))
    }

    pub(super) fn leave_party(&mut self, origin: Origin, caller: &Caller, player: &str) -> Served {
        match self.party_of(player) {
            Ok(shared) => self.remove_member(asker(origin, caller, player), &shared, player),
            Err(_) => Ok(Step::Answer(Body::DONE_BEFORE)),
        }
    }

    pub(super) fn kick(&mut self, origin: Origin, caller: &Caller, kick: &Kick) -> Served {
        if kick.leader == kick.player {
            return Err(Code::WrongState.because("a leader cannot kick themself: leave the party"));
        }
        let shared = self.party_of(&kick.leader)?;
        self.remove_member(asker(origin, caller, &kick.leader), &shared, &kick.player)
    }

    /// When the leader goes, the longest-standing member leads.
    fn remove_member(&mut self, asker: Asker, shared: &SharedParty, player: &str) -> Served {
        let mut party = shared.lock();
        if let Some(step) = self.defer_party(&party, party.place_of(&asker.player).is_none()) {
            return Ok(step);
        }
        let kicks = asker.player != player;
        if kicks {
            require_leader(&party, &asker.player)?;
        }
        let place = party.place_of(player).ok_or_else(|| {
            Code::UnknownPlayer.because(format!("player {player:.128?} is not in the party"))
        })?;
        if let Some(ticket) = self.waiting_party_ticket(&party) {
            drop(party);
            return Ok(self.end_party_ticket(asker.origin, &ticket, &asker.player));
        } else if self.id != STEWARD {
            return Ok(Step::Forward(STEWARD));
        }
        let mut record = party.record.clone();
        record.members.remove(place);
        if kicks {
            record.code = self.new_code(&asker.player);
        }
        Ok(self.change_party(shared, &mut party, Change { record, asker: Some(asker) }))
    }

    pub(super) fn queue_party(
        &mut self,
        origin: Origin,
        caller: &Caller,
        request: &PartyTicket,
    ) -> Served {
        let shared = self.party_of(&request.leader)?;
        let mut party = shared.lock();
        if let Some(step) = self.defer_party(&party, party.place_of(&request.leader).is_none()) {
            return Ok(step);
        }
        require_leader(&party, &request.leader)?;
        party.used = self.now;
        if caller.role == Role::Player && origin.connected {
            party.connect(&caller.subject, origin.session);
        }
        let PartyTicket { id, queues, region, .. } = request.clone();
        let mut ticket = wire::Ticket { id, queues, region, players: party.record.members.clone() };
        self.join(origin, caller, &mut ticket, Some(&party.links))
    }

    fn party_of(&self, player: &str) -> Result<SharedParty, Problem> {
        let party = self.directory.parties.get(&Key::of(player)).map(|party| Arc::clone(&party));
        party.ok_or_else(|| {
            Code::UnknownParty.because(format!("player {player:.128?} is in no party"))
        })
    }
}

fn entrant(entry: &PartyEntry) -> Result<&Player, Problem> {
    let player =
        entry.player.as_ref().ok_or_else(|| Code::InvalidPlayer.because("`player` is missing"))?;
    check_player(player).map(|()| player)
}

fn asker(origin: Origin, caller: &Caller, player: &str) -> Asker {
    Asker {
        origin,
        player: player.to_owned(),
        own_connection: caller.role == Role::Player && origin.connected,
    }
}

fn require_leader(party: &Party, player: &str) -> Result<(), Problem> {
    let leads = party.place_of(player) == Some(0);
    if leads { Ok(()) } else { Err(Code::Forbidden.because("only the party's leader may do this")) }
}

fn in_another_party() -> Problem {
    Code::PlayerBusy.because("the player is in another party: leave it first")
}
