use muster::wire::Body;

use crate::scene::{Scene, queue};
use crate::script::*;

#[test]
fn nothing_is_said_of_a_join_until_it_is_durable() {
    let mut scene = Scene::duel();
    scene.join(solo("b", 1500));
    scene.hold_journal();
    let asked =
        [solo("a", 1500).into(), solo("a", 1500).into(), status("a")].map(|c| scene.send(c));
    scene.at(2);
    assert_eq!(asked.map(|asked| scene.answer(asked)), ["unanswered"; 3]);
    assert_eq!(scene.written(), 2, "the ticket must not match yet");

    scene.release();
    assert_eq!(asked.map(|asked| scene.answer(asked)), ["queued", "queued again", "queued"]);
}

#[test]
fn a_repeated_join_returns_the_ticket_at_every_stage_and_writes_nothing() {
    let mut scene = Scene::duel();
    let repeat = |scene: &mut Scene| {
        let (written, answer) = (scene.written(), scene.body(solo("a", 1500)));
        assert_eq!(scene.written(), written);
        answer
    };
    scene.join(solo("a", 1500));
    scene.at(10);
    assert_eq!(gist(&repeat(&mut scene)), "queued again");
    assert_eq!(scene.age("a"), 10.0);

    let game = scene.play(&["b"]);
    assert!(
        matches!(repeat(&mut scene), Body::Status(again) if again.r#match == Some(game.clone()))
    );
    scene.ask(result(&game, &[1, 2]));
    assert_eq!(gist(&repeat(&mut scene)), "closed: finished again");
}

#[test]
fn an_id_with_other_players_is_taken_at_every_stage() {
    let mut scene = Scene::new(&queue("q", 2, ""));
    let assert_taken = |scene: &mut Scene| {
        for players in [&["a"][..], &["a", "x"], &["x", "y"]] {
            assert_eq!(scene.ask(party("t", players, 1500)), "id_taken");
        }
        assert!(scene.ask(party("t", &["b", "a"], 1500)).ends_with("again"));
    };
    scene.join(party("t", &["a", "b"], 1500));
    assert_taken(&mut scene);
    let game = scene.play(&["c", "d"]);
    assert_taken(&mut scene);
    scene.ask(result(&game, &[1, 2]));
    assert_taken(&mut scene);
}

#[test]
fn nobody_holds_two_tickets_or_seats_in_any_queue_or_region() {
    let regions = "[region.eu]\n[region.us]\n";
    let mut scene = Scene::new(&[regions, &queue("q", 1, ""), &queue("other", 2, "")].concat());
    let assert_busy = |scene: &mut Scene| {
        let again = || solo("a", 1500).id("second");
        let with_friend = party("second", &["friend", "a"], 1500).queues(&["other"]);
        for join in [again(), again().region("us"), again().queues(&["other"]), with_friend] {
            assert_eq!(scene.ask(join), "player_busy");
        }
    };
    scene.join(solo("a", 1500));
    assert_busy(&mut scene);
    scene.play(&["b"]);
    assert_busy(&mut scene);
    scene.join(solo("friend", 1500).id("second"));
}

#[test]
fn a_ticket_that_could_never_match_is_refused_with_the_cause_and_holds_nothing() {
    let rules = queue("q", 2, "latency_band = 80");
    let mut scene = Scene::new(&format!("[region.eu]\ndatacenters = ['paris']\n{rules}"));
    let a = || solo("a", 1500);
    for (join, code) in [
        (party("t", &["a", "b", "c"], 1500), "impossible_party"),
        (party("t", &["a", "a"], 1500), "impossible_party"),
        (party("t", &[], 1500), "impossible_party"),
        (a().queues(&[]), "unknown_queue"),
        (a().queues(&["q", "chess"]), "unknown_queue"),
        (a().region("mars"), "unknown_region"),
        (a().latency(&[("paris", 81.0)]), "latency_too_high"),
        (a().latency(&[("paris", -1.0)]), "invalid_latency"),
        (a().latency(&[("paris", f32::NAN)]), "invalid_latency"),
        (solo("a", f64::NAN), "invalid_rating"),
        (solo("a", f64::INFINITY), "invalid_rating"),
        (solo("a", -1.1e9), "invalid_rating"),
        (a().each(|player| player.uncertainty = Some(-1.0)), "invalid_rating"),
        (a().id(""), "invalid_id"),
        (a().id(&"x".repeat(129)), "invalid_id"),
    ] {
        assert_eq!(scene.ask(join), code);
    }
    assert_eq!((scene.written(), scene.rig.directory.census()), (0, Default::default()));
}

#[test]
fn a_full_queue_refuses_joins_with_a_time_to_retry_and_still_takes_cancels() {
    let mut scene = Scene::new(&format!("max_waiting = 1\n{}", queue("q", 1, "")));
    scene.join(solo("a", 1500));
    let Body::Problem(problem) = scene.body(solo("b", 1500)) else { panic!("b got in") };
    assert_eq!(problem.code().to_string(), "overloaded");
    assert!(problem.retry_after_ms > Some(0));
    assert_eq!(scene.ask(solo("a", 1500)), "queued again");
    assert_eq!(scene.ask(cancel("a")), "closed: cancelled");
    scene.join(solo("b", 1500));
}

#[test]
fn a_party_can_join_again_however_its_ticket_ended() {
    type Exit = fn(&mut Scene);
    let exits: [(Exit, &str); 5] = [
        (|scene| drop(scene.ask(cancel("t"))), "closed: cancelled"),
        (
            |scene| {
                let member = scene.player("b");
                scene.ask_as(&member, cancel(""));
            },
            "closed: cancelled",
        ),
        (|scene| _ = scene.at(121), "closed: timeout"),
        (
            |scene| {
                let game = scene.play(&["c", "d"]);
                scene.ask(result(&game, &[1, 1]));
            },
            "closed: finished",
        ),
        (
            |scene| {
                scene.play(&["c", "d"]);
                scene.wait(2 * 3600);
            },
            "closed: lease_expired",
        ),
    ];
    for (exit, state) in exits {
        let mut scene = Scene::new(&queue("q", 2, ""));
        scene.join(party("t", &["a", "b"], 1500));
        exit(&mut scene);
        assert_eq!(scene.state("t"), state);
        scene.join(party("next", &["a", "b"], 1500));
        scene.assert_drains();
    }
}
