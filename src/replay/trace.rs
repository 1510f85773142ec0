//! Reads a trace: JSON Lines, each a ticket with the time at which it arrives.

use std::io::BufRead;

use serde::Deserialize;

use crate::model::Time;
use crate::wire::{self, Player, Ticket};

/// A hundred and thirty years, so that Unix times fit.
const LATEST_SECONDS: f64 = 4e9;

#[derive(Clone, Debug)]
pub struct Arrival {
    pub at: Time,
    pub cancel_at: Option<Time>,
    pub ticket: Ticket,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct TraceError {
    pub line: usize,
    pub message: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    at: f64,
    cancel_at: Option<f64>,
    id: String,
    queues: Vec<String>,
    region: Option<String>,
    players: Vec<Player>,
}

/// Returns the arrivals in order of time and then id, whatever their order in the file.
pub fn read_trace(source: impl BufRead) -> Result<Vec<Arrival>, TraceError> {
    let mut arrivals = Vec::new();
    for (text, line) in source.lines().zip(1..) {
        let arrival = text.map_err(|error| error.to_string()).and_then(|text| parse(&text));
        arrivals.extend(arrival.map_err(|message| TraceError { line, message })?);
    }
    arrivals.sort_by(|a, b| a.at.cmp(&b.at).then_with(|| a.ticket.id.cmp(&b.ticket.id)));
    Ok(arrivals)
}

fn parse(text: &str) -> Result<Option<Arrival>, String> {
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        return Ok(None);
    }
    // The parser counts from the start of this one line.
    let line = wire::from_json(text.as_bytes())
        .map_err(|problem| problem.detail.replace("at line 1 column", "at column"));
    let Line { at, cancel_at, id, queues, region, players } = line?;
    Ok(Some(Arrival {
        at: time("at", at, 0.0)?,
        cancel_at: cancel_at.map(|seconds| time("cancel_at", seconds, at)).transpose()?,
        ticket: Ticket { id, queues, region, players },
    }))
}

fn time(key: &str, seconds: f64, earliest: f64) -> Result<Time, String> {
    if (earliest..=LATEST_SECONDS).contains(&seconds) {
        return Ok(Time::from_seconds(seconds));
    }
    Err(format!("`{key}`: {seconds} is outside {earliest} to {LATEST_SECONDS} seconds"))
}
