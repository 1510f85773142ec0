//! Seeded tickets for the benchmarks of the index and the round.

use std::sync::Arc;

use muster::matcher::Listing;
use muster::model::{Key, Rules, ShardId, Ticket, Time};
use muster::wire;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Normal;

/// Shares of tickets by party size, typical of a 5v5 game.
const PARTY_MIX: [f64; 5] = [76.0, 14.0, 5.0, 2.0, 3.0];

/// How long the tickets took to arrive. After a stall this long, every format wants to match them.
pub const SECONDS: f64 = 60.0;

/// A ticket's party size and rating, given its number.
pub type Draw = fn(&mut StdRng, usize) -> (usize, f64);

pub fn typical(rng: &mut StdRng, _: usize) -> (usize, f64) {
    let size = 1 + rng.sample(WeightedIndex::new(PARTY_MIX).unwrap());
    (size, rng.sample(Normal::new(1500.0, 350.0).unwrap()))
}

/// Tickets in the first queue, which joined at an even rate.
pub fn listings(rules: &Rules, count: usize, draw: Draw) -> Vec<Listing> {
    let (queue, mut rng) = (&rules.queues[0], StdRng::seed_from_u64(1));
    let listing = |number| {
        let (size, rating) = draw(&mut rng, number);
        let mut player = wire::Player { rating: Some(rating), ..Default::default() };
        add_wishes(&mut player, rules, &mut rng);
        let player = |member| wire::Player { id: format!("p{number}-{member}"), ..player.clone() };
        let mut players: Vec<_> = (0..size.min(queue.max_party)).map(player).collect();
        players[1..].iter_mut().for_each(|friend| friend.roles.clear());
        let request = wire::Ticket { id: format!("t{number}"), players, ..Default::default() };
        let joined = Time::from_seconds(SECONDS * number as f64 / count as f64);
        let ticket = Ticket::new(&request, Key::of(&request.id), joined, (ShardId(0), 0), rules);
        Listing::new(Arc::new(ticket), queue)
    };
    (0..count).map(listing).collect()
}

/// Gives a player whatever the first queue's format looks at.
fn add_wishes(player: &mut wire::Player, rules: &Rules, rng: &mut StdRng) {
    let format = &rules.queues[0].format;
    player.roles = format.roles.sample(rng, 2).map(|quota| quota.name.clone()).collect();
    for datacenter in &rules.datacenters {
        player.latency.insert(datacenter.name.clone(), rng.random_range(10.0..70.0));
    }
    for attribute in format.same.iter().chain(&format.overlap) {
        let values = ["a", "b", "c"].sample(rng, 2).map(|&value| value.into()).collect();
        player.attributes.insert(attribute.name.clone(), wire::Attribute { values });
    }
    if !player.attributes.is_empty() {
        player.platform = ["pc", "console"].choose(rng).map(|&platform| platform.into());
        player.crossplay = Some(rng.random_bool(0.85));
        player.blocks = (0..10).map(|_| format!("p{}-0", rng.random_range(0..200_000))).collect();
    }
}
