//! Feeds a trace to the engine, as a backend would.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::mpsc::{SendError, SyncSender};
use std::time::Duration;

use prost::Message;

use super::trace::{Arrival, Source, Trace};
use crate::engine::{Input, Origin, Recovery, Request, Rig};
use crate::model::{Caller, Fleet, Queue, Role, Rules, SessionId, Time, limits};
use crate::wire::{Body, Code, Command, Problem, TicketId};

/// Bytes of records that are sent at once, so that waking the other thread costs little.
const BATCH: usize = 128 << 10;
/// The directory is swept about this often, which keeps it in the cache.
const JOINS_PER_SWEEP: usize = 1024;

pub(super) enum Step {
    /// Encoded, each after its length. Memory that another thread has freed is slow to use again.
    Records(Vec<u8>),
    Refusal {
        at: Time,
        line: usize,
        ticket: String,
        problem: Box<Problem>,
    },
}

type Sent = Result<(), SendError<Step>>;

struct Driver {
    rig: Rig,
    backend: Arc<Caller>,
    cancels: BTreeSet<(Time, String)>,
    records: Vec<u8>,
    sender: SyncSender<Step>,
}

/// Sends everything that happens, in order.
pub(super) fn run(rules: &Rules, trace: &Trace, sender: SyncSender<Step>) -> Sent {
    let mut driver = Driver {
        rig: Rig::new(Recovery::simulated(Arc::new(unhindered(rules, trace))), Time::default()),
        backend: Arc::new(Caller::new(Role::Backend, "replay")),
        cancels: BTreeSet::new(),
        records: Vec::new(),
        sender,
    };
    driver.rig.forgo_estimates();
    let mut next_sweep = JOINS_PER_SWEEP;
    for (joins, (source, arrival)) in trace.arrivals().enumerate() {
        driver.run_until(arrival.at)?;
        if joins == next_sweep {
            // Outcomes are kept for retries, and the engine is never given an id twice.
            driver.rig.directory.sweep(arrival.at + 2 * limits::RETENTION);
            next_sweep += JOINS_PER_SWEEP.max(driver.rig.directory.census().tickets);
        }
        driver.join(source, arrival)?;
    }
    driver.run_until(Time(u64::MAX))?;
    driver.send_records()
}

/// The rules with nothing in the way: everyone accepts, rooms never run out, and a match ends at once.
fn unhindered(rules: &Rules, trace: &Trace) -> Rules {
    let instant = |queue: &Arc<Queue>| {
        Arc::new(Queue { ready_check: None, match_lease: Duration::ZERO, ..Queue::clone(queue) })
    };
    Rules {
        queues: rules.queues.iter().map(instant).collect(),
        rooms: trace.len().clamp(1, limits::ROOMS as usize) as u32,
        max_waiting: usize::MAX,
        fleet: Fleet::default(),
        ..rules.clone()
    }
}

impl Driver {
    /// With no connection, the engine builds no notices.
    fn ask(&mut self, command: Command) -> Option<Body> {
        let (session, received) = (SessionId(NonZeroU64::MIN), self.rig.now());
        let origin = Origin { session, request: 1, received, connected: false };
        let caller = Arc::clone(&self.backend);
        self.rig.input(Input::Request(Request { origin, caller, command }));
        self.rig.responses.pop()?.1.body
    }

    fn join(
        &mut self,
        Source { line, repeats }: Source,
        Arrival { at, cancel_at, ticket }: Arrival,
    ) -> Sent {
        let id = ticket.id.clone();
        let problem = match repeats {
            // A live node would take this for a retry. In a trace, it is a ticket that would vanish.
            Some(first) => {
                Code::IdTaken.because(format!("ticket {id:.128?} is also on line {first}"))
            }
            None => match self.ask(Command::Join(ticket)) {
                Some(Body::Problem(problem)) => problem,
                _ => {
                    self.cancels.extend(cancel_at.map(|at| (at, id)));
                    return Ok(());
                }
            },
        };
        self.send_records()?;
        self.sender.send(Step::Refusal { at, line, ticket: id, problem: Box::new(problem) })
    }

    fn run_until(&mut self, time: Time) -> Sent {
        while self.cancels.first().is_some_and(|(at, _)| *at <= time)
            && let Some((at, ticket)) = self.cancels.pop_first()
        {
            self.advance(at)?;
            self.ask(Command::Cancel(TicketId { ticket }));
        }
        self.advance(time)
    }

    fn advance(&mut self, time: Time) -> Sent {
        self.rig.advance(time);
        for record in self.rig.records.drain(..) {
            record.encode_length_delimited(&mut self.records).expect("a vector grows");
        }
        if self.records.len() >= BATCH { self.send_records() } else { Ok(()) }
    }

    fn send_records(&mut self) -> Sent {
        let records = self.records.clone();
        self.records.clear();
        self.sender.send(Step::Records(records))
    }
}
