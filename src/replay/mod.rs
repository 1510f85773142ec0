//! Runs a trace of arrivals through the real engine, on a simulated clock, and says what came of it.
//!
//! `docs/tuning.md` is the manual. The same trace and rules always give the same events. One thread
//! drives the engine, while the caller's turns its records into events and [`Outcomes`].

mod advice;
mod drive;
mod export;
mod outcomes;
mod plot;
mod report;
mod summary;
mod target;
mod trace;
mod tune;

use std::io;
use std::sync::mpsc::sync_channel;

pub use advice::advice;
pub use export::Export;
pub use outcomes::Outcomes;
pub use report::report;
pub use summary::Summary;
pub use target::Target;
pub use trace::{Arrival, Trace, TraceError};
pub use tune::{Tuner, Tuning};

use crate::model::Rules;
use crate::wire::{Event, Happening};
use drive::Step;

/// Batches that the engine may run ahead by.
const LEAD: usize = 8;

/// Gives `emit` every event in order, with the share of the trace that has arrived, until each
/// ticket has ended.
pub fn replay(
    rules: &Rules,
    trace: &Trace,
    mut emit: impl FnMut(&Event, f64) -> io::Result<()>,
) -> io::Result<Outcomes> {
    std::thread::scope(|scope| {
        let (sender, batches) = sync_channel(LEAD);
        // It stops early only if nobody is listening, and the reason for that is returned below.
        scope.spawn(move || drive::run(rules, trace, sender).ok());
        let mut outcomes = Outcomes::new(rules.clone());
        let mut positions = 0..;
        for step in batches.into_iter().flatten() {
            let event = match step {
                Step::Record(record) => {
                    positions.next().and_then(|at| outcomes.observe(at, record))
                }
                Step::Refusal { at, line, ticket, problem } => {
                    outcomes.refuse(line, &problem);
                    let (reason, detail) = (problem.code(), problem.detail);
                    Some(Event::new(at.0, Happening::Refused { ticket, reason, detail }))
                }
            };
            if let Some(event) = event {
                emit(&event, outcomes.arrived as f64 / trace.len() as f64)?;
            }
        }
        Ok(outcomes)
    })
}
