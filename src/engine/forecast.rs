//! Estimates a ticket's wait from the recent waits of tickets like it.
//!
//! Nothing here knows how matches are made, so it holds under every policy and format:
//!
//! 1. Each kind of ticket keeps a bounded sample of its waits, however they ended.
//! 2. Now and then the sample is cut into brackets of rating, narrowest at the two ends, where
//!    waits change fastest. Each bracket gets a [`Survival`] curve.
//! 3. An estimate is read from the ticket's bracket, given the time that it has already waited.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::matcher::Listing;
use crate::model::{Queue, Survival, Time};

/// Waits that ended this recently are all relevant. It spans many rounds, and little of a day.
const RECENT: Duration = Duration::from_secs(120);
/// A quiet queue reaches back until it has this many waits...
const WANTED: usize = 512;
/// ...but no further than this.
const STALE: Duration = Duration::from_secs(3600);
/// A busy queue keeps at most this many waits of a kind, chosen by their tickets' digests.
const CAPACITY: usize = 4096;
/// The fewest waits in a bracket, unless there is only one. The tails of [`WANTED`] then get
/// three brackets to a tenth.
const BRACKET: usize = 16;
/// A kind with fewer waits has too few brackets, and borrows those of the commonest kind.
const SELF_SUFFICIENT: usize = 6 * BRACKET;
/// An estimate needs this many tickets that waited at least as long, and then matched.
const EVIDENCE: usize = 5;
/// A join is answered within this many seconds, once it is on disk.
const JUST_JOINED: f32 = 0.05;
/// Brackets are cut again once this part of the sample is new, or after [`RECUT_AFTER`].
const RECUT_PART: usize = 8;
const RECUT_AFTER: Duration = Duration::from_secs(60);

/// Whole waits in seconds, counted from the join. Either is None if it is not known, or if so
/// many such tickets never match.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub median: Option<f32>,
    pub p80: Option<f32>,
}

#[derive(Default)]
pub(super) struct Forecast {
    kinds: BTreeMap<Kind, History>,
    commonest: Kind,
}

/// What, besides its rating, makes a ticket easy or hard to seat.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    size: u8,
    /// The favourite role of a solo player who has one.
    role: Option<u8>,
}

#[derive(Default)]
struct History {
    /// Oldest first.
    waits: Vec<Wait>,
    /// One wait in two to the power of this is kept.
    thinning: u8,
    /// Waits kept since the brackets were cut.
    fresh: usize,
    cut: Time,
    /// In ascending order of rating.
    brackets: Vec<Bracket>,
}

#[derive(Clone, Copy)]
struct Wait {
    ended: Time,
    rating: f64,
    seconds: f32,
    matched: bool,
    /// The greatest thinning that keeps it.
    rarity: u8,
}

struct Bracket {
    lowest: f64,
    highest: f64,
    survival: Survival,
    /// Nearly every estimate is for a join, so this one is worked out in advance.
    on_joining: Estimate,
}

impl Kind {
    fn of(listing: &Listing, queue: &Queue) -> Self {
        let choices =
            (listing.size == 1 && listing.has_wishes).then(|| listing.ticket.choices(0, queue));
        let role =
            choices.filter(|choices| !choices.indifferent).and_then(|c| c.roles.first().copied());
        Self { size: listing.size, role }
    }
}

impl Forecast {
    /// Learns from a wait that has just ended.
    pub fn record(&mut self, listing: &Listing, queue: &Queue, matched: bool, now: Time) {
        let history = self.kinds.entry(Kind::of(listing, queue)).or_default();
        let rarity = listing.ticket.key.fingerprint().trailing_zeros() as u8;
        if rarity >= history.thinning {
            let seconds = now.seconds_since(listing.joined) as f32;
            history.waits.push(Wait {
                ended: now,
                rating: listing.rating,
                seconds,
                matched,
                rarity,
            });
            history.fresh += 1;
        }
        if history.fresh * RECUT_PART > history.waits.len() || now - history.cut > RECUT_AFTER {
            history.forget(now);
            history.cut_brackets(now);
            let weight = |history: &History| (history.waits.len() as u128) << history.thinning;
            let current = self.kinds.iter().filter(|(_, history)| history.is_current(now));
            let commonest = current.max_by_key(|(_, history)| weight(history));
            self.commonest = commonest.map_or(self.commonest, |(&kind, _)| kind);
        }
    }

