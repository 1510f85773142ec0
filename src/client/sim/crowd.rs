//! Makes realistic tickets. A ticket follows from its number, so none has to be kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::ensure;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use uuid::Uuid;

use crate::model::{Queue, Rules, limits};
use crate::wire::{Attribute, Player, Ticket};

const MEAN_RATING: f64 = 1500.0;
const RATING_DEVIATION: f64 = 350.0;
/// How far friends' ratings lie from their party's centre.
const FRIEND_DEVIATION: f64 = 40.0;
/// Tickets in a thousand with one to five players, as in public 5v5 games.
const PARTY_MIX: [u32; 5] = [756, 139, 55, 22, 27];
/// Added to the widest band between parked tickets: 12 of the deviations between friends.
const PARKING_MARGIN: f64 = 480.0;
/// Parking places on each side of zero that are left to the arrivals.
const CLEAR: usize = 20;
/// No player is further than this from their nearest data centre, in milliseconds.
const NEAREST_MS: f32 = 35.0;
/// The shares of players who will take any role, and of the rest who name a second.
const ANY_ROLE: f64 = 0.1;
const SECOND_ROLE: f64 = 0.5;

pub(super) struct Crowd {
    rules: Arc<Rules>,
    queue: Arc<Queue>,
    /// Half of every id, so that runs against one node never collide.
    seed: u64,
    party_sizes: WeightedIndex<u32>,
    /// The role of each seat in a team, if the queue has roles.
    seats: Vec<String>,
    /// Tickets below this number are rated too far apart to match.
    parked: usize,
    parking_gap: f64,
}

/// What an id names. It is part of the id.
#[derive(Clone, Copy)]
enum Kind {
    Ticket,
    Member,
    Regular,
}

impl Crowd {
    pub fn new(rules: Arc<Rules>, queue: usize, parked: usize, seed: u64) -> anyhow::Result<Self> {
        let queue = rules.queues[queue].clone();
        let bonus = queue.party_rating.bonus_per_member * queue.max_party as f64;
        let parking_gap = queue.rating_band.max() + bonus + PARKING_MARGIN;
        let room = 2 * places_a_side(parking_gap);
        ensure!(
            parked <= room,
            "the rating band of queue {:?} leaves room to park {room} tickets, not {parked}",
            queue.name
        );
        let party_sizes = WeightedIndex::new(PARTY_MIX.into_iter().take(queue.max_party))?;
        let roles = queue.format.roles.iter();
        let seats =
            roles.flat_map(|role| std::iter::repeat_n(role.name.clone(), role.seats)).collect();
        Ok(Self { rules, queue, seed, party_sizes, seats, parked, parking_gap })
    }

    /// A party of players who are on no other ticket.
    pub fn party(&self, number: usize, region: usize) -> Ticket {
        let mut rng = self.rng(Kind::Ticket, number);
        let size = rng.sample(&self.party_sizes) + 1;
        let centre = if number < self.parked {
            let side = places_a_side(self.parking_gap);
            let sign = if number < side { 1.0 } else { -1.0 };
            sign * (limits::RATING - self.parking_gap * (number % side + 1) as f64)
        } else {
            normal(&mut rng, MEAN_RATING, RATING_DEVIATION)
        };
        let deviation = if size > 1 { FRIEND_DEVIATION } else { 0.0 };
        let town = rng.random();
        let member = |seat| Player {
            id: self.member_id(number, seat),
            rating: Some(normal(&mut rng, centre, deviation).round()),
            latency: self.latency(region, town, &mut rng),
            ..Player::default()
        };
        let players = (0..size).map(member).collect();
        self.ticket(number, region, players, &mut rng)
    }

    /// The ids of the players of [`Self::party`].
    pub fn members(&self, number: usize) -> impl Iterator<Item = String> {
        let size = self.rng(Kind::Ticket, number).sample(&self.party_sizes) + 1;
        (0..size).map(move |seat| self.member_id(number, seat))
    }

    /// The id and rating of a player who has a connection, and plays again and again.
    pub fn regular(&self, regular: usize) -> (String, f64) {
        let rating = normal(&mut self.rng(Kind::Regular, regular), MEAN_RATING, RATING_DEVIATION);
        (self.id(Kind::Regular, regular), rating.round())
    }

    /// A regular's ticket. Their rating is in their token.
    pub fn solo(&self, number: usize, region: usize, regular: usize) -> Ticket {
        let town = self.rng(Kind::Member, regular).random();
        let mut rng = self.rng(Kind::Ticket, number);
        let latency = self.latency(region, town, &mut rng);
        let player = Player { id: self.id(Kind::Regular, regular), latency, ..Player::default() };
        self.ticket(number, region, vec![player], &mut rng)
    }

    pub fn ticket_id(&self, number: usize) -> String {
        self.id(Kind::Ticket, number)
    }

    /// The number of a ticket, if it is one of this crowd's.
    pub fn number_of(&self, ticket: &str) -> Option<usize> {
        let (seed, number) = Uuid::try_parse(ticket).ok()?.as_u64_pair();
        (seed == self.seed).then_some(number as usize)
    }

    fn ticket(
        &self,
        number: usize,
        region: usize,
        mut players: Vec<Player>,
        rng: &mut SmallRng,
    ) -> Ticket {
        self.choose_roles(&mut players, rng);
        for attribute in &self.queue.format.overlap {
            let any = || (attribute.name.clone(), Attribute { values: vec!["any".to_owned()] });
            players.iter_mut().for_each(|player| player.attributes.extend([any()]));
        }
        let region = &self.rules.regions[region];
        // Latencies lead to the region, where it has data centres.
        let named = region.sites.is_empty() && self.rules.regions.len() > 1;
        Ticket {
            id: self.ticket_id(number),
            queues: vec![self.queue.name.clone()],
            region: named.then(|| region.name.clone()),
            players,
        }
    }

