//! A map in which each key has at most one holder, and a holder takes all its keys or none.

use std::hash::Hash;
use std::sync::Arc;

use dashmap::Entry;

use super::table::{STRIPES, Table, prefetch_entry, table};

pub struct Exclusive<K, H>(Table<K, Arc<H>>);

impl<K: Copy + Ord + Hash, H> Exclusive<K, H> {
    pub fn with_stripes(stripes: usize) -> Self {
        Self(table(stripes))
    }

    /// Gives `holder` every key, or none of them and the first that another holds.
    ///
    /// Keys are taken in ascending order, so of two overlapping calls one wins.
    pub fn take_all(&self, keys: &mut [K], holder: &Arc<H>) -> Result<(), K> {
        keys.sort_unstable();
        let Some(busy) = keys.iter().position(|&key| !self.take(key, holder)) else {
            return Ok(());
        };
        for &key in &keys[..busy] {
            self.release(key, holder);
        }
        Err(keys[busy])
    }

    /// Frees `key` if `holder` has it.
    pub fn release(&self, key: K, holder: &Arc<H>) {
        self.0.remove_if(&key, |_, current| Arc::ptr_eq(current, holder));
    }

    pub fn prefetch(&self, key: K) {
        prefetch_entry(&self.0, &key);
    }

    pub fn holder(&self, key: K) -> Option<Arc<H>> {
        self.0.get(&key).map(|holder| Arc::clone(&holder))
    }

    /// Counts the keys that are held.
    pub fn held(&self) -> usize {
        self.0.len()
    }

    fn take(&self, key: K, holder: &Arc<H>) -> bool {
        match self.0.entry(key) {
            Entry::Occupied(_) => false,
            Entry::Vacant(free) => {
                free.insert(Arc::clone(holder));
                true
            }
        }
    }
}

impl<K: Eq + Hash, H> Default for Exclusive<K, H> {
    fn default() -> Self {
        Self(table(STRIPES))
    }
}
