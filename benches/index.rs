//! Times a shard's rating index while it holds many tickets.

mod crowd;

use divan::Bencher;
use muster::config::Config;
use muster::matcher::{Index, Listing};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SIZES: [usize; 2] = [20_000, 200_000];

fn main() {
    divan::main();
}

fn filled(count: usize) -> (Index, Vec<Listing>) {
    let listings = crowd::listings(&Config::default().rules, count, crowd::typical);
    let mut index = Index::default();
    listings.iter().for_each(|listing| index.insert(listing.clone()));
    (index, listings)
}

#[divan::bench(args = SIZES, sample_size = 1000)]
fn remove_and_insert(bencher: Bencher, count: usize) {
    let (mut index, listings) = filled(count);
    let mut listings = listings.iter().cycle().cloned();
    bencher.bench_local(|| {
        let listing = listings.next().unwrap();
        index.remove(&listing);
        index.insert(listing);
    });
}

#[divan::bench(args = SIZES)]
fn snapshot(bencher: Bencher, count: usize) {
    let (mut index, _) = filled(count);
    bencher.bench_local(|| index.snapshot());
}
