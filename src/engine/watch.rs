//! Long polls: a status that waits for news, for a caller who cannot be sent notices.

use std::time::Duration;

use super::directory::Known;
use super::request::{Served, Step};
use super::{Origin, Shard, Timer};
use crate::model::Caller;
use crate::wire::{State, Watch};

/// Proxies commonly cut off a request after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Requests that may wait on one ticket: one for each member of the largest party, and some over.
const MAX_PARKED: usize = 256;

impl Shard {
    /// The request is served again at each durable change to the ticket, and when its time is up.
    pub(super) fn watch(
        &mut self,
        origin: Origin,
        caller: &Caller,
        known: Known,
        watch: &Watch,
    ) -> Served {
        let until = origin.received + LONGEST_WAIT.min(Duration::from_millis(watch.wait_ms.into()));
        // A request that a connection is owed would delay the news that the connection has dropped.
        if let Known::Waiting(ticket) = &known
            && !origin.connected
            && self.now < until
            && self.defer(ticket).is_none()
            && self.parked.get(&ticket.slot).is_none_or(|parked| parked.len() < MAX_PARKED)
        {
            let offer = self.entries[ticket.slot as usize].offer();
            let state = offer.map_or(State::Queued, |offer| offer.state());
            if state == watch.state().max(State::Queued) {
                self.timers.insert((until, Timer::Watch(ticket.slot)));
                return Ok(Step::AwaitTicket(ticket.slot));
            }
        }
        self.report(known, &watch.ticket, caller, None)
    }
}
