//! Rules that change under a running engine: by a reload, or by turns.

use muster::engine::{Input, Service};
use muster::wire::{Body, State};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::scene::{Scene, queue};
use crate::script::{accept, cancel, party, result, solo};

const TURNS: &str = "rating_band = 10\nalternate = { every = '10s', rating_band = 300 }";

#[test]
fn a_wider_band_matches_those_who_wait_and_they_keep_their_age() {
    let mut scene = Scene::new(&queue("q", 1, "rating_band = 10"));
    scene.join(solo("a", 1500));
    scene.join(solo("b", 1700));
    scene.at(7).reload(&queue("q", 1, "rating_band = 200")).unwrap();
    assert_eq!(scene.age("a"), 7.0);
    assert_eq!(scene.wait(0.5).state("a"), "assigned");
    scene.assert_drains();
}

#[test]
fn a_shorter_max_wait_counts_from_the_join() {
    let mut scene = Scene::duel();
    scene.join(solo("old", 0));
    scene.at(20).join(solo("new", 5000));
    scene.reload(&queue("q", 1, "max_wait = '15s'")).unwrap();
    assert_eq!([scene.wait(0).state("old"), scene.state("new")], ["closed: timeout", "queued"]);
    assert_eq!(scene.at(35.1).state("new"), "closed: timeout");
}

#[test]
fn a_round_that_began_under_the_old_rules_makes_no_match() {
    let mut scene = Scene::duel();
    scene.rig.hold_proposals = true;
    scene.gather(&["a", "b"]);
    scene.reload(&queue("q", 1, "party_mismatch = 1")).unwrap();
    scene.release();
    assert_eq!(scene.state("a"), "queued");
    assert_eq!(scene.wait(0.5).state("a"), "assigned");
}

#[test]
fn a_ready_check_can_come_and_go_and_an_open_one_runs_its_course() {
    let mut scene = Scene::duel();
    scene.reload(&queue("q", 1, "ready_check = '10s'")).unwrap();
    scene.gather(&["a", "b"]);
    scene.reload(&queue("q", 1, "")).unwrap();
    scene.gather(&["c", "d"]);
    assert_eq!([scene.state("a"), scene.state("c")], ["proposed", "assigned"]);
    ["a", "b"].iter().for_each(|name| assert_eq!(scene.ask(accept(name, name, "")), "done"));
    assert_eq!(scene.state("a"), "assigned");
    scene.assert_drains();
}

#[test]
fn parties_are_rated_afresh_and_those_now_too_large_are_closed() {
    let rules = |more| queue("q", 3, &format!("rating_band = 10\n{more}"));
    let mut scene = Scene::new(&rules(""));
    scene.join(party("trio", &["t1", "t2", "t3"], 9000));
    scene.join(party("pair", &["p1", "p2"], 1400));
    scene.gather(&["a", "b", "c", "d"]);
    assert_eq!(scene.state("pair"), "queued");
    scene.reload(&rules("max_party = 2\nparty_rating.bonus_per_member = 100")).unwrap();
    assert_eq!(scene.state("trio"), "closed: rules_changed");
    assert_eq!(scene.wait(0.5).state("pair"), "assigned");
    scene.assert_drains();
}

#[test]
fn every_waiter_of_a_removed_queue_is_told_and_its_matches_run_on() {
    let (both, backend) = (queue("q", 1, "") + &queue("other", 1, ""), Scene::duel().backend);
    let mut scene = Scene::new(&both);
    let game = scene.play(&["a", "b"]);
    // More than are looked over at once.
    let waiters: Vec<_> = (0..1200).map(|number| format!("w{number}")).collect();
    waiters.iter().zip(0..).for_each(|(name, place)| scene.join(solo(name, place * 1000)));
    scene.join(solo("either", 0).queues(&["other", "q"]));
    scene.join(solo("stays", 5000).queues(&["other"]));

    scene.reload(&queue("other", 1, "")).unwrap();
    scene.wait(1);
    for name in waiters.iter().map(String::as_str).chain(["either"]) {
        assert_eq!(scene.notices(&backend, name), ["closed: rules_changed"]);
    }
    assert_eq!((scene.age("stays"), scene.ask(solo("late", 0))), (1.0, "unknown_queue".into()));
    assert_eq!(scene.ask(result(&game, &[1, 2])), "done");

    scene.reload(&both).unwrap();
    assert_eq!(scene.play(&["c", "d"]).queue, "q");
    scene.assert_drains();
}

#[test]
fn an_added_queue_rates_from_the_store_and_survives_a_restart_that_renumbers_it() {
    let mut scene = Scene::duel();
    let unrated = |name| solo(name, 0).each(|player| player.rating = None).queues(&["first"]);
    scene.reload(&(queue("first", 1, "") + &queue("q", 1, ""))).unwrap();
    scene.join(unrated("a"));
    scene.at(3).crash();
    assert_eq!(scene.age("a"), 3.0);
    scene.join(unrated("b"));
    assert_eq!(scene.wait(0.5).game("a").queue, "first");
    scene.assert_drains();
}

