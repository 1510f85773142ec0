use super::*;

#[test]
fn a_spread_must_be_inside_both_bands() {
    let mut lobby = Lobby::new(&[DUEL, LINEAR]);
    lobby.join("a", 0.0, &[1500.0]);
    lobby.join("b", 20.0, &[1650.0]);
    assert!(lobby.play(29.9).is_empty());
    assert_eq!(lobby.play(30.0), ["a v b"]);
}

#[test]
fn a_stepped_band_widens_at_its_steps() {
    let mut lobby = Lobby::new(&[DUEL, "rating_band = { steps = [['0s', 50], ['10s', 75]] }"]);
    lobby.join("a", 0.0, &[1500.0]);
    lobby.join("b", 0.0, &[1575.0]);
    assert!(lobby.play(9.9).is_empty());
    assert_eq!(lobby.play(10.0), ["a v b"]);
}

#[test]
fn an_old_ticket_is_rescued_by_a_newcomer() {
    for (rescue, matches) in [("rescue_after = '60s'", 1), ("rescue_after = 'never'", 0)] {
        let mut lobby = Lobby::new(&[DUEL, LINEAR, rescue]);
        lobby.join("old", 0.0, &[1900.0]);
        lobby.join("new", 59.0, &[1500.0]);
        assert!(lobby.play(59.5).is_empty());
        assert_eq!(lobby.play(60.0).len(), matches);
    }
}

#[test]
fn tickets_beyond_the_widest_band_never_match() {
    let mut lobby = Lobby::new(&[DUEL, LINEAR]);
    let (a, b) = (lobby.join("a", 0.0, &[2550.0]), lobby.join("b", 0.0, &[2100.0]));
    assert!(lobby.play(120.0).is_empty());
    assert_eq!(lobby.validate(&propose(&[&[&a], &[&b]]), 120.0), Err(Violation::RatingBand));
}

#[test]
fn the_longest_waiter_picks_first() {
    let mut lobby = Lobby::new(&[DUEL, LINEAR]);
    lobby.join("old", 0.0, &[1540.0]);
    lobby.join("b", 1.0, &[1501.0]);
    lobby.join("c", 1.0, &[1500.0]);
    assert_eq!(lobby.play(1.0), ["b v old"]);
}

#[test]
fn time_waited_makes_up_for_a_little_distance() {
    let mut lobby = Lobby::new(&[DUEL, LINEAR]);
    lobby.join("a", 0.0, &[1500.0]);
    lobby.join("patient", 1.0, &[1512.0]);
    lobby.join("near", 20.0, &[1510.0]);
    assert_eq!(lobby.play(20.0), ["a v patient"]);
}

#[test]
fn a_ticket_looks_past_neighbours_that_refuse() {
    let mut lobby = Lobby::new(&[DUEL, LINEAR]);
    lobby.join("a", 0.0, &[1500.0]);
    lobby.join("b", 1.0, &[1700.0]);
    for number in 0..40 {
        lobby.join(&format!("new{number}"), 30.0, &[1560.0 + f64::from(number)]);
    }
    assert_eq!(lobby.play(30.0)[0], "a v b");
}

#[test]
fn a_ticket_matches_up_to_its_deadline_and_no_later() {
    let mut lobby = Lobby::new(&[DUEL, LINEAR]);
    let (a, b) = (lobby.join("a", 0.0, &[1500.0]), lobby.join("b", 100.0, &[1500.0]));
    let pair = propose(&[&[&a], &[&b]]);
    assert!(lobby.validate(&pair, 120.0).is_ok());
    assert_eq!(lobby.validate(&pair, 120.1), Err(Violation::Expired));
    assert!(lobby.play(120.1).is_empty());
}
