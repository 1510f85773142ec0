//! One round: who gets to start a search, and in what order.
//!
//! 1. Running matches that ask for players.
//! 2. Under a band, every ticket, longest waiter first. Under the adaptive policy, each ticket is
//!    tried as the lowest of a match, and the matches that save most are made first.
//! 3. Tickets that have waited long enough for bots or a smaller match, longest waiter first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::black_box;
use std::sync::Arc;

use smallvec::SmallVec;

use super::backfill::Vacancy;
use super::balance::HAND;
use super::pool::Pool;
use super::search::{Aim, Found, Quest, Start};
use super::{Kind, Matcher, Pick, Proposal, Snapshot, huddle, vetoes};
use crate::model::{Band, Label, Scale, Time};

/// News this many places beyond a seed's nearest neighbours can still change what it finds.
const NEAR: usize = 2;

struct Round<'a> {
    matcher: &'a mut Matcher,
    snapshot: &'a Snapshot,
    pool: Pool<'a>,
    full: Scale,
    wait_price: Option<f64>,
    /// Each with the time at which its longest waiter joined.
    proposals: Vec<(Time, Proposal)>,
}

pub fn play(matcher: &mut Matcher, snapshot: &Snapshot) -> Vec<Proposal> {
    let Some(mut round) = Round::new(matcher, snapshot) else { return Vec::new() };
    let (seats, format) = (snapshot.queue.seats(), &snapshot.queue.format);
    let seeds = match round.wait_price {
        Some(_) => round.promising(seats),
        None => round.oldest_first(|at| round.pool.is_crowded(at, seats)),
    };
    let fallback = format.smaller.iter().map(|step| step.after).chain(format.bots_after).min();
    let overdue = fallback.map_or_else(Vec::new, |after| {
        round.oldest_first(|at| round.pool.entries[at].listing.joined + after <= snapshot.now)
    });
    if !seeds.is_empty() || !overdue.is_empty() || !snapshot.vacancies.is_empty() {
        round.open();
        snapshot.vacancies.iter().for_each(|vacancy| round.backfill(vacancy));
        match round.wait_price {
            Some(wait_price) => round.save_most(&seeds, wait_price),
            None => round.serve_in_turn(&seeds),
        }
        overdue.iter().for_each(|&seed| round.fall_back(seed));
    }
    round.matcher.news.note(&round.pool);
    round.proposals.sort_by_key(|(joined, _)| *joined);
    round.proposals.into_iter().map(|(_, proposal)| proposal).collect()
}

impl<'a> Round<'a> {
    /// `None` if nothing has happened that could make a match.
    fn new(matcher: &'a mut Matcher, snapshot: &'a Snapshot) -> Option<Self> {
        let (queue, outlook) = (&snapshot.queue, &mut matcher.outlook);
        let (wait_price, fresh_from) = match queue.rating_band {
            Band::Adaptive { wait_price, .. } => {
                (Some(wait_price), Time(outlook.arrivals.seen_until.map_or(0, |last| last.0 + 1)))
            }
            Band::Linear { .. } | Band::Stepped(_) => {
                // Should the adaptive policy take a turn, this time must not count as a lull.
                outlook.arrivals.seen_until = Some(snapshot.now);
                (None, Time(u64::MAX))
            }
        };
        let mut pool = Pool::new(snapshot, fresh_from);
        if let Some(wait_price) = wait_price {
            pool.discount_stranded();
            let elapsed = outlook.arrivals.observe(&pool.fresh, snapshot.now, wait_price);
            let falls_back = !queue.format.smaller.is_empty() || queue.format.bots_after.is_some();
            if !matcher.news.mark(&mut pool, snapshot.now)
                && !falls_back
                && snapshot.vacancies.is_empty()
            {
                return None;
            }
            outlook.appraise(&mut pool, wait_price, elapsed);
        }
        pool.sort();
        let full = Scale::full(&queue.teams);
        Some(Self { matcher, snapshot, pool, full, wait_price, proposals: Vec::new() })
    }

    /// The part of the set-up that only a search needs.
    fn open(&mut self) {
        self.pool.open();
        self.matcher.search.start_round(&self.pool);
        if let Some(period) = self.pool.queue.format.avoid_rematch {
            for entry in &mut self.pool.entries {
                let (ticket, now) = (&entry.listing.ticket, self.snapshot.now);
                entry.last_match = self.matcher.recent.last_match(ticket, period, now);
            }
        }
    }

