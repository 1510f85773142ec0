//! What a worker does while its node's lease has lapsed: nothing that a shard would know of.
//!
//! Another node may have taken over, so the shards get no input, and say nothing. What is meant for
//! them waits, in case the lease is renewed. A connection with a request waiting hears nothing, and
//! so tries the group's other nodes.

use std::time::Duration;

use super::Clock;
use super::hub::Mail;
use crate::wire::{Code, Problem};

/// How soon a worker notices that the lease is back.
pub(super) const LOOK_INTERVAL: Duration = Duration::from_millis(10);
/// Idle connections are then closed, to find the active node. It outlasts a restart of Valkey,
/// since handshakes with every client would cost more than that did.
const DISMISS_AFTER: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Outage {
    /// For how long the lease has lapsed, if it has.
    lapsed: Option<Duration>,
    pub mail: Vec<Mail>,
    dismissed: bool,
    time_lost: Duration,
}

impl Outage {
    /// Starts a pass. Returns the length of an outage that has just ended.
    pub fn update(&mut self, clock: &Clock) -> Option<Duration> {
        self.lapsed = clock.stopped_for();
        self.dismissed &= self.is_on();
        let lost = clock.time_lost();
        (!self.is_on() && lost > self.time_lost)
            .then(|| lost - std::mem::replace(&mut self.time_lost, lost))
    }

    pub fn is_on(&self) -> bool {
        self.lapsed.is_some()
    }

    /// True once in a long outage.
    pub fn should_dismiss(&mut self) -> bool {
        self.lapsed > Some(DISMISS_AFTER) && !std::mem::replace(&mut self.dismissed, true)
    }
}

/// For a caller who cannot be kept waiting. A request that was under way may yet take effect.
pub fn cut_off() -> Problem {
    Code::Unavailable.because("the node cannot reach Valkey").retry_after(RETRY)
}
