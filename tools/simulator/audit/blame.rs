//! Checks that what the log says of somebody's acts, or of time running out, did happen.

use std::time::Duration;

use muster::model::{Role, Time};
use muster::wire::journal::Finished;
use muster::wire::{self, Command, Reason};

use super::books::name;
use super::{Audit, Game, Promise, Request};
use crate::plan::{Provisioner, READY_CHECK};

/// A delay of this much is the service's fault, and no player's.
const DELAY: Duration = Duration::from_secs(2);

impl Audit {
    pub(super) fn check_cause(&self, id: &str, reason: Reason, at: Time) {
        let ticket = &self.tickets[id];
        let asked = |wish: fn(&Command) -> bool| {
            self.requests_about(id).any(|(_, request)| wish(&request.call.command))
        };
        let had_check = |wanted: &dyn Fn(&Game) -> bool| {
            self.games.values().any(|game| game.has(id) && wanted(game))
        };
        let caused = match reason {
            Reason::Cancelled => asked(|command| matches!(command, Command::Cancel(_))),
            Reason::Declined => asked(|command| matches!(command, Command::Decline(_))),
            Reason::Timeout => {
                let queues = ticket.request.queues.iter().filter_map(|name| self.plan.queue(name));
                queues.into_iter().all(|queue| at - ticket.asked > queue.max_wait)
            }
            Reason::JoinedElsewhere => !ticket.lost.is_empty(),
            Reason::Disconnected => ticket.tethered,
            Reason::Unanswered => had_check(&|game| {
                game.view.seats().any(|seat| seat.ticket == id && !game.accepted.contains(&seat.id))
            }),
            Reason::AllocationFailed => ticket.failed_allocations >= 3,
            Reason::PartyChanged => self.parties.values().any(|party| {
                party.len() == ticket.request.players.len()
                    && ticket.players().iter().all(|id| party.contains(id))
            }),
            Reason::RulesChanged => ticket.request.queues.iter().any(|name| {
                self.plan.queue(name).is_none_or(|queue| {
                    // Only the last role is anybody's sole wish.
                    let players = &ticket.request.players;
                    let picky = players.iter().filter(|player| player.roles.len() == 1).count();
                    players.len() > queue.team_size || (queue.roles && picky >= queue.team_size)
                })
            }),
            _ => false,
        };
        Promise::Durability.demand(caused, || format!("{id} closes as `{reason}` for no cause"));
    }

    pub(super) fn check_accept(&self, number: u64, player: &str) {
        let game = &self.games[&name(number)];
        let seat = game.view.seats().find(|seat| seat.id == player);
        let asked = seat.is_some_and(|seat| self.accepts(game, seat).next().is_some());
        Promise::Repeats.demand(asked, || format!("{player} never accepted m{number}"));
    }

    pub(super) fn check_void(&self, game: &Game, reason: Reason, penalised: &[String], at: Time) {
        let id = &game.view.id;
        let early = reason == Reason::Unanswered && at - game.formed < READY_CHECK;
        Promise::Repeats.demand(!early, || format!("the check of {id} runs out early"));
        for player in penalised {
            let seat = game.view.seats().find(|seat| seat.id == *player);
            let excuse = match (seat, reason) {
                (Some(seat), Reason::Declined) => {
                    (!self.backed_out(game, seat)).then_some("did not knowingly back out")
                }
                (Some(seat), Reason::Unanswered) => self.excuse_for_silence(game, seat, at),
                _ => Some("had no part in it"),
            };
            if let Some(excuse) = excuse {
                Promise::Justice.broken(format!("{player} is penalised for {id}, but {excuse}"));
            }
        }
    }

    pub(super) fn check_finish(&self, game: &Game, finished: &Finished, at: Time) {
        let id = &game.view.id;
        let reported = |request: &Request| {
            matches!(&request.call.command, Command::ReportResult(result)
                if !request.call.trespass && result.match_id == *id && result.ranks == finished.ranks)
        };
        let caused = match finished.reason() {
            Reason::Finished => game.lease_end.is_some() && self.requests.iter().any(reported),
            Reason::LeaseExpired => game.lease_end.is_some_and(|end| at >= end),
            Reason::ServerLost => self.plan.provisioner == Provisioner::Servers,
            _ => false,
        };
        Promise::Results
            .demand(caused, || format!("{id} ends as `{}` for no cause", finished.reason()));
    }

    /// The player's accepts that may be meant for this match.
    fn accepts<'a>(
        &'a self,
        game: &'a Game,
        seat: &'a wire::Seat,
    ) -> impl Iterator<Item = (&'a wire::ReadyAnswer, Time)> {
        self.requests_about(&seat.ticket).filter_map(|(_, request)| match &request.call.command {
            Command::Accept(answer) if means(answer, game, seat) => Some((answer, request.at)),
            _ => None,
        })
    }

    /// Whether the player declined, or left by a request that came after the offer had gone out.
    fn backed_out(&self, game: &Game, seat: &wire::Seat) -> bool {
        let offered = game.offered.get(&seat.ticket).copied().unwrap_or(usize::MAX);
        let alone = self.tickets[&seat.ticket].request.players.len() == 1;
        self.requests.iter().enumerate().any(|(id, Request { call, .. })| {
            let (own, backend) =
                (call.caller.subject == seat.id, call.caller.role == Role::Backend);
            match &call.command {
                Command::Decline(answer) => (own || backend) && means(answer, game, seat),
                Command::Cancel(target) => {
                    target.ticket == seat.ticket && (own || (backend && alone)) && id >= offered
                }
                Command::LeaveParty(_) | Command::Kick(_) => own && id >= offered,
                _ => false,
            }
        })
    }

    fn excuse_for_silence(&self, game: &Game, seat: &wire::Seat, at: Time) -> Option<&'static str> {
        let overlap =
            |stall: &std::ops::Range<Time>| stall.end.min(at) - stall.start.max(game.formed);
        let in_time = |(answer, came): (&wire::ReadyAnswer, Time)| {
            !answer.match_id.is_empty() && came + DELAY <= at
        };
        if game.accepted.contains(&seat.id) || self.accepts(game, seat).any(in_time) {
            Some("accepted in time")
        } else if game.known.0 - game.formed >= DELAY {
            Some("the journal held the offer back")
        } else if game.known.1 != self.starts {
            Some("the node restarted")
        } else {
            self.stalls.iter().any(|stall| overlap(stall) >= DELAY).then_some("a shard stalled")
        }
    }
}

fn means(answer: &wire::ReadyAnswer, game: &Game, seat: &wire::Seat) -> bool {
    (&answer.ticket, &answer.player) == (&seat.ticket, &seat.id)
        && (answer.match_id.is_empty() || answer.match_id == game.view.id)
}