    /// Friends favour different seats, so that a team can hold them.
    fn choose_roles(&self, players: &mut [Player], rng: &mut SmallRng) {
        let mut seats: Vec<_> = self.seats.iter().collect();
        seats.shuffle(rng);
        for (player, favourite) in players.iter_mut().zip(seats) {
            if !rng.random_bool(ANY_ROLE) {
                let second = self.seats.choose(rng).filter(|&role| role != favourite);
                let second = second.filter(|_| rng.random_bool(SECOND_ROLE));
                player.roles.extend([favourite].into_iter().chain(second).cloned());
            }
        }
    }

    /// A party shares its `town`, which fixes the distances. Each member adds their own last mile.
    fn latency(&self, region: usize, town: u64, rng: &mut SmallRng) -> BTreeMap<String, f32> {
        let mut town = SmallRng::seed_from_u64(town);
        let sites = self.rules.regions[region].sites;
        let nearest = sites.iter().nth(town.random_range(0..sites.iter().count().max(1)));
        let last_mile = rng.random_range(2.0..10.0);
        let ceiling = self.queue.latency_band.map_or(NEAREST_MS, |band| band.max as f32);
        let scale = (ceiling / NEAREST_MS).min(1.0);
        let mut latency = BTreeMap::new();
        for (site, datacenter) in self.rules.datacenters.iter().enumerate() {
            let distance: f32 = town.random_range(match site {
                _ if Some(site) == nearest => 3.0..25.0,
                _ if datacenter.region == region => 15.0..55.0,
                _ => 80.0..200.0,
            });
            latency.insert(datacenter.name.clone(), ((distance + last_mile) * scale).floor());
        }
        latency
    }

    fn member_id(&self, number: usize, seat: usize) -> String {
        self.id(Kind::Member, number * PARTY_MIX.len() + seat)
    }

    fn id(&self, kind: Kind, number: usize) -> String {
        let id = Uuid::from_u64_pair(self.seed, serial(kind, number));
        id.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
    }

    fn rng(&self, kind: Kind, number: usize) -> SmallRng {
        SmallRng::seed_from_u64(self.seed ^ serial(kind, number))
    }
}

fn places_a_side(gap: f64) -> usize {
    ((limits::RATING / gap) as usize).saturating_sub(CLEAR)
}

fn serial(kind: Kind, number: usize) -> u64 {
    (kind as u64) << 48 | number as u64
}

fn normal(rng: &mut SmallRng, mean: f64, deviation: f64) -> f64 {
    mean + deviation * rng.sample::<f64, _>(StandardNormal)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::model::{Placement, check_ticket};

    fn crowd(parked: usize) -> anyhow::Result<Crowd> {
        let config = Config::parse(
            "region.eu.datacenters = ['frankfurt', 'london']
             region.us.datacenters = ['dallas']
             queue.q = { teams = 2, team_size = 5, max_party = 3, overlap = ['maps'], latency_band = { start = 10, per_second = 1, max = 20 } }",
        )?;
        Crowd::new(config.rules, 0, parked, 7)
    }

    #[test]
    fn every_ticket_is_admitted_in_the_region_it_was_made_for() {
        let crowd = crowd(500).unwrap();
        for number in 0..1000 {
            let ticket = crowd.party(number, number % 2);
            check_ticket(&ticket).unwrap();
            let placement = Placement::of(&ticket, &crowd.rules).unwrap();
            assert_eq!(usize::from(placement.region), number % 2);
            assert_eq!((ticket.id.len(), crowd.number_of(&ticket.id)), (36, Some(number)));
            assert!(ticket.players.iter().all(|player| player.latency.len() == 3));
        }
    }

    #[test]
    fn players_name_roles_that_their_party_can_fill() {
        let rules = "queue.q = { teams = 2, team_size = 5, roles = { tank = 1, damage = 4 } }";
        let crowd = Crowd::new(Config::parse(rules).unwrap().rules, 0, 0, 7).unwrap();
        let mut by_count = [0; 3];
        for ticket in (0..1000).map(|number| crowd.party(number, 0)) {
            Placement::of(&ticket, &crowd.rules).unwrap();
            ticket.players.iter().for_each(|player| by_count[player.roles.len()] += 1);
        }
        assert!(by_count.iter().all(|&players| players > 50), "{by_count:?}");
    }

    #[test]
    fn ratings_and_parties_follow_the_stated_mix() {
        let crowd = crowd(0).unwrap();
        let tickets: Vec<_> = (0..10_000).map(|number| crowd.party(number, 0)).collect();
        let share = |test: fn(&Ticket) -> bool| {
            tickets.iter().filter(|ticket| test(ticket)).count() as f64 / 10_000.0
        };
        assert!((share(|ticket| ticket.players.len() == 1) - 756.0 / 950.0).abs() < 0.02);
        assert!((share(|ticket| ticket.players[0].rating() < 1500.0) - 0.5).abs() < 0.02);
        assert!((share(|ticket| ticket.players[0].rating() < 1850.0) - 0.841).abs() < 0.02);
    }

    #[test]
    fn parked_tickets_are_out_of_each_others_reach() {
        let crowd = crowd(2_000_000).unwrap();
        let rating = |number| crowd.party(number, 0).players[0].rating();
        let widest = crowd.queue.rating_band.max();
        let side = places_a_side(crowd.parking_gap);
        let mut numbers = (0..1000).chain(side - 500..side + 500);
        assert!(numbers.all(|number| (rating(number) - rating(number + 1)).abs() > widest));
        assert!(rating(side - 1) > 10.0 * MEAN_RATING);
        assert!(self::crowd(100_000_000).is_err());
    }
}
