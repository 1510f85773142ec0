//! What happens to single players while a match runs: they arrive, are measured, or leave.

use std::collections::BTreeMap;

use super::directory::Digest;
use super::matches::{Match, Stage};
use super::request::{Served, Step, member_of};
use super::{Directory, Effect, Origin, Shard};
use crate::model::{Key, Rules, Ticket, Time, limits};
use crate::wire::journal::{Arrived, Fact, Left, Measured};
use crate::wire::{Arrivals, Body, Code, MeasuredLatency, PlayerOnTicket, Problem};

impl Shard {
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
        if matches!(self.hosted[slot as usize].stage, Stage::Ending) {
            return Ok(Step::AwaitMatch(slot));
        }
        let ticket = game.tickets.iter().find(|ticket| ticket.id() == target.ticket);
        let ticket = ticket.expect("a seated ticket is in its match");
        member_of(ticket, &target.player)?;
        if !self.holds(ticket, &target.player) {
            return Ok(Step::Answer(Body::DONE_BEFORE));
        }
        self.let_leave(slot, target.player.clone());
        self.after_writes(Effect::Done(origin));
        Ok(Step::Written)
    }

    /// Whether a player of this ticket has yet to leave it.
    pub(super) fn holds(&self, ticket: &Ticket, player: &str) -> bool {
        let holder = self.directory.players.holder(Key::of(player));
        holder.is_some_and(|holder| holder.key == ticket.key)
    }

    pub(super) fn let_leave(&mut self, slot: u32, player: String) {
        let match_id = self.hosted[slot as usize].game.id.number();
        self.write_departure(
            Fact::Left(Left { match_id, player: player.clone() }),
            slot,
            vec![player],
        );
    }

    fn write_departure(&mut self, fact: Fact, slot: u32, players: Vec<String>) {
        for player in players.iter().map(Key::of) {
            // Backfill never seats a player twice in one match, so a second leaving is a repeat.
            if self.departed.insert((player, slot)) {
                self.free_seat(player);
            }
        }
        self.write(fact, Effect::FreePlayers { slot, players });
    }

    pub(super) fn confirm_arrivals(
        &mut self,
        origin: Origin,
        slot: u32,
        arrivals: &Arrivals,
    ) -> Served {
        let hosted = &mut self.hosted[slot as usize];
        check_players(&hosted.game, arrivals.players.iter())?;
        // The server may not have heard of a newcomer yet.
        let absent = hosted
            .game
            .founders()
            .iter()
            .flat_map(|ticket| ticket.player_ids())
            .filter(|&player| arrivals.players.iter().all(|came| came != player));
        let mut absent: Vec<_> = absent.map(str::to_owned).collect();
        absent.sort_unstable();
        let digest = Digest::of(&[], &absent);
        match hosted.stage {
            Stage::Running(Some(earlier)) if earlier == digest => {
                return Ok(self.answer_after_writes(origin, Body::DONE_BEFORE));
            }
            Stage::Running(None) => {
                hosted.stage = Stage::Running(Some(digest));
                let arrived = Arrived { match_id: hosted.game.id.number(), absent: absent.clone() };
                self.write_departure(Fact::Arrived(arrived), slot, absent);
                self.after_writes(Effect::Done(origin));
            }
            _ => {
                return Err(
                    Code::WrongState.because("the roster has been confirmed with other players")
                );
            }
        }
        Ok(Step::Written)
    }

    pub(super) fn restore_departure(&mut self, slot: u32, players: &[String], at: Time) {
        self.departed.extend(players.iter().map(|player| (Key::of(player), slot)));
        self.free_players(slot, players, at);
    }

    pub(super) fn free_players(&mut self, slot: u32, players: &[String], at: Time) {
        let game = &self.hosted[slot as usize].game;
        for player in players {
            if let Some((ticket, _)) = game.find_player(player) {
                self.directory.players.release(Key::of(player), &game.tickets[ticket]);
            }
        }
        self.review_seats(slot, at);
    }

    pub(super) fn report_measured(
        &mut self,
        origin: Origin,
        slot: u32,
        report: &MeasuredLatency,
    ) -> Served {
        let game = &self.hosted[slot as usize].game;
        check_players(game, report.latency.keys())?;
        if let Some(ms) =
            report.latency.values().find(|ms| !(0.0..=limits::LATENCY_MS).contains(*ms))
        {
            return Err(Code::InvalidLatency
                .because(format!("a latency is {ms}, not 0 to {} ms", limits::LATENCY_MS)));
        }
        let datacenter = game.venue.datacenter.clone();
        let datacenter =
            datacenter.ok_or_else(|| Code::WrongState.because("the match is in no data centre"))?;
        let measured = Measured { datacenter, latency: report.latency.clone() };
        self.directory.note_measured(&measured, &self.rules, self.now);
        self.write(Fact::Measured(measured), Effect::Done(origin));
        Ok(Step::Written)
    }

    /// Overwrites a player's own word with what game servers have recently measured.
    pub(super) fn trust_measurements(&self, player: &str, latency: &mut BTreeMap<String, f32>) {
        for (site, ms) in self.directory.measurements(player, self.now) {
            latency.insert(self.rules.datacenters[site].name.clone(), ms);
        }
        // The ticket is journaled as it is left here, and recovery checks it against the limit.
        const { assert!(limits::DATACENTERS <= limits::LIST) };
        if latency.len() > limits::LIST {
            latency.retain(|name, _| self.rules.datacenter_named(name).is_some());
        }
    }
}

impl Directory {
    pub(super) fn note_measured(&self, measured: &Measured, rules: &Rules, at: Time) {
        if let Some(site) = rules.datacenter_named(&measured.datacenter) {
            measured
                .latency
                .iter()
                .for_each(|(player, &ms)| self.note_latency(Key::of(player), site, ms, at));
        }
    }
}

fn check_players<'a>(
    game: &Match,
    mut players: impl ExactSizeIterator<Item = &'a String>,
) -> Result<(), Problem> {
    if players.len() > limits::MATCH_SIZE {
        return Err(
            Code::TooLarge.because(format!("a match has at most {} players", limits::MATCH_SIZE))
        );
    }
    match players.find(|player| game.find_player(player).is_none()) {
        Some(stranger) => {
            Err(Code::UnknownPlayer.because(format!("player {stranger:.128?} is not in the match")))
        }
        None => Ok(()),
    }
}
