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
    let mut lobby = Lobby::new(&[FIVES, LINEAR]);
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
