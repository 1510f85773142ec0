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

use bytes::Bytes;
use prost::Message;

pub use advice::advice;
pub use export::Export;
pub use outcomes::Outcomes;
pub use report::report;
pub use summary::Summary;
pub use target::Target;
pub use trace::{Arrival, Trace, TraceError};
pub use tune::{Tuner, Tuning};

use crate::model::Rules;
use crate::wire::journal::Record;
use crate::wire::{Event, Happening};
use drive::Step;

/// Steps that the engine may run ahead by.
const LEAD: usize = 8;

/// Gives `emit` every event in order, with the share of the trace that has arrived, until each
/// ticket has ended.
pub fn replay(
    rules: &Rules,
    trace: &Trace,
    mut emit: impl FnMut(&Event, f64) -> io::Result<()>,
) -> io::Result<Outcomes> {
    std::thread::scope(|scope| {
        let (sender, steps) = sync_channel(LEAD);
        // It stops early only if nobody is listening, and the reason for that is returned below.
        scope.spawn(move || drive::run(rules, trace, sender).ok());
        let mut outcomes = Outcomes::new(rules.clone());
        let done = |outcomes: &Outcomes| outcomes.arrived as f64 / trace.len() as f64;
        let mut position = 0;
        for step in steps {
            match step {
                Step::Records(records) => {
                    let mut records = Bytes::from(records);
                    while !records.is_empty() {
                        let record = Record::decode_length_delimited(&mut records)?;
                        if let Some(event) = outcomes.observe(position, record) {
                            emit(&event, done(&outcomes))?;
                        }
                        position += 1;
                    }
                }
                Step::Refusal { at, line, ticket, problem } => {
                    outcomes.refuse(line, &problem);
                    let (reason, detail) = (problem.code(), problem.detail);
                    let event = Event::new(at.0, Happening::Refused { ticket, reason, detail });
                    emit(&event, done(&outcomes))?;
                }
            }
        }
        Ok(outcomes)
    })
}
