//! Every door's commands meet here: who may ask what, and which shard answers.

use std::sync::Arc;

use super::directory::Known;
use super::{Input, Output, Request, Shard};
use crate::model::{Caller, Key, Role, ShardId, Ticket};
use crate::wire::{self, Body, Code, Command, Problem, Reason};

/// How far a command got.
#[expect(
    clippy::large_enum_variant,
    reason = "it is only returned, and a box would cost an allocation"
)]
pub(super) enum Step {
    Answer(Body),
    /// An effect will answer.
    Written,
    Forward(ShardId),
    /// Ask again after the next durable change to the ticket in this slot.
    AwaitTicket(u32),
    /// Ask again once the match in this slot has ended.
    AwaitMatch(u32),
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
            Err(problem) => {
                self.tally.refused += 1;
                self.answer(request.origin, Body::Problem(problem));
            }
        }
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
            Command::Join(ticket) => self.join(origin, caller, ticket),
            Command::Status(target) => {
                let known = self.find(caller, &mut target.ticket)?;
                self.report(known, &target.ticket, None)
            }
            Command::Resume(target) => {
                let known = self.find(caller, &mut target.ticket)?;
                self.report(known, &target.ticket, Some((origin, caller)))
            }
            Command::Cancel(target) => match self.find(caller, &mut target.ticket)? {
                Known::Waiting(ticket) => self.cancel(&ticket),
                Known::Seated(game) => Err(too_late(Some(game.view()))),
                Known::Ended(Reason::Finished | Reason::LeaseExpired, _) => Err(too_late(None)),
                ended => self.report(ended, &target.ticket, None),
            },
            Command::ReportLatency(report) => match self.find(caller, &mut report.ticket)? {
                Known::Waiting(ticket) => self.report_latency(origin, &ticket, report),
                _ => Err(Code::WrongState.because("the ticket is no longer queued")),
            },
            Command::Leave(target) => match self.find(caller, &mut target.ticket)? {
                Known::Waiting(_) => {
                    Err(Code::WrongState.because("the ticket has no match: cancel it"))
                }
                Known::Seated(game) => self.leave_match(origin, &game, target),
                Known::Ended(..) => Ok(Step::Answer(Body::Done(wire::Empty {}))),
            },
            Command::ReportResult(result) => self.report_result(result),
            Command::Hello(_) | Command::Heartbeat(_) | Command::Catalog(_) => {
                Err(Code::WrongState.because("this command is for the connection itself"))
            }
        }
    }

    /// Finds a ticket that the caller may see. A player's empty id becomes their own ticket's.
    fn find(&self, caller: &Caller, id: &mut String) -> Result<Known, Problem> {
        if id.is_empty() && caller.role == Role::Player {
            let ticket = self.directory.players.holder(caller.key);
            let ticket =
                ticket.ok_or_else(|| Code::UnknownTicket.because("the player has no ticket"))?;
            ticket.id().clone_into(id);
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
        caller.role != Role::Player
            || match self {
                Self::Waiting(ticket) => member(ticket),
                Self::Seated(game) => {
                    game.tickets.iter().any(|ticket| ticket.key == key && member(ticket))
                }
                Self::Ended(_, roster) => roster.has(caller.key),
            }
    }
}

/// Refuses what the caller's role may not do, and overwrites what a player may not decide.
fn authorise(caller: &Caller, command: &mut Command) -> Result<(), Problem> {
    let forbidden = |detail| Err(Code::Forbidden.because(detail));
    match (caller.role, command) {
        (Role::Backend, _) | (Role::Operator, Command::Status(_)) => Ok(()),
        (Role::Operator, _) => forbidden("an operator may only read tickets"),
        (Role::Server, Command::ReportResult(result)) if result.match_id == caller.subject => {
            Ok(())
        }
        (Role::Server, _) => forbidden("a game server may only report its own match"),
        (Role::Player, Command::ReportResult(_)) => forbidden("a player may not report a result"),
        (Role::Player, Command::Join(ticket)) => match &mut ticket.players[..] {
            [player] if player.id == caller.subject => {
                (player.rating, player.uncertainty) = (caller.rating, caller.uncertainty);
                Ok(())
            }
            _ => forbidden("a player may queue only themself"),
        },
        (
            Role::Player,
            Command::ReportLatency(wire::LatencyReport { player, .. })
            | Command::Leave(wire::PlayerOnTicket { player, .. }),
        ) => {
            if player.is_empty() {
                player.clone_from(&caller.subject);
            }
            if *player == caller.subject {
                Ok(())
            } else {
                forbidden("a player acts only for themself")
            }
        }
        (Role::Player, _) => Ok(()),
    }
}

pub(super) fn member_of(ticket: &Ticket, player: &str) -> Result<usize, Problem> {
    ticket.member_named(player).ok_or_else(|| {
        Code::UnknownPlayer.because(format!("player {player:.128?} is not on the ticket"))
    })
}

fn too_late(view: Option<wire::Match>) -> Problem {
    Problem { r#match: view.map(Box::new), ..Code::TooLate.because("the ticket was matched") }
}
