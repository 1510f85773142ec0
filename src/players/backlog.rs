//! The end of the log, as far as it concerns players and a shared store may not have it yet.
//!
//! A shared store's profiles are never cached, since other nodes change them. To answer a query, a
//! node reads them afresh and applies to them the records of its backlog that the answer depends on.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::change::players_of;
use super::follower::tag;
use crate::wire::journal::Record;

pub struct Backlog {
    /// Every record from here to `end` that concerns players is in `entries`.
    start: u64,
    end: u64,
    /// By position, each with the positions that must be applied first.
    entries: VecDeque<(Arc<Unsaved>, SmallVec<[u64; 2]>)>,
    /// The last entry for each player's [`tag`].
    latest: HashMap<u64, u64>,
    /// The sum of the entries' weights, and its limit.
    weight: usize,
    capacity: usize,
}

pub struct Unsaved {
    pub position: u64,
    pub record: Record,
    /// Those whose profiles it reads and writes.
    pub players: Vec<String>,
}

impl Unsaved {
    pub fn new(position: u64, record: Record) -> Arc<Self> {
        Arc::new(Self { position, players: players_of(&record), record })
    }

    /// In profiles. It stands for both the memory that a record takes and the work of applying it.
    pub fn weight(&self) -> usize {
        self.players.len().max(1)
    }
}

impl Backlog {
    pub fn new(position: u64, capacity: usize) -> Self {
        let (entries, latest) = Default::default();
        Self { start: position, end: position, entries, latest, weight: 0, capacity }
    }

    /// The positions that it covers.
    pub fn span(&self) -> std::ops::Range<u64> {
        self.start..self.end
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Takes the next durable record. When it is full it forgets the oldest, which the log still has.
    pub fn push(&mut self, unsaved: Arc<Unsaved>) {
        let position = unsaved.position;
        let earlier = |player: &String| self.latest.insert(tag(player), position);
        let after = unsaved.players.iter().filter_map(earlier).collect();
        self.weight += unsaved.weight();
        self.entries.push_back((unsaved, after));
        self.skip_to(position + 1);
        while self.weight > self.capacity {
            self.forget_before(self.entries[0].0.position + 1);
        }
    }

    /// Learns that no other record before `position` concerns players.
    pub fn skip_to(&mut self, position: u64) {
        self.end = self.end.max(position);
    }

    pub fn forget_before(&mut self, position: u64) {
        self.start = position.clamp(self.start, self.end);
        while let Some((old, _)) = self.entries.pop_front_if(|(old, _)| old.position < position) {
            self.weight -= old.weight();
            for tag in old.players.iter().map(|player| tag(player)) {
                if self.latest.get(&tag) == Some(&old.position) {
                    self.latest.remove(&tag);
                }
            }
        }
    }

    /// The oldest records, up to about this weight, and the position that they reach.
    pub fn oldest(&self, mut weight: usize) -> (Vec<Arc<Unsaved>>, u64) {
        let mut records = Vec::new();
        for (unsaved, _) in &self.entries {
            if weight == 0 {
                return (records, unsaved.position);
            }
            weight = weight.saturating_sub(unsaved.weight());
            records.push(Arc::clone(unsaved));
        }
        (records, self.end)
    }

    /// In order, the records that these players' profiles depend on, unless they outweigh `weight`.
    pub fn bearing_on(&self, players: &[&str], mut weight: usize) -> Option<Vec<Arc<Unsaved>>> {
        let latest = |player: &&str| self.latest.get(&tag(player)).copied();
        let (mut wanted, mut found) =
            (players.iter().filter_map(latest).collect::<Vec<_>>(), BTreeMap::new());
        while let Some(position) = wanted.pop() {
            if let Ok(place) = self.entries.binary_search_by_key(&position, |(old, _)| old.position)
                && let (unsaved, after) = &self.entries[place]
                && found.insert(position, Arc::clone(unsaved)).is_none()
            {
                weight = weight.checked_sub(unsaved.weight())?;
                wanted.extend(after);
            }
        }
        Some(found.into_values().collect())
    }
}
