//! Who holds what, settled between cores.
//!
//! [`Word`] and [`Pool`] are lock-free, and `loom-tests` checks their source. [`Exclusive`] is a
//! `DashMap`, which locks one of its stripes for each call.

mod exclusive;
mod pool;
mod sync;
mod table;
mod word;

pub use exclusive::Exclusive;
pub use pool::Pool;
pub use table::{STRIPES, Table, prefetch_entry, table};
pub use word::{GiveBack, Leave, Word, claim_all};

#[cfg(test)]
mod tests;
