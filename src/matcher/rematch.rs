//! Remembers who faced whom, so that they are not paired again at once.
//!
//! The table has a fixed size, and a new player overwrites an old one. It forgets soonest in a busy
//! queue, where a rematch is least likely anyway. A restart empties it.

use std::time::Duration;

use super::Pick;
use crate::model::{Label, Ticket, Time};

/// Players remembered: 192 KiB for each shard that avoids rematches.
const PLAYERS: usize = 1 << 13;
/// Rating points that an immediate rematch counts for.
const PENALTY: f64 = 100.0;

#[derive(Default)]
pub struct Recent {
    players: Vec<Played>,
    matches: u32,
}

#[derive(Clone, Copy, Default)]
struct Played {
    player: Label,
    at: Time,
    game: u32,
    team: u8,
}

/// A ticket's last match.
#[derive(Clone, Copy, Default)]
pub struct LastMatch {
    game: u32,
    team: u8,
    /// From one for a match that just formed, down to zero.
    freshness: f32,
}

impl Recent {
    pub fn record(&mut self, picks: &[Pick], now: Time) {
        self.players.resize(PLAYERS, Played::default());
        self.matches = self.matches.wrapping_add(1);
        for Pick { listing, team, .. } in picks {
            for player in listing.ticket.player_ids().map(Label::of) {
                let played = Played { player, at: now, game: self.matches, team: *team };
                self.players[player.0 as usize % PLAYERS] = played;
            }
        }
    }

    /// The last match of the first member who is remembered.
    pub fn last_match(&self, ticket: &Ticket, period: Duration, now: Time) -> LastMatch {
        let last = ticket.player_ids().map(Label::of).find_map(|player| {
            let played = self.players.get(player.0 as usize % PLAYERS)?;
            // A ticket as old as the proposal was in it, so that proposal never became a match.
            (played.player == player && played.at < ticket.joined).then_some(played)
        });
        last.map_or_else(LastMatch::default, |&Played { at, game, team, .. }| {
            let freshness = 1.0 - (now - at).div_duration_f32(period).min(1.0);
            LastMatch { game, team, freshness }
        })
    }
}

impl LastMatch {
    /// Rating points against putting two tickets in one match.
    pub fn penalty(self, other: Self) -> f64 {
        let opposed = self.game == other.game && self.team != other.team;
        if opposed { PENALTY * f64::from(self.freshness) } else { 0.0 }
    }
}
