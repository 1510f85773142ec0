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
    /// Tickets that the node closed unasked, by a timeout for example.
    pub expired: usize,
    /// Requests that were refused or never answered.
    pub errors: usize,
    pub errors_by_cause: BTreeMap<String, usize>,
    pub lost: usize,
    pub double_matched: usize,
    /// Arrivals that were never sent, because every player's connection had a ticket.
    pub no_free_connection: usize,
    pub reconnections: usize,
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
