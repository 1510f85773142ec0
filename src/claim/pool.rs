//! A lock-free pool of numbered slots, lowest free number first.
//!
//! - `taken` has one bit a slot, and is the truth. Setting a bit takes the slot.
//! - `owners` says whom each slot serves. Clearing it is the right to clear the bit, so a stale or
//!   repeated release does nothing.
//! - A slot whose bit is set and that has no owner is *out of use*. Whoever put it there opens it.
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

    /// A pool whose slots are all out of use until each is opened.
    pub fn closed(slots: usize) -> Self {
        let pool = Self::new(slots);
        pool.taken.iter().chain(&pool.full).for_each(|word| word.store(ALL, Ordering::Relaxed));
        pool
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
        let won = slot < self.owners.len() && self.close(slot);
        if won {
            self.owners[slot].store(owner.get(), Ordering::Release);
        }
        won
    }

    /// Frees `slot` if `owner` has it, and says whether it did.
    pub fn release(&self, slot: usize, owner: NonZeroU64) -> bool {
        let owned = self.evict(slot, owner);
        if owned {
            self.open(slot);
        }
        owned
    }

    /// Takes `slot` out of use if it is free, and says whether it did.
    #[must_use]
    pub fn close(&self, slot: usize) -> bool {
        self.taken[slot / WORD_BITS].fetch_or(bit(slot), Ordering::AcqRel) & bit(slot) == 0
    }

    /// Takes `slot` out of use if `owner` has it, and says whether it did.
    #[must_use]
    pub fn evict(&self, slot: usize, owner: NonZeroU64) -> bool {
        self.owners.get(slot).is_some_and(|cell| {
            cell.compare_exchange(owner.get(), NOBODY, Ordering::AcqRel, Ordering::Relaxed).is_ok()
        })
    }

    /// Frees a slot that the caller has out of use.
    pub fn open(&self, slot: usize) {
        let word = slot / WORD_BITS;
        self.taken[word].fetch_and(!bit(slot), Ordering::AcqRel);
        self.full[word / WORD_BITS].fetch_and(!bit(word), Ordering::AcqRel);
    }

    pub fn owner(&self, slot: usize) -> Option<NonZeroU64> {
        NonZeroU64::new(self.owners.get(slot)?.load(Ordering::Acquire))
    }

    /// Whether no slot was free when it was looked at.
    pub fn is_exhausted(&self) -> bool {
        self.full.iter().zip(self.taken.chunks(WORD_BITS)).all(|(full, words)| {
            full.load(Ordering::Acquire) == ALL
                || words.iter().all(|word| word.load(Ordering::Acquire) == ALL)
        })
    }

    /// Counts the slots that have an owner. It reads those that are out of use too.
    pub fn owned(&self) -> usize {
        let busy = |(word, _): &(&AtomicU64, _)| word.load(Ordering::Acquire) != 0;
        let owners = self
            .taken
            .iter()
            .zip(self.owners.chunks(WORD_BITS))
            .filter(busy)
            .flat_map(|(_, owners)| owners);
        owners.filter(|owner| owner.load(Ordering::Acquire) != NOBODY).count()
    }

    /// Counts the slots that are not free.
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
