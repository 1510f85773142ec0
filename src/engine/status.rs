//! What a caller is told about a ticket. Only durable facts are told.

use super::directory::Known;
use super::home::Entry;
use super::presence::Followers;
use super::request::{Served, Step};
use super::{Origin, Output, Shard};
use crate::model::Caller;
use crate::wire::{Body, Need, Notice, State, Status, Waiting};

impl Shard {
    /// Answers with a ticket's status, and lets `follower` hear of it from now on.
    pub(super) fn report(
        &mut self,
        known: Known,
        id: &str,
        follower: Option<(Origin, &Caller)>,
    ) -> Served {
        let status =
            |state: State| Status { id: id.to_owned(), state: state.into(), ..Status::default() };
        Ok(Step::Answer(Body::Status(match known {
            Known::Waiting(ticket) => {
                if let Some(step) = self.defer(&ticket) {
                    return Ok(step);
                }
                if let Some((origin, caller)) = follower {
                    self.follow(ticket.slot, origin, caller);
                }
                self.queued_status(&self.entries[ticket.slot as usize])
            }
            Known::Seated(game) => Status { r#match: Some(game.view()), ..status(State::Assigned) },
            Known::Ended(reason, _) => Status { reason: reason.into(), ..status(State::Closed) },
        })))
    }

    pub(super) fn queued_status(&self, entry: &Entry) -> Status {
        let (id, waiting) = (entry.ticket.id().to_owned(), Some(self.waiting(entry)));
        Status { id, state: State::Queued.into(), waiting, ..Status::default() }
    }

    pub(super) fn notify_waiting(&mut self, slot: u32) {
        let entry = &self.entries[slot as usize];
        let (followers, id, waiting) =
            (entry.followers(), entry.ticket.id().to_owned(), self.waiting(entry));
        let notice =
            Notice { state: State::Queued.into(), waiting: Some(waiting), ..Notice::default() };
        self.notify(followers, &id, &notice);
    }

    pub(super) fn notify(&mut self, followers: Followers, ticket: &str, notice: &Notice) {
        let addressed = |session| {
            Output::Notify(session, Notice { tickets: vec![ticket.to_owned()], ..notice.clone() })
        };
        self.out.actions.extend(followers.into_iter().map(addressed));
    }

    fn waiting(&self, entry: &Entry) -> Waiting {
        let queue = self.rules.queue_of(self.id);
        let seconds = self.now.seconds_since(entry.ticket.joined);
        Waiting {
            need: self.need(entry).into(),
            seconds,
            rating_band: queue.rating_band.at(seconds, entry.ticket.uncertainty().into()),
            latency_band: queue.latency_band.map(|band| band.at(seconds)),
        }
    }

    pub(super) fn need(&self, entry: &Entry) -> Need {
        let sites = self.rules.regions[usize::from(entry.placement.region)].sites;
        let band = self.rules.queue_of(self.id).latency_band;
        if entry.away() {
            Need::Connection
        } else if band.is_some_and(|band| entry.ticket.sites_within(sites, band.max).is_empty()) {
            Need::Latency
        } else if entry.lacks_room {
            Need::Capacity
        } else {
            Need::Players
        }
    }
}
