use muster::model::Time;

use crate::scene::{Scene, queue};
use crate::script::*;

const NOBODY: [&str; 0] = [];

fn checked(team_size: usize) -> Scene {
    Scene::new(&queue("q", team_size, "ready_check = '20s'"))
}

/// `a` and `b` were offered a duel at 0.5 s.
fn offered() -> Scene {
    let mut scene = checked(1);
    scene.gather(&["a", "b"]);
    scene
}

#[test]
fn players_see_a_live_count_and_no_teams_until_all_have_accepted() {
    let mut scene = checked(2);
    scene.gather(&["a", "b", "c", "d"]);
    for (accepted, name) in (0..).zip(["a", "b", "c", "d"]) {
        let status = scene.wait(1).status("d");
        let check = status.ready_check.unwrap();
        assert_eq!((check.accepted, check.players, status.r#match), (accepted, 4, None));
        assert_eq!(check.seconds_left, f64::from(19 - accepted));
        assert_eq!(scene.ask(accept(name, name, "")), "done");
    }
    let backend = scene.backend.clone();
    let heard = ["proposed", "proposed", "proposed", "proposed", "assigned"];
    assert_eq!(scene.notices(&backend, "a"), heard);
}

#[test]
fn a_decline_penalises_only_the_decliner_and_a_late_accept_is_harmless() {
    let mut scene = offered();
    let check = scene.check("b");
    assert_eq!(scene.at(1).ask(decline("a", "a", &check)), "closed: declined");
    assert_eq!(scene.rig.directory.census().rooms, 0);

    let written = scene.written();
    assert_eq!(
        [scene.ask(accept("b", "b", &check)), scene.ask(accept("b", "b", ""))],
        ["stale"; 2]
    );
    assert_eq!((scene.at(30).age("b"), scene.written()), (30.0, written));
    assert_eq!(scene.penalised(), ["a"]);
}

#[test]
fn at_the_deadline_the_silent_are_penalised_and_their_party_leaves_unpenalised() {
    let mut scene = checked(2);
    scene.join(party("t", &["a", "silent"], 1500));
    scene.gather(&["c", "d"]);
    for (ticket, player) in [("t", "a"), ("c", "c"), ("d", "d")] {
        scene.ask(accept(ticket, player, ""));
    }
    assert_eq!(scene.at(20.4).state("t"), "proposed");
    assert_eq!(scene.at(20.5).state("t"), "closed: unanswered");
    assert_eq!((scene.penalised(), scene.age("c")), (vec!["silent".into()], 20.5));
    scene.join(solo("a", 9000));
    scene.assert_drains();
}

#[test]
fn a_repeated_accept_counts_once_and_says_so() {
    let mut scene = offered();
    scene.hold_journal();
    let written = scene.written();
    let asked = [(); 2].map(|()| scene.send(accept("a", "a", "")));
    assert_eq!(asked.map(|asked| scene.answer(asked)), ["unanswered"; 2]);
    scene.release();
    assert_eq!(asked.map(|asked| scene.answer(asked)), ["done", "done before"]);
    assert_eq!((scene.state("a"), scene.written()), ("proposed".into(), written + 1));

    scene.ask(accept("b", "b", ""));
    assert_eq!(scene.ask(accept("a", "a", "")), "done before");
    assert_eq!(scene.ask(decline("a", "a", "")), "too_late");
}

#[test]
fn an_answer_to_an_earlier_check_does_not_count_for_the_next() {
    let mut scene = offered();
    let earlier = scene.check("b");
    scene.ask(decline("a", "a", ""));
    scene.gather(&["c"]);
    for answer in [accept("b", "b", &earlier), decline("b", "b", &earlier)] {
        assert_eq!(scene.ask(answer), "stale");
    }
    assert_eq!(scene.status("b").ready_check.unwrap().accepted, 0);
}

#[test]
fn nobody_answers_for_somebody_else() {
    let mut scene = checked(2);
    scene.join(party("t", &["a", "b"], 1500));
    scene.gather(&["c", "d"]);
    let (a, written) = (scene.player("a"), scene.written());
    for answer in [accept, decline] {
        assert_eq!(scene.ask_as(&a, answer("t", "b", "")), "forbidden");
        assert_eq!(scene.ask_as(&a, answer("c", "", "")), "unknown_ticket");
        assert_eq!(scene.ask(answer("t", "c", "")), "unknown_player");
    }
    assert_eq!(scene.written(), written);
}

#[test]
fn a_cancel_counts_as_declining_unless_it_crossed_the_offer() {
    for (delay, penalised) in [(0.2, &NOBODY[..]), (2.0, &["a"])] {
        let mut scene = offered();
        assert_eq!(scene.wait(delay).ask(cancel("a")), "closed: cancelled");
        assert_eq!(scene.penalised(), penalised);
        assert_eq!(scene.state("b"), "queued");
    }
    let mut scene = offered();
    scene.check("a");
    scene.ask(cancel("a"));
    assert_eq!(scene.penalised(), ["a"], "a had seen the offer");
}

#[test]
fn a_cancel_sent_while_the_offer_waited_for_the_disk_is_innocent() {
    let mut scene = checked(1);
    scene.join(solo("a", 1500));
    scene.join(solo("b", 1500));
    scene.hold_journal();
    let cancelling = scene.at(3).send(cancel("a"));
    scene.release();
    assert_eq!(scene.answer(cancelling), "closed: cancelled");
    assert_eq!(scene.penalised(), NOBODY);
}

#[test]
fn what_one_member_has_seen_does_not_make_anothers_cancel_a_decline() {
    let mut scene = checked(2);
    scene.join(party("t", &["a", "b"], 1500));
    scene.gather(&["c", "d"]);
    let (a, b) = (scene.player("a"), scene.player("b"));
    scene.ask_as(&a, status("t"));
    scene.ask_as(&a, accept("t", "", ""));
    assert_eq!(scene.ask_as(&b, cancel("t")), "closed: cancelled");
    assert_eq!(scene.penalised(), NOBODY);
}

#[test]
fn a_hundred_checks_that_all_go_silent_penalise_nobody() {
    let mut scene = checked(1);
    let names: Vec<_> = (0..200).map(|number| format!("p{number}")).collect();
    scene.gather(&names.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(scene.at(25.5).penalised(), NOBODY);
    assert!(names.iter().all(|name| scene.state(name) == "proposed"), "all are asked again");
}

#[test]
fn a_restart_keeps_the_accepts_and_waives_the_penalty_for_silence() {
    let mut scene = offered();
    scene.ask(accept("a", "a", ""));
    scene.at(15).crash();
    assert_eq!(scene.status("b").ready_check.unwrap().accepted, 1);
    assert_eq!(scene.at(36).penalised(), NOBODY);
    scene.ask(accept("a", "a", ""));
    scene.ask(accept("b", "b", ""));
    assert_eq!(scene.state("a"), "assigned");
}

#[test]
fn a_stall_of_the_node_waives_the_penalty_for_silence() {
    let mut scene = offered();
    scene.rig.pause_until(Time::from_seconds(10.0));
    assert_eq!(scene.at(21).penalised(), NOBODY);
}

#[test]
fn nobody_is_penalised_for_an_offer_that_never_left_the_journal() {
    let mut scene = checked(1);
    scene.join(solo("a", 1500));
    scene.join(solo("b", 1500));
    scene.hold_journal();
    scene.at(21).release();
    assert_eq!(scene.penalised(), NOBODY);
}

#[test]
fn a_deadline_that_passes_during_a_check_does_not_spoil_it() {
    for (answer, state) in
        [(accept as fn(&str, &str, &str) -> _, "assigned"), (decline, "closed: timeout")]
    {
        let mut scene = checked(1);
        scene.join(solo("a", 1500));
        scene.at(115).gather(&["b"]);
        scene.at(125).ask(accept("a", "a", ""));
        scene.ask(answer("b", "b", ""));
        assert_eq!(scene.state("a"), state);
    }
}

#[test]
fn each_decline_locks_its_player_out_for_longer_through_a_restart() {
    let mut scene = checked(1);
    for minutes in [5, 15, 60, 60] {
        let id = |name| format!("{name}@{}", scene.rig.now().0);
        let (guilty, innocent) = (id("a"), id("b"));
        scene.join(solo("a", 1500).id(&guilty));
        scene.join(solo("b", 1500).id(&innocent));
        scene.wait(0.5).ask(decline(&guilty, "a", ""));
        scene.crash();
        assert_eq!(scene.wait(60 * minutes - 1).ask(solo("a", 1500)), "player_locked");
        scene.wait(1);
    }
}

#[test]
fn a_room_is_reserved_before_anybody_is_asked() {
    let mut scene = Scene::new(&format!("rooms = 1\n{}", queue("q", 1, "ready_check = '20s'")));
    scene.gather(&["a", "b"]);
    scene.gather(&["c", "d"]);
    assert_eq!([scene.state("a"), scene.state("c")], ["proposed", "queued: capacity"]);
}
