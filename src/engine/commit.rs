//! From a proposal to a match that its players have been told of.
//!
//! 1. Every ticket must still be listed here, and the validator must pass their current data.
//! 2. A room is taken, then every ticket's word. If either fails, nothing is kept.
//! 3. The match goes through its ready check and its allocation, if it has those.
//! 4. It is journaled as assigned.
//! 5. Once that is durable, it is published, and each ticket's home tells its followers.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use prost::Message;
use smallvec::SmallVec;

use super::capacity::Berth;
use super::matches::{Hosted, Match, Seat, Stage, Venue};
use super::{Effect, Peer, Shard};
use crate::claim::claim_all;
use crate::matcher::{Kind, Proposal, next_site, validate};
use crate::model::{MatchId, Provisioner, Sites, Ticket};
use crate::wire;
use crate::wire::journal::{Fact, Matched, Proposed};

impl Shard {
    pub(super) fn commit(&mut self, proposal: &Proposal) {
        let (queue, region) = (self.rules.queue_of(self.id), self.rules.region_of(self.id));
        let tickets = proposal.picks.iter().map(|pick| &*pick.listing.ticket);
        tickets.clone().for_each(Ticket::warm);
        self.warm_entries(tickets.clone());
        let listed =
            !self.is_paused() && proposal.picks.iter().all(|pick| self.lists(&pick.listing));
        let fills = matches!(proposal.kind, Kind::Backfill(_));
        let wanted = listed && (fills || !self.belongs_elsewhere(tickets.clone()));
        let Some(Ok(site)) = wanted.then(|| validate(proposal, queue, region.sites, self.now))
        else {
            self.tally.stale_proposals += 1;
            return;
        };
        if let Kind::Backfill(vacancy) = &proposal.kind {
            return self.fill(vacancy, proposal);
        }

        let id = self.directory.next_match_id();
        let berth = self.directory.capacity.reserve(site, id, self.now);
        let Some(berth) =
            berth.or_else(|| self.reserve_elsewhere(tickets, id, site.into_iter().collect()))
        else {
            for pick in &proposal.picks {
                self.tell(pick.listing.ticket.home, Peer::NoRoom(Arc::clone(&pick.listing.ticket)));
            }
            return;
        };
        if !self.claim(proposal) {
            self.vacate(id, berth);
            self.tally.stale_proposals += 1;
            return;
        }

        let game = self.arrange(proposal, id, berth);
        let slot = self.hosted.insert(Hosted::new(game, Some(berth))) as u32;
        let (window, provisioner) =
            (self.rules.queue_of(self.id).ready_check, self.rules.fleet.provisioner);
        if window.is_some() || provisioner != Provisioner::Rooms {
            let view = self.hosted[slot as usize].game.view().encode_to_vec().into();
            self.record(Fact::Proposed(Proposed {
                match_id: id.number(),
                r#match: view,
                slot: provisioner == Provisioner::Servers,
            }));
        }
        match window {
            Some(window) => self.open_check(slot, window),
            None => self.proceed(slot),
        }
    }

