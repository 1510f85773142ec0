//! A lock-free pool of numbered slots, lowest free number first.
//!
//! - `taken` has one bit a slot, and is the truth. Setting a bit takes the slot.
//! - `owners` says whom each slot serves. Clearing it is the right to clear the bit, so a stale or
//!   repeated release does nothing.
//! - `full` has one bit per word of `taken`, so that a search skips 4,096 slots at a time. It is a
//!   hint. Whoever sets a bit looks at the word again, and whoever frees a slot clears the bit
//!   afterwards, so it cannot stay set over a free slot.

use std::num::NonZeroU64;

use super::sync::{AtomicU64, Ordering, WORD_BITS};

const ALL: u64 = u64::MAX >> (64 - WORD_BITS);
const NOBODY: u64 = 0;

#[derive(Debug)]
pub struct Pool {
    taken: Box<[AtomicU64]>,
    full: Box<[AtomicU64]>,
    owners: Box<[AtomicU64]>,
}

impl Pool {
    pub fn new(slots: usize) -> Self {
        let taken = bitmap(slots);
        let owners = (0..slots).map(|_| AtomicU64::new(NOBODY)).collect();
        Self { full: bitmap(taken.len()), taken, owners }
    }

    /// Takes the lowest free slot for `owner`.
    pub fn take(&self, owner: NonZeroU64) -> Option<usize> {
        for (group, full) in self.full.iter().enumerate() {
            let mut skip = full.load(Ordering::Acquire);
            while skip != ALL {
                let word = group * WORD_BITS + skip.trailing_ones() as usize;
                if let Some(slot) = self.take_in(word, owner) {
                    return Some(slot);
                }
                skip |= bit(word);
            }
        }
        None
    }

    /// Takes one slot in particular, if it exists and is free.
    #[must_use]
    pub fn take_slot(&self, slot: usize, owner: NonZeroU64) -> bool {
        let Some(cell) = self.owners.get(slot) else { return false };
        let won =
            self.taken[slot / WORD_BITS].fetch_or(bit(slot), Ordering::AcqRel) & bit(slot) == 0;
        if won {
            cell.store(owner.get(), Ordering::Release);
        }
        won
    }

    /// Frees `slot` if `owner` has it, and says whether it did.
    pub fn release(&self, slot: usize, owner: NonZeroU64) -> bool {
        let owned = self.owners.get(slot).is_some_and(|cell| {
            cell.compare_exchange(owner.get(), NOBODY, Ordering::AcqRel, Ordering::Relaxed).is_ok()
        });
        if owned {
            let word = slot / WORD_BITS;
            self.taken[word].fetch_and(!bit(slot), Ordering::AcqRel);
            self.full[word / WORD_BITS].fetch_and(!bit(word), Ordering::AcqRel);
        }
        owned
    }

    /// Counts the slots in use.
    pub fn in_use(&self) -> usize {
        let set: usize =
            self.taken.iter().map(|word| word.load(Ordering::Acquire).count_ones() as usize).sum();
        set - (self.taken.len() * WORD_BITS - self.owners.len())
    }

    fn take_in(&self, word: usize, owner: NonZeroU64) -> Option<usize> {
        let full = &self.full[word / WORD_BITS];
        loop {
            let taken = self.taken[word].load(Ordering::Acquire);
            if taken != ALL {
                let slot = word * WORD_BITS + taken.trailing_ones() as usize;
                if self.take_slot(slot, owner) {
                    return Some(slot);
                }
                continue;
            }
            full.fetch_or(bit(word), Ordering::AcqRel);
            if self.taken[word].load(Ordering::Acquire) == ALL {
                return None;
            }
            full.fetch_and(!bit(word), Ordering::AcqRel);
        }
    }
}

fn bit(index: usize) -> u64 {
    1 << (index % WORD_BITS)
}

/// A clear bitmap of `bits` bits. The spare bits of its last word are set, so nobody takes them.
fn bitmap(bits: usize) -> Box<[AtomicU64]> {
    let word = |first: usize| match bits - first {
        left if left < WORD_BITS => ALL & (ALL << left),
        _ => 0,
    };
    (0..bits).step_by(WORD_BITS).map(|first| AtomicU64::new(word(first))).collect()
}
