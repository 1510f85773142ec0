//! Who holds what, settled between cores.
//!
//! [`Word`] and [`Pool`] are lock-free, and `loom-tests` checks their source. [`Exclusive`] is a
//! `DashMap`, which locks one of its stripes for each call.

mod exclusive;
mod pool;
mod sync;
mod word;

pub use exclusive::{Exclusive, STRIPES, Table, table};
pub use pool::Pool;
pub use word::{GiveBack, Leave, Word, claim_all};

#[cfg(test)]
mod tests;
