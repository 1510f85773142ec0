use crate::scene::{Scene, queue};
use crate::script::*;

fn with_rooms(rooms: u32) -> Scene {
    Scene::new(&format!("rooms = {rooms}\n{}", queue("q", 1, "match_lease = '100s'")))
}

#[test]
fn nobody_hears_of_a_match_until_it_is_durable_and_then_each_once() {
    let mut scene = Scene::duel();
    let a = scene.player("a");
    scene.ask_as(&a, solo("a", 1500));
    scene.join(solo("b", 1500));
    scene.hold_journal();
    assert_eq!(scene.at(2).state("a"), "queued");
    assert!(scene.notices(&a, "a").is_empty());

    scene.release();
    let backend = scene.backend.clone();
    assert_eq!([scene.at(5).notices(&a, "a"), scene.notices(&backend, "b")], [["assigned"]; 2]);
    assert_eq!(scene.written(), 3);
}

#[test]
fn a_match_gets_the_lowest_free_room() {
    let mut scene = Scene::duel();
    let games = [["a", "b"], ["c", "d"], ["e", "f"]].map(|pair| scene.play(&pair));
    assert_eq!(games.each_ref().map(|game| game.room), [0, 1, 2]);
    scene.ask(result(&games[1], &[1, 2]));
    assert_eq!([scene.play(&["g", "h"]).room, scene.play(&["i", "j"]).room], [1, 3]);
}

#[test]
fn with_no_room_tickets_stay_queued_and_are_told_why() {
    let mut scene = with_rooms(1);
    let first = scene.play(&["a", "b"]);
    scene.gather(&["c", "d"]);
    let backend = scene.backend.clone();
    assert_eq!(scene.wait(1).notices(&backend, "c").first().unwrap(), "queued: capacity");
    assert_eq!((scene.at(10.5).state("d"), scene.age("d")), ("queued: capacity".into(), 10.0));

    scene.ask(result(&first, &[1, 2]));
    assert_eq!(scene.wait(0.5).game("c").room, 0);
}

#[test]
fn a_room_and_its_players_are_freed_only_once_the_result_is_durable() {
    let mut scene = with_rooms(1);
    let game = scene.play(&["a", "b"]);
    scene.gather(&["c", "d"]);
    scene.hold_journal();
    let (reporting, written) = (scene.send(result(&game, &[1, 2])), scene.written());
    assert_eq!(scene.wait(2).ask(solo("a", 9000).id("next")), "player_busy");
    assert_eq!((scene.answer(reporting), scene.written()), ("unanswered".into(), written));

    scene.release();
    assert_eq!(scene.answer(reporting), "done");
    scene.join(solo("a", 9000).id("next"));
}

#[test]
fn a_second_release_of_a_room_that_was_given_out_again_does_nothing() {
    let mut scene = with_rooms(1);
    let first = scene.play(&["a", "b"]);
    scene.ask(result(&first, &[1, 2]));
    scene.play(&["c", "d"]);
    assert_eq!(scene.ask(result(&first, &[1, 2])), "done before");
    scene.gather(&["e", "f"]);
    assert_eq!([scene.state("c"), scene.state("e")], ["assigned", "queued: capacity"]);
}

#[test]
fn of_two_results_in_one_batch_the_first_stands() {
    let mut scene = Scene::duel();
    let game = scene.play(&["a", "b"]);
    scene.hold_journal();
    let written = scene.written();
    let asked = [[1, 2], [2, 1], [1, 2]].map(|ranks| scene.send(result(&game, &ranks)));
    scene.release();
    assert_eq!(asked.map(|asked| scene.answer(asked)), ["done", "result_conflict", "done before"]);
    assert_eq!(scene.written(), written + 1);
}

#[test]
fn leavers_are_part_of_a_result_in_any_order() {
    let mut scene = Scene::duel();
    let game = scene.play(&["a", "b"]);
    assert_eq!(scene.ask(result_with_leavers(&game, &[1, 1], &["a", "b"])), "done");
    assert_eq!(scene.ask(result_with_leavers(&game, &[1, 1], &["b", "a", "a"])), "done before");
    assert_eq!(scene.ask(result(&game, &[1, 1])), "result_conflict");
}

