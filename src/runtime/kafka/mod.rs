//! The thread that copies the event stream to a Kafka topic.
//!
//! It reads the journal like any consumer, a page at a time, and moves on only when the brokers have
//! acknowledged the whole page. So an outage costs one page of memory and holds nothing else up, and
//! each partition has the first copy of every event in log order. Its position is a note beside the log.

mod producer;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use serde::Serialize;

pub use self::producer::check_kafka;
use self::producer::{Message, Producer};
use super::Hub;
use crate::config::Kafka;
use crate::store::{Log, StoreError};
use crate::wire::{Event, Happening};

const NOTE: &str = "kafka";
/// A page ends at either. The brokers' round trip is paid once for each.
const PAGE_EVENTS: usize = 10_000;
const PAGE_BYTES: usize = 4 << 20;
/// The most that waiting adds to an event's delay.
const LOOK_INTERVAL: Duration = Duration::from_millis(20);
/// A crash repeats the events of at most this long, and one page.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);

/// With these and the position, a consumer can tell a repeat.
#[derive(Serialize)]
struct Stamp {
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    log: String,
}

#[derive(Serialize)]
struct Stamped<'a, T> {
    #[serde(flatten)]
    event: &'a T,
    #[serde(flatten)]
    stamp: &'a Stamp,
}

/// The records from `from` to `position` were trimmed before they could be sent.
#[derive(Serialize)]
#[serde(tag = "event", rename = "events_lost")]
struct Gap {
    from: u64,
    position: u64,
}

pub struct Publisher {
    settings: Kafka,
    log: Log,
    stamp: Stamp,
    /// The position before which the brokers have everything, and the last that was saved.
    next: u64,
    saved: (u64, Instant),
}

impl Publisher {
    /// For a log that ends at `end`. The first time, it starts from the oldest event kept.
    pub fn open(
        settings: Kafka,
        group: Option<String>,
        log: Log,
        end: u64,
    ) -> anyhow::Result<Self> {
        let next = match log.note(NOTE)? {
            Some(text) => {
                text.trim().parse().context("the journal's kafka.note holds no position")?
            }
            None => {
                let oldest = log.oldest()?.unwrap_or(end);
                log.write_note(NOTE, &oldest.to_string())?;
                oldest
            }
        };
        let (stamp, next) = (Stamp { group, log: log.identity()? }, end.min(next));
        Ok(Self { settings, log, stamp, next, saved: (next, Instant::now()) })
    }

    /// Until the node stops. No failure ends it, since matching must go on.
    pub fn run(mut self, hub: &Hub) {
        let published = hub.published.get_or_init(|| self.next.into());
        while !hub.is_stopping() {
            let Err(error) = self.publish(hub, published) else { break };
            tracing::error!(
                from = self.next,
                "cannot send events to Kafka, and will again: {error:#}"
            );
            let failed = Instant::now();
            while failed.elapsed() < RETRY && !hub.is_stopping() {
                std::thread::sleep(LOOK_INTERVAL);
            }
        }
        if let Err(error) = self.save() {
            tracing::warn!(%error, "the last events will be sent to Kafka again");
        }
    }

    /// With one producer, for as long as that works.
    fn publish(&mut self, hub: &Hub, published: &AtomicU64) -> anyhow::Result<()> {
        let producer = Producer::new(&self.settings)?;
        while !hub.is_stopping() {
            let end = hub.durable.load(Ordering::Acquire);
            let (messages, next) = match self.page(end)? {
                Some(page) => page,
                None => {
                    let Some(partitions) = producer.partitions(hub) else { break };
                    self.gap(end, partitions)?
                }
            };
            if !producer.deliver(&messages, hub)? {
                break;
            }
            self.next = next;
            published.store(next, Ordering::Relaxed);
            if self.saved.1.elapsed() >= SAVE_INTERVAL {
                self.save()?;
            }
            if next == end {
                std::thread::sleep(LOOK_INTERVAL);
            }
        }
        Ok(())
    }

    /// The next events and the position after them, unless they have been trimmed.
    fn page(&mut self, end: u64) -> Result<Option<(Vec<Message>, u64)>, StoreError> {
        let (mut messages, mut bytes) = (Vec::new(), 0);
        let next = self.log.read(self.next..end, |position, record| {
            if messages.len() == PAGE_EVENTS || bytes > PAGE_BYTES {
                return Ok(ControlFlow::Break(()));
            }
            if let Some(event) = Event::of(position, record) {
                let json = self.stamp.on(&event);
                bytes += json.len();
                messages.push(Message { key: key_of(event.what), json, partition: None });
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(next.map(|next| (messages, next)))
    }

    /// Any partition may have missed something, so each is told.
    fn gap(&self, end: u64, partitions: i32) -> anyhow::Result<(Vec<Message>, u64)> {
        let (from, oldest) = (self.next, self.log.oldest()?.unwrap_or(end).min(end));
        anyhow::ensure!(oldest > from, "the log cannot be read from here");
        tracing::error!(
            from,
            oldest,
            "events passed retention before Kafka had them, and are lost"
        );
        let json = self.stamp.on(&Gap { from, position: oldest - 1 });
        let told = |partition| Message { key: String::new(), json: json.clone(), partition };
        Ok(((0..partitions).map(Some).map(told).collect(), oldest))
    }

    fn save(&mut self) -> Result<(), StoreError> {
        if self.saved.0 != self.next {
            self.log.write_note(NOTE, &self.next.to_string())?;
            self.saved = (self.next, Instant::now());
        }
        Ok(())
    }
}

impl Stamp {
    fn on(&self, event: &impl Serialize) -> Vec<u8> {
        serde_json::to_vec(&Stamped { event, stamp: self }).expect("an event is plain data")
    }
}

/// Events with one key go to one partition, and so stay in order.
fn key_of(what: Happening) -> String {
    match what {
        Happening::Proposed { r#match }
        | Happening::Matched { r#match }
        | Happening::Backfilled { r#match, .. } => r#match.id,
        Happening::Accepted { match_id, .. }
        | Happening::Voided { match_id, .. }
        | Happening::Allocating { match_id, .. }
        | Happening::Reclaimed { match_id, .. }
        | Happening::Arrived { match_id, .. }
        | Happening::Left { match_id, .. }
        | Happening::BackfillAsked { match_id, .. }
        | Happening::Finished { match_id, .. } => match_id,
        Happening::Joined { ticket, .. }
        | Happening::LatencyReported { ticket, .. }
        | Happening::Leaving { ticket, .. }
        | Happening::Closed { ticket, .. } => ticket,
        Happening::RatingSet(new) => new.player,
        Happening::PenaltyLifted { player } | Happening::PlayerErased { player } => player,
        _ => String::new(),
    }
}
