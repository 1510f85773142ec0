use muster::wire::Body;

use crate::scene::{Scene, queue};
use crate::script::*;

#[test]
fn a_cancel_is_answered_and_frees_its_player_only_once_durable() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 1500));
    scene.hold_journal();
    let cancelling = scene.send(cancel("a"));
    assert_eq!(scene.answer(cancelling), "unanswered");
    assert_eq!(scene.ask(solo("a", 1500).id("next")), "player_busy");

    scene.release();
    assert_eq!(scene.answer(cancelling), "closed: cancelled");
    let written = scene.written();
    assert_eq!(scene.ask(cancel("a")), "closed: cancelled");
    assert_eq!(scene.written(), written);
    scene.join(solo("a", 1500).id("next"));
}

#[test]
fn a_cancel_that_follows_its_join_at_once_wins() {
    let mut scene = Scene::duel();
    scene.join(solo("b", 1500));
    scene.hold_journal();
    let asked = [scene.send(solo("a", 1500)), scene.send(cancel("a"))];
    scene.release();
    assert_eq!(asked.map(|asked| scene.answer(asked)), ["queued", "closed: cancelled"]);
    assert_eq!(scene.at(5).state("b"), "queued");
}

#[test]
fn one_of_ten_cancelling_between_snapshot_and_commit_leaves_nine_with_their_ages() {
    let mut scene = Scene::new(&queue("q", 5, ""));
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    scene.rig.hold_proposals = true;
    scene.gather(&names);
    assert_eq!(scene.ask(cancel("e")), "closed: cancelled");
    scene.release();

    scene.at(3);
    assert!(names.iter().filter(|&&name| name != "e").all(|name| scene.age(name) == 3.0));
    assert_eq!(scene.rig.directory.census().rooms, 0);
    assert_eq!(scene.play(&["k"]).seats().count(), 10);
}

#[test]
fn a_cancel_just_after_the_commit_is_too_late_and_gets_the_match() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 1500));
    scene.join(solo("b", 1500));
    scene.hold_journal();
    let cancelling = scene.at(0.501).send(cancel("a"));
    assert_eq!(scene.answer(cancelling), "unanswered");
    scene.release();
    assert_eq!(scene.answer(cancelling), "too_late");

    let Body::Problem(problem) = scene.body(cancel("a")) else { panic!("a was cancelled") };
    let game = scene.game("a");
    assert_eq!(problem.r#match.as_deref(), Some(&game));
    scene.ask(result(&game, &[1, 2]));
    assert_eq!(scene.ask(cancel("a")), "too_late");
}

#[test]
fn a_cancel_that_lost_to_a_match_that_a_crash_undid_can_be_sent_again() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 1500));
    scene.join(solo("b", 1500));
    scene.hold_journal();
    assert_eq!(scene.at(0.501).ask(cancel("a")), "unanswered");
    scene.crash();
    assert_eq!(scene.ask(cancel("a")), "closed: cancelled");
    assert_eq!(scene.at(5).state("b"), "queued");
}

#[test]
fn a_cancel_takes_a_ticket_out_of_all_its_queues() {
    let mut scene = Scene::new(&(queue("q", 1, "") + &queue("other", 1, "")));
    scene.join(solo("a", 1500).queues(&["other", "q"]));
    scene.ask(cancel("a"));
    scene.join(solo("b", 1500));
    scene.join(solo("c", 1500).queues(&["other"]));
    scene.at(5);
    assert_eq!([scene.state("b"), scene.state("c")], ["queued"; 2]);
}

#[test]
fn a_cancel_after_the_deadline_tells_the_reason_that_came_first() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 1500));
    scene.hold_journal();
    let cancelling = scene.at(121).send(cancel("a"));
    scene.release();
    assert_eq!(scene.answer(cancelling), "closed: timeout");
    assert_eq!(scene.written(), 2);
}
