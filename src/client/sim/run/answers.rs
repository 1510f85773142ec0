//! What a run does with each answer and notice.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};
use tokio::time::Instant;

use super::{Asked, Played, Run, Stage, Tickets};
use crate::client::{Error, Event};
use crate::model::Key;
use crate::wire::{
    Body, Code, Command, Match, MatchResult, PlayerId, ReadyAnswer, ReadyCheck, Reason, State,
};

/// Events handled before the connections get a turn: a fraction of a millisecond.
const SLICE: usize = 512;

impl Run {
    /// Handles `first` and a slice of the events behind it, and says whether more remain.
    pub(super) fn hear_from(&mut self, first: Event<Asked>) -> bool {
        self.hear(first);
        (0..SLICE).all(|_| self.events.try_recv().map(|event| self.hear(event)).is_ok())
    }

    fn hear(&mut self, event: Event<Asked>) {
        match event {
            Event::Answer(asked, answer) => {
                self.unanswered -= 1;
                self.answered(asked, answer);
            }
            Event::Notice(notice) => {
                let tickets = self.numbers(notice.tickets.iter());
                self.told(&tickets, notice.state(), notice.reason(), notice.r#match.as_ref());
                self.answer_check(&tickets, notice.ready_check.as_ref());
            }
            Event::Forgotten(id, _) => {
                self.numbers([&id].into_iter())
                    .into_iter()
                    .for_each(|ticket| self.forgotten(ticket));
            }
            Event::Party(_) | Event::PartyTicket(_) => {}
            Event::Reconnected => self.ledger.tally.reconnections += 1,
            Event::Ended(error) => self.broken = Some(error),
        }
    }

    fn answered(&mut self, asked: Asked, answer: Result<Body, Error>) {
        if let Asked::Accept(sent) | Asked::Decline(_, sent) | Asked::Cancel(_, sent) = asked
            && !self.ending
        {
            self.ledger.time_reply(sent.elapsed());
        }
        match (asked, answer) {
            (Asked::Result(tickets), answer) => {
                match answer {
                    Ok(_) => self.ledger.tally.results += 1,
                    Err(error) => self.failed(&error, None),
                }
                tickets.into_iter().for_each(|ticket| self.release(ticket));
            }
            (Asked::Accept(_), Ok(_)) => self.ledger.tally.accepts += 1,
            // Somebody else's cancel or decline ended the check first.
            (Asked::Accept(_) | Asked::Decline(..), Err(error))
                if error.code() == Some(Code::Stale) => {}
            (Asked::Join(ticket), Err(error)) if error.code() == Some(Code::PlayerLocked) => {
                self.pardon(ticket);
            }
            (Asked::Pardon, Ok(_)) => {}
            (
                asked @ (Asked::Join(ticket)
                | Asked::Poll(ticket)
                | Asked::Cancel(ticket, _)
                | Asked::Decline(ticket, _)),
                Ok(Body::Status(status)),
            ) => {
                if let Asked::Join(_) = asked {
                    self.acknowledged(ticket);
                }
                self.told(&[ticket], status.state(), status.reason(), status.r#match.as_ref());
                self.answer_check(&[ticket], status.ready_check.as_ref());
                if matches!(asked, Asked::Join(_) | Asked::Poll(_)) {
                    self.follow_up(ticket);
                }
            }
            (Asked::Cancel(ticket, _), Err(Error::Refused(problem)))
                if problem.code() == Code::TooLate =>
            {
                // With no match, it has already ended. The ticket is lost unless its notice comes.
                let game = problem.r#match.as_deref();
                if !(self.needs_servers && game.is_some_and(|game| game.server.is_none())) {
                    self.told(&[ticket], State::Assigned, Reason::Unspecified, game);
                } else if self.ending && self.doors.is_polled(self.ledger.line(ticket)) {
                    // It is being allocated, and may yet fall through.
                    self.name(ticket, Command::Status, Asked::Poll(ticket));
                }
            }
            (Asked::Poll(ticket) | Asked::Cancel(ticket, _), Err(error))
                if error.code() == Some(Code::UnknownTicket) =>
            {
                self.forgotten(ticket);
            }
            (asked, answer) => {
                let error = answer.err().unwrap_or(Error::protocol("the answer is not a status"));
                self.failed(
                    &error,
                    if let Asked::Join(ticket) = asked { Some(ticket) } else { None },
                );
            }
        }
    }

    fn acknowledged(&mut self, ticket: usize) {
        self.ledger.acknowledged(ticket);
        if ticket < self.plan.waiting {
            self.ledger.tally.parked += 1;
        } else {
            self.last_ack = Instant::now();
            self.ledger.tally.joins += 1;
            self.ledger.time_ack(self.last_ack - self.due(ticket));
            if rand::random_bool(self.plan.cancels) {
                // Within a tick, so that some cancels cross a match.
                let at = self.last_ack + self.tick.mul_f64(rand::random());
                self.cancels.push(Reverse((at, ticket)));
            }
        }
    }

    fn told(&mut self, tickets: &[usize], state: State, reason: Reason, game: Option<&Match>) {
        if let (State::Assigned, Some(game)) = (state, game) {
            let seated = self.numbers(game.seats().map(|seat| &seat.ticket));
            // Polling one ticket of a match tells a backend about the rest.
            let polled =
                tickets.iter().any(|&ticket| self.doors.is_polled(self.ledger.line(ticket)));
            for &ticket in seated.iter().filter(|ticket| polled || tickets.contains(ticket)) {
                self.ledger.settle(ticket, Stage::Matched);
            }
            if !seated.is_empty() && self.ledger.seated(&game.id, &seated) {
                self.play(game, seated);
            }
        } else if state == State::Closed {
            for &ticket in tickets {
                if self.ledger.closed(ticket, reason) {
                    self.release(ticket);
                }
            }
        } else if state != State::Assigned {
            tickets.iter().for_each(|&ticket| self.ledger.offered(ticket, state != State::Queued));
        }
    }

    /// Answers each ready check once, unless the run is ending: all of a party accept, or one declines.
    fn answer_check(&mut self, tickets: &[usize], check: Option<&ReadyCheck>) {
        let Some(ReadyCheck { match_id, .. }) = check.filter(|_| !self.ending) else { return };
        let check = Key::of(match_id);
        for &number in tickets {
            if self.ledger.stage(number) != Stage::Waiting || !self.ledger.asked(number, check) {
                continue;
            }
            let (line, now) = (self.ledger.line(number), Instant::now());
            let declines = rand::random_bool(self.plan.declines);
            for player in self.members(number) {
                let (ticket, match_id) = (self.id(number), match_id.clone());
                let answer = ReadyAnswer { ticket, player, match_id };
                if declines {
                    self.send(line, Command::Decline(answer), Asked::Decline(number, now));
                    break;
                }
                self.send(line, Command::Accept(answer), Asked::Accept(now));
            }
        }
    }

    /// Lifts the penalty that kept a ticket out, or the run would come to have only locked players.
    fn pardon(&mut self, ticket: usize) {
        self.ledger.tally.locked += 1;
        for player in self.members(ticket) {
            let lift = Command::LiftPenalty(PlayerId { player });
            self.send(self.doors.backend(ticket), lift, Asked::Pardon);
        }
        self.ledger.settle(ticket, Stage::Absent);
        self.release(ticket);
    }

    fn members(&self, ticket: usize) -> SmallVec<[String; 5]> {
        let (line, crowd) = (self.ledger.line(ticket), &self.crowds[self.place(ticket).0]);
        if self.doors.is_player(line) {
            smallvec![crowd.regular(line).0]
        } else if let Some(members) = self.regulars.as_ref().and_then(|r| r.members(ticket)) {
            members.collect()
        } else {
            crowd.members(ticket).collect()
        }
    }

    fn play(&mut self, game: &Match, tickets: Tickets) {
        let teams = game.teams.len() as u32;
        let shift = rand::random_range(0..teams);
        let ranks = (0..teams).map(|team| (team + shift) % teams + 1).collect();
        let result = MatchResult { match_id: game.id.clone(), ranks, leavers: Vec::new() };
        let reporter = self.doors.reporter(self.ledger.line(tickets[0]), game.server.as_ref());
        let played = Played { result, reporter, tickets };
        if self.ending {
            self.report(played);
        } else {
            self.playing.push_back((Instant::now() + self.plan.play_time, played));
        }
    }

    fn forgotten(&mut self, ticket: usize) {
        self.ledger.settle(ticket, Stage::Forgotten);
        self.release(ticket);
    }

    /// Counts a request that failed. If it was a join, its ticket never existed.
    pub(super) fn failed(&mut self, error: &Error, join: Option<usize>) {
        self.ledger.tally.told_to_retry += usize::from(
            matches!(error, Error::Refused(problem) if problem.retry_after_ms.is_some()),
        );
        self.ledger.failed(error.code().map_or_else(|| error.to_string(), |code| code.to_string()));
        if let Some(ticket) = join {
            self.ledger.settle(ticket, Stage::Absent);
            self.release(ticket);
        }
    }

    fn release(&mut self, ticket: usize) {
        self.doors.release(self.ledger.line(ticket), ticket);
        self.regulars.iter_mut().for_each(|regulars| regulars.release(ticket));
    }
}
