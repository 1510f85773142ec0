use crate::scene::{Scene, queue};
use crate::script::*;

const WORLD: &str = "[region.eu]\ndatacenters = ['paris', 'oslo']\n\
                     [region.us]\ndatacenters = ['ohio']\n";

#[test]
fn a_match_waits_until_the_spread_is_inside_both_bands() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 1500));
    scene.at(20).join(solo("b", 1600));
    assert_eq!(scene.at(24.9).state("a"), "queued");
    assert_eq!(scene.at(25).state("a"), "assigned");
}

#[test]
fn two_players_out_of_each_others_reach_both_time_out_once() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 2550));
    scene.join(solo("b", 2100));
    assert_eq!(scene.at(120).status("a").waiting.unwrap().rating_band, 400.0);
    let backend = scene.backend.clone();
    scene.at(200);
    for name in ["a", "b"] {
        assert_eq!(scene.notices(&backend, name), ["closed: timeout"]);
    }
}

#[test]
fn a_ticket_may_match_at_its_deadline_and_not_after() {
    for (arrival, state) in [(119.9, "assigned"), (120.0, "closed: timeout")] {
        let mut scene = Scene::duel();
        scene.join(solo("a", 1500));
        scene.at(arrival).join(solo("b", 1500));
        assert_eq!(scene.at(121).state("a"), state);
    }
}

#[test]
fn a_ticket_that_two_queues_match_in_one_round_plays_once() {
    let mut scene = Scene::new(&(queue("q", 1, "") + &queue("other", 1, "")));
    scene.join(solo("both", 1500).queues(&["q", "other"]));
    scene.join(solo("a", 1500));
    scene.join(solo("b", 1500).queues(&["other"]));
    let loser = match &line_up(&scene.at(3).game("both"))[..] {
        "a | both" => "b",
        "b | both" => "a",
        other => panic!("{other}"),
    };
    assert_eq!(scene.age(loser), 3.0);
    assert_eq!(scene.rig.directory.census().rooms, 1);
    scene.assert_drains();
}

#[test]
fn each_queue_of_a_ticket_applies_its_own_deadline() {
    let mut scene = Scene::new(&(queue("q", 1, "") + &queue("hasty", 1, "max_wait = '10s'")));
    scene.join(solo("both", 1500).queues(&["hasty", "q"]));
    scene.at(11).join(solo("a", 1500).queues(&["hasty"]));
    assert_eq!(scene.at(15).state("both"), "queued");
    assert_eq!(line_up(&scene.play(&["b"])), "b | both");
}

#[test]
fn a_party_stays_on_one_team() {
    let mut scene = Scene::new(&queue("q", 2, "rating_band = 400"));
    scene.join(party("t", &["a", "b"], 1800));
    assert_eq!(line_up(&scene.play(&["c", "d"])), "a b | c d");
}

#[test]
fn a_ticket_with_no_latencies_waits_for_them_and_follows_them_to_a_region() {
    let mut scene = Scene::new(&[WORLD, &queue("q", 1, "latency_band = 80")].concat());
    scene.join(solo("b", 1500).latency(&[("ohio", 30.0)]));
    assert_eq!(scene.ask(solo("a", 1500)), "queued: latency");
    assert_eq!(scene.at(5).ask(probe("a", "a", &[("paris", 70.0), ("ohio", 20.0)])), "done");
    let game = scene.at(6).game("a");
    assert_eq!((&game.region[..], game.datacenter()), ("us", "ohio"));
    scene.assert_drains();
}

#[test]
fn a_match_plays_where_the_worst_latency_is_lowest() {
    let mut scene = Scene::new(&[WORLD, &queue("q", 1, "latency_band = 80")].concat());
    scene.join(solo("a", 1500).latency(&[("paris", 5.0), ("oslo", 50.0)]));
    scene.join(solo("b", 1500).latency(&[("paris", 60.0), ("oslo", 50.0)]));
    assert_eq!(scene.at(1).game("a").datacenter(), "oslo");
}

#[test]
fn a_proposal_is_judged_by_the_latencies_at_its_commit() {
    let mut scene = Scene::new(&[WORLD, &queue("q", 1, "latency_band = 80")].concat());
    scene.join(solo("a", 1500).latency(&[("paris", 20.0)]));
    scene.join(solo("b", 1500).latency(&[("paris", 20.0)]));
    scene.rig.hold_proposals = true;
    scene.at(0.5).ask(probe("b", "b", &[("paris", 300.0)]));
    scene.release();
    assert_eq!([scene.at(5).state("a"), scene.state("b")], ["queued", "queued: latency"]);
}

#[test]
fn tickets_of_two_regions_meet_once_one_has_waited_long_enough() {
    let rules = queue("q", 1, "latency_band = 100\nother_regions_after = '30s'");
    let mut scene = Scene::new(&[WORLD, &rules].concat());
    scene.join(solo("a", 1500).latency(&[("paris", 20.0), ("ohio", 90.0)]));
    scene.at(10).join(solo("b", 1500).latency(&[("paris", 180.0), ("ohio", 30.0)]));
    scene.at(20).crash();
    assert_eq!(scene.at(29.9).state("a"), "queued");
    assert_eq!(scene.at(31).game("a").datacenter(), "ohio");
    scene.assert_drains();
}
