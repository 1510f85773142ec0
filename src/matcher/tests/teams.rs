use rand::RngExt;

use super::*;

#[test]
fn four_players_split_into_the_fairest_pairs() {
    let mut lobby = Lobby::new(&["teams = 2\nteam_size = 2\nrating_band = 400"]);
    for (id, rating) in [("a", 1900.0), ("b", 1880.0), ("c", 1550.0), ("d", 1540.0)] {
        lobby.join(id, 0.0, &[rating]);
    }
    assert_eq!(lobby.play(0.0), ["a d v b c"]);
}

#[test]
fn parties_that_fit_no_match_hide_none_among_the_rest() {
    for policy in [LINEAR, ADAPTIVE] {
        hide_none(Lobby::new(&[FIVES, policy]));
    }
}

fn hide_none(mut lobby: Lobby) {
    for number in 0..3000 {
        lobby.join(&format!("four{number}-"), 0.0, &[1500.0 + f64::from(number) / 100.0; 4]);
    }
    lobby.join("a", 1.0, &[1490.0; 3]);
    lobby.join("b", 1.0, &[1490.0; 2]);
    lobby.join("c", 1.0, &[1535.0; 3]);
    lobby.join("d", 1.0, &[1535.0; 2]);
    assert_eq!(lobby.play(1.0), ["a d v b c"]);
}

#[test]
fn large_matches_fill_and_come_out_even() {
    for (teams, size, widest_gap) in [(2, 100, 0.1), (50, 4, 60.0), (4, 10, 2.0)] {
        for_seeds(3, |rng| {
            let shape = format!("teams = {teams}\nteam_size = {size}\nrating_band = 400");
            let mut lobby = Lobby::new(&[&shape]);
            let mut players = 0;
            while players < teams * size * 5 / 2 {
                let party = [1, 1, 1, 1, 2, 3][rng.random_range(0..6)];
                let ratings = vec![rng.random_range(1400.0..1700.0); party];
                lobby.join(&format!("t{players}-"), 0.0, &ratings);
                players += party;
            }
            let proposals = lobby.round(0.0);
            assert_eq!(proposals.len(), 2);
            assert!(team_gap(&proposals[0]) < widest_gap, "{}", team_gap(&proposals[0]));
        });
    }
}

#[test]
fn the_validator_refuses_wrong_seating() {
    let mut lobby = Lobby::new(&["teams = 2\nteam_size = 2"]);
    let (a, b) = (lobby.join("a", 0.0, &[1.0; 2]), lobby.join("b", 0.0, &[1.0]));
    let verdict = |teams: &[&[&Listing]]| lobby.validate(&propose(teams), 0.0);
    assert_eq!(verdict(&[&[&a], &[&b]]), Err(Violation::TeamSize));
    assert_eq!(verdict(&[&[&a], &[], &[&b]]), Err(Violation::TeamSize));
    assert_eq!(verdict(&[&[&a], &[&a]]), Err(Violation::RepeatedTicket));
    let solo = Lobby::new(&["teams = 1\nteam_size = 2\nmax_party = 1"]);
    assert_eq!(solo.validate(&propose(&[&[&a]]), 0.0), Err(Violation::PartySize));
}

#[test]
fn uncertain_players_are_spread_over_the_teams() {
    for_seeds(20, |rng| {
        let mut lobby = Lobby::new(&["teams = 2\nteam_size = 4"]);
        for number in 0..8 {
            let player = json!({ "rating": 1500, "uncertainty": number % 2 * 300 });
            lobby.join_with(&format!("t{number}"), rng.random_range(0.0..1.0), &[player]);
        }
        let picks = lobby.round(1.0).remove(0).picks;
        let uncertain =
            picks.iter().filter(|pick| pick.team == 0 && pick.listing.uncertainty > 0.0);
        assert_eq!(uncertain.count(), 2);
    });
}

#[test]
fn neither_side_is_the_stronger_or_the_older_more_often() {
    for band in [LINEAR, ADAPTIVE] {
        let mut lobby = Lobby::new(&[DUEL, band]);
        for number in 0..1000 {
            lobby.join(&format!("a{number}"), 0.0, &[1e3 * f64::from(number)]);
            lobby.join(&format!("b{number}"), 0.1, &[1e3 * f64::from(number) + 1.0]);
        }
        let picks = lobby.round(0.5).into_iter().flat_map(|proposal| proposal.picks);
        let first = picks.filter(|pick| pick.team == 0 && pick.listing.joined == Time(0)).count();
        assert!((440..=560).contains(&first), "{first}");
    }
}

#[test]
fn a_win_chance_floor_stops_a_party_but_not_the_same_players_alone() {
    for band in [LINEAR, ADAPTIVE] {
        let mut lobby = Lobby::new(&["teams = 2\nteam_size = 2\nmin_win_chance = 0.3", band]);
        let party = lobby.join("party", 0.0, &[1900.0; 2]);
        let (c, d) = (lobby.join("c", 0.0, &[1550.0]), lobby.join("d", 0.0, &[1550.0]));
        assert!(lobby.play(119.0).is_empty());
        assert_eq!(
            lobby.validate(&propose(&[&[&party], &[&c, &d]]), 119.0),
            Err(Violation::WinChance)
        );
        lobby.index.remove(&party);
        lobby.join("a", 0.0, &[1900.0]);
        lobby.join("b", 0.0, &[1900.0]);
        assert_eq!(team_gap(&lobby.round(119.5)[0]), 0.0);
    }
}

#[test]
fn two_new_players_match_at_once_under_a_win_chance_floor() {
    let mut lobby = Lobby::new(&[DUEL, "min_win_chance = 0.45"]);
    for id in ["a", "b"] {
        lobby.join_with(id, 0.0, &[json!({ "rating": 1500, "uncertainty": 350 })]);
    }
    assert_eq!(lobby.play(0.5), ["a v b"]);
}
