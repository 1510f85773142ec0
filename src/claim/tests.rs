//! The pool with its real word size, and the map. Races are left to `loom-tests`.

use std::num::NonZeroU64;
use std::sync::{Arc, Barrier};

use super::{Exclusive, Pool};

const FIRST: NonZeroU64 = NonZeroU64::MIN;
const SECOND: NonZeroU64 = NonZeroU64::MAX;

fn take_everything(pool: &Pool) -> Vec<usize> {
    std::iter::from_fn(|| pool.take(FIRST)).collect()
}

#[test]
fn a_pool_of_any_size_gives_each_slot_once_in_order() {
    for slots in [0, 1, 63, 64, 65, 4095, 4096, 4097] {
        let pool = Pool::new(slots);
        assert_eq!(pool.in_use(), 0);
        assert_eq!(take_everything(&pool), Vec::from_iter(0..slots));
        assert_eq!(pool.in_use(), slots);
    }
}

#[test]
fn a_full_pool_gives_released_slots_again_lowest_first() {
    let pool = Pool::new(10_000);
    take_everything(&pool);
    assert!([9999, 64, 4096, 0].iter().all(|&slot| pool.release(slot, FIRST)));
    assert_eq!(take_everything(&pool), [0, 64, 4096, 9999]);
}

#[test]
fn a_second_release_leaves_the_next_owner_alone() {
    let pool = Pool::new(1);
    assert!(pool.take_slot(0, FIRST) && pool.release(0, FIRST));
    assert_eq!(pool.take(SECOND), Some(0));
    assert!(!pool.release(0, FIRST));
    assert_eq!(pool.take(FIRST), None);
}

#[test]
fn a_named_slot_must_exist_and_be_free() {
    let pool = Pool::new(3);
    assert!(pool.take_slot(1, SECOND));
    assert!(!pool.take_slot(1, FIRST) && !pool.take_slot(3, FIRST) && !pool.release(3, FIRST));
    assert_eq!(take_everything(&pool), [0, 2]);
    assert!(pool.release(1, SECOND));
}

#[test]
fn a_party_takes_all_its_members_or_none() {
    let (players, solo, party) = (Exclusive::default(), Arc::new("solo"), Arc::new("party"));
    assert_eq!(players.take_all(&mut [2], &solo), Ok(()));
    assert_eq!(players.take_all(&mut [3, 2, 1], &party), Err(2));
    assert_eq!((players.held(), players.holder(2)), (1, Some(solo.clone())));
    players.release(2, &solo);
    assert_eq!(players.take_all(&mut [3, 2, 1], &party), Ok(()));
    assert_eq!(players.held(), 3);
}

#[test]
fn only_its_holder_frees_a_key() {
    let (players, holder, lookalike) = (Exclusive::default(), Arc::new(0), Arc::new(0));
    assert_eq!(players.take_all(&mut [1], &holder), Ok(()));
    players.release(1, &lookalike);
    assert_eq!(players.held(), 1);
}

#[test]
fn of_two_parties_with_the_same_members_one_wins() {
    let (players, start) = (Exclusive::default(), Barrier::new(2));
    let contest = |order: [u32; 3]| {
        start.wait();
        let won = |round| {
            players.take_all(&mut order.map(|member| (round, member)), &Arc::new(())).is_ok()
        };
        (0..5000).filter(|&round| won(round)).count()
    };
    let wins = std::thread::scope(|scope| {
        let rival = scope.spawn(|| contest([3, 2, 1]));
        contest([1, 2, 3]) + rival.join().unwrap()
    });
    assert_eq!((wins, players.held()), (5000, 15_000));
}
