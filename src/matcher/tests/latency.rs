use super::*;

const EU: usize = 0;
const US: usize = 1;

fn join(lobby: &mut Lobby, id: &str, latency: Value) -> Listing {
    lobby.join_with(id, 0.0, &[json!({ "latency": latency })])
}

fn site_of(settings: &[&str], a: Value, b: Value) -> Result<Option<usize>, Violation> {
    let mut lobby = Lobby::new(settings);
    let (a, b) = (join(&mut lobby, "a", a), join(&mut lobby, "b", b));
    lobby.validate(&propose(&[&[&a], &[&b]]), 0.0)
}

#[test]
fn the_lowest_worst_latency_wins_and_then_the_lowest_mean() {
    let site = |a, b| site_of(&[DUEL], a, b).unwrap();
    assert_eq!(site(json!({ "eu": 5, "us": 40 }), json!({ "eu": 50, "us": 45 })), Some(US));
    assert_eq!(site(json!({ "eu": 30, "us": 20 }), json!({ "eu": 50, "us": 50 })), Some(US));
}

#[test]
fn an_unmeasured_data_centre_is_a_last_resort_and_unusable_under_a_band() {
    assert_eq!(site_of(&[DUEL], json!({ "eu": 5, "us": 90 }), json!({ "us": 90 })), Ok(Some(US)));
    assert_eq!(site_of(&[DUEL], json!({}), json!({})), Ok(Some(EU)));
    let banded = site_of(&[DUEL, "latency_band = 80"], json!({ "eu": 5 }), json!({ "us": 5 }));
    assert_eq!(banded, Err(Violation::LatencyBand));
}

#[test]
fn a_region_without_data_centres_needs_none() {
    let mut lobby = Lobby::of(&format!("[queue.q]\n{DUEL}"));
    let (a, b) = (lobby.join("a", 0.0, &[1.0]), lobby.join("b", 0.0, &[1.0]));
    assert_eq!(lobby.validate(&propose(&[&[&a], &[&b]]), 0.0), Ok(None));
}

#[test]
fn players_wait_for_a_full_data_centre_rather_than_break_a_band() {
    let mut lobby = Lobby::new(&[DUEL, "latency_band = 100"]);
    join(&mut lobby, "a", json!({ "eu": 20, "us": 90 }));
    join(&mut lobby, "b", json!({ "eu": 180, "us": 30 }));
    lobby.sites = Sites::from_iter([EU]);
    assert!(lobby.play(100.0).is_empty());
    lobby.sites = Sites::from_iter([EU, US]);
    let proposals = lobby.round(101.0);
    assert_eq!(lobby.validate(&proposals[0], 101.0), Ok(Some(US)));
}

#[test]
fn a_near_neighbour_does_not_tie_a_match_to_a_data_centre_that_cannot_fill_it() {
    let mut lobby = Lobby::new(&[FIVES, LINEAR, "latency_band = 50"]);
    let mut join = |id: &str, at, rating, latency: Value| {
        lobby.join_with(id, at, &[json!({ "rating": rating, "latency": latency })]);
    };
    join("seed", 0.0, 1500, json!({ "eu": 10, "us": 10 }));
    (0..8).for_each(|n| join(&format!("eu{n}"), 1.0, 1501 + n, json!({ "eu": 10 })));
    (0..10).for_each(|n| join(&format!("us{n}"), 1.0, 1530 + n, json!({ "us": 10 })));
    assert!(lobby.play(1.0)[0].contains("seed"));
}
