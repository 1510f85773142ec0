//! Runs the production claim word and pool through every interleaving that loom can find.
//!
//! The two files are included as they are. They take their atomics from `super::sync`, which here
//! is loom's.
#![cfg(test)]

#[path = "../../src/claim/pool.rs"]
mod pool;
#[path = "../../src/claim/word.rs"]
mod word;

mod pool_models;
mod word_models;

mod sync {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, Ordering};

    /// Two slots fill a word, so a model of three reaches the `full` hint.
    pub const WORD_BITS: usize = 2;
}

use std::sync::Arc;

/// Runs `left` and `right` at once on the same value.
fn race<S: 'static, L: 'static, R>(
    shared: &Arc<S>,
    left: impl FnOnce(&S) -> L + 'static,
    right: impl FnOnce(&S) -> R,
) -> (L, R) {
    let theirs = Arc::clone(shared);
    let left = loom::thread::spawn(move || left(&theirs));
    let right = right(shared);
    (left.join().unwrap(), right)
}