#[test]
fn the_wait_before_other_regions_follows_a_reload_both_ways() {
    let rules = |more| format!("[region.eu]\n[region.us]\n{}", queue("q", 1, more));
    let mut scene = Scene::new(&rules("other_regions_after = '1s'"));
    scene.join(solo("a", 1500).region("eu"));
    scene.at(2).reload(&rules("other_regions_after = '60s'")).unwrap();
    scene.join(solo("b", 1500).region("us"));
    scene.join(solo("quits", 9000).region("us"));
    assert_eq!(scene.at(10).state("a"), "queued");
    scene.reload(&rules("other_regions_after = '11s'")).unwrap();
    scene.ask(cancel("quits"));
    assert_eq!(scene.at(11.5).state("a"), "assigned");
    scene.assert_drains();
}

#[test]
fn any_run_of_reloads_ends_each_ticket_once_and_leaves_nothing_behind() {
    const KEYS: [&str; 7] = [
        "max_party = 1",
        "max_wait = '4s'",
        "ready_check = '1s'",
        "other_regions_after = '700ms'",
        "party_rating.bonus_per_member = 40",
        "tick = '100ms'",
        "alternate = { every = '1s', party_rating.strongest_weight = 1, bots_after = '1s' }",
    ];
    let rules = |rng: &mut SmallRng| {
        let (mut text, count) =
            (String::from("[region.eu]\n[region.us]\n"), rng.random_range(1..=3));
        for name in Vec::from_iter(["x", "y", "z"].sample(rng, count)) {
            text += &queue(
                name,
                2,
                &Vec::from_iter(KEYS.into_iter().filter(|_| rng.random())).join("\n"),
            );
        }
        text
    };
    for seed in std::iter::repeat_with(rand::random).take(10) {
        println!("seed {seed}");
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (mut scene, mut joins) = (Scene::new(&rules(rng)), Vec::new());
        for number in 0..300 {
            let (id, mate) = (format!("t{number}"), format!("m{number}"));
            let members = &[&*id, &*mate][..rng.random_range(1..=2)];
            let count = rng.random_range(1..=2);
            let queues = Vec::from_iter(["x", "y", "z"].sample(rng, count).copied());
            let join = party(&id, members, rng.random_range(1400..1600)).queues(&queues);
            joins.push((scene.send(join.region(["eu", "us"].choose(rng).unwrap())), id));
            match rng.random_range(0..12) {
                0 => scene.reload(&rules(rng)).unwrap(),
                1 => scene.rig.hold_journal = true,
                2 => scene.rig.hold_proposals = true,
                3 => _ = scene.send(cancel(&joins.choose(rng).unwrap().1)),
                4..7 => scene.release(),
                _ => _ = scene.wait(0.2),
            }
        }
        scene.release();
        scene.assert_drains();
        let mut ended = Vec::new();
        for (_, response) in &scene.rig.responses {
            if let Some(Body::Notice(notice)) = &response.body
                && matches!(notice.state(), State::Assigned | State::Closed)
            {
                ended.extend(notice.tickets.clone());
            }
        }
        for (pending, id) in joins {
            let (joined, ends) = (scene.answer(pending), ended.iter().filter(|&each| *each == id));
            assert_eq!(ends.count(), usize::from(joined == "queued"), "{id}: {joined}");
        }
    }
}

#[test]
fn a_new_shape_is_refused_by_its_keys() {
    let mut scene = Scene::duel();
    let keys = scene.reload(&queue("q", 2, "same = ['build']")).unwrap_err();
    assert_eq!(keys, ["queue.q.team_size", "queue.q.same"]);
    assert_eq!(scene.play(&["a", "b"]).seats().count(), 2);
}

#[test]
fn two_rule_sets_take_turns_and_each_match_keeps_its_stamp() {
    let mut scene = Scene::new(&queue("q", 1, TURNS));
    assert_eq!(scene.play(&["a", "b"]).rule_set(), "a");
    scene.join(solo("low", 1000));
    scene.join(solo("high", 1200));
    assert_eq!(scene.at(9.9).state("low"), "queued");
    assert_eq!(scene.at(10).game("low").rule_set(), "b");

    scene.at(20).crash();
    assert_eq!([scene.game("a").rule_set(), scene.game("low").rule_set()], ["a", "b"]);
    scene.join(solo("c", 1000));
    scene.join(solo("d", 1200));
    assert_eq!(scene.at(29.9).state("c"), "queued");
    scene.reload(&queue("q", 1, "")).unwrap();
    assert_eq!(scene.at(40).game("c").rule_set, None);
    scene.assert_drains();
}

#[test]
fn a_draining_shard_refuses_only_new_joins_and_a_closing_one_falls_still() {
    let mut scene = Scene::new(&queue("q", 1, "ready_check = '10s'"));
    scene.gather(&["a", "b"]);
    ["c", "d"].iter().for_each(|name| scene.join(solo(name, 1500)));
    scene.rig.input(Input::Wind(Service::Draining));
    assert_eq!(
        [scene.ask(solo("e", 1500)), scene.ask(solo("c", 1500))],
        ["unavailable", "queued again"]
    );
    assert!(scene.rig.shards[0].has_unassigned());
    ["a", "b"].iter().for_each(|name| assert_eq!(scene.ask(accept(name, name, "")), "done"));
    assert_eq!([scene.wait(5).state("a"), scene.state("c")], ["assigned", "queued"]);
    assert!(!scene.rig.shards[0].has_unassigned());
    scene.rig.input(Input::Wind(Service::Closing));
    assert_eq!(scene.rig.next_deadline(), None);
}