    /// Whether the tickets all came from one other region, which can seat them itself.
    fn belongs_elsewhere<'a>(&self, tickets: impl Iterator<Item = &'a Ticket> + Clone) -> bool {
        let queue = self.rules.queue_of(self.id);
        let mut regions =
            tickets.clone().map(|ticket| usize::from(ticket.region.load(Ordering::Relaxed)));
        let Some(theirs) = queue.other_regions_after.and_then(|_| regions.next()) else {
            return false;
        };
        let (region, capacity) = (&self.rules.regions[theirs], &self.directory.capacity);
        if std::ptr::eq(region, self.rules.region_of(self.id))
            || regions.any(|other| other != theirs)
        {
            false
        } else if region.sites.is_empty() {
            !capacity.lacks_servers(region.sites, self.now)
        } else {
            next_site(tickets, queue, capacity.open_sites(region.sites, self.now), self.now)
                .is_some()
        }
    }

    /// Reserves in the best data centre that suits the tickets, has room and has not been tried.
    pub(super) fn reserve_elsewhere<'a>(
        &self,
        tickets: impl Iterator<Item = &'a Ticket> + Clone,
        id: MatchId,
        tried: Sites,
    ) -> Option<Berth> {
        let mut sites = self.rules.region_of(self.id).sites.without(tried);
        loop {
            let site = next_site(tickets.clone(), self.rules.queue_of(self.id), sites, self.now)?;
            match self.directory.capacity.reserve(Some(site), id, self.now) {
                Some(berth) => return Some(berth),
                None => sites = sites.without(Sites(1 << site)),
            }
        }
    }

    pub(super) fn claim(&mut self, proposal: &Proposal) -> bool {
        let mut tickets: SmallVec<[&Arc<Ticket>; 16]> =
            proposal.picks.iter().map(|pick| &pick.listing.ticket).collect();
        tickets.sort_unstable_by_key(|ticket| ticket.key);
        claim_all(
            &tickets,
            |ticket| &ticket.word,
            |ticket| self.tell(ticket.home, Peer::Dropped(Arc::clone(ticket))),
        )
    }

    fn arrange(&mut self, proposal: &Proposal, id: MatchId, berth: Berth) -> Match {
        let seats = proposal.picks.iter().zip(0..).flat_map(|(pick, ticket)| {
            (0..pick.listing.size).map(move |member| {
                let role = pick.roles.get(usize::from(member)).copied();
                Seat { team: pick.team, ticket, member, role }
            })
        });
        let queue = self.rules.queue_of(self.id);
        let (teams, bots) = (proposal.teams(queue), proposal.bots(queue));
        Match {
            id,
            host: self.id,
            slot: self.hosted.vacant_key() as u32,
            room: berth.room,
            venue: self.venue(berth.site(), teams),
            server: None,
            tickets: proposal.picks.iter().map(|pick| Arc::clone(&pick.listing.ticket)).collect(),
            seats: seats.collect(),
            bots,
            turnover: None,
        }
    }

    fn venue(&mut self, site: Option<usize>, teams: usize) -> Arc<Venue> {
        let queue = self.rules.queue_of(self.id);
        Arc::clone(self.venues.entry((site, teams)).or_insert_with(|| {
            Arc::new(Venue {
                queue: queue.name.clone(),
                region: self.rules.region_of(self.id).name.clone(),
                datacenter: self.rules.datacenter_name(site),
                teams: queue.teams[..teams].iter().map(|team| team.name.clone()).collect(),
                roles: queue.format.roles.iter().map(|quota| quota.name.clone()).collect(),
                rule_set: queue.rule_set(),
            })
        }))
    }

    /// Takes on a match whose players are all ready.
    pub(super) fn proceed(&mut self, slot: u32) {
        match self.rules.fleet.provisioner {
            Provisioner::Rooms => self.assign(slot),
            Provisioner::Servers | Provisioner::Webhook | Provisioner::Agones => {
                self.allocate(slot, Sites::default())
            }
        }
    }

    pub(super) fn assign(&mut self, slot: u32) {
        let lease_end = self.now + self.rules.queue_of(self.id).match_lease;
        self.enter(slot, Stage::Running(None), Some(lease_end));
        let Hosted { game, attempts, .. } = &self.hosted[slot as usize];
        let view = Box::new(game.view());
        let matched = Matched {
            match_id: game.id.number(),
            r#match: view.encode_to_vec().into(),
            lease_end: lease_end.0,
            attempt: *attempts,
        };
        self.write(Fact::Matched(matched), Effect::Announce { slot, view });
    }

    /// The assignment is durable.
    pub(super) fn announce(&mut self, slot: u32, view: wire::Match) {
        let game = Arc::clone(&self.hosted[slot as usize].game);
        self.directory.publish(&game);
        self.count_match(&game);
        let mut view = Some(view);
        self.tell_homes(&game, || Peer::Seated(Arc::clone(&game), view.take()));
    }
}
