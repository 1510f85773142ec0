//! Checks each response at the moment that it leaves a shard. All that it says must be durable by
//! then, and no answer may go back on what had been said before its request came.

use std::rc::Rc;

use muster::model::{Caller, Role, Time};
use muster::wire::{self, Body, Code, Command, Reason, State, Status};

use super::books::durable;
use super::{Audit, Progress, Promise, Request, ticket_of};
use crate::network::Call;

impl Audit {
    /// Returns what was asked.
    pub fn answered(&mut self, id: u64, body: &Body, now: Time) -> Rc<Call> {
        Promise::Repeats
            .demand(self.unanswered.remove(&id), || format!("request {id} is answered twice"));
        let Request { ref call, floor, .. } = self.requests[id as usize];
        let call = Rc::clone(call);
        let refusal = if let Body::Problem(problem) = body { Some(problem.code()) } else { None };
        if call.trespass {
            let barred =
                matches!(refusal, Some(Code::Forbidden | Code::UnknownTicket | Code::UnknownMatch));
            Promise::Authority.demand(barred, || format!("{call:?} gets {body:?}"));
            return call;
        }
        let progress = match (body, refusal) {
            (Body::Status(status), _) => self.check_status(Some(&call.caller), status, now),
            (_, Some(Code::UnknownTicket)) => Progress::Unknown,
            _ => floor,
        };
        Promise::Durability.demand(progress >= floor, || {
            format!("a ticket that was {floor:?} answers {:?} with {body:?}", call.command)
        });
        match (body, refusal) {
            (Body::Done(done), _) => self.check_done(&call.command, done.repeat),
            (Body::Party(party), _) => self.check_party(party),
            (Body::Orders(orders), _) => self.check_orders(orders),
            (Body::Registered(_), _) => self.check_registered(&call),
            (Body::Player(record), _) => self.check_record(id as usize, record),
            (_, Some(Code::PlayerLocked)) => self.check_lock(&call.command),
            (_, Some(Code::TooLate)) => self.check_too_late(&call.command),
            (_, Some(Code::ResultConflict)) => self.check_conflict(&call.command),
            _ => {}
        }
        call
    }

    /// `reader` is absent if the connection has gone.
    pub fn notified(&mut self, reader: Option<&Caller>, body: &Body, now: Time) {
        match body {
            Body::Notice(notice) if !notice.superseded => {
                for id in &notice.tickets {
                    self.check_status(reader, &notice.status_of(id.clone()), now);
                }
            }
            Body::Party(party) if !party.members.is_empty() => self.check_party(party),
            _ => {}
        }
    }

    /// A provisioner is asked to start an attempt, or to stop it.
    pub fn ordered(&mut self, id: &str, attempt: u32, revoke: bool) {
        let game = durable(&mut self.games, id);
        let given_up = attempt < game.attempts || game.end.is_some();
        Promise::Rooms.demand(attempt <= game.attempts && (given_up || !revoke), || {
            format!("an order for attempt {attempt} of {id} is ahead of the log")
        });
    }

