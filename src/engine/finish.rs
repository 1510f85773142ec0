//! The end of a match: a result, a lease that runs out, or one player leaving early.

use super::directory::{KnownMatch, Verdict};
use super::matches::Match;
use super::request::{Served, Step, member_of};
use super::{Effect, Origin, Shard, Timer};
use crate::model::{Key, MatchId, Time, limits};
use crate::wire::journal::{Fact, Finished, Left};
use crate::wire::{Body, Code, Empty, MatchResult, PlayerOnTicket, Problem};

impl Shard {
    /// The request waits for the match's end to be durable, and is then answered as a repeat is.
    pub(super) fn report_result(&mut self, result: &mut MatchResult) -> Served {
        if result.ranks.is_empty()
            || result.ranks.len().max(result.leavers.len()) > limits::MATCH_SIZE
        {
            return Err(Code::InvalidResult
                .because("a result has a rank for each team, and no more leavers than players"));
        }
        result.leavers.sort_unstable();
        result.leavers.dedup();
        let id = &result.match_id;
        match MatchId::parse(id).and_then(|id| self.directory.find_match(id, self.now)) {
            None => Err(Code::UnknownMatch.because(format!("there is no match {id:.128?}"))),
            Some(KnownMatch::Running { host, .. }) if host != self.id => Ok(Step::Forward(host)),
            Some(KnownMatch::Running { slot, .. }) => {
                let hosted = &self.hosted[slot as usize];
                if !hosted.ending {
                    check_result(result, &hosted.game)?;
                    self.finish(slot, result.ranks.clone(), result.leavers.clone());
                }
                Ok(Step::AwaitMatch(slot))
            }
            Some(KnownMatch::Ended { verdict: Verdict::LEASE_EXPIRED, .. }) => {
                Err(Code::ResultConflict.because("the match's lease ran out before any result"))
            }
            Some(KnownMatch::Ended { verdict, .. })
                if verdict != Verdict::of(&result.ranks, &result.leavers) =>
            {
                Err(Code::ResultConflict.because("the match already has another result"))
            }
            Some(KnownMatch::Ended { .. }) => Ok(Step::Answer(Body::Done(Empty {}))),
        }
    }

    /// Journals the end of a match. No ranks means that its lease ran out.
    pub(super) fn finish(&mut self, slot: u32, ranks: Vec<u32>, leavers: Vec<String>) {
        let hosted = &mut self.hosted[slot as usize];
        hosted.ending = true;
        self.timers.remove(&(hosted.lease_end, Timer::Lease(slot)));
        let mut stubs = Vec::with_capacity(32 * hosted.game.seats.len());
        for ticket in &hosted.game.tickets {
            ticket.stub().pack(&mut stubs);
        }
        let verdict = Verdict::of(&ranks, &leavers);
        let finished =
            Finished { match_id: hosted.game.id.number(), ranks, leavers, stubs: stubs.into() };
        self.write(Fact::Finished(finished), Effect::FreeMatch { slot, verdict });
    }

    /// The end of the match is durable.
    pub(super) fn free_match(&mut self, slot: u32, verdict: Verdict, at: Time) {
        let hosted = self.hosted.remove(slot as usize);
        let game = &hosted.game;
        self.directory.rooms.release(game.room as usize, game.id.0);
        for ticket in &game.tickets {
            self.directory.discharge(ticket, verdict.reason(), at);
        }
        self.directory.remember_match(game.id, verdict, at);
        *self.tally.closed.entry(verdict.reason()).or_default() += game.tickets.len() as u64;
        for request in hosted.parked {
            self.serve(request);
        }
    }

    pub(super) fn leave_match(
        &mut self,
        origin: Origin,
        game: &Match,
        target: &PlayerOnTicket,
    ) -> Served {
        if game.host != self.id {
            return Ok(Step::Forward(game.host));
        }
        let slot = game.slot;
        if self.hosted[slot as usize].ending {
            return Ok(Step::AwaitMatch(slot));
        }
        let ticket = game.tickets.iter().position(|ticket| ticket.id() == target.ticket);
        let ticket = ticket.expect("a seated ticket is in its match");
        let member = member_of(&game.tickets[ticket], &target.player)?;
        let holder = self.directory.players.holder(Key::of(&target.player));
        if holder.is_none_or(|holder| holder.key != game.tickets[ticket].key) {
            return Ok(Step::Answer(Body::Done(Empty {})));
        }
        let left = Left { match_id: game.id.number(), player: target.player.clone() };
        self.write(Fact::Left(left), Effect::FreePlayer { slot, ticket, member, origin });
        Ok(Step::Written)
    }

    pub(super) fn free_player(&mut self, slot: u32, ticket: usize, member: usize) {
        let ticket = &self.hosted[slot as usize].game.tickets[ticket];
        self.directory.players.release(Key::of(ticket.player_id(member)), ticket);
    }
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
