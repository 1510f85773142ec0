//! The matcher's tests, and the queue that they all stand in.

mod adaptive;
mod backfill;
mod bands;
mod brute_force;
mod company;
mod fallbacks;
mod index;
mod latency;
mod roles;
mod teams;

use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::*;
use crate::config::Config;
use crate::model::{Key, Placement, Rules, ShardId, Ticket, check_ticket};
use crate::wire;

const DUEL: &str = "teams = 2\nteam_size = 1";
const FIVES: &str = "teams = 2\nteam_size = 5";
const ADAPTIVE: &str = "rating_band = { wait_price = 2, max = 400 }";
const LINEAR: &str = "rating_band = { start = 50, per_second = 10, max = 400 }";

/// One queue, with its index and its matcher.
struct Lobby {
    rules: Arc<Rules>,
    index: Index,
    matcher: Matcher,
    sites: Sites,
    vacancies: Vec<Arc<Vacancy>>,
}

impl Lobby {
    /// A queue with these settings, in a region with the data centres `eu`, `us` and `asia`.
    fn new(settings: &[&str]) -> Self {
        let region = "[region.world]\ndatacenters = ['eu', 'us', 'asia']";
        Self::of(&format!("{region}\n[queue.q]\n{}", settings.join("\n")))
    }

    fn of(config: &str) -> Self {
        let rules = Config::parse(config).unwrap().rules;
        let sites = rules.regions[0].sites;
        Self {
            rules,
            index: Index::default(),
            matcher: Matcher::default(),
            sites,
            vacancies: Vec::new(),
        }
    }

    fn queue(&self) -> &Arc<Queue> {
        &self.rules.queues[0]
    }

    /// A ticket whose players are named after it: `a`, `a1`, `a2` and so on.
    fn request(&self, id: &str, players: &[Value]) -> wire::Ticket {
        let mut players = players.to_vec();
        for (place, player) in players.iter_mut().enumerate() {
            player["id"] = if place == 0 { json!(id) } else { json!(format!("{id}{place}")) };
        }
        let request = json!({ "id": id, "queues": [self.queue().name], "players": players });
        serde_json::from_value(request).unwrap()
    }

    fn join_with(&mut self, id: &str, at: f64, players: &[Value]) -> Listing {
        let request = self.request(id, players);
        check_ticket(&request).and_then(|()| Placement::of(&request, &self.rules)).unwrap();
        let joined = Time::from_seconds(at);
        let ticket = Ticket::new(&request, Key::of(id), joined, (ShardId(0), 0), &self.rules);
        let listing = Listing::new(Arc::new(ticket), self.queue());
        self.index.insert(listing.clone());
        listing
    }

    fn join(&mut self, id: &str, at: f64, ratings: &[f64]) -> Listing {
        let players: Vec<_> = ratings.iter().map(|rating| json!({ "rating": rating })).collect();
        self.join_with(id, at, &players)
    }

    fn validate(&self, proposal: &Proposal, at: f64) -> Result<Option<usize>, Violation> {
        validate(proposal, self.queue(), self.sites, Time::from_seconds(at))
    }

    /// Runs a round and commits its proposals, each of which must be valid.
    fn round(&mut self, at: f64) -> Vec<Proposal> {
        let proposals = self.matcher.round(&Snapshot {
            now: Time::from_seconds(at),
            queue: self.queue().clone(),
            sites: self.sites,
            buckets: self.index.snapshot(),
            vacancies: self.vacancies.clone(),
        });
        for proposal in &proposals {
            self.validate(proposal, at).unwrap();
            for Pick { listing, .. } in &proposal.picks {
                assert!(self.index.contains(listing), "{} is picked twice", listing.ticket.id());
                self.index.remove(listing);
            }
        }
        proposals
    }

    /// A round's matches, each written like `a d v b c`, with tickets and teams in name order.
    fn play(&mut self, at: f64) -> Vec<String> {
        self.round(at).iter().map(|proposal| self.describe(proposal)).collect()
    }

    fn describe(&self, proposal: &Proposal) -> String {
        let mut teams = vec![Vec::new(); self.queue().teams.len()];
        for pick in &proposal.picks {
            teams[usize::from(pick.team)].push(pick.listing.ticket.id());
        }
        teams.iter_mut().for_each(|team| team.sort_unstable());
        teams.sort();
        teams.iter().map(|team| team.join(" ")).collect::<Vec<_>>().join(" v ")
    }
}

fn propose(teams: &[&[&Listing]]) -> Proposal {
    let picks = teams.iter().zip(0..).flat_map(|(listings, team)| {
        listings.iter().map(move |&listing| Pick {
            listing: listing.clone(),
            team,
            roles: Roles::new(),
        })
    });
    Proposal { picks: picks.collect(), kind: Kind::Players }
}

/// The strongest team's mean rating less the weakest's.
fn team_gap(proposal: &Proposal) -> f64 {
    let mut teams = std::collections::BTreeMap::<u8, (f64, f64)>::new();
    for Pick { listing, team, .. } in &proposal.picks {
        let (sum, players) = teams.entry(*team).or_default();
        *sum += listing.rating * f64::from(listing.size);
        *players += f64::from(listing.size);
    }
    let means = || teams.values().map(|(sum, players)| sum / players);
    means().fold(f64::MIN, f64::max) - means().fold(f64::MAX, f64::min)
}

/// Runs a property once for each seed, which a failure's output ends with.
fn for_seeds(count: u64, property: impl Fn(&mut StdRng)) {
    for seed in 0..count {
        println!("seed {seed}");
        property(&mut StdRng::seed_from_u64(seed));
    }
}
