//! Times the claim path: `cargo bench --bench claim`.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use divan::{Bencher, black_box};
use muster::claim::{Exclusive, GiveBack, Pool, Word, claim_all};
use muster::model::Key;

const OWNER: NonZeroU64 = NonZeroU64::MIN;

fn main() {
    divan::main();
}

/// With two threads, both want the same ten tickets.
#[divan::bench(threads = [1, 2])]
fn claim_and_give_back_ten_tickets(bencher: Bencher) {
    let words: [_; 10] = std::array::from_fn(|_| Arc::new(Word::held()));
    let give_back = || words.iter().all(|word| word.give_back() == GiveBack::Opened);
    give_back();
    bencher.bench(|| claim_all(black_box(&words), |word| word, |_| ()) && give_back());
}

#[divan::bench(args = [0, 5_000, 500_000], threads = [1, 2])]
fn take_and_release_a_room(bencher: Bencher, in_use: usize) {
    let pool = Pool::new(2_500_000);
    (0..in_use).for_each(|_| assert!(pool.take(OWNER).is_some()));
    bencher.bench(|| pool.take(OWNER).map(|room| pool.release(room, OWNER)));
}

#[divan::bench(args = [10_000, 1_000_000])]
fn take_and_release_a_party_of_five(bencher: Bencher, busy_players: usize) {
    let (players, ticket, last) = (Exclusive::default(), Arc::new(()), AtomicU64::new(0));
    let player = || Key::of(last.fetch_add(1, Ordering::Relaxed).to_le_bytes());
    (0..busy_players).for_each(|_| assert!(players.take_all(&mut [player()], &ticket).is_ok()));
    bencher.with_inputs(|| [(); 5].map(|()| player())).bench_values(|mut party| {
        assert!(players.take_all(&mut party, &ticket).is_ok());
        party.into_iter().for_each(|member| players.release(member, &ticket));
    });
}
