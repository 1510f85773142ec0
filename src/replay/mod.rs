//! Runs a trace of arrivals through the real engine, on a simulated clock.
//!
//! Rooms never run out, and a match ends as soon as it forms. The same trace and rules always give
//! the same events.

mod trace;

use std::num::NonZeroU64;
use std::sync::Arc;

pub use trace::{Arrival, TraceError, read_trace};

use crate::engine::{Recovery, Rig};
use crate::model::{Caller, Role, Rules, SessionId, Time, limits};
use crate::wire::{Body, Command, Event, Happening, MatchResult, Response, TicketId};

const SESSION: SessionId = SessionId(NonZeroU64::MIN);
/// The id of every request whose answer is of no interest.
const UNHEEDED: u64 = 1;
const JOIN: u64 = 2;

struct Replay<F> {
    rig: Rig,
    backend: Arc<Caller>,
    emit: F,
}

/// Gives `emit` every event in order, until each ticket has ended. `trace` must be in time order.
pub fn replay<E>(
    rules: &Rules,
    trace: Vec<Arrival>,
    emit: impl FnMut(&Event) -> Result<(), E>,
) -> Result<(), E> {
    let rooms = trace.len().clamp(1, limits::ROOMS as usize) as u32;
    let rules = Arc::new(Rules { rooms, max_waiting: usize::MAX, ..rules.clone() });
    let rig = Rig::new(Recovery::new(rules, 0), Time::default());
    let mut replay = Replay { rig, backend: Arc::new(Caller::new(Role::Backend, "replay")), emit };

    let mut cancels = std::collections::BTreeSet::<(Time, String)>::new();
    let mut arrivals = trace.into_iter().peekable();
    loop {
        let next_arrival = arrivals.peek().map_or(Time(u64::MAX), |arrival| arrival.at);
        if cancels.first().is_some_and(|(at, _)| *at <= next_arrival)
            && let Some((at, ticket)) = cancels.pop_first()
        {
            replay.run_until(at)?;
            replay.ask(UNHEEDED, Command::Cancel(TicketId { ticket }));
        } else if let Some(Arrival { at, cancel_at, ticket }) = arrivals.next() {
            replay.run_until(at)?;
            let id = ticket.id.clone();
            if replay.join(ticket, &id)? {
                cancels.extend(cancel_at.map(|at| (at, id)));
            }
        } else {
            return replay.run_until(Time(u64::MAX));
        }
    }
}

impl<E, F: FnMut(&Event) -> Result<(), E>> Replay<F> {
    fn ask(&mut self, id: u64, command: Command) {
        self.rig.request(SESSION, id, &self.backend, command);
    }

    /// Returns whether the ticket was taken.
    fn join(&mut self, ticket: crate::wire::Ticket, id: &str) -> Result<bool, E> {
        self.ask(JOIN, Command::Join(ticket));
        let Some((_, Response { id: JOIN, body: Some(Body::Problem(problem)) })) =
            self.rig.responses.pop()
        else {
            return Ok(true);
        };
        let refused = Happening::Refused {
            ticket: id.to_owned(),
            reason: problem.code(),
            detail: problem.detail,
        };
        (self.emit)(&Event::new(self.rig.now().0, refused)).map(|()| false)
    }

    fn run_until(&mut self, time: Time) -> Result<(), E> {
        self.emit_records()?;
        while self.rig.next_deadline().is_some_and(|due| due < time) {
            self.rig.tick();
            self.emit_records()?;
        }
        self.rig.advance(time);
        Ok(())
    }

    fn emit_records(&mut self) -> Result<(), E> {
        while !self.rig.records.is_empty() {
            for event in std::mem::take(&mut self.rig.records).into_iter().filter_map(Event::of) {
                (self.emit)(&event)?;
                if let Happening::Matched { r#match } = event.what {
                    let draw = MatchResult {
                        match_id: r#match.id,
                        ranks: vec![1; r#match.teams.len()],
                        leavers: Vec::new(),
                    };
                    self.ask(UNHEEDED, Command::ReportResult(draw));
                }
            }
        }
        self.rig.responses.clear();
        Ok(())
    }
}
