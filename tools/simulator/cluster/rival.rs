//! Another group, which wants the same players. It has a lease and holds, but no log.

use std::collections::BTreeSet;
use std::time::Duration;

use muster::engine::{Hold, Holds};
use muster::model::{Key, ShardId};
use muster::store::Heard;
use rand::RngExt;
use rand::seq::IteratorRandom;

use super::link::{Link, Tenure};
use super::model::{Change, Side};
use crate::crowd::{PLAYERS, player_name};

/// It leaves the simulated group most of the players.
const MOST_HELD: usize = 3;

#[derive(Default)]
pub struct Rival {
    tenure: Option<Tenure>,
    /// The players whom it has told that they are queued.
    pub held: BTreeSet<Key>,
    pub silent_until: Duration,
}

impl Rival {
    /// Whether the store has all its steps.
    pub fn is_stored(&self, link: &Link) -> bool {
        let head = link.store.lock().rival.head;
        self.tenure.as_ref().is_some_and(|tenure| tenure.chain.head() == head)
    }

    /// Takes one step. While it `recruits`, that may take a player, by choice the `wanted` one.
    pub fn act(&mut self, link: &mut Link, recruits: bool, wanted: Option<Key>) {
        if link.now < self.silent_until {
            return;
        }
        let Some(tenure) = &mut self.tenure else { return self.take_over(link) };
        let mut holds = Holds::default();
        holds.freed.extend(&link.store.lock().rival.lost);
        let anybody = Key::of(player_name(link.dice.random_range(0..PLAYERS)));
        let (player, has_room) =
            (wanted.unwrap_or(anybody), wanted.is_some() || self.held.len() < MOST_HELD);
        if recruits && has_room && !self.held.contains(&player) {
            holds.taken.push(Hold { player, ticket: player, home: ShardId(0) });
        } else {
            holds.freed.extend(self.held.iter().choose(&mut link.dice));
        }
        let change = Change { holds: holds.clone(), ..Change::default() };
        tenure.chain.push(change, 0, tenure.chain.head());
        while tenure.chain.next().is_some() {
            match link.exchange(tenure) {
                Ok(Heard::Barred(_)) => return,
                Ok(_) => {}
                Err(_) => return self.tenure = None,
            }
        }
        self.held.extend(holds.taken.iter().map(|hold| hold.player));
        self.held.retain(|player| !holds.freed.contains(player));
    }

    /// Its holds stand in for the log that it would read.
    fn take_over(&mut self, link: &mut Link) {
        let group = link.store.lock().rival.clone();
        self.tenure = link.take_over(Side::Rival, group.head);
        self.held = &group.holds | &group.lost;
    }
}
