//! Counts each player's rated games and penalties, and holds the player store to the counts.

use std::collections::BTreeMap;

use muster::wire::{self, Command};

use super::{Audit, Promise};
use crate::plan::LOCKS;

#[derive(Default)]
pub(super) struct Profile {
    /// By queue: for each rated game, the next request's id when its result became durable.
    /// For a game that need not have been rated, it is one that never comes.
    games: BTreeMap<String, Vec<usize>>,
    /// The rating that was shown in a queue after so many games.
    shown: BTreeMap<(String, u32), f64>,
    penalties: usize,
    /// In milliseconds of the date.
    locked_until: u64,
}

impl Audit {
    /// A result rates the named leavers, the founders who were not replaced, and the newcomers who
    /// are still there. One who has left counts too if that was not yet durable.
    pub(super) fn count_game(&mut self, id: &str, leavers: &[String]) {
        let game = &self.games[id];
        let seats: BTreeMap<_, _> = game.all_seats().map(|seat| (&seat.id, seat)).collect();
        let has = |view: &wire::Match, seat: &wire::Seat| view.seats().any(|is| is.id == seat.id);
        for seat in seats.into_values().filter(|_| self.plan.queue(&game.view.queue).is_some()) {
            let players = &self.tickets[&seat.ticket].request.players;
            let stored =
                players.iter().any(|player| player.id == seat.id && player.rating.is_none());
            let named = leavers.contains(&seat.id);
            if stored && (named || has(&game.view, seat)) {
                let founder = game.views().take(1).any(|first| has(first, seat));
                let due = if named || founder || self.stays(seat) {
                    self.requests.len()
                } else {
                    usize::MAX
                };
                let games = &mut self.profiles.entry(seat.id.clone()).or_default().games;
                games.entry(game.view.queue.clone()).or_default().push(due);
            }
        }
    }

    pub(super) fn count_penalty(&mut self, player: &str, date: u64) {
        let profile = self.profiles.entry(player.to_owned()).or_default();
        profile.locked_until = date + LOCKS[profile.penalties.min(LOCKS.len() - 1)] * 1000;
        profile.penalties += 1;
        self.tally.saw("penalty");
    }

    /// A node whose queues have no ready check does not look for locks.
    pub(super) fn check_unlocked(&self, player: &str, date: u64) {
        let looks = self.plan.queues.iter().any(|queue| queue.ready_check);
        let locked =
            looks && self.profiles.get(player).is_some_and(|profile| date < profile.locked_until);
        Promise::Justice.demand(!locked, || format!("{player} joins while locked out"));
    }

    pub(super) fn check_lock(&mut self, command: &Command) {
        let Command::Join(ticket) = command else { return };
        let guilty = |player: &wire::Player| {
            self.profiles.get(&player.id).is_some_and(|profile| profile.penalties > 0)
        };
        Promise::Justice
            .demand(ticket.players.iter().any(guilty), || format!("{ticket:?} is locked out"));
        self.tally.saw("locked out");
    }

    /// The record must count at least the results that were durable when `request` came.
    pub(super) fn check_record(&mut self, request: usize, record: &wire::PlayerRecord) {
        let profile = self.profiles.entry(record.id.clone()).or_default();
        for queue in ["duel", "squad"] {
            let games = profile.games.get(queue).map_or(&[][..], Vec::as_slice);
            let possible = games.iter().filter(|&&due| due <= request).count()..=games.len();
            let (count, rating) =
                record.ratings.get(queue).map_or((0, 0.0), |is| (is.games, is.rating));
            let earlier = *profile.shown.entry((queue.to_owned(), count)).or_insert(rating);
            Promise::Results.demand(possible.contains(&(count as usize)) && rating == earlier, || {
                format!("{record:?} should have {possible:?} games of {queue}, or be rated {earlier}")
            });
            if count > 0 {
                self.tally.saw("rating read");
            }
        }
        let strikes = record.penalty.map_or(0, |penalty| penalty.strikes as usize);
        Promise::Justice
            .demand(strikes <= profile.penalties, || format!("{record:?} has too many strikes"));
    }
}
