//! Every door's commands meet here, and find the shard that answers them.

use std::sync::Arc;

use super::authority::authorise;
use super::directory::Known;
use super::finish::Reached;
use super::ready::check_is_over;
use super::{Input, Origin, Output, Request, STEWARD, Shard};
use crate::model::{Caller, Key, Role, ShardId, Ticket};
use crate::wire::{self, Body, Code, Command, Problem, Reason};

/// How far a command got.
#[expect(
    clippy::large_enum_variant,
    reason = "it is only returned, and a box would cost an allocation"
)]
pub(super) enum Step {
    Answer(Body),
    /// An effect, or the driver, will answer.
    Written,
    Forward(ShardId),
    /// Ask again after the next durable change to the ticket in this slot.
    AwaitTicket(u32),
    /// Ask again once the match in this slot has ended.
    AwaitMatch(u32),
    /// Ask again once the change to the party in this slot is durable.
    AwaitParty(u32),
}

pub(super) type Served = Result<Step, Problem>;

impl Shard {
    pub(super) fn serve(&mut self, mut request: Request) {
        match self.dispatch(&mut request) {
            Ok(Step::Answer(body)) => self.answer(request.origin, body),
            Ok(Step::Written) => {}
            Ok(Step::Forward(shard)) => {
                self.out.actions.push(Output::Send(shard, Input::Request(request)))
            }
            Ok(Step::AwaitTicket(slot)) => self.parked.entry(slot).or_default().push(request),
            Ok(Step::AwaitMatch(slot)) => self.hosted[slot as usize].parked.push(request),
            Ok(Step::AwaitParty(slot)) => self.parties.park(slot, request),
            Err(problem) => self.refuse(request.origin, problem),
        }
    }

    pub(super) fn refuse(&mut self, origin: Origin, problem: Problem) {
        self.tally.refused += 1;
        self.answer(origin, Body::Problem(problem));
    }

    /// Serves again what was parked on a slot.
    pub(super) fn unpark(&mut self, slot: u32) {
        for request in self.parked.remove(&slot).unwrap_or_default() {
            self.serve(request);
        }
    }

    fn dispatch(&mut self, Request { origin, caller, command }: &mut Request) -> Served {
        authorise(caller, command)?;
        let (origin, caller) = (*origin, &**caller);
        match command {
            Command::Join(ticket) => self.join(origin, caller, ticket, None),
            Command::Status(target) => {
                let known = self.find(caller, &mut target.ticket)?;
                self.report(known, &target.ticket, caller, None)
            }
            Command::Watch(watch) => {
                let known = self.find(caller, &mut watch.ticket)?;
                self.watch(origin, caller, known, watch)
            }
            Command::Resume(target) => {
                let known = self.find(caller, &mut target.ticket)?;
                self.report(known, &target.ticket, caller, Some(origin))
            }
            Command::Cancel(target) => match self.find(caller, &mut target.ticket)? {
                Known::Waiting(ticket) => self.cancel(origin, caller, &ticket),
                known => self.report_end(known, &target.ticket, caller),
            },
            Command::ReportLatency(report) => match self.find(caller, &mut report.ticket)? {
                Known::Waiting(ticket) => self.report_latency(origin, &ticket, report),
                _ => Err(Code::WrongState.because("the ticket is no longer queued")),
            },

            Command::Accept(answer) => match self.find(caller, &mut answer.ticket)? {
                Known::Waiting(ticket) => self.accept(origin, &ticket, answer),
                Known::Seated(game)
                    if answer.match_id.is_empty() || answer.match_id == game.id.to_string() =>
                {
                    Ok(Step::Answer(Body::DONE_BEFORE))
                }
                _ => Err(check_is_over()),
            },
            Command::Decline(answer) => match self.find(caller, &mut answer.ticket)? {
                Known::Waiting(ticket) => self.decline(&ticket, answer),
                known => self.report_end(known, &answer.ticket, caller),
            },

            Command::Leave(target) => match self.find(caller, &mut target.ticket)? {
                Known::Waiting(_) => {
                    Err(Code::WrongState.because("the ticket has no match: cancel it"))
                }
                Known::Seated(game) => self.leave_match(origin, &game, target),
                Known::Ended(..) => Ok(Step::Answer(Body::DONE_BEFORE)),
            },
            Command::ReportResult(result) => self.report_result(origin, caller, result),
            Command::ConfirmArrivals(arrivals) => {
                self.in_match(caller, &arrivals.match_id, |host, slot| {
                    host.confirm_arrivals(origin, slot, arrivals)
                })
            }
            Command::ReportMeasured(report) => {
                self.in_match(caller, &report.match_id, |host, slot| {
                    host.report_measured(origin, slot, report)
                })
            }
            Command::Backfill(wish) => self.in_match(caller, &wish.match_id, |host, slot| {
                host.ask_backfill(origin, slot, wish)
            }),
            Command::Roster(query) => self.in_match(caller, &query.match_id, |host, slot| {
                host.read_roster(origin, slot, query)
            }),

            Command::CreateParty(entry) => self.create_party(origin, caller, entry),
            Command::JoinParty(entry) => self.join_party(origin, caller, entry),
            Command::Party(member) => self.show_party(origin, caller, &member.player),
            Command::Kick(kick) => self.kick(origin, caller, kick),
            Command::LeaveParty(member) => self.leave_party(origin, caller, &member.player),
            Command::QueueParty(ticket) => self.queue_party(origin, caller, ticket),

            Command::Register(_)
            | Command::Poll(_)
            | Command::AnswerAllocation(_)
            | Command::Unregister(_)
            | Command::Fleet(_)
                if self.id != STEWARD =>
            {
                Ok(Step::Forward(STEWARD))
            }
            Command::Register(registration) => self.register(origin, &caller.subject, registration),
            Command::Poll(poll) => self.poll(origin, &caller.subject, poll),
            Command::AnswerAllocation(answer) => {
                self.answer_allocation(origin, &caller.subject, answer)
            }
            Command::Unregister(server) => {
                self.unregister(origin, &caller.subject, server.instance)
            }
            Command::Fleet(_) => Ok(Step::Answer(Body::Fleet(self.survey()))),

            Command::ReadPlayer(target) => self.read_player(origin, &target.player),
            Command::SetRatings(new) => self.set_ratings(origin, &new.ratings),
            Command::LiftPenalty(target) => self.lift_penalty(origin, &target.player),
            Command::ErasePlayer(target) => self.erase_player(origin, &target.player),
            Command::ReadEvents(query) => {
                self.out.actions.push(Output::ReadEvents(origin, *query));
                Ok(Step::Written)
            }

            Command::Overview(query) => self.start_overview(origin, query),
            Command::FindPlayer(target) => {
                let mut ticket = self.ticket_of(Key::of(&target.player))?;
                let known = self.find(caller, &mut ticket)?;
                self.report(known, &ticket, caller, None)
            }
            Command::Explain(target) => {
                let known = self.find(caller, &mut target.ticket)?;
                self.explain(origin, caller, known, &target.ticket)
            }
            Command::SetPause(wish) => self.set_pause(origin, caller, wish),

            Command::Hello(_) | Command::Heartbeat(_) | Command::Catalog(_) => {
                Err(Code::WrongState.because("this command is for the connection itself"))
            }
        }
    }