    /// Tickets rated further from this one than the widest band are not like it.
    pub fn estimate(&self, listing: &Listing, queue: &Queue, now: Time) -> Estimate {
        let history = |kind| self.kinds.get(&kind).filter(|history| history.is_current(now));
        let own =
            history(Kind::of(listing, queue)).filter(|own| own.waits.len() >= SELF_SUFFICIENT);
        let waited = now.seconds_since(listing.joined) as f32;
        own.or_else(|| history(self.commonest))
            .and_then(|history| history.bracket_at(listing.rating, queue.rating_band.max()))
            .map_or_else(Estimate::default, |bracket| match waited {
                ..JUST_JOINED => bracket.on_joining,
                _ => Estimate::of(&bracket.survival, waited),
            })
    }
}

impl Estimate {
    fn of(survival: &Survival, waited: f32) -> Self {
        if survival.matches_from(waited) < EVIDENCE {
            return Self::default();
        }
        Self { median: survival.quantile(0.5, waited), p80: survival.quantile(0.8, waited) }
    }
}

impl History {
    fn is_current(&self, now: Time) -> bool {
        now - self.cut <= STALE
    }

    fn forget(&mut self, now: Time) {
        let older_than = |age| self.waits.partition_point(|wait| now - wait.ended > age);
        let (old, stale) = (older_than(RECENT), older_than(STALE));
        if self.waits.len() - old < CAPACITY / 4 {
            // Traffic has fallen. If it is still too much, thinning soon climbs back.
            self.thinning = 0;
        }
        self.waits.drain(..old.min(self.waits.len().saturating_sub(WANTED)).max(stale));
        while self.waits.len() > CAPACITY {
            self.thinning += 1;
            self.waits.retain(|wait| wait.rarity >= self.thinning);
        }
    }

    fn cut_brackets(&mut self, now: Time) {
        (self.fresh, self.cut) = (0, now);
        self.brackets.clear();
        let mut sorted = self.waits.clone();
        sorted.sort_unstable_by(|a, b| a.rating.total_cmp(&b.rating));
        let mut start = 0;
        while start < sorted.len() {
            // Brackets grow by half toward the middle, and shrink as fast after it.
            let left = sorted.len() - start;
            let least =
                if left < 2 * BRACKET { left } else { (start / 2).min(left / 3).max(BRACKET) };
            let highest = sorted[start + least - 1].rating;
            let size = sorted[start..].partition_point(|wait| wait.rating <= highest);
            let waits = &mut sorted[start..start + size];
            let lowest = waits[0].rating;
            waits.sort_unstable_by_key(|wait| (wait.seconds.to_bits(), !wait.matched));
            // The ticket that asks is one more, and may be the slowest. Leaving it out would make
            // a small bracket promise too much.
            let survival = Survival::of(size + 1, waits.iter().map(|w| (w.seconds, w.matched)));
            let on_joining = Estimate::of(&survival, 0.0);
            self.brackets.push(Bracket { lowest, highest, survival, on_joining });
            start += size;
        }
    }

    fn bracket_at(&self, rating: f64, reach: f64) -> Option<&Bracket> {
        let above = self.brackets.partition_point(|bracket| bracket.highest < rating);
        let distance = |bracket: &Bracket| (bracket.lowest - rating).max(rating - bracket.highest);
        let around = self.brackets[above.saturating_sub(1)..].iter().take(2);
        let nearest = around.min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        (distance(nearest) <= reach).then_some(nearest)
    }
}