    fn oldest_first(&self, wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let places = (0..self.pool.entries.len()).filter(|&at| wanted(at));
        let mut aged: Vec<_> =
            places.map(|at| (self.pool.entries[at].listing.joined, at)).collect();
        aged.sort_unstable();
        aged.into_iter().map(|(_, at)| at).collect()
    }

    /// The urgent tickets, and those whose next neighbours up are worth more than their spread.
    fn promising(&self, seats: usize) -> Vec<usize> {
        let entries = &self.pool.entries[..];
        let headroom = if huddle::applies_to(self.pool.queue) { huddle::HEADROOM } else { 1.0 };
        let mut news = (0..entries.len()).filter(|&at| entries[at].is_news).peekable();
        let (mut seeds, mut end, mut players, mut worth) = (Vec::new(), 0, 0, 0.0);
        for (at, lowest) in entries.iter().enumerate() {
            while players < seats {
                let Some(next) = entries.get(end) else {
                    seeds.extend((at..end).filter(|&at| entries[at].urgent));
                    return seeds;
                };
                (players, worth) = (players + next.size(), worth + next.worth * next.size() as f64);
                end += 1;
            }
            let spread = self.pool.distance(Some(end - 1), (lowest.class, lowest.rating()));
            while news.next_if(|&next| next + NEAR < at).is_some() {}
            let stirred = news.peek().is_some_and(|&next| next < end + NEAR);
            let close = spread / 2.0 * players as f64 <= headroom * worth;
            if stirred && !lowest.resting && (lowest.urgent || close) {
                seeds.push(at);
            }
            players -= lowest.size();
            worth -= lowest.worth * lowest.size() as f64;
        }
        seeds
    }

    fn save_most(&mut self, seeds: &[usize], wait_price: f64) {
        let seats = self.pool.queue.seats();
        let (mut offers, mut best_first) = (Vec::new(), BinaryHeap::new());
        let mut seeds = seeds.iter().copied();
        let mut skip = 0;
        loop {
            let seed = match (seeds.nth(std::mem::take(&mut skip)), best_first.peek()) {
                (Some(seed), _) => seed,
                (None, None) => return,
                (None, Some(&(_, Reverse(offer)))) => {
                    best_first.pop();
                    let found: Found = std::mem::take(&mut offers[offer]);
                    if found.seats.iter().all(|seat| self.pool.is_free(seat.at)) {
                        self.matcher.search.found = found;
                        self.propose(Kind::Players);
                        continue;
                    }
                    found.seats[0].at
                }
            };
            let choosy = seats <= HAND && self.matcher.search.has_reserve();
            if !self.gather(seed, self.full, Aim::Saving { wait_price, choosy }) {
                // In a large match, the next few seeds would gather nearly the same players.
                let hurry = if self.matcher.search.has_reserve() { 1 } else { 6 };
                skip = if self.pool.is_free(seed) { hurry * (seats / (HAND + 1)) } else { 0 };
            } else if choosy && !self.matcher.search.found.bargain {
                // Positive floats are in the order of their bits.
                let found = self.matcher.search.found.clone();
                best_first.push((found.saving.to_bits(), Reverse(offers.len())));
                offers.push(found);
            } else {
                self.propose(Kind::Players);
            }
        }
    }

    fn serve_in_turn(&mut self, seeds: &[usize]) {
        for (turn, &seed) in seeds.iter().enumerate() {
            if self.pool.is_free(seed) {
                // Seeds in order of age are all over the pool.
                let next = seeds[turn + 1..].iter().find(|&&next| self.pool.is_free(next));
                next.into_iter().for_each(|&next| self.pool.prefetch_near(next));
                self.make(seed, self.full, Aim::Full);
            }
        }
    }

    fn backfill(&mut self, vacancy: &Arc<Vacancy>) {
        let (queue, now) = (self.pool.queue, self.snapshot.now);
        let terms = vacancy.terms(queue, now);
        // An empty seat keeps the whole match waiting, so its price is paid that many times over.
        let seconds = (now + queue.tick).seconds_since(vacancy.since) * queue.seats() as f64;
        let worth =
            self.wait_price.map_or(f64::MAX, |price| terms.spread() / 2.0 + price * seconds);
        let quest = Quest {
            start: Start::Running(vacancy, vetoes::class(&vacancy.tickets[0], &queue.format)),
            terms,
            reach: terms.band().min(worth),
            scale: Scale { teams: vacancy.loads.len(), ..self.full },
            aim: Aim::Partial,
        };
        if self.matcher.search.gather(&quest, &self.pool) {
            self.propose(Kind::Backfill(Arc::clone(vacancy)));
        }
    }