    /// Serves a call about a running match that is the caller's, at its host.
    fn in_match(
        &mut self,
        caller: &Caller,
        id: &str,
        serve: impl FnOnce(&mut Self, u32) -> Served,
    ) -> Served {
        match self.reach(caller, id)? {
            Reached::Running(slot) => serve(self, slot),
            Reached::NotYet(step) => Ok(step),
            Reached::Ended(_) => Err(Code::WrongState.because("the match has ended")),
        }
    }

    /// Answers a wish to get out, for a ticket that has stopped waiting.
    fn report_end(&mut self, known: Known, id: &str, caller: &Caller) -> Served {
        match known {
            Known::Seated(game) => Err(too_late(Some(game.view()))),
            Known::Ended(Reason::Finished | Reason::LeaseExpired | Reason::ServerLost, _) => {
                Err(too_late(None))
            }
            known => self.report(known, id, caller, None),
        }
    }

    /// The id of the ticket that a player is on.
    fn ticket_of(&self, player: Key) -> Result<String, Problem> {
        let ticket = self.directory.players.holder(player).map(|ticket| ticket.id().to_owned());
        ticket.ok_or_else(|| Code::UnknownTicket.because("the player has no ticket"))
    }

    /// Finds a ticket that the caller may see. A player's empty id becomes their own ticket's.
    fn find(&self, caller: &Caller, id: &mut String) -> Result<Known, Problem> {
        if id.is_empty() && caller.role == Role::Player {
            *id = self.ticket_of(caller.key)?;
        }
        let key = Key::of(&*id);
        let known = self.directory.ticket(key, self.now).filter(|known| known.shows(key, caller));
        known.ok_or_else(|| Code::UnknownTicket.because(format!("there is no ticket {id:.128?}")))
    }

    /// Why this shard cannot act on a waiting ticket now, if it cannot.
    pub(super) fn defer(&self, ticket: &Ticket) -> Option<Step> {
        if ticket.home != self.id {
            return Some(Step::Forward(ticket.home));
        }
        self.entries[ticket.slot as usize].unsettled().then_some(Step::AwaitTicket(ticket.slot))
    }
}

impl Known {
    /// Whether the caller may know of the ticket with this key.
    pub(super) fn shows(&self, key: Key, caller: &Caller) -> bool {
        let member = |ticket: &Arc<Ticket>| ticket.member_named(&caller.subject).is_some();
        match (caller.role, self) {
            (Role::Backend | Role::Operator, _) => true,
            (Role::Server, known) => matches!(known, Self::Seated(game) if game.is_run_by(caller)),
            (Role::Player, Self::Waiting(ticket)) => member(ticket),
            (Role::Player, Self::Seated(game)) => {
                game.tickets.iter().any(|ticket| ticket.key == key && member(ticket))
            }
            (Role::Player, Self::Ended(_, roster)) => roster.has(caller.key),
        }
    }
}

pub(super) fn member_of(ticket: &Ticket, player: &str) -> Result<usize, Problem> {
    ticket.member_named(player).ok_or_else(|| {
        Code::UnknownPlayer.because(format!("player {player:.128?} is not on the ticket"))
    })
}

pub(super) fn too_late(view: Option<wire::Match>) -> Problem {
    Problem { r#match: view.map(Box::new), ..Code::TooLate.because("the ticket was matched") }
}
