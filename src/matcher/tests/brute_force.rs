//! Compares the search with trying every way to seat a small pool.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::*;
use crate::model::Choices;

const NOW: f64 = 70.0;
const WIDENING: &str = "rating_band = { start = 100, per_second = 4, max = 400 }";
const SHAPES: [&str; 6] = [
    DUEL,
    FIVES,
    "teams = 2\nteam_size = 3",
    "teams = 3\nteam_size = 2",
    "teams = 1\nteam_size = 4",
    "teams = [{ name = 'monster', size = 1 }, { name = 'hunters', size = 4 }]",
];

/// Every valid match among `listings`.
fn every_match(lobby: &Lobby, listings: &[Listing]) -> Vec<Proposal> {
    fn seat(rest: &[Listing], room: &mut [usize], picks: &mut Vec<Pick>, all: &mut Vec<Proposal>) {
        if room.iter().all(|&seats| seats == 0) {
            return all.push(Proposal { picks: picks.clone(), kind: Kind::Players });
        }
        let Some((listing, rest)) = rest.split_first() else { return };
        seat(rest, room, picks, all);
        for team in 0..room.len() {
            let Some(left) = room[team].checked_sub(listing.size.into()) else { continue };
            let before = std::mem::replace(&mut room[team], left);
            picks.push(Pick { listing: listing.clone(), team: team as u8, roles: Roles::new() });
            seat(rest, room, picks, all);
            picks.pop();
            room[team] = before;
        }
    }
    let mut room: Vec<_> = lobby.queue().teams.iter().map(|team| team.size).collect();
    let mut all = Vec::new();
    seat(listings, &mut room, &mut Vec::new(), &mut all);
    all.retain(|proposal| lobby.validate(proposal, NOW).is_ok());
    all
}

/// Its tickets join from time zero until `latest`.
fn random_pool(rng: &mut StdRng, band: &str, latest: f64) -> (Lobby, Vec<Listing>) {
    let latency = ["", "latency_band = { start = 50, per_second = 1, max = 100 }"];
    let extra = ["", "", "same = ['build']", "overlap = ['maps']", "min_win_chance = 0.45"];
    let [shape, latency, extra] =
        [&SHAPES[..], &latency, &extra].map(|all| *all.choose(rng).unwrap());
    let mut lobby = Lobby::new(&[shape, band, latency, extra]);
    let listings = (0..rng.random_range(2..=8)).map(|number| {
        let size = rng.random_range(1..=lobby.queue().max_party).min(rng.random_range(1..=5));
        let [eu, us] = [(); 2].map(|()| rng.random_range(10..100));
        let rating = rng.random_range(1300..1700);
        let mut player = json!({ "rating": rating, "latency": { "eu": eu, "us": us } });
        let [build, one, other] = [(); 3].map(|()| ["x", "x", "y", "z"][rng.random_range(0..4)]);
        player["attributes"] = json!({ "build": build, "maps": [one, other] });
        player["platform"] = json!(["pc", "console"].choose(rng));
        player["crossplay"] = json!(rng.random_bool(0.9));
        player["blocks"] = json!([format!("t{}-", number + rng.random_range(1..30))]);
        lobby.join_with(&format!("t{number}-"), rng.random_range(0.0..latest), &vec![player; size])
    });
    let listings = listings.collect();
    (lobby, listings)
}

#[test]
fn a_round_leaves_no_match_unmade() {
    leaves_no_match_unmade(WIDENING, NOW);
}

#[test]
fn the_adaptive_policy_lets_nobody_time_out_who_could_play() {
    leaves_no_match_unmade("max_wait = '70s 200ms'", 0.25);
}

fn leaves_no_match_unmade(band: &str, latest: f64) {
    for_seeds(1500, |rng| {
        let (mut lobby, mut listings) = random_pool(rng, band, latest);
        lobby.round(NOW);
        listings.retain(|listing| lobby.index.contains(listing));
        let missed = every_match(&lobby, &listings);
        assert!(missed.is_empty(), "{:?} under {:?}", missed[0], lobby.queue());
    });
}

#[test]
fn two_teams_get_the_fairest_split() {
    for_seeds(1500, |rng| {
        let band = *[WIDENING, ADAPTIVE].choose(rng).unwrap();
        let (mut lobby, _) = random_pool(rng, band, NOW);
        for proposal in lobby.round(NOW).iter().filter(|_| lobby.queue().teams.len() == 2) {
            let listings: Vec<_> = proposal.picks.iter().map(|pick| pick.listing.clone()).collect();
            let gaps = every_match(&lobby, &listings).into_iter().map(|other| team_gap(&other));
            assert!(team_gap(proposal) <= gaps.fold(f64::MAX, f64::min) + 1e-3);
        }
    });
}

/// Whether every player can take a role that is left on their team.
fn can_cast(players: &[(u8, Choices)], taken: &mut Vec<(u8, u8)>) -> bool {
    let Some(((team, choices), rest)) = players.split_first() else { return true };
    choices.roles.iter().any(|&role| {
        let free = !taken.contains(&(*team, role));
        taken.push((*team, role));
        let cast = free && can_cast(rest, taken);
        taken.pop();
        cast
    })
}

#[test]
fn a_role_queue_leaves_no_match_unmade() {
    for_seeds(600, |rng| {
        let shape = "teams = 2\nteam_size = 3\nrating_band = 400";
        let mut lobby = Lobby::new(&[shape, "roles = { a = 1, b = 1, c = 1 }"]);
        let listings = (0..rng.random_range(4..=7)).map(|number| {
            let mut roles = ["a", "b", "c"];
            roles.shuffle(rng);
            let size = 1 + usize::from(rng.random_bool(0.3));
            let player = |member| json!({ "roles": roles[member..][..rng.random_range(1..=2)] });
            lobby.join_with(&format!("t{number}-"), 0.0, &(0..size).map(player).collect::<Vec<_>>())
        });
        let listings: Vec<_> = listings.collect();
        let possible = every_match(&Lobby::new(&[shape]), &listings).iter().any(|proposal| {
            let players = proposal.picks.iter().flat_map(|Pick { listing, team, .. }| {
                (0..listing.size.into()).map(|m| (*team, listing.ticket.choices(m, lobby.queue())))
            });
            can_cast(&players.collect::<Vec<_>>(), &mut Vec::new())
        });
        assert_eq!(!lobby.round(NOW).is_empty(), possible);
    });
}
