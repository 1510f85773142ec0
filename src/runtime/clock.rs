//! The only source of the engine's time on a live node.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use super::outage::LOOK_INTERVAL;
use crate::model::Time;
use crate::store::Term;

/// Goes on from the time in the journal, and stands still while the node's lease has lapsed, so
/// that downtime counts against no deadline.
pub struct Clock {
    started: Instant,
    base: Time,
    term: Option<Arc<Term>>,
}

impl Clock {
    pub fn resume(base: Time, term: Option<Arc<Term>>) -> Self {
        let clock = Self { started: Instant::now(), base, term };
        Self { started: clock.running(clock.started), ..clock }
    }

    pub fn now(&self) -> Time {
        self.at(Instant::now())
    }

    pub fn at(&self, instant: Instant) -> Time {
        self.base + self.running(instant).saturating_duration_since(self.started)
    }

    pub fn until(&self, time: Time) -> Duration {
        time - self.now()
    }

    /// For how long it has now stood still, unless it is running.
    pub fn stopped_for(&self) -> Option<Duration> {
        self.term.as_ref()?.overdue()
    }

    /// Lets `work` go on only while the clock does, since another node may have taken over.
    pub async fn while_running<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let until_stopped = poll_fn(|context| match self.stopped_for() {
                Some(_) => Poll::Ready(None),
                None => work.as_mut().poll(context).map(Some),
            });
            match until_stopped.await {
                Some(output) => return output,
                None => tokio::time::sleep(LOOK_INTERVAL).await,
            }
        }
    }

    /// The sum of the stops that have ended.
    pub fn time_lost(&self) -> Duration {
        self.term.as_ref().map_or(Duration::ZERO, |term| term.lapsed())
    }

    fn running(&self, instant: Instant) -> Instant {
        self.term.as_ref().map_or(instant, |term| term.running(instant))
    }
}
