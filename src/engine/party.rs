//! Parties that players form themselves. The steward changes them, and any home may queue one.
//!
//! A party's lock settles the race between the two. A home holds it while it enrols the party's
//! ticket. The steward holds it while it sees that there is no such ticket and marks the party as
//! changing. So a roster changes only when no ticket waits with it, and nobody plays on a ticket
//! that they have left.

use std::sync::Arc;

use parking_lot::Mutex;
use slab::Slab;

use super::directory::Known;
use super::presence::Link;
use super::request::Step;
use super::{Effect, Origin, Output, Request, STEWARD, Shard, Timer};
use crate::model::{Caller, Key, SessionId, Ticket, Time, limits};
use crate::wire::journal::{Fact, PartyChanged};
use crate::wire::{self, Body, Reason};

/// Crockford's base 32, in which no two letters are mistaken for each other.
const CODE_LETTERS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
/// Fifty bits. With a million parties, one guess in a billion finds one.
const CODE_LENGTH: usize = 10;

pub(super) type SharedParty = Arc<Mutex<Party>>;

pub(super) struct Party {
    /// Its place in the steward's [`Parties`].
    pub slot: u32,
    /// As last made durable.
    pub record: PartyChanged,
    /// By member.
    pub links: Vec<Link>,
    /// A change is being written.
    pub changing: bool,
    pub used: Time,
}

/// What only the steward knows of parties.
#[derive(Default)]
pub(super) struct Parties {
    kept: Slab<Kept>,
    /// The highest number that a party has had.
    last: u64,
    codes_made: u64,
}

struct Kept {
    party: SharedParty,
    /// The time of its timer.
    review_at: Time,
    parked: Vec<Request>,
}

pub(super) struct Change {
    pub record: PartyChanged,
    pub asker: Option<Asker>,
}

pub(super) struct Asker {
    pub origin: Origin,
    /// Whom the request acts for. They are answered with the party if they are still in it.
    pub player: String,
    /// Whether the connection is that player's own.
    pub own_connection: bool,
}

impl Parties {
    pub fn len(&self) -> usize {
        self.kept.len()
    }

    pub fn park(&mut self, slot: u32, request: Request) {
        self.kept[slot as usize].parked.push(request);
    }
}

impl Party {
    pub fn place_of(&self, player: &str) -> Option<usize> {
        self.record.members.iter().position(|member| member.id == player)
    }

    /// Makes a member's own connection the one that hears of the party, and that its tickets need.
    pub fn connect(&mut self, player: &str, session: SessionId) {
        if let Some(place) = self.place_of(player) {
            let newest =
                self.links[place].session().map_or(session, |current| current.max(session));
            self.links[place] = Link::Tethered(newest);
        }
    }
}

/// A code as people type it: in any case, with spaces or dashes, and with look-alike letters.
pub(super) fn code_key(typed: &str) -> Key {
    let letters = typed.chars().filter(|letter| !letter.is_whitespace() && *letter != '-');
    let plain = letters.map(|letter| match letter.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        letter => letter,
    });
    Key::of(plain.collect::<String>())
}

impl Shard {
    /// A party with no members, which is dropped again if its first change leaves it so.
    pub(super) fn new_party(&mut self, number: Option<u64>) -> SharedParty {
        let number = number.unwrap_or(self.parties.last + 1);
        self.parties.last = self.parties.last.max(number);
        let (slot, record) = (
            self.parties.kept.vacant_key() as u32,
            PartyChanged { party: number, ..PartyChanged::default() },
        );
        let party = Arc::new(Mutex::new(Party {
            slot,
            record,
            links: Vec::new(),
            changing: false,
            used: self.now,
        }));
        self.parties.kept.insert(Kept {
            party: Arc::clone(&party),
            review_at: self.now,
            parked: Vec::new(),
        });
        party
    }

    /// A code that cannot be guessed without the node's secret.
    pub(super) fn new_code(&mut self, leader: &str) -> String {
        loop {
            self.parties.codes_made += 1;
            let seed = format!("{} {} {leader}", self.now.0, self.parties.codes_made);
            let digest = blake3::keyed_hash(&self.directory.keys.party_codes, seed.as_bytes());
            let letter = |byte: &u8| char::from(CODE_LETTERS[usize::from(byte % 32)]);
            let code: String = digest.as_bytes()[..CODE_LENGTH].iter().map(letter).collect();
            if !self.directory.party_codes.contains_key(&code_key(&code)) {
                return code;
            }
        }
    }

    /// The ticket that has exactly the party's members.
    pub(super) fn party_ticket(&self, party: &Party) -> Option<Arc<Ticket>> {
        let ticket = self.directory.players.holder(Key::of(&party.record.members.first()?.id))?;
        let same = ticket.size() == party.links.len()
            && ticket.player_ids().all(|id| party.place_of(id).is_some());
        same.then_some(ticket)
    }

    /// That ticket, if it has no match yet.
    pub(super) fn waiting_party_ticket(&self, party: &Party) -> Option<Arc<Ticket>> {
        match self.directory.ticket(self.party_ticket(party)?.key, self.now)? {
            Known::Waiting(ticket) => Some(ticket),
            Known::Seated(_) | Known::Ended(..) => None,
        }
    }

