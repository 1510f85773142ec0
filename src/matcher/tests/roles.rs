use rand::RngExt;
use rand::seq::SliceRandom;

use super::*;

const PAIRS: &str = "teams = 2\nteam_size = 2\nroles = { tank = 1, healer = 1 }\nrating_band = 400";

fn wanting(roles: &[&str]) -> Value {
    json!({ "roles": roles })
}

fn role_of<'a>(lobby: &'a Lobby, proposal: &Proposal, id: &str, member: usize) -> &'a str {
    let pick = proposal.picks.iter().find(|pick| pick.listing.ticket.id() == id).unwrap();
    &lobby.queue().format.roles[usize::from(pick.roles[member])].name
}

#[test]
fn a_match_waits_for_a_missing_role() {
    let mut lobby = Lobby::new(&[PAIRS]);
    (0..30).for_each(|n| _ = lobby.join_with(&format!("t{n}"), 0.0, &[wanting(&["tank"])]));
    lobby.join_with("healer", 0.0, &[wanting(&["healer"])]);
    assert!(lobby.play(1.0).is_empty());
    lobby.join("anything", 1.0, &[1800.0]);
    let proposals = lobby.round(2.0);
    assert_eq!(role_of(&lobby, &proposals[0], "anything", 0), "healer");
}

#[test]
fn a_flexible_party_makes_way_for_players_who_are_not() {
    let mut lobby = Lobby::new(&["teams = 1\nteam_size = 3\nroles = { a = 1, b = 1, c = 1 }"]);
    lobby.join_with("party", 0.0, &[wanting(&["a", "b"]), wanting(&["b", "c"])]);
    lobby.join_with("solo", 1.0, &[wanting(&["a"])]);
    let proposals = lobby.round(60.0);
    assert_eq!([0, 1].map(|member| role_of(&lobby, &proposals[0], "party", member)), ["b", "c"]);
}

#[test]
fn as_many_players_as_possible_get_their_first_choice() {
    for_seeds(200, |rng| {
        let mut lobby =
            Lobby::new(&["teams = 2\nteam_size = 3\nroles = { a = 1, b = 1, c = 1 }", LINEAR]);
        let mut favourites = [0; 3];
        for number in 0..6 {
            let mut roles = [0, 1, 2];
            roles.shuffle(rng);
            favourites[roles[0]] += 1;
            let player = wanting(&roles.map(|role| ["a", "b", "c"][role]));
            lobby.join_with(&format!("t{number}"), rng.random_range(0.0..1.0), &[player]);
        }
        let picks = lobby.round(1.0).remove(0).picks;
        let favourite = |pick: &Pick| pick.listing.ticket.choices(0, lobby.queue()).roles[0];
        let pleased = picks.iter().filter(|pick| pick.roles[0] == favourite(pick)).count();
        assert_eq!(pleased, favourites.iter().map(|&count| count.min(2)).sum::<usize>());
    });
}

#[test]
fn teams_are_balanced_by_the_ratings_of_the_roles_played() {
    let mut lobby = Lobby::new(&[PAIRS]);
    lobby.join_with("a", 0.0, &[json!({ "rating": 1600, "roles": ["tank"] })]);
    lobby.join_with("b", 0.0, &[json!({ "rating": 1400, "roles": ["tank"] })]);
    lobby.join_with("c", 0.0, &[json!({ "rating": 1500, "roles": ["healer"] })]);
    let ratings = json!({ "tank": 1700, "healer": 1300 });
    let d = lobby.join_with(
        "d",
        0.0,
        &[json!({ "roles": ["tank", "healer"], "role_ratings": ratings })],
    );
    assert_eq!(d.rating, 1700.0);
    assert_eq!(lobby.play(1.0), ["a d v b c"]);
}

#[test]
fn the_validator_refuses_an_unwanted_role_and_a_broken_quota() {
    let mut lobby = Lobby::new(&[PAIRS]);
    let picky = lobby.join_with("a", 0.0, &[wanting(&["tank"]), wanting(&["healer"])]);
    let easy = lobby.join("b", 0.0, &[1500.0; 2]);
    let verdict = |roles: [&[u8]; 2]| {
        let mut proposal = propose(&[&[&picky], &[&easy]]);
        proposal.picks.iter_mut().zip(roles).for_each(|(pick, roles)| pick.roles = roles.into());
        lobby.validate(&proposal, 0.0).err()
    };
    assert_eq!(verdict([&[0, 1], &[1, 0]]), None);
    for wrong in [[&[1, 0][..], &[1, 0]], [&[0, 1], &[1, 1]], [&[0, 1], &[]], [&[0, 1], &[0, 9]]] {
        assert_eq!(verdict(wrong), Some(Violation::Roles));
    }
}
