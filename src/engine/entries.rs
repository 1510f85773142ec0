//! A home's tickets, by slot and in order of joining.
//!
//! They all wait under one queue's rules, so they reach any given age in that order. A *cursor*
//! for an age marks the next ticket to reach it, and no ticket needs a timer of its own.

use std::ops::{Index, IndexMut};

use slab::Slab;

use super::home::Entry;
use crate::model::Time;

/// One for the deadline, and one for each age at which a ticket is reviewed.
pub(super) const CURSORS: usize = 16;
const NONE: u32 = u32::MAX;

pub(super) struct Entries {
    slab: Slab<Entry>,
    /// By slot.
    links: Vec<Link>,
    newest: u32,
    cursors: [u32; CURSORS],
}

#[derive(Clone, Copy)]
struct Link {
    older: u32,
    newer: u32,
    /// The whole second after the join, so that skipping tickets need not touch them.
    joined_by: u32,
}

impl Default for Entries {
    fn default() -> Self {
        Self { slab: Slab::new(), links: Vec::new(), newest: NONE, cursors: [NONE; CURSORS] }
    }
}

impl Entries {
    pub fn len(&self) -> usize {
        self.slab.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slab.is_empty()
    }

    /// The slot that the next entry gets.
    pub fn vacant_key(&self) -> usize {
        self.slab.vacant_key()
    }

    pub fn get(&self, slot: usize) -> Option<&Entry> {
        self.slab.get(slot)
    }

    pub fn get_mut(&mut self, slot: usize) -> Option<&mut Entry> {
        self.slab.get_mut(slot)
    }

    pub fn iter(&self) -> slab::Iter<'_, Entry> {
        self.slab.iter()
    }

    /// Adds the newest ticket.
    pub fn insert(&mut self, entry: Entry) {
        let link = Link {
            older: self.newest,
            newer: NONE,
            joined_by: entry.ticket.joined.seconds() as u32 + 1,
        };
        let slot = self.slab.insert(entry);
        self.links.resize(self.links.len().max(slot + 1), link);
        self.links[slot] = link;
        self.newest = slot as u32;
        if link.older != NONE {
            self.links[link.older as usize].newer = self.newest;
        }
        self.move_cursors(NONE, self.newest);
    }

    pub fn remove(&mut self, slot: usize) -> Entry {
        let Link { older, newer, .. } = self.links[slot];
        if older != NONE {
            self.links[older as usize].newer = newer;
        }
        match newer {
            NONE => self.newest = older,
            newer => self.links[newer as usize].older = older,
        }
        self.move_cursors(slot as u32, newer);
        self.slab.remove(slot)
    }

    /// When the ticket under a cursor joined.
    pub fn joined_at(&self, cursor: usize) -> Option<Time> {
        Some(self.slab.get(self.cursors[cursor] as usize)?.ticket.joined)
    }

    /// Moves a cursor past its ticket, and returns that ticket's slot, if it joined before `time`.
    pub fn pass(&mut self, cursor: usize, time: Time) -> Option<u32> {
        self.joined_at(cursor).filter(|&joined| joined < time)?;
        let slot = self.cursors[cursor];
        self.cursors[cursor] = self.links[slot as usize].newer;
        Some(slot)
    }

    /// Moves a cursor past the tickets that joined well before `time`.
    pub fn skip(&mut self, cursor: usize, time: Time) {
        let (slot, second) = (&mut self.cursors[cursor], time.seconds() as u32);
        while let Some(link) =
            self.links.get(*slot as usize).filter(|link| link.joined_by <= second)
        {
            *slot = link.newer;
        }
    }

    fn move_cursors(&mut self, from: u32, to: u32) {
        self.cursors = self.cursors.map(|slot| if slot == from { to } else { slot });
    }
}

impl Index<usize> for Entries {
    type Output = Entry;

    fn index(&self, slot: usize) -> &Entry {
        &self.slab[slot]
    }
}

impl IndexMut<usize> for Entries {
    fn index_mut(&mut self, slot: usize) -> &mut Entry {
        &mut self.slab[slot]
    }
}
