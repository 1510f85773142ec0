//! A shard's tickets in rating order, kept so that a snapshot of them costs almost nothing.
//!
//! Listings sit in sorted buckets behind `Arc`s. A snapshot shares the buckets, and the index
//! copies one only if it must change it while a snapshot is alive. New listings are filed many at a
//! time and in order, so that each bucket is fetched into the cache once for them all.

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::model::{Queue, Ticket, Time};

/// A bucket splits when it outgrows this. An insert moves half a bucket on average, 1.5 KiB.
const BUCKET: usize = 128;
/// A full bucket grows by this many listings. Doubling would waste a quarter of the index.
const GROWTH: usize = 16;
/// Enough for several to share a bucket, and few enough that filing them holds up no answer.
const UNFILED: usize = 2048;

/// A ticket in one queue. It repeats what a round reads of every ticket, to save a cache miss.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The party's rating in this queue.
    pub rating: f64,
    pub joined: Time,
    pub uncertainty: f32,
    pub size: u8,
    pub has_wishes: bool,
    pub ticket: Arc<Ticket>,
}

pub type Bucket = Arc<Vec<Listing>>;

#[derive(Default)]
pub struct Index {
    /// In order, and none is empty.
    buckets: Vec<Bucket>,
    /// The rating of each bucket's last listing, side by side for searching.
    tops: Vec<f64>,
    unfiled: Vec<Listing>,
    len: usize,
}

impl Listing {
    pub fn new(ticket: Arc<Ticket>, queue: &Queue) -> Self {
        Self {
            rating: queue
                .party_rating
                .of((0..ticket.size()).map(|m| ticket.rating(m, queue, None))),
            joined: ticket.joined,
            uncertainty: ticket.uncertainty(queue),
            size: ticket.size() as u8,
            has_wishes: ticket.wishes.is_some(),
            ticket,
        }
    }

    fn order(&self, other: &Self) -> Ordering {
        let by_key = || self.ticket.key.cmp(&other.ticket.key);
        self.rating.total_cmp(&other.rating).then(self.joined.cmp(&other.joined)).then_with(by_key)
    }
}

impl Index {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Every listing, in ascending order of rating.
    pub fn snapshot(&mut self) -> Vec<Bucket> {
        self.file();
        self.buckets.clone()
    }

    /// The listings with these ratings, in no order.
    pub fn within(&self, ratings: RangeInclusive<f64>) -> impl Iterator<Item = &Listing> {
        let (low, high) = (*ratings.start(), *ratings.end());
        let buckets = self.buckets[self.tops.partition_point(|&top| top < low)..].iter();
        let filed = buckets.flat_map(move |b| &b[b.partition_point(|one| one.rating < low)..]);
        let unfiled = self.unfiled.iter().filter(move |one| ratings.contains(&one.rating));
        filed.take_while(move |one| one.rating <= high).chain(unfiled)
    }

    pub fn contains(&self, listing: &Listing) -> bool {
        matches!(self.find(listing), Some((_, Ok(_)))) || self.find_unfiled(listing).is_some()
    }

    /// Adds a listing that is not there.
    pub fn insert(&mut self, listing: Listing) {
        self.unfiled.push(listing);
        self.len += 1;
        if self.unfiled.len() == UNFILED {
            self.file();
        }
    }

    /// Removes a listing, if it is there.
    pub fn remove(&mut self, listing: &Listing) {
        if let Some((at, Ok(place))) = self.find(listing) {
            self.remove_at(at, place);
        } else if let Some(place) = self.find_unfiled(listing) {
            self.unfiled.swap_remove(place);
        } else {
            return;
        }
        self.len -= 1;
    }

    fn file(&mut self) {
        let mut unfiled = std::mem::take(&mut self.unfiled);
        unfiled.sort_unstable_by(Listing::order);
        for listing in unfiled.drain(..) {
            match self.find(&listing) {
                Some((at, place)) => {
                    self.insert_at(at, place.expect_err("a ticket is listed once"), listing)
                }
                None => self.add_bucket(0, vec![listing]),
            }
        }
        self.unfiled = unfiled;
    }

    fn find_unfiled(&self, listing: &Listing) -> Option<usize> {
        self.unfiled.iter().rposition(|other| Arc::ptr_eq(&other.ticket, &listing.ticket))
    }

    fn remove_at(&mut self, at: usize, place: usize) {
        let bucket = Arc::make_mut(&mut self.buckets[at]);
        bucket.remove(place);
        match bucket.last() {
            None => {
                self.buckets.remove(at);
                self.tops.remove(at);
            }
            Some(last) => {
                self.tops[at] = last.rating;
                if bucket.len() * 8 < bucket.capacity() {
                    bucket.shrink_to(bucket.len() * 2);
                }
            }
        }
    }

    /// The bucket in which `listing` belongs, and its place there.
    fn find(&self, listing: &Listing) -> Option<(usize, Result<usize, usize>)> {
        let last = self.buckets.len().checked_sub(1)?;
        let mut at =
            self.tops[..last].partition_point(|top| top.total_cmp(&listing.rating).is_lt());
        if self.tops[at] == listing.rating {
            let before = |bucket: &Bucket| bucket[bucket.len() - 1].order(listing).is_lt();
            at += self.buckets[at..last].partition_point(before);
        }
        Some((at, self.buckets[at].binary_search_by(|other| other.order(listing))))
    }

    /// When a bucket splits, the half that gets the listing keeps the allocation, and the other
    /// gets one that just fits. Ratings that mostly rise or fall then leave no bucket half empty.
    fn insert_at(&mut self, at: usize, place: usize, listing: Listing) {
        let bucket = Arc::make_mut(&mut self.buckets[at]);
        let (place, split) = match place.checked_sub(BUCKET / 2) {
            _ if bucket.len() < BUCKET => (place, None),
            Some(upper) => (upper, Some((at, bucket.drain(..BUCKET / 2).collect()))),
            None => (place, Some((at + 1, bucket.split_off(BUCKET / 2)))),
        };
        if bucket.len() == bucket.capacity() {
            bucket.reserve_exact(GROWTH);
        }
        bucket.insert(place, listing);
        self.tops[at] = bucket[bucket.len() - 1].rating;
        if let Some((at, half)) = split {
            self.add_bucket(at, half);
        }
    }

    fn add_bucket(&mut self, at: usize, bucket: Vec<Listing>) {
        self.tops.insert(at, bucket[bucket.len() - 1].rating);
        self.buckets.insert(at, Arc::new(bucket));
    }
}
