//! Smaller matches and bots.

use super::*;

#[test]
fn two_players_get_one_game_of_two_and_never_two_of_one() {
    for (band, b_joins) in [(LINEAR, 10.0), (ADAPTIVE, 10.0), (LINEAR, 25.0)] {
        let steps =
            "smaller = [{ after = '30s', team_size = 2 }, { after = '45s', team_size = 1 }]";
        let mut lobby = Lobby::new(&["teams = 1\nteam_size = 4", band, steps]);
        let a = lobby.join("a", 0.0, &[1500.0]);
        lobby.join("b", b_joins, &[1500.0]);
        assert!(lobby.play(29.5).is_empty());
        assert_eq!(lobby.validate(&propose(&[&[&a]]), 44.0), Err(Violation::TeamSize));
        assert_eq!(lobby.play(50.0), ["a b"]);
    }
}

#[test]
fn a_smaller_match_is_as_large_as_it_can_be_and_its_teams_are_equal() {
    let mut lobby = Lobby::new(&[FIVES, "smaller = [{ after = '30s', team_size = 2 }]"]);
    let all: Vec<_> = (0..9).map(|n| lobby.join(&format!("t{n}"), 0.0, &[1500.0])).collect();
    let lopsided = propose(&[&[&all[0], &all[1], &all[2]], &[&all[3], &all[4]]]);
    assert_eq!(lobby.validate(&lopsided, 30.0), Err(Violation::TeamSize));
    let proposals = lobby.round(30.0);
    assert_eq!((proposals.len(), proposals[0].picks.len()), (1, 8));
}

#[test]
fn a_battle_royale_starts_with_fewer_full_squads() {
    let mut lobby =
        Lobby::new(&["teams = 25\nteam_size = 4\nsmaller = [{ after = '60s', teams = 15 }]"]);
    (0..35).for_each(|n| _ = lobby.join(&format!("t{n}-"), 0.0, &[1500.0; 2]));
    assert!(lobby.round(59.5).is_empty());
    assert_eq!(lobby.round(60.0)[0].teams(lobby.queue()), 17);
}

#[test]
fn bots_fill_the_empty_seats_and_the_players_are_shared_out() {
    for roles in ["", "roles = { a = 2, b = 3 }"] {
        let mut lobby = Lobby::new(&[FIVES, "bots_after = '20s'", roles]);
        (0..6).for_each(|n| _ = lobby.join(&format!("t{n}"), n.into(), &[1500.0]));
        lobby.join("far", 0.0, &[9000.0]);
        assert!(lobby.round(19.5).is_empty());
        let proposals = lobby.round(20.0);
        let mut bots: Vec<_> = proposals.iter().map(|found| found.bots(lobby.queue())).collect();
        bots.iter_mut().for_each(|teams| teams.sort_unstable());
        assert_eq!(bots, [[2, 2].into(), [4, 5].into()]);
        assert_eq!(lobby.validate(&proposals[0], 19.0), Err(Violation::TeamSize));
    }
}