#[test]
fn a_result_that_does_not_fit_its_match_changes_nothing() {
    let mut scene = Scene::duel();
    let game = scene.play(&["a", "b"]);
    for ranks in [&[][..], &[1], &[1, 2, 3]] {
        assert_eq!(scene.ask(result(&game, ranks)), "invalid_result");
    }
    assert_eq!(scene.ask(result_with_leavers(&game, &[1, 2], &["x"])), "invalid_result");
    for id in ["", "m0", "m01", "m99", "1"] {
        let other = muster::wire::Match { id: id.into(), ..game.clone() };
        assert_eq!(scene.ask(result(&other, &[1, 2])), "unknown_match");
    }
    assert_eq!(scene.state("a"), "assigned");
}

#[test]
fn a_lease_that_runs_out_frees_the_players_and_the_room() {
    let mut scene = with_rooms(1);
    let game = scene.play(&["a", "b"]);
    assert_eq!(scene.at(100.4).state("a"), "assigned");
    assert_eq!(scene.at(100.5).state("a"), "closed: lease_expired");
    assert_eq!(scene.ask(result(&game, &[1, 2])), "result_conflict");
    scene.join(solo("a", 1500).id("next"));
    assert_eq!(scene.play(&["c"]).room, 0);
}

#[test]
fn the_lease_of_a_finished_match_does_not_touch_the_next() {
    let mut scene = with_rooms(1);
    let first = scene.play(&["a", "b"]);
    scene.at(50).ask(result(&first, &[1, 2]));
    scene.join(solo("a", 1500).id("next"));
    scene.play(&["c"]);
    assert_eq!(scene.at(140).state("next"), "assigned");
}

#[test]
fn the_end_of_an_abandoned_match_does_not_touch_the_players_next() {
    let mut scene = with_rooms(2);
    scene.play(&["a", "b"]);
    assert_eq!(scene.at(50).ask(leave("a", "a")), "done");
    scene.join(solo("a", 1500).id("next"));
    scene.play(&["c"]);
    assert_eq!(scene.ask(leave("a", "a")), "done before");

    assert_eq!(
        [scene.at(101).state("a"), scene.state("next")],
        ["closed: lease_expired", "assigned"]
    );
    assert_eq!(scene.ask(solo("a", 1500).id("third")), "player_busy");
    scene.assert_drains();
}

#[test]
fn leaving_frees_one_member_of_a_party_once_it_is_durable() {
    let mut scene = Scene::new(&queue("q", 2, ""));
    scene.join(party("t", &["a", "b"], 1500));
    assert_eq!(scene.ask(leave("t", "a")), "wrong_state");
    scene.play(&["c", "d"]);
    assert_eq!(scene.ask(leave("t", "c")), "unknown_player");

    scene.hold_journal();
    let leaving = scene.send(leave("t", "a"));
    assert_eq!(scene.ask(solo("a", 1500)), "player_busy");
    scene.release();
    assert_eq!(scene.answer(leaving), "done");
    assert_eq!([scene.ask(solo("a", 1500)), scene.ask(solo("b", 1500))], ["queued", "player_busy"]);
}

#[test]
fn a_shard_that_waits_on_the_matcher_or_the_journal_reports_the_stall() {
    let stall = |scene: &Scene| scene.rig.shards[0].stalled_for(scene.rig.now()).as_secs_f64();
    let mut scene = Scene::duel();
    scene.rig.hold_proposals = true;
    scene.gather(&["a", "b"]);
    assert_eq!(stall(scene.wait(7)), 7.0);
    scene.release();
    assert_eq!(stall(&scene), 0.0);

    scene.hold_journal();
    scene.send(solo("c", 1500));
    assert_eq!(stall(scene.wait(9)), 9.0);
}
