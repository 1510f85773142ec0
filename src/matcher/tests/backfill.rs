use super::*;
use crate::model::MatchId;

const PAIRS: &str = "teams = 2\nteam_size = 2";

/// A match in `eu` asks for players at time zero. Each stayer is a player, a team and a role.
fn ask(lobby: &mut Lobby, stayers: &[(Value, usize, Option<u8>)]) {
    let listings: Vec<_> = (stayers.iter().enumerate())
        .map(|(n, stayer)| {
            lobby.join_with(&format!("old{n}"), 0.0, std::slice::from_ref(&stayer.0))
        })
        .collect();
    listings.iter().for_each(|listing| lobby.index.remove(listing));
    let stayers = (listings.iter().zip(stayers)).map(|(listing, &(_, team, role))| Stayer {
        ticket: &listing.ticket,
        member: 0,
        team,
        role,
    });
    let request = (MatchId::new(1).unwrap(), Time(0), Some(0));
    lobby.vacancies = vec![Arc::new(Vacancy::new(request, 2, stayers, lobby.queue()).unwrap())];
}

fn rated(rating: u32) -> Value {
    json!({ "rating": rating })
}

#[test]
fn a_running_match_is_served_first_and_its_teams_are_evened_out() {
    for band in [LINEAR, ADAPTIVE] {
        let mut lobby = Lobby::new(&[PAIRS, band]);
        ask(&mut lobby, &[(rated(1520), 0, None), (rated(1480), 1, None)]);
        for (id, rating) in [("a", 1490.0), ("b", 1510.0), ("c", 1525.0), ("d", 1525.0)] {
            lobby.join(id, 0.0, &[rating]);
        }
        let proposals = lobby.round(0.5);
        let mut seats: Vec<_> =
            proposals[0].picks.iter().map(|p| (p.listing.ticket.id(), p.team)).collect();
        seats.sort_unstable();
        assert_eq!((proposals.len(), seats), (1, vec![("a", 0), ("b", 1)]));
    }
}

#[test]
fn one_player_may_fill_one_of_several_seats_once_the_band_reaches() {
    for band in [LINEAR, ADAPTIVE] {
        let mut lobby = Lobby::new(&[PAIRS, band]);
        ask(&mut lobby, &[(rated(1500), 0, None)]);
        lobby.join("a", 0.0, &[1650.0]);
        lobby.join("beyond", 0.0, &[1000.0]);
        assert!(lobby.round(1.0).is_empty());
        assert_eq!(lobby.round(20.0)[0].picks[0].team, 1);
        assert!(lobby.round(119.0).is_empty());
    }
}

#[test]
fn the_rules_hold_over_old_and_new_players_together() {
    let rules = "roles = { tank = 1, healer = 1 }\nsame = ['build']\nlatency_band = 50";
    let mut lobby = Lobby::new(&[PAIRS, LINEAR, rules]);
    let player = |key: &str, value: Value| {
        let mut player = json!({ "latency": { "eu": 20 }, "attributes": { "build": "1" } });
        player[key] = value;
        player
    };
    let old = || player("blocks", json!(["blocked"]));
    ask(&mut lobby, &[(old(), 0, Some(0)), (old(), 0, Some(1)), (old(), 1, Some(0))]);
    for (id, key, value, violation) in [
        ("blocked", "rating", json!(1500), Violation::Veto),
        ("newer", "attributes", json!({ "build": "2" }), Violation::Veto),
        ("tank", "roles", json!(["tank"]), Violation::Roles),
        ("abroad", "latency", json!({ "us": 5, "eu": 90 }), Violation::LatencyBand),
        ("strong", "rating", json!(1901), Violation::RatingBand),
    ] {
        let listing = lobby.join_with(id, 0.0, &[player(key, value)]);
        let picks = vec![Pick { listing, team: 1, roles: [1][..].into() }];
        let proposal = Proposal { picks, kind: Kind::Backfill(lobby.vacancies[0].clone()) };
        assert_eq!(lobby.validate(&proposal, 100.0), Err(violation));
    }
    assert!(lobby.round(100.0).is_empty());
    lobby.join_with("welcome", 100.0, &[player("rating", json!(1510))]);
    // The match already has its server, so a full data centre is no obstacle.
    lobby.sites = Sites::default();
    let proposals = lobby.round(101.0);
    assert_eq!(lobby.describe(&proposals[0]), " v welcome");
    assert_eq!(lobby.validate(&proposals[0], 101.0), Ok(Some(0)));
}
