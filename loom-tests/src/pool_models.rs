//! Matches taking and releasing the same slots. Each model ends by counting them.

use std::num::NonZeroU64;

use std::sync::Arc;

use crate::pool::Pool;
use crate::race;

fn owner(number: u64) -> NonZeroU64 {
    NonZeroU64::new(number).unwrap()
}

/// A pool whose first `taken` slots serve owner 1.
fn pool(slots: usize, taken: usize) -> Arc<Pool> {
    let pool = Pool::new(slots);
    (0..taken).for_each(|slot| assert!(pool.take_slot(slot, owner(1))));
    Arc::new(pool)
}

/// Checks that `held` and what can still be taken make up every slot, once each.
fn assert_conserved(pool: &Pool, slots: usize, held: impl IntoIterator<Item = usize>) {
    let mut all: Vec<_> = held.into_iter().collect();
    assert_eq!(pool.in_use(), all.len());
    all.extend(std::iter::from_fn(|| pool.take(owner(9))));
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..slots));
}

#[test]
fn two_takers_get_different_slots() {
    loom::model(|| {
        let pool = pool(3, 1);
        let (left, right) = race(&pool, |pool| pool.take(owner(2)), |pool| pool.take(owner(3)));
        assert_conserved(&pool, 3, [0, left.unwrap(), right.unwrap()]);
    });
}

#[test]
fn a_slot_that_changes_hands_can_be_released_by_its_new_owner() {
    loom::model(|| {
        let pool = pool(1, 1);
        let (released, taken) =
            race(&pool, |pool| pool.release(0, owner(1)), |pool| pool.take(owner(2)));
        assert!(released);
        assert_eq!(pool.release(0, owner(2)), taken.is_some());
        assert_conserved(&pool, 1, []);
    });
}

#[test]
fn a_stale_release_does_nothing() {
    loom::model(|| {
        let pool = pool(1, 1);
        let (repeat, (first, taken)) = race(
            &pool,
            |pool| pool.release(0, owner(1)),
            |pool| (pool.release(0, owner(1)), pool.take(owner(2))),
        );
        assert!(first != repeat, "released twice, or not at all");
        assert_conserved(&pool, 1, taken);
    });
}

#[test]
fn the_full_hint_never_hides_a_free_slot_for_good() {
    loom::model(|| {
        let pool = pool(3, 2);
        let (_, taken) = race(&pool, |pool| pool.release(0, owner(1)), |pool| pool.take(owner(2)));
        assert_conserved(&pool, 3, [1, taken.unwrap()]);
    });
}

#[test]
fn a_draining_servers_slot_is_withheld_or_taken_and_never_both() {
    loom::model(|| {
        let pool = Arc::new(Pool::closed(3));
        pool.open(2);
        assert!(!pool.is_exhausted());
        let (withheld, taken) = race(&pool, |pool| pool.close(2), |pool| pool.take(owner(2)));
        assert_ne!(withheld, taken.is_some());
        assert_eq!(pool.owner(2), taken.map(|_| owner(2)));
        assert_eq!(pool.evict(2, owner(2)), taken.is_some());
        assert!(pool.is_exhausted() && pool.owned() == 0);
        (0..3).for_each(|slot| pool.open(slot));
        assert_conserved(&pool, 3, []);
    });
}
