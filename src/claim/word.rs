//! The claim word: one atomic per ticket, which settles every contest for it.
//!
//! | Bit | Meaning |
//! | --- | --- |
//! | `HELD` | One shard has the ticket to itself |
//! | `LEAVE` | The ticket wants out. Never cleared |
//!
//! - A word is born held by its home shard, which gives it back once the join is durable.
//! - Zero is *open*, the only state from which a claim succeeds.
//! - `LEAVE` without `HELD` is *closed*. Exactly one call reports that it got there: `leave` on an
//!   open word, or `give_back` after a `leave`. That caller must see the ticket closed.
//! - Only the holder gives back. A claim acquires and giving back releases, so what one holder
//!   wrote, the next reads.
//!
//! A word lives in its ticket's `Arc` and is never reused, so a stale reference is harmless.

use super::sync::{AtomicU32, Ordering};

const OPEN: u32 = 0;
const HELD: u32 = 1;
const LEAVE: u32 = 2;

#[derive(Debug)]
pub struct Word(AtomicU32);

/// What came of [`Word::leave`].
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leave {
    /// This call closed the word.
    Closed,
    /// The holder decides: it seats the ticket, or closes the word when it gives back.
    UpToHolder,
    /// An earlier call has asked.
    Repeated,
}

/// What came of [`Word::give_back`].
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GiveBack {
    Opened,
    /// The ticket asked to leave meanwhile, so this call closed the word.
    Closed,
}

impl Word {
    /// A new word, held by the caller.
    pub fn held() -> Self {
        Self(AtomicU32::new(HELD))
    }

    /// Takes the word if it is open.
    #[must_use]
    pub fn claim(&self) -> bool {
        self.0.compare_exchange(OPEN, HELD, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    /// Ends the caller's hold.
    pub fn give_back(&self) -> GiveBack {
        let before = self.0.fetch_and(!HELD, Ordering::AcqRel);
        assert!(before & HELD != 0, "gave back a word that nobody held");
        if before & LEAVE == 0 { GiveBack::Opened } else { GiveBack::Closed }
    }

    /// Asks to take the ticket out of play. No claim succeeds afterwards.
    pub fn leave(&self) -> Leave {
        match self.0.fetch_or(LEAVE, Ordering::AcqRel) {
            OPEN => Leave::Closed,
            HELD => Leave::UpToHolder,
            _ => Leave::Repeated,
        }
    }
}

/// Claims the word of every item, or of none.
///
/// All callers must pass their items in one agreed order. Then two overlapping claims meet first
/// at the same word, and one of them wins. `closed` gets each item whose word the retreat closed.
#[must_use]
pub fn claim_all<T>(items: &[T], word: impl Fn(&T) -> &Word, mut closed: impl FnMut(&T)) -> bool {
    let Some(refused) = items.iter().position(|item| !word(item).claim()) else {
        return true;
    };
    for item in &items[..refused] {
        if word(item).give_back() == GiveBack::Closed {
            closed(item);
        }
    }
    false
}
