//! The end of an assigned match: a result, a lease that runs out, or the loss of its server.

use std::sync::Arc;

use super::directory::{Digest, Ending, KnownMatch};
use super::matches::{Match, Stage};
use super::request::{Served, Step};
use super::{Effect, Origin, Shard};
use crate::model::{Caller, Key, MatchId, Role, Roster, Stub, Ticket, Time, limits};
use crate::wire::journal::{Fact, Finished};
use crate::wire::{Body, Code, MatchResult, Problem, Reason};

/// What a game server's call about a match leads to.
#[expect(clippy::large_enum_variant, reason = "it is only returned")]
pub(super) enum Reached {
    Running(u32),
    Ended(Ending),
    NotYet(Step),
}

impl Shard {
    /// Finds a match for a caller who claims to run it.
    pub(super) fn reach(&self, caller: &Caller, id: &str) -> Result<Reached, Problem> {
        let stranger = || Code::Forbidden.because("a game server acts only on its own matches");
        match MatchId::parse(id).and_then(|id| self.directory.find_match(id, self.now)) {
            None => Err(Code::UnknownMatch.because(format!("there is no match {id:.128?}"))),
            Some(KnownMatch::Running { host, .. }) if host != self.id => {
                Ok(Reached::NotYet(Step::Forward(host)))
            }
            Some(KnownMatch::Running { slot, .. }) => match &self.hosted[slot as usize] {
                hosted if !hosted.game.is_run_by(caller) => Err(stranger()),
                hosted => match hosted.stage {
                    Stage::Running(_) => Ok(Reached::Running(slot)),
                    Stage::Ending => Ok(Reached::NotYet(Step::AwaitMatch(slot))),
                    Stage::Checking(_) | Stage::Allocating(_) => {
                        Err(Code::WrongState.because("the match has not been assigned"))
                    }
                },
            },
            Some(KnownMatch::Ended { ending, .. }) => {
                let own = caller.role == Role::Backend
                    || caller.subject == id
                    || Digest::of_id(&caller.subject) == ending.server;
                if own { Ok(Reached::Ended(ending)) } else { Err(stranger()) }
            }
        }
    }

    pub(super) fn report_result(
        &mut self,
        origin: Origin,
        caller: &Caller,
        result: &mut MatchResult,
    ) -> Served {
        if result.ranks.is_empty()
            || result.ranks.len().max(result.leavers.len()) > limits::MATCH_ENTRANTS
        {
            return Err(Code::InvalidResult
                .because("a result has a rank for each team, and no more leavers than players"));
        }
        result.leavers.sort_unstable();
        result.leavers.dedup();
        match self.reach(caller, &result.match_id)? {
            Reached::NotYet(step) => Ok(step),
            Reached::Running(slot) => {
                check_result(result, &self.hosted[slot as usize].game)?;
                self.finish(slot, Reason::Finished, Some(std::mem::take(result)));
                self.after_writes(Effect::Done(origin));
                Ok(Step::Written)
            }
            Reached::Ended(Ending { reason: Reason::Finished, result: earlier, .. }) => {
                if earlier == Digest::of(&result.ranks, &result.leavers) {
                    Ok(Step::Answer(Body::DONE_BEFORE))
                } else {
                    Err(Code::ResultConflict.because("the match already has another result"))
                }
            }
            Reached::Ended(Ending { reason, .. }) => Err(Code::ResultConflict
                .because(format!("the match has ended with no result: {reason}"))),
        }
    }

    pub(super) fn finish(&mut self, slot: u32, reason: Reason, result: Option<MatchResult>) {
        self.enter(slot, Stage::Ending, None);
        let game = &self.hosted[slot as usize].game;
        game.warm();
        let mut stubs = Vec::with_capacity(32 * game.seats.len());
        let players: Box<[Key]> = game.players().map(Key::of).collect();
        for (ticket, players) in by_ticket(game, &players) {
            Stub { key: ticket.key, roster: Roster::of(players.iter().copied()) }.pack(&mut stubs);
        }
        let MatchResult { ranks, leavers, .. } = result.unwrap_or_default();
        let server = game.server.as_ref().map(|server| server.id.clone()).unwrap_or_default();
        let finished = Finished {
            match_id: game.id.number(),
            tickets: game.tickets.iter().map(|ticket| ticket.id().to_owned()).collect(),
            lineup: ranks
                .first()
                .and_then(|_| self.lineup(game, &leavers))
                .unwrap_or_default()
                .into(),
            ranks,
            leavers,
            stubs: stubs.into(),
            reason: reason.into(),
            server,
        };
        let ending = Ending::of(&finished);
        self.record(Fact::Finished(finished));
        self.free_last_seats(slot, &players);
        self.stop_backfill(slot);
        self.give_up_berth(slot, reason != Reason::LeaseExpired);
        self.after_writes(Effect::FreeMatch { slot, ending, players });
    }

    /// The end of the match is durable.
    pub(super) fn free_match(&mut self, slot: u32, ending: Ending, players: &[Key], at: Time) {
        let hosted = self.hosted.remove(slot as usize);
        let game = &hosted.game;
        for (ticket, players) in by_ticket(game, players) {
            self.directory.discharge(ticket, players, ending.reason, at);
        }
        players.iter().for_each(|&player| _ = self.departed.remove(&(player, slot)));
        self.directory.remember_match(game.id, ending, at);
        *self.tally.closed.entry(ending.reason).or_default() += game.tickets.len() as u64;
        hosted.parked.into_iter().for_each(|request| self.serve(request));
    }
}

/// Pairs each ticket with its share of `players`, which are in the order of [`Match::players`].
fn by_ticket<'a>(
    game: &'a Match,
    mut players: &'a [Key],
) -> impl Iterator<Item = (&'a Arc<Ticket>, &'a [Key])> {
    game.tickets.iter().map_while(move |ticket| Some((ticket, players.split_off(..ticket.size())?)))
}

fn check_result(result: &MatchResult, game: &Match) -> Result<(), Problem> {
    let (ranks, teams) = (result.ranks.len(), game.venue.teams.len());
    if ranks != teams {
        return Err(Code::InvalidResult
            .because(format!("the match has {teams} teams, and the result {ranks} ranks")));
    }
    match result.leavers.iter().find(|leaver| game.find_player(leaver).is_none()) {
        Some(stranger) => {
            Err(Code::InvalidResult.because(format!("leaver {stranger:.128?} is not in the match")))
        }
        None => Ok(()),
    }
}
