//! Feeds a trace to the engine, as a backend would.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::mpsc::{SendError, SyncSender};
use std::time::Duration;

use super::trace::{Arrival, Source, Trace};
use crate::engine::{Input, Origin, Recovery, Request, Rig};
use crate::model::{Caller, Fleet, Queue, Role, Rules, SessionId, Time, limits};
use crate::wire::journal::Record;
use crate::wire::{Body, Code, Command, Problem, TicketId};

/// Steps sent at once, so that waking the other thread costs little.
const BATCH: usize = 1024;
/// The directory is swept about this often, which keeps it in the cache.
const JOINS_PER_SWEEP: usize = 1024;

pub(super) enum Step {
    Record(Record),
    Refusal { at: Time, line: usize, ticket: String, problem: Box<Problem> },
}

type Sent = Result<(), SendError<Vec<Step>>>;

struct Driver {
    rig: Rig,
    backend: Arc<Caller>,
    cancels: BTreeSet<(Time, String)>,
    steps: Vec<Step>,
    sender: SyncSender<Vec<Step>>,
}

/// Sends everything that happens, in order.
pub(super) fn run(rules: &Rules, trace: &Trace, sender: SyncSender<Vec<Step>>) -> Sent {
    let mut driver = Driver {
        rig: Rig::new(Recovery::simulated(Arc::new(unhindered(rules, trace))), Time::default()),
        backend: Arc::new(Caller::new(Role::Backend, "replay")),
        cancels: BTreeSet::new(),
        steps: Vec::with_capacity(BATCH),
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
        driver.join(source, arrival);
    }
    driver.run_until(Time(u64::MAX))?;
    driver.sender.send(driver.steps)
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
    ) {
        let id = ticket.id.clone();
        let problem = match repeats {
            // A live node would take this for a retry. In a trace, it is a ticket that would vanish.
            Some(first) => {
                Code::IdTaken.because(format!("ticket {id:.128?} is also on line {first}"))
            }
            None => match self.ask(Command::Join(ticket)) {
                Some(Body::Problem(problem)) => problem,
                _ => return self.cancels.extend(cancel_at.map(|at| (at, id))),
            },
        };
        self.steps.push(Step::Refusal { at, line, ticket: id, problem: Box::new(problem) });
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
        self.steps.extend(self.rig.records.drain(..).map(Step::Record));
        if self.steps.len() >= BATCH {
            self.sender.send(std::mem::replace(&mut self.steps, Vec::with_capacity(2 * BATCH)))?;
        }
        Ok(())
    }
}
