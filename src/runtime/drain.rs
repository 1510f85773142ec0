//! Brings a node to rest, so that stopping it cuts nothing short.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::hub::Mail;
use super::{Hub, Stopped, Worker};
use crate::engine::{Service, Shard};

/// Looking for ready checks reads every match, so it is not done often.
const MATCHES_INTERVAL: Duration = Duration::from_millis(50);
const REST_INTERVAL: Duration = Duration::from_millis(2);
/// A store that takes longer than this has stalled, and the node stops without its answers.
const REST_PATIENCE: Duration = Duration::from_secs(5);

impl Hub {
    pub fn service(&self) -> Service {
        *self.service.lock()
    }

    /// Refuses joins and forms no match from now on. Returns once no match is in a ready check or
    /// waits for a server, or after `patience`. Those that are left go on after the next start.
    pub async fn finish_matches(&self, patience: Duration) {
        self.wind(Service::Draining);
        let busy = |worker: &Worker| worker.shards().iter().any(Shard::has_unassigned);
        let finished = async {
            while self.visit(busy).await.is_ok_and(|busy| busy.contains(&true)) {
                sleep(MATCHES_INTERVAL).await;
            }
        };
        if !patience.is_zero() && timeout(patience, finished).await.is_err() {
            tracing::warn!("some ready checks or allocations are left for the next start");
        }
    }

    /// Returns once all that was asked is durable and answered. The doors must take no more.
    pub async fn come_to_rest(&self) {
        self.wind(Service::Closing);
        // Mail between workers shows as a step by the second of two looks.
        let rested = async {
            let mut before = None;
            loop {
                let steps: Option<Vec<_>> = self.visit(Worker::rest).await?.into_iter().collect();
                if steps.is_some() && steps == before {
                    return Ok::<_, Stopped>(());
                }
                before = steps;
                sleep(REST_INTERVAL).await;
            }
        };
        if timeout(REST_PATIENCE, rested).await.is_err() {
            tracing::warn!("a store has stalled, so some requests get no answer");
        }
    }

    fn wind(&self, service: Service) {
        *self.service.lock() = service;
        self.mailboxes.iter().for_each(|mailbox| mailbox.post([Mail::Wind(service)]));
    }
}