    fn check_status(&mut self, reader: Option<&Caller>, status: &Status, now: Time) -> Progress {
        let id = &status.id;
        let ticket = durable(&mut self.tickets, id);
        let (progress, is_true) = match status.state() {
            State::Queued => {
                let (told, real) = (
                    status.waiting.as_ref().map(|waiting| waiting.seconds),
                    now.seconds_since(ticket.joined),
                );
                Promise::Age.demand(told >= Some(real - 1e-3), || {
                    format!("{id} has waited {real} s, not {told:?}")
                });
                (Progress::Waiting, true)
            }
            State::Proposed => {
                let check = status.ready_check.as_ref().expect("a proposal has a check");
                let game = durable(&mut self.games, &check.match_id);
                game.offered.entry(id.clone()).or_insert(self.requests.len());
                Promise::Authority
                    .demand(status.r#match.is_none(), || format!("{id} sees the teams"));
                (Progress::Waiting, game.has(id) && check.accepted as usize <= game.accepted.len())
            }
            State::Allocating => (
                Progress::Waiting,
                self.games.values().any(|game| game.attempts > 0 && game.has(id)),
            ),
            State::Assigned => {
                let mut view = status.r#match.clone().expect("an assignment has a match");
                for seat in view.teams.iter_mut().flat_map(|team| &mut team.players) {
                    let foreign = reader.is_some_and(|reader| {
                        reader.role == Role::Player && reader.subject != seat.id
                    });
                    let leaked = seat.token.take().is_some() && foreign;
                    Promise::Authority
                        .demand(!leaked, || format!("{reader:?} gets the token of {}", seat.id));
                }
                let game = durable(&mut self.games, &view.id);
                (
                    Progress::Assigned,
                    game.lease_end.is_some()
                        && game.views().any(|known| *known == view)
                        && game.has(id),
                )
            }
            State::Closed => (Progress::Closed, ticket.end == Some(status.reason())),
            State::Unspecified => (Progress::Unknown, false),
        };
        let promise = if status.reason() == Reason::Cancelled {
            Promise::Cancellation
        } else {
            Promise::Durability
        };
        promise.demand(is_true, || format!("the log does not bear out {status:?}"));
        ticket.reported = ticket.reported.max(progress);
        progress
    }

    fn check_done(&mut self, command: &Command, repeat: bool) {
        let is_durable = match command {
            Command::ReportResult(result) => {
                durable(&mut self.games, &result.match_id).ranks == result.ranks
            }
            Command::Leave(target) => self.holders.get(&target.player) != Some(&target.ticket),
            Command::Accept(answer) => self.games.values().any(|game| {
                let past_check = repeat && (game.attempts > 0 || game.lease_end.is_some());
                game.has(&answer.ticket)
                    && (answer.match_id.is_empty() || answer.match_id == game.view.id)
                    && (past_check || game.accepted.contains(&answer.player))
            }),
            Command::AnswerAllocation(answer) if answer.ready => {
                let game = durable(&mut self.games, &answer.match_id);
                game.lease_end.is_some() && game.attempts == answer.attempt
            }
            _ => true,
        };
        Promise::Durability
            .demand(is_durable, || format!("{command:?} is done, but not in the log"));
    }

    fn check_too_late(&mut self, command: &Command) {
        let id = ticket_of(command).expect("only a ticket is too late");
        let matched = self
            .games
            .values()
            .any(|game| (game.attempts > 0 || game.lease_end.is_some()) && game.has(id));
        Promise::Cancellation.demand(matched, || format!("{id} is too late, but has no match"));
        self.ticket(id).spent |= matches!(command, Command::Cancel(_));
        self.tally.saw("too late");
    }

    fn check_conflict(&mut self, command: &Command) {
        let Command::ReportResult(result) = command else { return };
        let game = durable(&mut self.games, &result.match_id);
        let conflicts = game.end.is_some() && game.ranks != result.ranks;
        Promise::Results
            .demand(conflicts, || format!("{result:?} conflicts with nothing in the log"));
    }

    fn check_party(&self, party: &wire::Party) {
        let is_durable = self.past_parties.contains(&(party.code.clone(), party.members.clone()));
        Promise::Durability.demand(is_durable, || format!("{party:?} is not in the log"));
    }

    fn check_registered(&self, call: &Call) {
        let Command::Register(registration) = &call.command else { return };
        let is_durable =
            self.instances.contains(&(call.caller.subject.clone(), registration.instance));
        Promise::Durability.demand(is_durable, || format!("{call:?} is not in the log"));
    }

    fn check_orders(&mut self, orders: &wire::Orders) {
        for order in &orders.allocate {
            self.ordered(
                &order.r#match.as_ref().expect("an order has a match").id,
                order.attempt,
                false,
            );
        }
        orders.revoke.iter().for_each(|order| self.ordered(&order.match_id, order.attempt, true));
    }
}
