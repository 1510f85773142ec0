//! The figures of a run, as JSON and as text.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

/// What a run came to. Parked tickets count in everything but the joins and their times.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// Joins that were acknowledged.
    pub joins: usize,
    pub joins_per_second: f64,
    pub ack_p50_ms: f64,
    pub ack_p99_ms: f64,
    pub ack_p999_ms: f64,
    pub ack_max_ms: f64,
    /// From sending a cancel, an accept or a decline to its answer, while players arrive.
    pub reply_p99_ms: f64,
    pub parked: usize,
    /// Tickets that were told their match.
    pub matched: usize,
    /// Matches whose result was acknowledged.
    pub results: usize,
    /// Accepts of a ready check that were acknowledged, one for each player.
    pub accepts: usize,
    /// Times that a ticket was seen back in the queue after its match fell through.
    pub requeued: usize,
    pub cancelled: usize,
    pub declined: usize,
    /// Joins that were refused because of a penalty, which the run then lifted.
    pub locked: usize,
    /// Tickets that the node closed unasked, by a timeout for example.
    pub expired: usize,
    /// Requests that were refused or never answered.
    pub errors: usize,
    pub errors_by_cause: BTreeMap<String, usize>,
    /// The errors that came with a time to retry.
    pub told_to_retry: usize,
    pub lost: usize,
    pub double_matched: usize,
    /// Arrivals that were never sent, because every player's connection had a ticket.
    pub no_free_connection: usize,
    pub reconnections: usize,
}

/// A run so far. The times are those of the joins acknowledged since the one before.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Progress {
    pub seconds: f64,
    pub joins: usize,
    /// Tickets that have been told an outcome.
    pub ended: usize,
    /// Tickets that were sent, and have none yet.
    pub open: usize,
    pub errors: usize,
    pub reconnections: usize,
    pub ack_p50_ms: f64,
    pub ack_p99_ms: f64,
}

impl fmt::Display for Progress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seconds, joins, open, errors, ack_p50_ms, ack_p99_ms, .. } = self;
        write!(out, "{seconds:.1} s: {joins} joins, {open} waiting, {errors} errors, ")?;
        write!(out, "p50 {ack_p50_ms:.1} ms, p99 {ack_p99_ms:.1} ms")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "joins           {} ({:.0} a second)", self.joins, self.joins_per_second)?;
        writeln!(
            out,
            "acknowledged in p50 {:.1} ms, p99 {:.1} ms, p99.9 {:.1} ms, at most {:.1} ms",
            self.ack_p50_ms, self.ack_p99_ms, self.ack_p999_ms, self.ack_max_ms
        )?;
        writeln!(out, "matched         {} tickets in {} matches", self.matched, self.results)?;
        let occasional = [
            ("parked", self.parked, ""),
            ("accepts", self.accepts, ""),
            ("requeued", self.requeued, ""),
            ("cancelled", self.cancelled, ""),
            ("declined", self.declined, ""),
            ("locked", self.locked, ""),
            ("expired", self.expired, ""),
            ("reconnections", self.reconnections, ""),
            ("not sent", self.no_free_connection, " found no free connection: raise --connections"),
        ];
        for (name, count, remark) in occasional.into_iter().filter(|(_, count, _)| *count > 0) {
            writeln!(out, "{name:<15} {count}{remark}")?;
        }
        writeln!(out, "errors          {}", self.errors)?;
        for (cause, count) in &self.errors_by_cause {
            writeln!(out, "                {count} {cause}")?;
        }
        write!(out, "lost            {}\nmatched twice   {}", self.lost, self.double_matched)
    }
}