    /// Makes the largest match that the seed's wait allows.
    fn fall_back(&mut self, seed: usize) {
        let (queue, full) = (self.pool.queue, self.full);
        let waited = self.snapshot.now - self.pool.entries[seed].listing.joined;
        if queue.format.allows_bots(waited) {
            _ = self.make(seed, full, Aim::Full) || self.make(seed, full, Aim::Partial);
        } else if let Some(least) =
            queue.format.smallest(waited).filter(|_| self.pool.is_free(seed))
        {
            let seats = |scale: Scale| scale.sizes(&queue.teams).sum::<usize>();
            if !self.pool.is_crowded(seed, seats(least)) {
                return;
            }
            let scales = (least.teams..=full.teams).flat_map(|teams| {
                (least.team_size..=full.team_size).map(move |team_size| Scale { teams, team_size })
            });
            let mut scales: Vec<_> = scales.collect();
            scales.sort_by_cached_key(|&scale| Reverse(seats(scale)));
            let first = scales.partition_point(|&scale| !self.pool.is_crowded(seed, seats(scale)));
            scales[first..].iter().any(|&scale| self.make(seed, scale, Aim::Full));
        }
    }

    fn make(&mut self, seed: usize, scale: Scale, aim: Aim) -> bool {
        let found = self.gather(seed, scale, aim);
        if found {
            self.propose(if aim == Aim::Partial { Kind::WithBots } else { Kind::Players });
        }
        found
    }

    fn gather(&mut self, seed: usize, scale: Scale, aim: Aim) -> bool {
        if !self.pool.is_free(seed) {
            return false;
        }
        let entry = &self.pool.entries[seed];
        let terms = entry.terms.at(self.snapshot.sites, self.pool.queue);
        let reach = match aim {
            // Half of the spread is a part of the cost, so a wider one can save nothing.
            Aim::Saving { .. } => {
                let next = self.pool.entries[seed..].iter().take(2 * self.pool.queue.seats());
                terms.band().min(
                    2.0 * aim.headroom(entry, &self.pool)
                        * next.map(|other| other.worth).fold(0.0, f64::max),
                )
            }
            Aim::Full | Aim::Partial => terms.band(),
        };
        let quest = Quest { start: Start::Seed(seed), terms, reach, scale, aim };
        self.matcher.search.gather(&quest, &self.pool)
    }

    /// Proposes the match that the search found last.
    fn propose(&mut self, kind: Kind) {
        let Matcher { outlook, recent, search, .. } = &mut *self.matcher;
        let (queue, now) = (self.pool.queue, self.snapshot.now);
        // A large pool's tickets are out of the cache, and reading them all first overlaps the misses.
        for seat in &search.found.seats {
            black_box(Arc::strong_count(&self.pool.entries[seat.at].listing.ticket));
        }
        let picks = search.found.seats.drain(..).map(|seat| {
            self.pool.take(seat.at);
            if let Some(wait_price) = self.wait_price.filter(|_| search.found.saving > 0.0) {
                outlook.learn(&self.pool.entries[seat.at], queue, wait_price);
            }
            let listing = self.pool.entries[seat.at].listing.clone();
            Pick { listing, team: seat.team as u8, roles: seat.roles }
        });
        let mut proposal = Proposal { picks: picks.collect(), kind };
        let mut joined = Time::default();
        if !matches!(proposal.kind, Kind::Backfill(_)) {
            joined = proposal.picks.iter().map(|pick| pick.listing.joined).fold(now, Time::min);
            shuffle_sides(&mut proposal, self.snapshot);
            if queue.format.avoid_rematch.is_some() {
                recent.record(&proposal.picks, now);
            }
        }
        self.proposals.push((joined, proposal));
    }
}

/// Swaps teams of one size by lot, so that no side is the stronger or the older more often.
fn shuffle_sides(proposal: &mut Proposal, snapshot: &Snapshot) {
    let lot = Label(proposal.picks[0].listing.ticket.key.fingerprint()).then(Label(snapshot.now.0));
    let size = |team: u8| snapshot.queue.teams[usize::from(team)].size;
    let mut from: SmallVec<[u8; 16]> = (0..proposal.teams(&snapshot.queue) as u8).collect();
    from.sort_by_key(|&team| size(team));
    let (mut to, mut side) = (from.clone(), from.clone());
    to.sort_by_key(|&team| (size(team), lot.then(Label(team.into()))));
    from.iter().zip(to).for_each(|(&from, to)| side[usize::from(from)] = to);
    proposal.picks.iter_mut().for_each(|pick| pick.team = side[usize::from(pick.team)]);
}
