//! Why a ticket waits. Its home says what it knows, and each shard that should list it adds whom it
//! could play with there.

use std::sync::Arc;

use super::canvass::Canvass;
use super::directory::Known;
use super::request::{Served, Step};
use super::{Origin, Peer, Shard};
use crate::matcher::Prospects;
use crate::model::{Caller, Ticket};
use crate::wire::{Body, Explanation, Hindrance, Member, Prospect};

impl Shard {
    pub(super) fn explain(
        &mut self,
        origin: Origin,
        caller: &Caller,
        known: Known,
        id: &str,
    ) -> Served {
        let waiting = if let Known::Waiting(ticket) = &known { Some(ticket.clone()) } else { None };
        let status = match self.report(known, id, caller, None)? {
            Step::Answer(Body::Status(status)) => status,
            later => return Ok(later),
        };
        let queued = waiting.as_ref().filter(|_| status.waiting.is_some());
        let mut explanation = Explanation {
            status: Some(status),
            players: waiting.iter().flat_map(|ticket| self.members(ticket)).collect(),
            ..Explanation::default()
        };
        let Some(ticket) = queued else {
            return Ok(Step::Answer(Body::Explanation(Box::new(explanation))));
        };
        let deadline = ticket.joined + self.rules.queue_of(self.id).max_wait;
        explanation.seconds_left = Some(deadline.seconds_since(self.now));
        let shards = self.entries[ticket.slot as usize].placement.shards(&self.rules);
        self.canvass(origin, &shards, explanation, |canvass| {
            Peer::Explain(canvass, Arc::clone(ticket))
        });
        Ok(Step::Written)
    }

    pub(super) fn add_prospect(&mut self, canvass: &Canvass<Explanation>, ticket: Arc<Ticket>) {
        let prospect = self.prospect(ticket);
        if let Some(mut whole) = canvass.contribute(|draft| draft.prospects.push(prospect)) {
            whole.prospects.sort_by(|a, b| (&a.queue, &a.region).cmp(&(&b.queue, &b.region)));
            self.answer(canvass.origin, Body::Explanation(Box::new(whole)));
        }
    }

    fn members(&self, ticket: &Ticket) -> impl Iterator<Item = Member> {
        ticket.player_ids().enumerate().map(|(member, id)| {
            let sites = self.rules.datacenters.iter().enumerate();
            let measured = sites.filter_map(|(site, datacenter)| {
                Some((datacenter.name.clone(), ticket.latency(member, site)?.into()))
            });
            Member { id: id.to_owned(), latency: measured.collect() }
        })
    }

    fn prospect(&mut self, ticket: Arc<Ticket>) -> Prospect {
        let listings = self.index.snapshot();
        let (queue, region) = (self.rules.queue_of(self.id), self.rules.region_of(self.id));
        let own = self.listing(ticket);
        let found = Prospects::of(&own, &listings, queue, region.sites, self.now);
        let waited = self.now - own.joined;
        let seats = match queue.format.smallest(waited) {
            _ if queue.format.allows_bots(waited) => 1,
            Some(scale) => scale.sizes(&queue.teams).sum(),
            None => queue.seats(),
        };
        let needed = seats.saturating_sub(own.size.into());
        let hindrances = [
            (waited > queue.max_wait, Hindrance::Expired),
            (self.is_paused(), Hindrance::Paused),
            (found.considered < needed, Hindrance::Players),
            (found.within_rating_band < needed, Hindrance::RatingBand),
            (found.within_latency_band < needed, Hindrance::LatencyBand),
            (found.unvetoed < needed, Hindrance::Vetoes),
            (self.directory.capacity.lacks_servers(region.sites, self.now), Hindrance::Capacity),
        ];
        let first = hindrances.into_iter().find_map(|(holds, which)| holds.then_some(which));
        Prospect {
            queue: queue.name.clone(),
            region: region.name.clone(),
            hindrance: first.unwrap_or(Hindrance::Fit).into(),
            rating: own.rating,
            rating_band: queue.rating_band.at(waited.as_secs_f64(), own.uncertainty.into()),
            nearest: found.nearest,
            needed: needed as u32,
            considered: found.considered as u32,
            within_rating_band: found.within_rating_band as u32,
            within_latency_band: found.within_latency_band as u32,
            unvetoed: found.unvetoed as u32,
        }
    }
}