    /// Ends the party's ticket, by way of its home, because `actor` is changing the roster.
    pub(super) fn end_party_ticket(
        &mut self,
        origin: Origin,
        ticket: &Ticket,
        actor: &str,
    ) -> Step {
        self.defer(ticket).unwrap_or_else(|| {
            let member = ticket.member_named(actor).map(|_| actor);
            self.pull_out(origin, ticket, Reason::PartyChanged, member)
        })
    }

    /// Where a request must go if the party is changing, or if only the steward will do. That is so
    /// when the party changed just after it was looked up, which cannot happen to the steward.
    pub(super) fn defer_party(&self, party: &Party, needs_steward: bool) -> Option<Step> {
        if (party.changing || needs_steward) && self.id != STEWARD {
            Some(Step::Forward(STEWARD))
        } else {
            party.changing.then_some(Step::AwaitParty(party.slot))
        }
    }

    /// Journals a change. Newcomers are taken now, and leavers are let go once it is durable.
    pub(super) fn change_party(
        &mut self,
        shared: &SharedParty,
        party: &mut Party,
        change: Change,
    ) -> Step {
        party.changing = true;
        self.index_party(shared, &change.record);
        self.write(
            Fact::PartyChanged(change.record.clone()),
            Effect::Regroup { slot: party.slot, change: Box::new(change) },
        );
        Step::Written
    }

    fn index_party(&self, shared: &SharedParty, record: &PartyChanged) {
        for member in &record.members {
            self.directory.parties.insert(Key::of(&member.id), Arc::clone(shared));
            self.directory.party_codes.insert(code_key(&record.code), Arc::clone(shared));
        }
    }

    /// Nobody is connected after a restart, and nothing says who should be.
    pub(super) fn restore_party(&mut self, record: &PartyChanged) {
        let shared = self.new_party(Some(record.party));
        self.index_party(&shared, record);
        let mut party = shared.lock();
        (party.record, party.links) = (record.clone(), vec![Link::Absent; record.members.len()]);
        self.review_party_at(party.slot, self.now + limits::PARTY_IDLE);
    }

    /// The change is durable.
    pub(super) fn regroup(&mut self, slot: u32, Change { record, asker }: Change) {
        let shared = Arc::clone(&self.parties.kept[slot as usize].party);
        let mut party = shared.lock();
        let links = record.members.iter().map(|member| {
            party.place_of(&member.id).map_or(Link::Absent, |place| party.links[place])
        });
        let links = links.collect();
        let (before, links_before) = (
            std::mem::replace(&mut party.record, record),
            std::mem::replace(&mut party.links, links),
        );
        (party.changing, party.used) = (false, self.now);
        if before.code != party.record.code || party.links.is_empty() {
            self.directory.party_codes.remove(&code_key(&before.code));
        }
        let asking = asker.as_ref().map(|asker| asker.origin.session);
        let view = self.party_view(&party);
        for (member, link) in before.members.iter().zip(links_before) {
            let stays = party.place_of(&member.id).is_some();
            if !stays {
                self.directory.parties.remove(&Key::of(&member.id));
            }
            if let Some(session) = link.session().filter(|&session| Some(session) != asking) {
                let view = if stays { view.clone() } else { wire::Party::default() };
                self.out.actions.push(Output::Notify(session, Body::Party(view)));
            }
        }
        if let Some(Asker { origin, player, own_connection }) = asker {
            if own_connection {
                party.connect(&player, origin.session);
            }
            self.answer(
                origin,
                if party.place_of(&player).is_some() { Body::Party(view) } else { Body::DONE },
            );
        }
        let dissolved = party.links.is_empty();
        drop(party);

        self.review_party_at(slot, self.now + limits::PARTY_IDLE);
        let parked = std::mem::take(&mut self.parties.kept[slot as usize].parked);
        if dissolved {
            let kept = self.parties.kept.remove(slot as usize);
            self.timers.remove(&(kept.review_at, Timer::Party(slot)));
        }
        parked.into_iter().for_each(|request| self.serve(request));
    }

    pub(super) fn party_view(&self, party: &Party) -> wire::Party {
        // A ticket that is still joining is not a fact yet, but its id says only where to ask.
        let ticket = self.party_ticket(party).map(|ticket| ticket.id().to_owned());
        let members = party.record.members.iter().map(|member| member.id.clone()).collect();
        wire::Party { code: party.record.code.clone(), members, ticket }
    }

    pub(super) fn lose_party_link(&self, session: SessionId, caller: &Caller) {
        if let Some(party) = self.directory.parties.get(&caller.key).map(|party| Arc::clone(&party))
        {
            party.lock().links.iter_mut().for_each(|link| link.disconnect(session));
        }
    }

    pub(super) fn expire_party(&mut self, slot: u32) {
        let shared = Arc::clone(&self.parties.kept[slot as usize].party);
        let mut party = shared.lock();
        if party.changing || self.party_ticket(&party).is_some() {
            party.used = self.now;
        }
        if self.now < party.used + limits::PARTY_IDLE {
            return self.review_party_at(slot, party.used + limits::PARTY_IDLE);
        }
        let record = PartyChanged { members: Vec::new(), ..party.record.clone() };
        self.change_party(&shared, &mut party, Change { record, asker: None });
    }

    fn review_party_at(&mut self, slot: u32, time: Time) {
        let review_at = &mut self.parties.kept[slot as usize].review_at;
        self.timers.remove(&(*review_at, Timer::Party(slot)));
        *review_at = time;
        self.timers.insert((time, Timer::Party(slot)));
    }
}
