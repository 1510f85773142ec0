//! Checks the newcomers to a running match. Their ratings are not judged against those who stay.

use std::collections::BTreeSet;

use muster::model::Time;
use muster::wire;

use super::{Audit, Promise};

impl Audit {
    pub(super) fn backfilled(&mut self, number: u64, view: wire::Match, at: Time) {
        let demand =
            |holds, what: &str| Promise::Rules.demand(holds, || format!("{what} in {view:?}"));
        let game = self.live(number);
        demand(game.lease_end.is_some() && game.asks_for_players, "nobody asked for players");
        let mut newcomers = view.clone();
        for team in &mut newcomers.teams {
            team.players.retain(|seat| !game.has(&seat.ticket));
        }
        let returns = |seat: &wire::Seat| game.all_seats().any(|old| old.id == seat.id);
        demand(!newcomers.seats().any(returns), "a player has a second seat");
        let before = std::mem::replace(&mut game.view, view.clone());
        game.earlier.push(before.clone());

        let place = |view: &wire::Match| wire::Match { teams: Vec::new(), ..view.clone() };
        demand(place(&before) == place(&view), "the match has moved");
        for ((old, team), new) in before.teams.iter().zip(&view.teams).zip(&newcomers.teams) {
            let kept = |seat| team.players.contains(seat) || !self.stays(seat);
            demand(old.players.iter().all(kept), "a player who stayed has lost their seat");
            // One that takes nobody may be larger than today's rules allow.
            if !new.players.is_empty() {
                let queue = self.queue_of(&view);
                let size = team.players.len() + team.bots as usize;
                demand(size <= queue.team_size, "a team is too large");
            }
        }
        let tickets = BTreeSet::from_iter(newcomers.seats().map(|seat| &seat.ticket));
        tickets.into_iter().for_each(|ticket| self.seat(ticket, &view.id));
        self.check_seats(&newcomers, at);
        self.tally.saw("backfill");
    }
}
