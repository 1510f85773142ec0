//! Turns a node's journal back into the arrivals that made it.
//!
//! A ticket's line is written when it ends, since only then is it known whether its players gave
//! up. Lines still come in order of arrival.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use prost::Message;

use super::Arrival;
use crate::model::{Key, Time};
use crate::wire::journal::{Fact, Joined, Record};
use crate::wire::{self, Reason};

#[derive(Default)]
pub struct Export {
    /// The time of the first join, which becomes zero.
    start: Option<Time>,
    /// In order of arrival, each with whether it has ended.
    pending: VecDeque<(Arrival, bool)>,
    /// How many arrivals have left `pending`.
    taken: usize,
    /// The number of each arrival that has not ended, by its id on the node.
    open: HashMap<String, usize>,
    /// Fingerprints of every id so far.
    used: HashSet<u64>,
}

impl Export {
    /// Takes the journal's records in order. They may start anywhere.
    pub fn apply(&mut self, record: Record) -> Result<(), prost::DecodeError> {
        let now = Time(record.at);
        match record.fact {
            Some(Fact::Joined(joined)) => self.join(joined, now)?,
            // A trace has no probes, so a ticket arrives with the latencies that it later reported.
            Some(Fact::LatencyReported(reported)) => {
                let report = reported.report.unwrap_or_default();
                let arrival =
                    self.open.get(&report.ticket).map(|n| &mut self.pending[n - self.taken].0);
                let mut players =
                    arrival.into_iter().flat_map(|arrival| &mut arrival.ticket.players);
                if let Some(player) = players.find(|player| player.id == report.player) {
                    player.latency = report.latency;
                }
            }
            Some(Fact::Matched(matched)) => {
                wire::Match::decode(matched.r#match)?
                    .seats()
                    .for_each(|seat| self.end(&seat.ticket, None));
            }
            Some(Fact::Backfilled(filled)) => {
                filled.tickets.iter().for_each(|id| self.end(id, None))
            }
            // Whether a ticket times out is for the replay's rules to say.
            Some(Fact::Closed(closed)) => {
                self.end(&closed.ticket, (closed.reason() != Reason::Timeout).then_some(now));
            }
            _ => {}
        }
        Ok(())
    }

    /// The next arrival, if it has ended.
    pub fn take_ended(&mut self) -> Option<Arrival> {
        let (arrival, _) = self.pending.pop_front_if(|(_, ended)| *ended)?;
        self.taken += 1;
        Some(arrival)
    }

    /// The arrivals that are left. Those still waiting never cancel.
    pub fn finish(self) -> impl Iterator<Item = Arrival> {
        self.pending.into_iter().map(|(arrival, _)| arrival)
    }

    fn join(&mut self, joined: Joined, now: Time) -> Result<(), prost::DecodeError> {
        let mut ticket = rated_ticket(&joined)?;
        let number = self.taken + self.pending.len();
        self.open.insert(ticket.id.clone(), number);
        // A node lets an id be used again once it has forgotten the outcome. A trace does not.
        while !self.used.insert(Key::of(&ticket.id).fingerprint()) {
            ticket.id =
                format!("again-{:016x}", Key::of(format!("{number}{}", ticket.id)).fingerprint());
        }
        self.start.get_or_insert(now);
        self.pending
            .push_back((Arrival { at: self.since_start(now), cancel_at: None, ticket }, false));
        Ok(())
    }

    fn end(&mut self, ticket: &str, cancelled: Option<Time>) {
        let cancel_at = cancelled.map(|at| self.since_start(at));
        if let Some(number) = self.open.remove(ticket) {
            let (arrival, ended) = &mut self.pending[number - self.taken];
            (arrival.cancel_at, *ended) = (cancel_at.map(|at| at.max(arrival.at)), true);
        }
    }

    /// Shards read the clock apart, so a record may be a moment older than the one before it.
    fn since_start(&self, time: Time) -> Time {
        Time(time.0.saturating_sub(self.start.unwrap_or_default().0))
    }
}

/// The ticket, with the ratings that came from the player store for its first queue.
pub(super) fn rated_ticket(joined: &Joined) -> Result<wire::Ticket, prost::DecodeError> {
    let mut ticket = wire::Ticket::decode(&joined.ticket[..])?;
    for stored in joined.stored.iter().filter(|stored| stored.queue == ticket.queues[0]) {
        let player = &mut ticket.players[stored.member as usize];
        (player.rating, player.uncertainty) =
            (Some(stored.rating), Some(stored.uncertainty.into()));
    }
    Ok(ticket)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::journal::{Backfilled, Closed, LatencyReported};

    fn joined(id: &str) -> Fact {
        let players = vec![wire::Player { id: "p".to_owned(), ..Default::default() }];
        let ticket = wire::Ticket { id: id.to_owned(), players, ..Default::default() };
        Fact::Joined(Joined { ticket: ticket.encode_to_vec().into(), ..Joined::default() })
    }

    fn closed(id: &str, reason: Reason) -> Fact {
        Fact::Closed(Closed { ticket: id.to_owned(), reason: reason.into(), ..Closed::default() })
    }

    /// One fact a microsecond.
    fn arrivals(facts: impl IntoIterator<Item = Fact>) -> Vec<Arrival> {
        let (mut export, mut arrivals) = (Export::default(), Vec::new());
        for (fact, at) in facts.into_iter().zip(1000..) {
            export.apply(Record { at, fact: Some(fact), ..Record::default() }).unwrap();
            arrivals.extend(export.take_ended());
        }
        arrivals.into_iter().chain(export.finish()).collect()
    }

    #[test]
    fn an_id_that_was_used_again_becomes_another_and_keeps_its_own_ending() {
        let arrivals = arrivals([
            closed("from before the log", Reason::Cancelled),
            joined("t"),
            closed("t", Reason::Timeout),
            joined("t"),
            closed("t", Reason::Disconnected),
        ]);
        let times: Vec<_> =
            arrivals.iter().map(|arrival| (arrival.at, arrival.cancel_at)).collect();
        assert_eq!(times, [(Time(0), None), (Time(2), Some(Time(3)))]);
        assert!(arrivals[0].ticket.id == "t" && arrivals[1].ticket.id != "t");
    }

    #[test]
    fn a_ticket_that_fills_a_running_match_holds_back_no_later_arrival() {
        let filled = Backfilled { tickets: vec!["t".to_owned()], ..Backfilled::default() };
        let mut export = Export::default();
        for fact in [joined("t"), Fact::Backfilled(filled)] {
            export.apply(Record { fact: Some(fact), ..Record::default() }).unwrap();
        }
        assert_eq!(export.take_ended().unwrap().ticket.id, "t");
    }

    #[test]
    fn a_ticket_arrives_with_the_latencies_that_it_reported_afterwards() {
        let (ticket, player, latency) = ("t".into(), "p".into(), [("paris".into(), 20.0)].into());
        let report = Some(wire::LatencyReport { ticket, player, latency });
        let arrivals = arrivals([joined("t"), Fact::LatencyReported(LatencyReported { report })]);
        assert_eq!(arrivals[0].ticket.players[0].latency["paris"], 20.0);
    }
}
