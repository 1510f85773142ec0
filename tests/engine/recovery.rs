use crate::scene::{Scene, queue};
use crate::script::*;

#[test]
fn a_waiting_ticket_keeps_its_age_and_its_deadline() {
    let mut scene = Scene::duel();
    scene.at(10).join(solo("a", 1500));
    scene.at(50).crash();
    assert_eq!(scene.age("a"), 40.0);
    assert_eq!(scene.at(130).state("a"), "queued");
    assert_eq!(scene.at(130.1).state("a"), "closed: timeout");
}

#[test]
fn a_running_match_keeps_its_players_its_room_and_its_lease() {
    let mut scene = Scene::new(&queue("q", 1, "match_lease = '100s'"));
    let game = scene.play(&["a", "b"]);
    scene.at(60).crash();
    assert_eq!(scene.game("b"), game);
    assert_eq!(scene.ask(solo("a", 1500).id("next")), "player_busy");
    let next = scene.play(&["c", "d"]);
    assert!(next.id != game.id && next.room != game.room);
    assert_eq!(scene.at(100.5).state("a"), "closed: lease_expired");
    scene.assert_drains();
}

#[test]
fn outcomes_are_still_known() {
    let mut scene = Scene::duel();
    let game = scene.play(&["a", "b"]);
    scene.ask(result(&game, &[1, 2]));
    scene.join(solo("c", 1500));
    scene.ask(cancel("c"));
    scene.crash();
    assert_eq!(scene.ask(solo("c", 1500)), "closed: cancelled again");
    assert_eq!(scene.ask(solo("x", 1500).id("a")), "id_taken");
    assert_eq!(scene.ask(result(&game, &[1, 2])), "done before");
    assert_eq!(scene.ask(result(&game, &[2, 1])), "result_conflict");
}

#[test]
fn what_was_not_durable_never_happened() {
    let mut scene = Scene::duel();
    let game = scene.play(&["a", "b"]);
    scene.join(solo("c", 9000));
    scene.hold_journal();
    for command in [result(&game, &[1, 2]), cancel("c"), solo("d", 1500).into()] {
        assert_eq!(scene.ask(command), "unanswered");
    }
    scene.crash();
    assert_eq!(["a", "c", "d"].map(|id| scene.state(id)), ["assigned", "queued", "unknown_ticket"]);
}

#[test]
fn a_player_who_left_one_match_for_another_is_in_the_second_alone() {
    let mut scene = Scene::duel();
    let first = scene.play(&["a", "b"]);
    scene.ask(leave("a", "a"));
    scene.join(solo("a", 1500).id("next"));
    let second = scene.play(&["c"]);
    scene.crash();
    scene.ask(result(&first, &[1, 2]));
    assert_eq!(scene.ask(solo("a", 1500).id("third")), "player_busy");
    scene.ask(result(&second, &[1, 2]));
    scene.join(solo("a", 1500).id("third"));
}

#[test]
fn an_id_that_was_used_again_means_its_latest_ticket() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 1500).id("t"));
    scene.ask(cancel("t"));
    scene.at(301).join(solo("b", 1500).id("t"));
    scene.crash();
    assert_eq!(line_up(&scene.play(&["c"])), "b | c");
}

#[test]
fn a_players_own_ticket_waits_for_them_to_come_back() {
    let mut scene = Scene::duel();
    for name in ["returns", "never"] {
        let player = scene.player(name);
        scene.ask_as(&player, solo(name, 1500));
    }
    scene.crash();
    scene.at(10).gather(&["b"]);
    let back = scene.player("returns");
    assert_eq!(scene.ask_as(&back, resume("")), "queued");
    assert_eq!(line_up(&scene.at(11).game("b")), "b | returns");
    assert_eq!(scene.at(90).state("never"), "closed: disconnected");
}

#[test]
fn the_latest_latencies_are_the_ones_recovered() {
    let regions = "[region.eu]\ndatacenters = ['paris']\n[region.us]\ndatacenters = ['ohio']\n";
    let mut scene = Scene::new(&[regions, &queue("q", 1, "latency_band = 80")].concat());
    scene.ask(solo("a", 1500));
    scene.ask(probe("a", "a", &[("paris", 20.0)]));
    scene.ask(probe("a", "a", &[("ohio", 20.0)]));
    scene.crash();
    scene.join(solo("b", 1500).latency(&[("ohio", 20.0)]));
    assert_eq!(scene.at(1).game("a").datacenter(), "ohio");
    scene.assert_drains();
}

#[test]
fn a_ready_check_passes_after_its_queue_has_lost_its_roles_and_a_team() {
    let rules = |shape| {
        format!("[queue.q]\n{shape}\nteam_size = 1\nrating_band = 100\nready_check = '20s'")
    };
    let mut scene = Scene::new(&rules("teams = 3\nroles = { tank = 1 }"));
    for name in ["a", "b", "c"] {
        scene.join(solo(name, 1500).each(|player| player.roles = vec!["tank".into()]));
    }
    let check = scene.wait(0.5).check("a");
    scene.restart_with(&rules("teams = 2"));
    for name in ["a", "b", "c"] {
        scene.ask(accept(name, name, &check));
    }
    assert_eq!(scene.game("a").teams.len(), 3);
    scene.assert_drains();
}

#[test]
fn tickets_that_new_rules_do_not_admit_close_with_that_reason() {
    let mut scene = Scene::new(&(queue("gone", 1, "") + &queue("q", 3, "")));
    scene.join(solo("a", 1500).queues(&["gone"]));
    scene.join(party("pair", &["b", "c"], 1500));
    scene.join(solo("d", 1500));
    scene.at(5).restart_with(&queue("q", 1, ""));
    assert_eq!([scene.state("a"), scene.state("pair")], ["closed: rules_changed"; 2]);
    assert_eq!(scene.age("d"), 5.0);

    scene.restart_with(&(queue("gone", 1, "") + &queue("q", 1, "")));
    assert_eq!(scene.state("a"), "closed: rules_changed");
    scene.join(solo("a", 1500).id("next"));
    assert_eq!(line_up(&scene.wait(1).game("d")), "a | d");
    scene.assert_drains();
}

#[test]
fn a_match_runs_on_although_its_queue_region_and_room_are_gone() {
    let mut scene = Scene::new(&format!("[region.eu]\n{}", queue("q", 1, "")));
    let games = [scene.play(&["a", "b"]), scene.play(&["c", "d"])];
    scene.restart_with(&format!("rooms = 1\n[region.us]\n{}", queue("new", 5, "")));
    assert_eq!([scene.game("a"), scene.game("c")], games);
    assert_eq!(scene.ask(result(&games[1], &[1, 2])), "done");
    assert_eq!(scene.rig.directory.census().rooms, 1);
    scene.assert_drains();
}

#[test]
fn a_shorter_max_wait_applies_to_those_already_waiting() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 1500));
    scene.at(60).restart_with(&queue("q", 1, "max_wait = '30s'"));
    scene.gather(&["b"]);
    assert_eq!([scene.state("a"), scene.state("b")], ["closed: timeout", "queued"]);
}

#[test]
fn a_log_from_centuries_of_running_is_refused() {
    use muster::engine::Recovery;
    use muster::model::Time;

    let recovery = || Recovery::simulated(muster::config::Config::default().rules);
    let record = muster::wire::journal::Record { at: u64::MAX, ..Default::default() };
    assert!(recovery().restore(&record).is_err());
    assert!(recovery().finish(Time::NEVER).is_err());
    assert!(recovery().finish(Time::LATEST).is_ok());
}
