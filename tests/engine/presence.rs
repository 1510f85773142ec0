use crate::scene::{Connection, Scene, queue};
use crate::script::*;

/// Player `a` has joined on a connection of their own.
fn waiting() -> (Scene, Connection) {
    let mut scene = Scene::new(&format!("reconnect_grace = '30s'\n{}", queue("q", 1, "")));
    let a = scene.player("a");
    assert_eq!(scene.ask_as(&a, solo("a", 1500)), "queued");
    (scene, a)
}

#[test]
fn a_player_who_is_away_cannot_match_and_resumes_with_their_age() {
    let (mut scene, a) = waiting();
    scene.at(1).disconnect(a);
    scene.at(20).join(solo("b", 1500));
    assert_eq!(scene.at(25).state("a"), "queued: connection");

    let back = scene.player("a");
    assert_eq!(scene.ask_as(&back, resume("")), "queued");
    assert_eq!(scene.age("a"), 25.0);
    assert_eq!(scene.at(60).notices(&back, "a"), ["assigned"]);
}

#[test]
fn dropping_between_snapshot_and_commit_stops_the_match() {
    let (mut scene, a) = waiting();
    scene.rig.hold_proposals = true;
    scene.gather(&["b"]);
    scene.disconnect(a);
    scene.release();
    assert_eq!(scene.at(5).state("b"), "queued");
}

#[test]
fn a_player_who_stays_away_is_closed_and_can_join_again() {
    let (mut scene, a) = waiting();
    scene.at(1).disconnect(a);
    assert_eq!(scene.at(30.9).state("a"), "queued: connection");
    let back = scene.at(31).player("a");
    assert_eq!(scene.ask_as(&back, resume("a")), "closed: disconnected");
    assert_eq!(scene.ask_as(&back, solo("a", 1500).id("next")), "queued");
    scene.assert_drains();
}

#[test]
fn each_absence_has_a_whole_grace_period() {
    let (mut scene, a) = waiting();
    scene.disconnect(a);
    let back = scene.at(29).player("a");
    scene.ask_as(&back, resume("a"));
    scene.disconnect(back);
    assert_eq!(scene.at(58).state("a"), "queued: connection");
}

#[test]
fn asking_for_a_status_does_not_count_as_being_back() {
    let (mut scene, a) = waiting();
    scene.disconnect(a);
    let curious = scene.player("a");
    assert_eq!(scene.ask_as(&curious, status("a")), "queued: connection");
    assert_eq!(scene.ask(resume("a")), "queued: connection");
}

#[test]
fn the_newest_connection_wins_and_the_old_ones_close_is_harmless() {
    let (mut scene, old) = waiting();
    let new = scene.player("a");
    assert_eq!(scene.ask_as(&new, solo("a", 1500)), "queued again");
    assert_eq!(scene.notices(&old, "a"), ["superseded"]);
    scene.ask_as(&old, resume("a"));
    scene.disconnect(old);

    scene.at(60).gather(&["b"]);
    assert_eq!(scene.notices(&new, "a"), ["assigned"]);
}

#[test]
fn the_close_of_a_connection_does_not_touch_the_players_next_ticket() {
    let (mut scene, old) = waiting();
    scene.ask_as(&old, cancel("a"));
    let new = scene.player("a");
    scene.ask_as(&new, solo("a", 1500).id("next"));
    scene.disconnect(old);
    assert_eq!(scene.at(60).state("next"), "queued");
}

#[test]
fn a_backends_ticket_needs_no_connection_and_its_player_may_listen() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 1500));
    let first = scene.player("a");
    scene.ask_as(&first, resume(""));
    scene.disconnect(first);
    assert_eq!(scene.at(100).state("a"), "queued");

    let (second, backend) = (scene.player("a"), scene.backend.clone());
    scene.ask_as(&second, resume(""));
    scene.gather(&["b"]);
    assert_eq!([scene.notices(&second, "a"), scene.notices(&backend, "a")], [["assigned"]; 2]);
}

#[test]
fn a_player_who_missed_the_notice_finds_the_match_on_resuming() {
    let (mut scene, a) = waiting();
    scene.play(&["b"]);
    scene.disconnect(a);
    let back = scene.at(600).player("a");
    assert_eq!(scene.ask_as(&back, resume("")), "assigned");
}
