//! The one place where the claim path gets its atomics. `loom-tests` supplies a module of the same
//! name with loom's.

pub use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// How many bits of each bitmap word a pool uses. The models use two, to reach a full word.
pub const WORD_BITS: usize = 64;
