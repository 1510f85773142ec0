use rand::RngExt;
use rand_distr::Normal;

use super::*;

/// Means over the players of some minutes of arrivals.
struct Outcome {
    wait: f64,
    imbalance: f64,
}

/// Sends lone players at `rate` a second during `seconds`.
fn run(lobby: &mut Lobby, rng: &mut StdRng, rate: f64, seconds: std::ops::Range<u32>) -> Outcome {
    let (mut players, mut wait, mut imbalance) = (0.0, 0.0, 0.0);
    for now in (2 * seconds.start..2 * seconds.end).map(|tick| f64::from(tick + 1) / 2.0) {
        for number in 0..(rate / 2.0 + rng.random::<f64>()) as usize {
            let rating = rng.sample(Normal::new(1500.0, 200.0).unwrap());
            lobby.join(&format!("t{now}-{number}"), now - 0.25, &[rating]);
        }
        for proposal in lobby.round(now) {
            let ratings = || proposal.picks.iter().map(|pick| pick.listing.rating);
            let spread = ratings().fold(f64::MIN, f64::max) - ratings().fold(f64::MAX, f64::min);
            for pick in &proposal.picks {
                players += 1.0;
                wait += now - pick.listing.joined.seconds();
                imbalance += spread.midpoint(team_gap(&proposal));
            }
        }
    }
    Outcome { wait: wait / players, imbalance: imbalance / players }
}

#[test]
fn it_costs_players_less_than_a_widening_band_in_a_quiet_queue_and_a_busy_one() {
    for (shape, rate, seconds) in [(DUEL, 0.5, 2000), (DUEL, 10.0, 150), (FIVES, 20.0, 150)] {
        let [adaptive, linear] = [ADAPTIVE, LINEAR].map(|band| {
            let (mut lobby, mut rng) = (Lobby::new(&[shape, band]), StdRng::seed_from_u64(1));
            let outcome = run(&mut lobby, &mut rng, rate, 0..seconds);
            outcome.imbalance + 2.0 * outcome.wait
        });
        assert!(adaptive < 0.9 * linear, "{adaptive} against {linear} at {rate} a second");
    }
}

#[test]
fn a_higher_price_buys_shorter_waits_with_wider_matches() {
    let [patient, hasty] = [1, 10].map(|price| {
        let mut lobby = Lobby::new(&[DUEL, &format!("rating_band = {{ wait_price = {price} }}")]);
        run(&mut lobby, &mut StdRng::seed_from_u64(1), 4.0, 0..300)
    });
    assert!(hasty.wait < patient.wait / 2.0 && hasty.imbalance > patient.imbalance * 2.0);
}

#[test]
fn waits_fall_as_the_price_rises_from_next_to_nothing() {
    let waits = [0.01, 0.2, 1.0, 5.0].map(|price| {
        let mut lobby = Lobby::new(&[DUEL, &format!("rating_band = {{ wait_price = {price} }}")]);
        run(&mut lobby, &mut StdRng::seed_from_u64(1), 1.0, 0..1000).wait
    });
    assert!(waits.is_sorted_by(|longer, shorter| longer > shorter), "{waits:?}");
}

#[test]
fn a_party_size_that_waits_long_is_given_wider_matches() {
    let [untaught, taught] = [0, 300].map(|lessons| {
        let mut lobby = Lobby::new(&["teams = 1\nteam_size = 3"]);
        // In a lesson, the pair has waited forty seconds for its third.
        for step in 0..400 {
            let (now, rating) = (f64::from(step) / 2.0, 1000.0 + f64::from(step * 37 % 100));
            let since = if step >= 400 - lessons { now - 40.0 } else { now };
            lobby.join(&format!("pair{step}-"), since, &[rating; 2]);
            lobby.join(&format!("solo{step}"), now, &[rating]);
            assert_eq!(lobby.round(now + 0.25).len(), 1);
        }
        lobby.join("pair", 200.0, &[1000.0; 2]);
        lobby.join("solo", 200.0, &[1070.0]);
        lobby.round(200.25).len()
    });
    assert_eq!((untaught, taught), (0, 1));
}

#[test]
fn a_ticket_that_is_listed_late_is_matched_in_the_next_round() {
    let mut lobby = Lobby::new(&[DUEL]);
    lobby.join("a", 0.0, &[1500.0]);
    assert!(lobby.round(0.5).is_empty() && lobby.round(1.0).is_empty());
    lobby.join("b", 0.9, &[1500.0]);
    assert_eq!(lobby.play(1.5), ["a v b"]);
}

#[test]
fn it_follows_the_traffic_up_and_down() {
    let (mut lobby, mut rng) = (Lobby::new(&[DUEL]), StdRng::seed_from_u64(1));
    let [dawn, noon, night] = [(1.0, 0..400), (30.0, 400..500), (1.0, 500..1100)]
        .map(|(rate, seconds)| run(&mut lobby, &mut rng, rate, seconds).imbalance);
    assert!(noon < dawn / 3.0 && noon < night / 3.0, "{dawn} {noon} {night}");
}

#[test]
fn the_first_players_of_a_new_queue_match_at_once_if_they_are_close() {
    let mut lobby = Lobby::new(&[FIVES]);
    (0..10).for_each(|n| _ = lobby.join(&format!("t{n}"), 0.0, &[1500.0 + 10.0 * f64::from(n)]));
    assert_eq!(lobby.round(0.5).len(), 1);
}

#[test]
fn a_wide_match_is_made_before_the_deadline_but_never_beyond_the_ceiling() {
    for (rating, matches) in [(5400.0, 1), (5401.0, 0)] {
        let mut lobby = Lobby::new(&[DUEL]);
        run(&mut lobby, &mut StdRng::seed_from_u64(1), 20.0, 0..30);
        lobby.index = Index::default();
        lobby.join("a", 30.0, &[5000.0]);
        lobby.join("b", 30.0, &[rating]);
        assert!(lobby.round(30.5).is_empty());
        assert_eq!(lobby.round(150.0).len(), matches);
    }
}
