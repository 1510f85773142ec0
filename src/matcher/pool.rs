//! The tickets that one round works on, and which of them are still free.
//!
//! A ticket with too few players within the queue's widest band never enters the pool. It costs
//! the round two comparisons.

use std::iter::successors;

use super::lane::Lane;
use super::rematch::LastMatch;
use super::sieve::Sieve;
use super::terms::Terms;
use super::{Listing, Snapshot, vetoes};
use crate::cache::prefetch;
use crate::model::{Choices, Label, Queue, Sites, Time};

pub struct Entry<'a> {
    pub listing: &'a Listing,
    pub terms: Terms,
    /// Only tickets of one class may play together.
    pub class: Label,
    /// Seconds.
    pub waited: f64,
    /// Under the adaptive policy, what each player can expect to pay by waiting on.
    pub worth: f64,
    /// The same for a ticket like it that has just joined, and has no deadline.
    pub usual: f64,
    /// Tickets of one kind are about as hard to seat.
    pub kind: u8,
    /// Whether it times out before the next round.
    pub last_round: bool,
    /// Whether it is cause to search near it again.
    pub is_news: bool,
    /// Whether it is worth so much that it should search both ways for those who will have it.
    pub urgent: bool,
    /// Whether it starts no search in this round. Others may still pick it.
    pub resting: bool,
    pub last_match: LastMatch,
    size: u8,
    /// Where its members start among the pool's choices.
    choices: u32,
}

pub struct Pool<'a> {
    pub queue: &'a Queue,
    /// Every data centre that a match or a vacancy could use.
    pub sites: Sites,
    /// In ascending order of rating. Once open, of class and then rating.
    pub entries: Vec<Entry<'a>>,
    /// The listings that joined after the time given, whether they are entries or not.
    pub fresh: Vec<&'a Listing>,
    /// Whether any entry has wishes.
    pub picky: bool,
    /// Each party size that occurs, with its free entries.
    pub lanes: Vec<(usize, Lane)>,
    /// The free entries of every size.
    pub free: Lane,
    /// The vetoes of a picky pool that is open, if they fit one.
    pub sieve: Option<Sieve>,
    /// Every member's roles, once a pool with roles is open.
    choices: Vec<Choices>,
}

impl Entry<'_> {
    pub fn rating(&self) -> f64 {
        self.terms.low
    }

    pub fn size(&self) -> usize {
        self.size.into()
    }
}

impl<'a> Pool<'a> {
    pub fn new(snapshot: &'a Snapshot, fresh_from: Time) -> Self {
        let Snapshot { queue, vacancies, .. } = snapshot;
        let sites = vacancies.iter().fold(snapshot.sites.0, |all, one| all | one.sites().0);
        let (entries, fresh, picky, lanes, free, sieve, choices) = Default::default();
        let mut pool =
            Self { queue, sites: Sites(sites), entries, fresh, picky, lanes, free, sieve, choices };
        let (widest, fewest) = (queue.rating_band.max(), queue.fewest_players());
        let mut asking: Vec<f64> = vacancies.iter().map(|vacancy| vacancy.ratings.0).collect();
        asking.sort_unstable_by(|a, b| b.total_cmp(a));

        // A run is a stretch of listings with no gap that a match could not span.
        let (mut start, mut length, mut players, mut last) = ((0, 0), 0, 0, f64::MIN);
        for (bucket, listings) in snapshot.buckets.iter().enumerate() {
            for (place, listing) in listings.iter().enumerate() {
                if listing.rating - last > widest {
                    if players >= fewest {
                        pool.admit(snapshot, start, length);
                    }
                    (start, length, players) = ((bucket, place), 0, 0);
                }
                (length, last) = (length + 1, listing.rating);
                players += usize::from(listing.size);
                if listing.joined >= fresh_from {
                    pool.fresh.push(listing);
                }
                while asking.pop_if(|asker| last - *asker > widest).is_some() {}
                if asking.last().is_some_and(|asker| asker - last <= widest) {
                    players += fewest;
                }
            }
        }
        if players >= fewest {
            pool.admit(snapshot, start, length);
        }
        pool
    }

    fn admit(&mut self, snapshot: &'a Snapshot, (bucket, place): (usize, usize), length: usize) {
        let (queue, now) = (self.queue, snapshot.now);
        let listings = snapshot.buckets[bucket..].iter().flat_map(|bucket| bucket.iter());
        let earliest = Time(now.0.saturating_sub(queue.max_wait.as_micros() as u64));
        let expiring = Time((now + queue.tick).0.saturating_sub(queue.max_wait.as_micros() as u64));
        self.entries.reserve(length);
        for listing in listings.skip(place).take(length) {
            let terms = Terms::of(listing, queue, self.sites, now);
            if listing.joined >= earliest && !terms.sites.is_empty() {
                self.picky |= listing.has_wishes;
                self.entries.push(Entry {
                    listing,
                    terms,
                    class: Label::default(),
                    waited: now.seconds_since(listing.joined),
                    worth: 0.0,
                    usual: 0.0,
                    kind: 0,
                    last_round: listing.joined < expiring,
                    is_news: true,
                    urgent: false,
                    resting: false,
                    last_match: LastMatch::default(),
                    size: listing.size,
                    choices: 0,
                });
            }
        }
    }

