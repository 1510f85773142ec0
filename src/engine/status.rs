//! What a caller is told about a ticket. Only durable facts are told.

use std::sync::Arc;

use super::directory::Known;
use super::forecast::Estimate;
use super::home::Entry;
use super::presence::Followers;
use super::request::{Served, Step};
use super::review::Told;
use super::{Origin, Output, Shard};
use crate::matcher::Listing;
use crate::model::{Caller, Role, Ticket};
use crate::wire::{Body, Need, Notice, State, Status, Waiting};

impl Shard {
    /// Answers with a ticket's status, and lets `follower` hear of it from now on.
    pub(super) fn report(
        &mut self,
        known: Known,
        id: &str,
        caller: &Caller,
        follower: Option<Origin>,
    ) -> Served {
        let status =
            |state: State| Status { id: id.to_owned(), state: state.into(), ..Status::default() };
        Ok(Step::Answer(Body::Status(match known {
            Known::Waiting(ticket) => {
                if let Some(step) = self.defer(&ticket) {
                    return Ok(step);
                }
                if let Some(origin) = follower {
                    self.follow(ticket.slot, origin, caller);
                }
                let entry = &mut self.entries[ticket.slot as usize];
                entry.show_offer(caller.role, self.now);
                match entry.offer() {
                    Some(offer) => {
                        Status { ready_check: offer.ready_check(self.now), ..status(offer.state()) }
                    }
                    None if follower.is_some() => self.first_status(ticket.slot),
                    None => self.queued_status(&self.entries[ticket.slot as usize]),
                }
            }
            Known::Seated(game) => {
                let mut view = game.view();
                self.issue_passes(&mut view, |seat| match caller.role {
                    Role::Player => seat.id == caller.subject,
                    Role::Backend => seat.ticket == id,
                    Role::Server | Role::Operator => false,
                });
                Status { r#match: Some(view), ..status(State::Assigned) }
            }
            Known::Ended(reason, _) => Status { reason: reason.into(), ..status(State::Closed) },
        })))
    }

    /// The status with which a new follower starts. Notices then bring what changes.
    pub(super) fn first_status(&mut self, slot: u32) -> Status {
        let status = self.queued_status(&self.entries[slot as usize]);
        self.entries[slot as usize].told =
            status.waiting.as_ref().map(Told::of).unwrap_or_default();
        status
    }

    fn queued_status(&self, entry: &Entry) -> Status {
        let (id, waiting) = (entry.ticket.id().to_owned(), Some(self.waiting(entry)));
        Status { id, state: State::Queued.into(), waiting, ..Status::default() }
    }

    pub(super) fn notify_waiting(&mut self, slot: u32) {
        let entry = &self.entries[slot as usize];
        let (followers, id, waiting) =
            (entry.followers(), entry.ticket.id().to_owned(), self.waiting(entry));
        self.entries[slot as usize].told = Told::of(&waiting);
        let notice =
            Notice { state: State::Queued.into(), waiting: Some(waiting), ..Notice::default() };
        self.notify(followers, &id, &notice);
    }

    pub(super) fn notify(&mut self, followers: Followers, ticket: &str, notice: &Notice) {
        let addressed = |session| {
            Output::Notify(
                session,
                Body::Notice(Notice { tickets: vec![ticket.to_owned()], ..notice.clone() }),
            )
        };
        self.out.actions.extend(followers.into_iter().map(addressed));
    }

    /// A ticket of this home has stopped waiting.
    pub(super) fn record_wait(&mut self, ticket: &Arc<Ticket>, matched: bool) {
        if let Some(forecast) = &mut self.forecast {
            let queue = self.rules.queue_of(self.id);
            forecast.record(&Listing::new(Arc::clone(ticket), queue), queue, matched, self.now);
        }
    }

    pub(super) fn waiting(&self, entry: &Entry) -> Waiting {
        let queue = self.rules.queue_of(self.id);
        let listing = self.listing(Arc::clone(&entry.ticket));
        let (seconds, reach) = (self.now.seconds_since(listing.joined), queue.rating_band.max());
        let (need, estimate) = match (self.obstacle(entry), &self.forecast) {
            // Other tickets' waits say nothing of when this will pass.
            (Some(need), _) => (need, Estimate::default()),
            (None, None) => (Need::Players, Estimate::default()),
            (None, Some(forecast)) => match forecast.estimate(&listing, queue, self.now) {
                // A busy queue is nearly empty after each round, so being alone in it means
                // nothing while tickets like this one do match.
                none @ Estimate { median: None, .. } if self.is_alone(entry, &listing, reach) => {
                    (Need::AnyoneInReach, none)
                }
                estimate => (Need::Players, estimate),
            },
        };
        let to_the_millisecond = |seconds: f32| (f64::from(seconds) * 1e3).round() / 1e3;
        Waiting {
            need: need.into(),
            seconds,
            setback: self
                .hardships
                .get(&entry.ticket.slot)
                .map_or(0, |hardship| hardship.setback.into()),
            rating_band: queue.rating_band.at(seconds, listing.uncertainty.into()),
            latency_band: queue.latency_band.map(|band| band.at(seconds)),
            wait_p50: estimate.median.map(to_the_millisecond),
            wait_p80: estimate.p80.map(to_the_millisecond),
        }
    }

    /// What would keep a ticket waiting however many players came.
    pub(super) fn obstacle(&self, entry: &Entry) -> Option<Need> {
        let sites = self.rules.regions[usize::from(entry.placement.region)].sites;
        let band = self.rules.queue_of(self.id).latency_band;
        let usable = band.map_or(sites, |band| entry.ticket.sites_within(sites, band.max));
        if entry.away() {
            Some(Need::Connection)
        } else if self.is_held(&entry.placement) {
            Some(Need::OpenQueue)
        } else if band.is_some() && usable.is_empty() {
            Some(Need::Latency)
        } else if self.directory.capacity.lacks_servers(usable, self.now) {
            Some(Need::Capacity)
        } else {
            entry.lacks_room.then_some(Need::Capacity)
        }
    }

    /// Whether a ticket needs others, and none is within `reach` of it. A shard cannot tell that
    /// of a ticket that is also listed elsewhere.
    fn is_alone(&self, entry: &Entry, listing: &Listing, reach: f64) -> bool {
        let mut others = self.index.within(listing.rating - reach..=listing.rating + reach);
        entry.ticket.size() < self.rules.queue_of(self.id).fewest_players()
            && entry.placement.shards(&self.rules)[..] == [self.id]
            && others.all(|other| Arc::ptr_eq(&other.ticket, &entry.ticket))
    }
}
