//! The tickets that one round works on, and which of them are still free.
//!
//! A ticket with too few players within the queue's widest band never enters the pool. It costs
//! the round one comparison.

use super::lane::Lane;
use super::terms::Terms;
use super::{Listing, Snapshot};
use crate::model::Time;

pub struct Entry {
    pub rating: f64,
    pub joined: Time,
    pub terms: Terms,
    pub size: usize,
    /// Seconds.
    pub waited: f32,
    /// Players on the entries before this one.
    players_below: u32,
    bucket: u32,
    place: u32,
}

#[derive(Default)]
pub struct Pool {
    /// In ascending order of rating.
    pub entries: Vec<Entry>,
    /// The party sizes that occur.
    pub sizes: Vec<usize>,
    /// The free entries, by party size.
    pub lanes: Vec<Lane>,
    seats: usize,
}

impl Entry {
    pub fn listing<'a>(&self, snapshot: &'a Snapshot) -> &'a Listing {
        &snapshot.buckets[self.bucket as usize][self.place as usize]
    }
}

impl Pool {
    pub fn fill(&mut self, snapshot: &Snapshot) {
        self.entries.clear();
        self.seats = snapshot.queue.seats();
        let widest = snapshot.queue.rating_band.max();
        // A run is a stretch of listings with no gap that a match could not span.
        let (mut start, mut length, mut players, mut last) = ((0, 0), 0, 0, f64::MIN);
        for (bucket, listings) in snapshot.buckets.iter().enumerate() {
            for (place, listing) in listings.iter().enumerate() {
                if listing.rating - last > widest {
                    if players >= self.seats {
                        self.admit(snapshot, start, length);
                    }
                    (start, length, players) = ((bucket, place), 0, 0);
                }
                length += 1;
                players += usize::from(listing.size);
                last = listing.rating;
            }
        }
        if players >= self.seats {
            self.admit(snapshot, start, length);
        }
        self.open_lanes(snapshot.queue.max_party);
    }

    fn admit(&mut self, snapshot: &Snapshot, (mut bucket, mut place): (usize, usize), len: usize) {
        let Snapshot { now, queue, sites, buckets } = snapshot;
        for _ in 0..len {
            if place == buckets[bucket].len() {
                (bucket, place) = (bucket + 1, 0);
            }
            let listing = &buckets[bucket][place];
            let terms = Terms::of(listing, queue, *sites, *now);
            if *now <= listing.joined + queue.max_wait && terms.hold() {
                let below = self.entries.last().map(|last| last.players_below + last.size as u32);
                self.entries.push(Entry {
                    rating: listing.rating,
                    joined: listing.joined,
                    terms,
                    size: listing.size.into(),
                    waited: now.seconds_since(listing.joined) as f32,
                    players_below: below.unwrap_or(0),
                    bucket: bucket as u32,
                    place: place as u32,
                });
            }
            place += 1;
        }
    }

    fn open_lanes(&mut self, max_party: usize) {
        self.sizes.clear();
        self.lanes.resize_with(max_party + 1, Lane::default);
        for (at, entry) in self.entries.iter().enumerate() {
            if !self.sizes.contains(&entry.size) {
                self.sizes.push(entry.size);
                self.lanes[entry.size].reset(self.entries.len());
            }
            self.lanes[entry.size].insert(at);
        }
    }

    /// Whether the round began with a match's worth of players around `at`, inside its band.
    pub fn is_crowded(&self, at: usize) -> bool {
        let entries = &self.entries[..];
        let band = entries[at].terms.band();
        let players = |low: usize, high: usize| {
            (entries[high].players_below - entries[low].players_below) as usize + entries[high].size
        };
        let (mut low, mut high) = (at, at);
        while players(low, high) < self.seats {
            if low > 0 && entries[at].rating - entries[low - 1].rating <= band {
                low -= 1;
            } else {
                break;
            }
        }
        while players(low, high) < self.seats {
            high += 1;
            if high == entries.len() || entries[high].rating - entries[at].rating > band {
                return false;
            }
            while entries[high].rating - entries[low].rating > band {
                low += 1;
            }
        }
        true
    }

    pub fn is_free(&self, at: usize) -> bool {
        self.lanes[self.entries[at].size].contains(at)
    }

    pub fn take(&mut self, at: usize) {
        self.lanes[self.entries[at].size].remove(at);
    }
}