    /// Drops from `fresh` the parties of any size that is piling up for want of teammates. They are
    /// nobody's likely match, and counting them as traffic would make everyone else hold out.
    pub fn discount_stranded(&mut self) {
        /// So many parties of one size are a pile.
        const PILE: usize = 64;
        /// Teammates that are this many times fewer than a pile cannot clear it.
        const SCARCE: usize = 8;
        if self.entries.len() < PILE {
            return;
        }
        let mut counts = vec![0; self.queue.max_party + 1];
        self.entries.iter().for_each(|entry| counts[entry.size().min(self.queue.max_party)] += 1);
        let is_stranded = |(size, &count): (usize, &usize)| {
            count >= PILE
                && !self.queue.teams.iter().any(|team| {
                    let plentiful =
                        (1..counts.len()).filter(|&other| counts[other] * SCARCE >= count);
                    team.size.checked_sub(size).is_some_and(|seats| adds_up_to(seats, plentiful))
                })
        };
        let stranded: Vec<_> = counts.iter().enumerate().map(is_stranded).collect();
        self.fresh.retain(|listing| stranded.get(usize::from(listing.size)) != Some(&true));
    }

    /// Puts each class together, which settles every entry's place.
    pub fn sort(&mut self) {
        if !self.queue.format.same.is_empty() {
            for entry in &mut self.entries {
                entry.class = vetoes::class(&entry.listing.ticket, &self.queue.format);
            }
            self.entries.sort_by_cached_key(|entry| entry.class);
        }
    }

    /// Makes every entry free. A round that will search for nothing need not.
    pub fn open(&mut self) {
        let len = self.entries.len();
        self.free = Lane::new(len);
        for (at, entry) in self.entries.iter().enumerate() {
            self.free.insert(at);
            let known = self.lanes.iter().position(|lane| lane.0 == entry.size());
            let lane = known.unwrap_or_else(|| {
                self.lanes.push((entry.size(), Lane::new(len)));
                self.lanes.len() - 1
            });
            self.lanes[lane].1.insert(at);
        }
        self.sieve = self.picky.then(|| Sieve::new(&self.entries, &self.queue.format)).flatten();
        if !self.queue.format.roles.is_empty() {
            for entry in &mut self.entries {
                entry.choices = self.choices.len() as u32;
                let choices = |member| entry.listing.ticket.choices(member, self.queue);
                self.choices.extend((0..entry.size()).map(choices));
            }
        }
    }

    /// The roles that each member of an entry takes, in a queue that has roles.
    pub fn choices(&self, at: usize) -> &[Choices] {
        &self.choices[self.entries[at].choices as usize..][..self.entries[at].size()]
    }

    /// How far an entry is from a rating in a class. Infinite if it is in another, or there is none.
    pub fn distance(&self, at: Option<usize>, (class, rating): (Label, f64)) -> f64 {
        let entry = at.and_then(|at| self.entries.get(at)).filter(|entry| entry.class == class);
        entry.map_or(f64::INFINITY, |entry| (entry.rating() - rating).abs())
    }

    /// Whether the round began with this many players in some span of `at`'s band around it.
    pub fn is_crowded(&self, at: usize, wanted: usize) -> bool {
        let (entries, band) = (&self.entries[..], self.entries[at].terms.band());
        let near = |other| self.distance(other, (entries[at].class, entries[at].rating())) <= band;
        let (mut low, mut high, mut players) = (at, at, entries[at].size());
        while players < wanted && near(low.checked_sub(1)) {
            low -= 1;
            players += entries[low].size();
        }
        while players < wanted && near(Some(high + 1)) {
            high += 1;
            players += entries[high].size();
            while entries[high].rating() - entries[low].rating() > band {
                players -= entries[low].size();
                low += 1;
            }
        }
        players >= wanted
    }

    /// Whether tickets may refuse each other for more than their ratings and sizes.
    pub fn is_refusing(&self) -> bool {
        self.picky || self.queue.latency_band.is_some() || !self.queue.format.roles.is_empty()
    }

    /// Starts to fetch the entries that a search around `at` is likely to shortlist.
    pub fn prefetch_near(&self, at: usize) {
        prefetch(&self.entries[at]);
        for (size, lane) in &self.lanes {
            let each_way = self.queue.seats() / size / 2 + 2;
            let below = successors(lane.below(at), |&at| lane.below(at)).take(each_way);
            let above = successors(lane.above(at), |&at| lane.above(at)).take(each_way);
            below.chain(above).for_each(|near| prefetch(&self.entries[near]));
        }
    }

    pub fn is_free(&self, at: usize) -> bool {
        self.free.contains(at)
    }

    pub fn take(&mut self, at: usize) {
        self.free.remove(at);
        self.lanes.iter_mut().for_each(|(_, lane)| lane.remove(at));
    }
}

/// Whether parties of these sizes, as many of each as are wanted, fill exactly so many seats.
fn adds_up_to(seats: usize, sizes: impl Iterator<Item = usize>) -> bool {
    let mut reachable = vec![false; seats + 1];
    reachable[0] = true;
    for size in sizes {
        (size..=seats).for_each(|filled| reachable[filled] |= reachable[filled - size]);
    }
    reachable[seats]
}
