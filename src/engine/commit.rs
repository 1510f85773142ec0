//! From a proposal to a match that its players have been told of.
//!
//! 1. Every ticket must still be listed here, and the validator must pass their current data.
//! 2. A room is taken, then every ticket's word. If either fails, nothing is kept.
//! 3. The match is journaled.
//! 4. Once it is durable, it is published, and each ticket's home tells its followers.

use std::sync::Arc;

use prost::Message;
use smallvec::SmallVec;

use super::matches::{Hosted, Match, Seat, Venue};
use super::{Effect, Output, Peer, Shard, Timer};
use crate::claim::claim_all;
use crate::matcher::{Proposal, validate};
use crate::model::{MatchId, SessionId, ShardId, Ticket, Time};
use crate::wire::journal::{Fact, Matched};
use crate::wire::{self, Notice, State};

impl Shard {
    pub(super) fn commit(&mut self, proposal: &Proposal) {
        let (queue, region) = (self.rules.queue_of(self.id), self.rules.region_of(self.id));
        let listed = proposal.picks.iter().all(|pick| self.index.contains(&pick.listing));
        let Some(Ok(site)) = listed.then(|| validate(proposal, queue, region.sites, self.now))
        else {
            self.tally.stale_proposals += 1;
            return;
        };
        let lease_end = self.now + queue.match_lease;

        let id = self.directory.next_match_id();
        let Some(room) = self.directory.rooms.take(id.0) else {
            for pick in &proposal.picks {
                self.tell(pick.listing.ticket.home, Peer::NoRoom(Arc::clone(&pick.listing.ticket)));
            }
            return;
        };
        if !self.claim(proposal) {
            self.directory.rooms.release(room, id.0);
            self.tally.stale_proposals += 1;
            return;
        }

        let game = self.arrange(proposal, id, room as u32, site);
        let (slot, view) = (game.slot, Arc::new(game.view()));
        self.host(game, lease_end);
        let matched = Matched {
            match_id: id.number(),
            r#match: view.encode_to_vec().into(),
            lease_end: lease_end.0,
        };
        self.write(Fact::Matched(matched), Effect::Announce { slot, view });
    }

    fn claim(&mut self, proposal: &Proposal) -> bool {
        let mut tickets: SmallVec<[&Arc<Ticket>; 16]> =
            proposal.picks.iter().map(|pick| &pick.listing.ticket).collect();
        tickets.sort_unstable_by_key(|ticket| ticket.key);
        claim_all(
            &tickets,
            |ticket| &ticket.word,
            |ticket| self.tell(ticket.home, Peer::Dropped(Arc::clone(ticket))),
        )
    }

    fn arrange(
        &mut self,
        proposal: &Proposal,
        id: MatchId,
        room: u32,
        site: Option<usize>,
    ) -> Match {
        let seats = proposal.picks.iter().zip(0..).flat_map(|(pick, ticket)| {
            (0..pick.listing.size).map(move |member| Seat { team: pick.team, ticket, member })
        });
        Match {
            id,
            host: self.id,
            slot: self.hosted.vacant_key() as u32,
            room,
            venue: self.venue(site),
            tickets: proposal.picks.iter().map(|pick| Arc::clone(&pick.listing.ticket)).collect(),
            seats: seats.collect(),
        }
    }

    fn venue(&mut self, site: Option<usize>) -> Arc<Venue> {
        let queue = self.rules.queue_of(self.id);
        Arc::clone(self.venues.entry(site).or_insert_with(|| {
            Arc::new(Venue {
                queue: queue.name.clone(),
                region: self.rules.region_of(self.id).name.clone(),
                datacenter: site.map(|site| self.rules.datacenters[site].name.clone()),
                teams: queue.teams.iter().map(|team| team.name.clone()).collect(),
            })
        }))
    }

    pub(super) fn host(&mut self, game: Match, lease_end: Time) -> &Arc<Match> {
        self.timers.insert((lease_end, Timer::Lease(game.slot)));
        let hosted = Hosted { game: Arc::new(game), lease_end, ending: false, parked: Vec::new() };
        &self.hosted.vacant_entry().insert(hosted).game
    }

    /// The match is durable.
    pub(super) fn announce(&mut self, slot: u32, view: &Arc<wire::Match>) {
        let game = Arc::clone(&self.hosted[slot as usize].game);
        self.directory.publish(&game);
        self.tally.count_match(&game.tickets, self.now);
        let mut homes: SmallVec<[ShardId; 16]> =
            game.tickets.iter().map(|ticket| ticket.home).collect();
        homes.sort_unstable();
        homes.dedup();
        for home in homes {
            self.tell(home, Peer::Seated(Arc::clone(&game), Arc::clone(view)));
        }
    }

    /// Tells the followers of this home's tickets, each once, and forgets the tickets.
    pub(super) fn seat(&mut self, game: &Match, view: &wire::Match) {
        let home = self.id;
        let tickets = || game.tickets.iter().filter(|ticket| ticket.home == home);
        let mut told: SmallVec<[(SessionId, &str); 16]> = SmallVec::new();
        for ticket in tickets() {
            self.shelve(ticket.slot);
            self.record_wait(ticket, true);
            let followers = self.entries.remove(ticket.slot as usize).followers();
            told.extend(followers.into_iter().map(|session| (session, ticket.id())));
        }
        told.sort_by_key(|&(session, _)| session);
        for group in told.chunk_by(|a, b| a.0 == b.0) {
            let notice = Notice {
                tickets: group.iter().map(|&(_, ticket)| ticket.to_owned()).collect(),
                state: State::Assigned.into(),
                r#match: Some(view.clone()),
                ..Notice::default()
            };
            self.out.actions.push(Output::Notify(group[0].0, notice));
        }
        for ticket in tickets() {
            self.unpark(ticket.slot);
        }
    }
}
