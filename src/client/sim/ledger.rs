//! The account of every ticket in a run, kept from the node's answers alone.
//!
//! - A ticket is *lost* if it was acknowledged and never told an outcome.
//! - It is *matched twice* if two matches seat it, or if one does and it was also told that it
//!   closed without playing.

use std::time::Duration;

use hdrhistogram::Histogram;

use super::{Progress, Report};
use crate::model::Key;
use crate::wire::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// Never sent, or refused.
    Absent,
    Sent,
    Waiting,
    Matched,
    Cancelled,
    Declined,
    Expired,
    /// Acknowledged, and then unknown to the node.
    Forgotten,
}

struct Entry {
    /// The fingerprint of the first match that seated it, or zero.
    seat: u64,
    /// The fingerprint of the ready check that it last answered, or zero.
    check: u32,
    line: u32,
    stage: Stage,
    /// It was told at some time that it closed without playing.
    sent_home: bool,
    seated_again: bool,
    /// It was last seen proposed or allocating.
    offered: bool,
}

pub(super) struct Ledger {
    /// The counts that are not derived from `entries`.
    pub tally: Report,
    entries: Vec<Entry>,
    /// Tickets that are `Sent` or `Waiting`.
    open: usize,
    /// Tickets that have been told an outcome.
    ended: usize,
    ack_micros: Histogram<u64>,
    /// The same since the last [`Self::progress`].
    recent_ack_micros: Histogram<u64>,
    reply_micros: Histogram<u64>,
}

impl Ledger {
    pub fn new(expected: usize) -> Self {
        let hour = Duration::from_hours(1).as_micros() as u64;
        let times = Histogram::new_with_max(hour, 3).expect("the bounds are valid");
        Self {
            tally: Report::default(),
            entries: Vec::with_capacity(expected),
            open: 0,
            ended: 0,
            ack_micros: times.clone(),
            recent_ack_micros: times.clone(),
            reply_micros: times,
        }
    }

    /// The number that the next ticket gets.
    pub fn next_number(&self) -> usize {
        self.entries.len()
    }

    pub fn open(&self) -> usize {
        self.open
    }

    pub fn stage(&self, ticket: usize) -> Stage {
        self.entries[ticket].stage
    }

    pub fn line(&self, ticket: usize) -> usize {
        self.entries[ticket].line as usize
    }

    /// Enters the next ticket, as sent on `line`, or as one that found none.
    pub fn arrived(&mut self, line: Option<usize>) {
        self.open += usize::from(line.is_some());
        self.tally.no_free_connection += usize::from(line.is_none());
        let stage = if line.is_some() { Stage::Sent } else { Stage::Absent };
        let line = line.unwrap_or_default() as u32;
        self.entries.push(Entry {
            seat: 0,
            check: 0,
            line,
            stage,
            sent_home: false,
            seated_again: false,
            offered: false,
        });
    }

    pub fn acknowledged(&mut self, ticket: usize) {
        if self.stage(ticket) == Stage::Sent {
            self.entries[ticket].stage = Stage::Waiting;
        }
    }

    pub fn time_ack(&mut self, since_due: Duration) {
        self.ack_micros.saturating_record(since_due.as_micros() as u64);
        self.recent_ack_micros.saturating_record(since_due.as_micros() as u64);
    }

    /// Times the answer to a cancel, an accept or a decline.
    pub fn time_reply(&mut self, since_sent: Duration) {
        self.reply_micros.saturating_record(since_sent.as_micros() as u64);
    }

    pub fn failed(&mut self, cause: impl Into<String>) {
        self.tally.errors += 1;
        *self.tally.errors_by_cause.entry(cause.into()).or_default() += 1;
    }

    /// Notes whether a ticket that still waits has a match in the making.
    pub fn offered(&mut self, ticket: usize, offered: bool) {
        let before = std::mem::replace(&mut self.entries[ticket].offered, offered);
        self.tally.requeued += usize::from(before && !offered);
    }

    /// Notes that a ticket is in this ready check, and says whether that is news.
    pub fn asked(&mut self, ticket: usize, check: Key) -> bool {
        let check = check.fingerprint() as u32 | 1;
        std::mem::replace(&mut self.entries[ticket].check, check) != check
    }

    /// Notes that a match seats these tickets, and says whether that is news.
    pub fn seated(&mut self, match_id: &str, tickets: &[usize]) -> bool {
        let seat = Key::of(match_id).fingerprint() | 1;
        let news = tickets.iter().all(|&ticket| self.entries[ticket].seat != seat);
        for &ticket in tickets {
            let entry = &mut self.entries[ticket];
            match entry.seat {
                0 => entry.seat = seat,
                first => entry.seated_again |= first != seat,
            }
        }
        news
    }

