//! A map that every shard shares.

use std::hash::Hash;

use dashmap::DashMap;

use crate::cache::prefetch_bytes;

pub type Table<K, V> = DashMap<K, V, foldhash::fast::RandomState>;

/// A stripe is locked while it grows or is swept. With this many, one of a table of six million
/// takes about half a millisecond. More would crowd the cache with their locks.
pub const STRIPES: usize = 256;

/// `stripes` is a power of two above one.
pub fn table<K: Eq + Hash, V>(stripes: usize) -> Table<K, V> {
    DashMap::with_hasher_and_shard_amount(Default::default(), stripes)
}

/// Starts to fetch what a look-up of `key` would read.
///
/// A stripe is a SwissTable: its tags run up from one address, and its entries down from it.
/// A key is nearly always within a few places of where its hash points.
pub fn prefetch_entry<K: Eq + Hash, V>(table: &Table<K, V>, key: &K) {
    const TAGS: usize = 16;
    const ENTRIES: usize = 3;
    let hash = table.hash_usize(key);
    if let Some(stripe) = table.shards()[table.determine_shard(hash)].try_read() {
        let (middle, place) = (stripe.data_end().as_ptr(), hash & (stripe.buckets() - 1));
        prefetch_bytes(middle.cast::<u8>().wrapping_add(place), TAGS);
        prefetch_bytes(middle.wrapping_sub(place + ENTRIES).cast(), ENTRIES * size_of::<(K, V)>());
    }
}
