//! Vetoes, rematches and similar parties.

use super::*;

fn on(platform: &str, crossplay: bool) -> Value {
    json!({ "platform": platform, "crossplay": crossplay })
}

#[test]
fn a_block_holds_in_both_directions_and_never_relaxes() {
    for (a, b) in [(json!({ "blocks": ["b"] }), json!({})), (json!({}), json!({ "blocks": ["a"] }))]
    {
        let mut lobby = Lobby::new(&[DUEL]);
        let (a, b) = (lobby.join_with("a", 0.0, &[a]), lobby.join_with("b", 1.0, &[b]));
        assert_eq!(lobby.validate(&propose(&[&[&a], &[&b]]), 2.0), Err(Violation::Veto));
        assert!(lobby.play(119.0).is_empty());
        lobby.join("c", 119.0, &[1600.0]);
        assert_eq!(lobby.play(119.5).len(), 1);
    }
}

#[test]
fn the_strictest_member_decides_cross_play() {
    let mut lobby = Lobby::new(&["teams = 1\nteam_size = 3", LINEAR]);
    lobby.join_with("party", 0.0, &[on("pc", true), on("pc", false)]);
    lobby.join_with("console", 0.0, &[on("console", true)]);
    lobby.join("unknown", 0.0, &[1500.0]);
    assert!(lobby.play(100.0).is_empty());
    lobby.join_with("pc", 100.0, &[on("pc", true)]);
    assert_eq!(lobby.play(101.0), ["party pc"]);
}

#[test]
fn one_value_must_be_common_to_everyone_not_just_to_each_pair() {
    let mut lobby = Lobby::new(&["teams = 3\nteam_size = 1\noverlap = ['maps']", LINEAR]);
    for (id, maps) in [("a", ["x", "y"]), ("b", ["y", "z"]), ("c", ["z", "x"])] {
        lobby.join_with(id, 0.0, &[json!({ "attributes": { "maps": maps } })]);
    }
    assert!(lobby.play(1.0).is_empty());
    lobby.join_with("d", 1.0, &[json!({ "attributes": { "maps": "z" } })]);
    assert_eq!(lobby.play(2.0), ["b v c v d"]);
}

#[test]
fn a_rare_attribute_is_found_in_a_crowd_of_others() {
    for band in [LINEAR, ADAPTIVE] {
        let mut lobby = Lobby::new(&[DUEL, band, "same = ['code']"]);
        for number in 0..4000 {
            let code = (number % 2000).to_string();
            let player =
                json!({ "rating": f64::from(number) / 4e3, "attributes": { "code": code } });
            lobby.join_with(&format!("t{number}"), 0.0, &[player]);
        }
        assert_eq!(lobby.round(0.5).len(), 2000);
    }
}

#[test]
fn a_party_whose_own_wishes_rule_out_every_match_is_refused() {
    let build = |build| json!({ "attributes": { "build": build } });
    let maps = |maps| json!({ "attributes": { "maps": maps } });
    let tank = || json!({ "roles": ["tank"] });
    for (setting, players, cause) in [
        ("", vec![on("pc", false), on("console", true)], "cross-play"),
        ("", vec![json!({ "blocks": ["t1"] }), json!({})], "blocked"),
        ("same = ['build']", vec![build("1.4"), build("1.5")], "differ in \"build\""),
        ("overlap = ['maps']", vec![maps(["x"]), maps(["y"])], "common value of \"maps\""),
        ("overlap = ['maps']", vec![json!({})], "common value of \"maps\""),
        ("roles = { tank = 1, other = 4 }", vec![tank(), tank()], "1 tank, 4 other"),
        ("roles = { healer = 5 }", vec![tank()], "5 healer"),
    ] {
        let lobby = Lobby::new(&[FIVES, setting]);
        let problem = Placement::of(&lobby.request("t", &players), &lobby.rules).unwrap_err();
        assert!(problem.detail.contains(cause), "{}", problem.detail);
    }
}

/// A and B play, and come back at `again`.
fn after_a_game(band: &str, again: f64) -> Lobby {
    let mut lobby = Lobby::new(&[DUEL, band]);
    for at in [0.0, again] {
        lobby.join("a", at, &[2400.0]);
        lobby.join("b", at, &[2390.0]);
        assert!(at > 0.0 || lobby.play(0.5) == ["a v b"]);
    }
    lobby
}

#[test]
fn a_recent_opponent_is_avoided_less_so_with_time() {
    for band in [LINEAR, ADAPTIVE] {
        for (again, rematch) in [(60.0, false), (1700.0, true)] {
            let mut lobby = after_a_game(band, again);
            lobby.join("c", again + 0.1, &[2360.0]);
            assert_eq!(lobby.play(again + 0.5)[0] == "a v b", rematch);
        }
    }
}

#[test]
fn two_players_alone_do_get_their_rematch() {
    for band in [LINEAR, ADAPTIVE] {
        assert_eq!(after_a_game(band, 60.0).play(90.0), ["a v b"]);
    }
}

#[test]
fn a_rematch_as_wide_as_the_band_is_better_than_a_timeout() {
    let mut lobby = after_a_game(ADAPTIVE, 60.0);
    assert_eq!(lobby.play(150.0), ["a v b"]);
    lobby.join("a", 151.0, &[2595.0]);
    lobby.join("b", 151.0, &[2200.0]);
    assert_eq!(lobby.play(270.8), ["a v b"]);
}

#[test]
fn a_party_prefers_another_party_less_so_as_it_waits() {
    for (at, expected) in [(1.0, "a v far"), (115.0, "a v b c")] {
        let mut lobby = Lobby::new(&["teams = 2\nteam_size = 2\nparty_mismatch = 50", LINEAR]);
        lobby.join("a", 0.0, &[1500.0; 2]);
        lobby.join("b", at, &[1501.0]);
        lobby.join("c", at, &[1502.0]);
        lobby.join("far", at, &[1530.0; 2]);
        assert_eq!(lobby.play(at), [expected]);
    }
}

#[test]
fn equal_parties_go_on_opposite_teams() {
    let mut lobby = Lobby::new(&["teams = 2\nteam_size = 4"]);
    let sizes = [("a", 2), ("b", 2), ("c", 1), ("d", 1), ("e", 1), ("f", 1)];
    sizes.into_iter().for_each(|(id, size)| _ = lobby.join(id, 0.0, &vec![1500.0; size]));
    assert!(!lobby.play(0.5)[0].contains("a b"));
}

#[test]
fn values_overlap_however_many_there_are() {
    for values in [10, 62, 63, 500] {
        let mut lobby = Lobby::new(&[DUEL, LINEAR, "overlap = ['maps']"]);
        for number in 0..2 * values {
            let map = (number / 2).to_string();
            let player = json!({ "rating": number ^ 2, "attributes": { "maps": map } });
            lobby.join_with(&format!("t{number}"), 0.0, &[player]);
        }
        assert_eq!(lobby.round(0.5).len(), values);
    }
}