    /// Notes that a ticket was told that it closed, and says whether it did so without playing.
    pub fn closed(&mut self, ticket: usize, reason: Reason) -> bool {
        let stage = match reason {
            // Its match was heard of, and ended, while its own connection was down.
            Reason::Finished | Reason::LeaseExpired | Reason::ServerLost
                if self.entries[ticket].seat != 0 =>
            {
                Stage::Matched
            }
            Reason::Cancelled => Stage::Cancelled,
            Reason::Declined => Stage::Declined,
            _ => Stage::Expired,
        };
        self.entries[ticket].sent_home |= stage != Stage::Matched;
        self.settle(ticket, stage);
        stage != Stage::Matched
    }

    /// Gives a ticket its last stage, unless it has one.
    pub fn settle(&mut self, ticket: usize, stage: Stage) {
        if matches!(self.stage(ticket), Stage::Sent | Stage::Waiting) {
            self.entries[ticket].stage = stage;
            self.open -= 1;
            self.ended += usize::from(!matches!(stage, Stage::Absent | Stage::Forgotten));
        }
    }

    pub fn progress(&mut self, elapsed: Duration) -> Progress {
        let Report { joins, errors, reconnections, .. } = self.tally;
        let [ack_p50_ms, ack_p99_ms] =
            [0.5, 0.99].map(|q| milliseconds(&self.recent_ack_micros, q));
        self.recent_ack_micros.reset();
        let (seconds, ended, open) = (elapsed.as_secs_f64(), self.ended, self.open);
        Progress { seconds, joins, ended, open, errors, reconnections, ack_p50_ms, ack_p99_ms }
    }

    /// `span` is the time over which joins were due or acknowledged.
    pub fn report(&self, span: Duration) -> Report {
        let count = |test: fn(&Entry) -> bool| self.entries.iter().filter(|e| test(e)).count();
        let ms = |quantile| milliseconds(&self.ack_micros, quantile);
        Report {
            joins_per_second: self.tally.joins as f64 / span.as_secs_f64().max(f64::EPSILON),
            ack_p50_ms: ms(0.5),
            ack_p99_ms: ms(0.99),
            ack_p999_ms: ms(0.999),
            ack_max_ms: ms(1.0),
            reply_p99_ms: milliseconds(&self.reply_micros, 0.99),
            matched: count(|entry| entry.stage == Stage::Matched),
            cancelled: count(|entry| entry.stage == Stage::Cancelled),
            declined: count(|entry| entry.stage == Stage::Declined),
            expired: count(|entry| entry.stage == Stage::Expired),
            lost: count(|entry| matches!(entry.stage, Stage::Waiting | Stage::Forgotten)),
            double_matched: count(|entry| entry.seated_again || entry.sent_home && entry.seat != 0),
            ..self.tally.clone()
        }
    }
}

fn milliseconds(micros: &Histogram<u64>, quantile: f64) -> f64 {
    micros.value_at_quantile(quantile) as f64 / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting(tickets: usize) -> Ledger {
        let mut ledger = Ledger::new(tickets);
        for ticket in 0..tickets {
            ledger.arrived(Some(0));
            ledger.acknowledged(ticket);
        }
        ledger
    }

    fn lost_and_doubled(ledger: &Ledger) -> (usize, usize) {
        let report = ledger.report(Duration::from_secs(1));
        (report.lost, report.double_matched)
    }

    #[test]
    fn hearing_of_a_match_again_is_no_fault() {
        let mut ledger = waiting(2);
        assert!(ledger.seated("m1", &[0, 1]));
        ledger.settle(0, Stage::Matched);
        assert!(!ledger.seated("m1", &[0, 1]));
        ledger.settle(0, Stage::Matched);
        ledger.closed(1, Reason::Finished);
        assert_eq!((lost_and_doubled(&ledger), ledger.open()), ((0, 0), 0));
    }

    #[test]
    fn an_acknowledged_ticket_that_is_never_told_is_lost() {
        let mut ledger = waiting(4);
        ledger.arrived(Some(0));
        ledger.closed(0, Reason::Timeout);
        ledger.settle(1, Stage::Forgotten);
        ledger.seated("m1", &[2]);
        assert_eq!(lost_and_doubled(&ledger), (3, 0));
    }

    #[test]
    fn a_ticket_in_two_matches_is_matched_twice() {
        let mut ledger = waiting(3);
        ledger.seated("m1", &[0, 1]);
        ledger.seated("m2", &[1, 2]);
        assert_eq!(lost_and_doubled(&ledger).1, 1);
    }

    #[test]
    fn so_is_a_ticket_that_is_both_cancelled_and_seated_in_either_order() {
        let mut ledger = waiting(2);
        ledger.closed(0, Reason::Cancelled);
        ledger.seated("m1", &[0, 1]);
        ledger.settle(1, Stage::Matched);
        ledger.closed(1, Reason::Cancelled);
        assert_eq!(lost_and_doubled(&ledger), (0, 2));
    }
}
