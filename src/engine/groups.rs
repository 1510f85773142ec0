//! Players who could also be in another group of a cluster.
//!
//! The journal's store knows which group holds each player. A record that takes or frees players
//! goes with its [`Hold`]s, and the store applies both in one step. It bars a join whose player
//! another group holds, unless that group has long been silent: that one then *loses* the player,
//! and lets go of them when it next starts.

use std::collections::{BTreeMap, BTreeSet};

use super::directory::player_keys;
use super::join::player_busy;
use super::matches::Stage;
use super::{Origin, Shard};
use crate::model::{Key, ShardId, Ticket};
use crate::wire::Reason;

/// A ticket's hold on one player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub player: Key,
    pub ticket: Key,
    pub home: ShardId,
}

#[derive(Clone, Debug, Default)]
pub struct Holds {
    pub taken: Vec<Hold>,
    /// Players. Each hold is freed once, in a later write than the one that took it.
    pub freed: Vec<Key>,
}

/// A shard's part. It has none on a node that is in no cluster.
pub(super) struct Sharing {
    /// Until the shard has started.
    pub lost: BTreeSet<Key>,
    /// The busy player of each ticket whose join the journal left out.
    barred: BTreeMap<Key, Key>,
}

impl Holds {
    /// Empties `other`.
    pub fn append(&mut self, other: &mut Self) {
        self.taken.append(&mut other.taken);
        self.freed.append(&mut other.freed);
    }

    pub fn clear(&mut self) {
        self.taken.clear();
        self.freed.clear();
    }
}

impl Sharing {
    pub fn new(lost: BTreeSet<Key>) -> Self {
        Self { lost, barred: BTreeMap::new() }
    }
}

impl Shard {
    pub(super) fn take_holds(&mut self, slot: u32) {
        if self.sharing.is_some() {
            let (ticket, home) = (&self.entries[slot as usize].ticket, self.id);
            let hold = |player| Hold { player, ticket: ticket.key, home };
            self.out.holds.taken.extend(player_keys(ticket).into_iter().map(hold));
        }
    }

    pub(super) fn free_holds(&mut self, slot: u32) {
        if self.sharing.is_some() {
            self.out.holds.freed.extend(player_keys(&self.entries[slot as usize].ticket));
        }
    }

    /// For one who leaves a match.
    pub(super) fn free_seat(&mut self, player: Key) {
        if self.sharing.is_some() {
            self.out.holds.freed.push(player);
        }
    }

    /// For the rest, when the match in this slot ends. `players` are all who have had a seat.
    pub(super) fn free_last_seats(&mut self, slot: u32, players: &[Key]) {
        if self.sharing.is_some() {
            let stayed = |player: &&Key| !self.departed.contains(&(**player, slot));
            self.out.holds.freed.extend(players.iter().filter(stayed));
        }
    }

    pub(super) fn bar(&mut self, Hold { player, ticket, .. }: Hold) {
        self.sharing.as_mut().expect("only a hold is barred").barred.insert(ticket, player);
    }

    /// Refuses the join in this slot if it was barred, and says whether it was.
    pub(super) fn refuse_if_barred(&mut self, slot: u32, joiner: Origin) -> bool {
        let ticket = &self.entries[slot as usize].ticket;
        let busy = self.sharing.as_mut().and_then(|sharing| sharing.barred.remove(&ticket.key));
        let problem = busy.map(|busy| player_busy(ticket, busy));
        problem.map(|problem| self.turn_away(slot, joiner, problem)).is_some()
    }

    /// Closes the recovered ticket in this slot if it has a lost player.
    pub(super) fn close_if_lost(&mut self, slot: u32) {
        if self.lost_from(&self.entries[slot as usize].ticket).next().is_some() {
            self.withdraw(slot, Reason::JoinedElsewhere);
        }
    }

    /// Has lost players leave the recovered match in this slot, if it runs. If it does not yet,
    /// returns their tickets, for which it must fall through.
    pub(super) fn unseat_lost(&mut self, slot: u32) -> Vec<(Key, Reason)> {
        let hosted = &self.hosted[slot as usize];
        let lost = hosted.game.tickets.iter().flat_map(|ticket| {
            self.lost_from(ticket).map(|player| (ticket.key, player.to_owned()))
        });
        let (tickets, players): (Vec<_>, Vec<_>) = lost.unzip();
        if matches!(hosted.stage, Stage::Running(_)) {
            players.into_iter().for_each(|player| self.let_leave(slot, player));
            return Vec::new();
        }
        tickets.into_iter().map(|ticket| (ticket, Reason::JoinedElsewhere)).collect()
    }

    fn lost_from<'a>(&'a self, ticket: &'a Ticket) -> impl Iterator<Item = &'a str> {
        let lost = self.sharing.as_ref().map(|sharing| &sharing.lost);
        lost.filter(|lost| !lost.is_empty()).into_iter().flat_map(|lost| {
            ticket.player_ids().filter(|id| lost.contains(&Key::of(id)) && self.holds(ticket, id))
        })
    }
}
