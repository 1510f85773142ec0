//! The way to the model of Valkey, and what goes wrong on it.

use std::sync::Arc;
use std::time::Duration;

use muster::store::{Chain, Ended, Head, Heard, Reply, Step};
use parking_lot::Mutex;
use rand::RngExt;

use super::LEASE;
use super::model::{Action, Change, Side, Store};
use crate::faults::{Fault, Tally};
use crate::plan::Dice;

pub struct Link {
    pub store: Arc<Mutex<Store>>,
    pub dice: Dice,
    pub now: Duration,
    /// The chance of each thing that can go wrong with a step.
    pub mishap: f64,
    pub tally: Tally,
    /// The store as it was at some time since the last takeover, so that holders can repair it.
    replica: Option<Store>,
    /// Steps whose senders have given up waiting, and which may yet arrive.
    late: Vec<(Side, Step<Change>)>,
}

/// A holder.
pub struct Tenure {
    side: Side,
    pub chain: Chain<Change>,
    /// Until when it may act.
    pub term: Duration,
    pub ended: Option<Ended>,
}

impl Link {
    pub fn new(store: Arc<Mutex<Store>>, dice: Dice) -> Self {
        let (now, mishap, tally, replica, late) = Default::default();
        Self { store, dice, now, mishap, tally, replica, late }
    }

    /// Returns nothing if another was first, or the reply was lost.
    pub fn take_over(&mut self, side: Side, found: Head) -> Option<Tenure> {
        let change = Change { action: Action::TakeOver, ..Change::default() };
        let chain = Chain::take_over(found, self.dice.random(), LEASE, change, usize::MAX);
        let mut tenure = Tenure { side, chain, term: self.now + LEASE, ended: None };
        self.replica = None;
        let reply = self.send(&tenure).filter(|reply| reply.head == tenure.chain.head())?;
        tenure.chain.hear(reply).ok().map(|_| tenure)
    }

    /// Sends a holder's next step once.
    pub fn exchange(&mut self, tenure: &mut Tenure) -> Result<Heard, Ended> {
        let Some(reply) = self.send(tenure) else {
            tenure.chain.hear_nothing();
            return Ok(Heard::Progress);
        };
        let heard = tenure.chain.hear(reply).inspect_err(|&why| {
            (tenure.ended, tenure.term) = (Some(why), tenure.term.min(self.now));
        })?;
        if tenure.chain.next().is_none() && heard == Heard::Progress {
            tenure.term = self.now + tenure.chain.head().lease();
        } else if matches!(heard, Heard::Rewound { .. }) {
            self.tally.saw("rewind repaired");
        }
        Ok(heard)
    }

    /// The holder's next step is on its way, but the holder hears no more.
    pub fn abandon(&mut self, tenure: &Tenure) {
        self.late.extend(tenure.chain.next().map(|step| (tenure.side, step.clone())));
    }

    pub fn deliver_late(&mut self) {
        if !self.late.is_empty() {
            let (side, step) = self.late.swap_remove(self.dice.random_range(0..self.late.len()));
            if step.change.action == Action::TakeOver {
                self.replica = None;
            }
            self.store.lock().apply(side, &step, self.now);
        }
    }

    pub fn feed_replica(&mut self) {
        self.replica = Some(self.store.lock().clone());
    }

    /// The replica is promoted, which ends every connection.
    pub fn rewind(&mut self) {
        if let Some(replica) = &self.replica {
            self.store.lock().clone_from(replica);
            self.late.clear();
            self.tally.count(Fault::ValkeyRewound, 1);
        }
    }

    pub fn strikes(&mut self, times_as_often: f64) -> bool {
        self.dice.random_bool(self.mishap * times_as_often)
    }

    fn send(&mut self, tenure: &Tenure) -> Option<Reply> {
        if self.strikes(0.5) {
            self.tally.count(Fault::StepLate, 1);
            self.abandon(tenure);
            return None;
        }
        let step = tenure.chain.next().expect("one is due");
        let reply = self.store.lock().apply(tenure.side, step, self.now);
        let lost = self.strikes(1.0);
        self.tally.count(Fault::StepReplyLost, lost.into());
        (!lost).then_some(reply)
    }
}
