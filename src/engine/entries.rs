//! A home's tickets, by slot and in order of joining.
//!
//! They all wait under one queue's rules, so they reach any given age in that order. A *cursor*
//! for an age marks the next ticket to reach it, and no ticket needs a timer of its own.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::home::Entry;
use crate::model::{Ticket, Time};

/// One for the deadline, and one for each age at which a ticket is reviewed.
pub(super) const CURSORS: usize = 16;
const NONE: u32 = u32::MAX;
/// Entries are kept in pages of this many. One vector would stall the worker for milliseconds each
/// time that it doubled, and leave its old half behind in memory.
const PAGE: usize = 1024;

pub(super) struct Entries {
    pages: Vec<Box<[Option<Entry>]>>,
    len: usize,
    /// The first empty slot. Each one's `newer` is the next.
    vacant: u32,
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
        Self {
            pages: Vec::new(),
            len: 0,
            vacant: NONE,
            links: Vec::new(),
            newest: NONE,
            cursors: [NONE; CURSORS],
        }
    }
}

impl Entries {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The slot that the next entry gets.
    pub fn vacant_key(&self) -> usize {
        if self.vacant == NONE { self.links.len() } else { self.vacant as usize }
    }

    pub fn get(&self, slot: usize) -> Option<&Entry> {
        self.pages.get(slot / PAGE)?[slot % PAGE].as_ref()
    }

    pub fn get_mut(&mut self, slot: usize) -> Option<&mut Entry> {
        self.pages.get_mut(slot / PAGE)?[slot % PAGE].as_mut()
    }

    /// Reads what removing an entry would. See [`super::warm`].
    pub fn warm(&self, slot: usize) {
        let Link { older, newer, .. } = self.links[slot];
        let neighbours =
            [older, newer].map(|slot| self.links.get(slot as usize).map(|link| link.newer));
        std::hint::black_box((
            neighbours,
            self.get(slot).map(|entry| (entry.listed, entry.gateway)),
        ));
    }

    /// A ticket's own entry. One that nobody holds may have ended, and its slot been reused.
    pub fn of(&self, ticket: &Arc<Ticket>) -> Option<&Entry> {
        self.get(ticket.slot as usize).filter(|entry| Arc::ptr_eq(&entry.ticket, ticket))
    }

    pub fn of_mut(&mut self, ticket: &Arc<Ticket>) -> Option<&mut Entry> {
        self.of(ticket)?;
        self.get_mut(ticket.slot as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Entry)> {
        (0..self.links.len()).filter_map(|slot| Some((slot, self.get(slot)?)))
    }

    /// Every slot that has had an entry is below this.
    pub fn slots(&self) -> u32 {
        self.links.len() as u32
    }

    /// The entries that a cursor has yet to pass, oldest first.
    pub fn ahead_of(&self, cursor: usize) -> impl Iterator<Item = &Entry> {
        let newer = |&slot: &u32| Some(self.links.get(slot as usize)?.newer);
        std::iter::successors(Some(self.cursors[cursor]), newer)
            .map_while(|slot| self.get(slot as usize))
    }

    /// Adds the newest ticket.
    pub fn insert(&mut self, entry: Entry) {
        let link = Link {
            older: self.newest,
            newer: NONE,
            joined_by: entry.ticket.joined.seconds() as u32 + 1,
        };
        let slot = self.vacant_key();
        match self.links.get_mut(slot) {
            Some(reused) => self.vacant = std::mem::replace(reused, link).newer,
            None => self.links.push(link),
        }
        if slot / PAGE == self.pages.len() {
            self.pages.push(std::iter::repeat_with(|| None).take(PAGE).collect());
        }
        self.pages[slot / PAGE][slot % PAGE] = Some(entry);
        self.len += 1;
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
        self.links[slot].newer = std::mem::replace(&mut self.vacant, slot as u32);
        self.len -= 1;
        self.pages[slot / PAGE][slot % PAGE].take().expect("the slot has a ticket")
    }

    /// When the ticket under a cursor joined.
    pub fn joined_at(&self, cursor: usize) -> Option<Time> {
        Some(self.get(self.cursors[cursor] as usize)?.ticket.joined)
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
        self.cursors.iter_mut().for_each(|slot| *slot = if *slot == from { to } else { *slot });
    }
}

impl Index<usize> for Entries {
    type Output = Entry;

    fn index(&self, slot: usize) -> &Entry {
        self.get(slot).expect("the slot has a ticket")
    }
}

impl IndexMut<usize> for Entries {
    fn index_mut(&mut self, slot: usize) -> &mut Entry {
        self.get_mut(slot).expect("the slot has a ticket")
    }
}
