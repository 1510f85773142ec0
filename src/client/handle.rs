//! One ticket, as its client follows it.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::requests::News;
use super::session::is_last;
use super::{Client, Error};
use crate::wire::{LatencyReport, Match, ReadyAnswer, ReadyCheck, Status};

/// Routes change slowly, and most tickets match before a second probe.
const PROBE_AGAIN: Duration = Duration::from_secs(60);
/// With no latencies a ticket may be unable to match, so a round that found none is soon repeated.
const PROBE_RETRY: Duration = Duration::from_secs(2);

/// Follows a ticket. It keeps the connection open, and dropping it cancels nothing.
pub struct TicketHandle {
    client: Client,
    id: String,
    news: watch::Receiver<News>,
    /// The match of the last ready check that `proposed` returned.
    last_check: String,
    /// Stops when the handle is dropped.
    prober: JoinSet<()>,
}

impl TicketHandle {
    pub(super) fn new(client: Client, id: String, news: watch::Receiver<News>) -> Self {
        Self { client, id, news, last_check: String::new(), prober: JoinSet::new() }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The latest status that has arrived.
    pub fn status(&self) -> Result<Status, Error> {
        self.news.borrow().clone()
    }

    /// Waits for a status that this method has not returned yet, starting with the join's.
    /// Returns `None` after the last one.
    pub async fn changed(&mut self) -> Option<Result<Status, Error>> {
        self.news.changed().await.ok().map(|()| self.status())
    }

    /// Waits for the match. Fails with [`Error::TicketClosed`] if the ticket ends with none.
    pub async fn matched(&mut self) -> Result<Match, Error> {
        let status = last(&mut self.news).await?;
        let reason = status.reason();
        status.r#match.ok_or(Error::TicketClosed(reason))
    }

    /// Waits for a ready check that this method has not returned yet. Returns `None` once the
    /// ticket has stopped waiting. [`Self::changed`] gives the count as it rises.
    pub async fn proposed(&mut self) -> Option<ReadyCheck> {
        let seen = &self.last_check;
        let check_in = |news: &News| {
            news.as_ref().ok()?.ready_check.clone().filter(|check| check.match_id != *seen)
        };
        // The channel closes with the ticket's last status.
        let news = self.news.wait_for(|news| check_in(news).is_some()).await.ok()?;
        let check = check_in(&news)?;
        self.last_check.clone_from(&check.match_id);
        Some(check)
    }

    /// Accepts for the connection's own player. Fails with `stale` if that check fell through.
    pub async fn accept(&self, check: &ReadyCheck) -> Result<(), Error> {
        self.client.accept(self.answer(check)).await
    }

    /// Closes the ticket, and earns the connection's own player a penalty.
    pub async fn decline(&self, check: &ReadyCheck) -> Result<Status, Error> {
        self.client.decline(self.answer(check)).await
    }

    /// Fails with `too_late`, and the match, if the ticket already has one.
    pub async fn cancel(&self) -> Result<Status, Error> {
        self.client.cancel(&self.id).await
    }

    fn answer(&self, check: &ReadyCheck) -> ReadyAnswer {
        let (ticket, match_id) = (self.id.clone(), check.match_id.clone());
        ReadyAnswer { ticket, player: String::new(), match_id }
    }

    /// Starts measuring and reporting the player's latencies.
    pub(super) fn probing(mut self) -> Self {
        let client = self.client.clone();
        self.keep_reporting_latency(async move { client.measure_latency().await.ok() });
        self
    }

    /// Reports what `first` measures, then probes and reports until the ticket stops waiting.
    pub(super) fn keep_reporting_latency(
        &mut self,
        first: impl Future<Output = Option<BTreeMap<String, f32>>> + Send + 'static,
    ) {
        let (client, ticket, mut news) = (self.client.clone(), self.id.clone(), self.news.clone());
        let reports = async move {
            let mut measured = first.await;
            let catalog = client.catalog().await?;
            while catalog.datacenters.iter().any(|datacenter| datacenter.beacon.is_some()) {
                let latency = measured.filter(|latency| !latency.is_empty());
                let pause = if latency.is_some() { PROBE_AGAIN } else { PROBE_RETRY };
                if let Some(latency) = latency {
                    let (ticket, player) = (ticket.clone(), String::new());
                    client.report_latency(LatencyReport { ticket, player, latency }).await?;
                }
                tokio::time::sleep(pause).await;
                measured = client.measure_latency().await.ok();
            }
            Ok::<(), Error>(())
        };
        self.prober.spawn(async move {
            tokio::select! {
                Err(error) = reports => tracing::warn!(%error, "cannot report latencies"),
                _ = last(&mut news) => {}
            }
        });
    }
}

async fn last(news: &mut watch::Receiver<News>) -> News {
    let ended = |news: &News| news.as_ref().map_or(true, |status| is_last(status.state()));
    news.wait_for(ended).await.map_err(|_| Error::Stopped)?.clone()
}
