//! The thread that serves the event stream, from the journal's files.
//!
//! The journal thread only publishes how far the log is durable. Readers that wait for more are
//! looked at on a timer, so however many there are, they cost the journal and the workers nothing.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::Hub;
use super::hub::Mail;
use crate::engine::Origin;
use crate::model::limits;
use crate::store::{Log, StoreError};
use crate::wire::{Body, Code, Event, EventPage, EventQuery, Problem, Response};

/// The most that waiting adds to an event's delay.
const LOOK_INTERVAL: Duration = Duration::from_millis(20);
/// It only bounds how long a stop can go unnoticed.
const IDLE: Duration = Duration::from_secs(1);
/// A page ends before it outgrows this, unless it would be empty. Any one event fits a frame.
const PAGE_BYTES: usize = 256 << 10;
const DEFAULT_LIMIT: u32 = 1000;
/// Long enough that refused readers are no load.
const RETRY: Duration = Duration::from_secs(1);

type Reader = (Origin, EventQuery);

#[derive(Default)]
pub(super) struct Readers {
    queue: Mutex<Queue>,
    arrived: Condvar,
}

#[derive(Default)]
struct Queue {
    new: Vec<Reader>,
    /// How many the thread holds.
    taken: usize,
}

impl Readers {
    pub fn add(&self, origin: Origin, query: EventQuery) -> Result<(), Problem> {
        let mut queue = self.queue.lock();
        if queue.new.len() + queue.taken >= limits::EVENT_READERS {
            let detail = format!("{} reads of events are open already", limits::EVENT_READERS);
            return Err(Code::Overloaded.because(detail).retry_after(RETRY));
        }
        queue.new.push((origin, query));
        self.interrupt();
        Ok(())
    }

    pub fn interrupt(&self) {
        self.arrived.notify_one();
    }

    fn take(&self, readers: &mut Vec<Reader>) {
        let mut queue = self.queue.lock();
        queue.taken = readers.len();
        if queue.new.is_empty() {
            self.arrived
                .wait_for(&mut queue, if readers.is_empty() { IDLE } else { LOOK_INTERVAL });
        }
        readers.append(&mut queue.new);
        queue.taken = readers.len();
    }
}

pub fn serve_events(hub: &Hub, mut log: Log) {
    let mut readers = Vec::new();
    while !hub.is_stopping() {
        hub.readers.take(&mut readers);
        readers.retain_mut(|(origin, query)| {
            let wait = limits::EVENT_WAIT.min(Duration::from_millis(query.wait_ms.into()));
            let body = match page(&mut log, query, hub.durable.load(Ordering::Acquire)) {
                Ok(Body::Events(page))
                    if page.events.is_empty() && hub.clock.now() < origin.received + wait =>
                {
                    query.from = Some(page.next);
                    return true;
                }
                Ok(body) => body,
                // Matching needs no old segment, so it goes on.
                Err(error) => {
                    tracing::error!(%error, "cannot read events");
                    Body::Problem(Code::Unavailable.because("the log cannot be read here"))
                }
            };
            let response = Response { id: origin.request, body: Some(body) };
            hub.mailboxes[Hub::worker_of_session(origin.session)]
                .post([Mail::Response(origin.session, response)]);
            false
        });
    }
}

fn page(log: &mut Log, query: &EventQuery, end: u64) -> Result<Body, StoreError> {
    let oldest = |log: &Log| log.oldest().map(|oldest| oldest.unwrap_or(end).min(end));
    let from = query.from.map_or_else(|| oldest(log), Ok)?;
    if from > end {
        let detail = format!("the log ends at position {end}, so {from} is from another log");
        return Ok(Body::Problem(Code::UnknownPosition.because(detail)));
    }
    let limit = if query.limit == 0 { DEFAULT_LIMIT } else { query.limit } as usize;
    let (mut events, mut bytes) = (Vec::new(), 0);
    let next = log.read(from..end, |position, record| {
        if let Some(event) = Event::of(position, record) {
            let json = serde_json::to_string(&event).expect("an event is plain data");
            bytes += json.len();
            if events.len() == limit || bytes > PAGE_BYTES && !events.is_empty() {
                return Ok(ControlFlow::Break(()));
            }
            events.push(json);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(match next {
        Some(next) => Body::Events(EventPage { events, next, end }),
        None => Body::Problem(Code::EventsExpired.because(format!(
            "events from position {from} are past retention: the oldest kept is {}",
            oldest(log)?
        ))),
    })
}
