//! What an operator sees and does.

use muster::model::{Caller, Role};
use muster::wire::{
    Body, Command, Explanation, Hindrance, Overview, OverviewQuery, PlayerId, QueuePause, TicketId,
};

use crate::scene::{Connection, Scene, queue};
use crate::script::*;

fn operator(scene: &mut Scene) -> Connection {
    scene.connect(Caller::new(Role::Operator, "olga"))
}

fn operate(scene: &mut Scene, command: Command) -> Body {
    let operator = operator(scene);
    scene.body_as(&operator, command)
}

fn pause(queue: &str, paused: bool) -> Command {
    Command::SetPause(QueuePause { queue: queue.into(), paused })
}

fn find(player: &str) -> Command {
    Command::FindPlayer(PlayerId { player: player.into() })
}

fn erase(player: &str) -> Command {
    Command::ErasePlayer(PlayerId { player: player.into() })
}

fn explain(ticket: &str) -> Command {
    Command::Explain(TicketId { ticket: ticket.into() })
}

fn overview_of(scene: &mut Scene, queue: Option<&str>, seconds: u32) -> Overview {
    let query = OverviewQuery { queue: queue.map(Into::into), region: None, seconds };
    match operate(scene, Command::Overview(query)) {
        Body::Overview(overview) => *overview,
        other => panic!("{other:?}"),
    }
}

fn explanation(scene: &mut Scene, ticket: &str) -> Explanation {
    match operate(scene, explain(ticket)) {
        Body::Explanation(explanation) => *explanation,
        other => panic!("{other:?}"),
    }
}

fn hindrances(scene: &mut Scene, ticket: &str) -> Vec<Hindrance> {
    explanation(scene, ticket).prospects.iter().map(|prospect| prospect.hindrance()).collect()
}

fn two_queues() -> Scene {
    Scene::new(&(queue("other", 1, "") + &queue("q", 1, "")))
}

#[test]
fn only_an_operator_pauses_or_surveys_and_no_player_looks_anybody_up() {
    let mut scene = Scene::duel();
    let a = scene.player("a");
    scene.join(solo("a", 1500));
    for command in [pause("q", true), Command::Overview(OverviewQuery::default())] {
        assert_eq!(scene.ask(command.clone()), "forbidden");
        assert_eq!(scene.ask_as(&a, command), "forbidden");
    }
    for command in [find("a"), explain("a")] {
        assert_eq!(scene.ask_as(&a, command), "forbidden");
    }
    assert_eq!(gist(&operate(&mut scene, pause("nowhere", true))), "unknown_queue");
}

#[test]
fn a_paused_queue_keeps_its_tickets_and_refuses_more_through_a_restart() {
    let mut scene = two_queues();
    scene.join(solo("a", 1500));
    scene.join(solo("b", 1500));
    assert_eq!(gist(&operate(&mut scene, pause("q", true))), "done");
    assert_eq!(gist(&operate(&mut scene, pause("q", true))), "done before");
    let backend = scene.backend.clone();
    assert_eq!(scene.at(1).notices(&backend, "a"), ["queued: open_queue"]);

    scene.at(10).crash();
    assert_eq!(scene.at(20).state("a"), "queued: open_queue");
    assert_eq!(scene.age("a"), 20.0);
    assert_eq!(scene.ask(solo("a", 1500)), "queued: open_queue again");
    let Body::Problem(refusal) = scene.body(solo("c", 1500)) else { panic!("it was admitted") };
    assert_eq!(
        (refusal.code().to_string(), refusal.retry_after_ms),
        ("queue_paused".into(), Some(10_000))
    );
    assert_eq!(overview_of(&mut scene, None, 0).queues[1].pause.as_ref().unwrap().by, "olga");

    operate(&mut scene, pause("q", false));
    assert_eq!(line_up(&scene.wait(0.5).game("a")), "a | b");
    scene.crash();
    scene.join(solo("c", 1500));
    scene.assert_drains();
}

#[test]
fn a_pause_is_not_answered_or_felt_until_it_is_durable() {
    let mut scene = Scene::duel();
    scene.join(solo("a", 1500));
    scene.hold_journal();
    let operator = operator(&mut scene);
    assert_eq!(scene.ask_as(&operator, pause("q", true)), "unanswered");
    assert_eq!(scene.state("a"), "queued");
    scene.crash();
    scene.join(solo("b", 1500));
}

#[test]
fn a_pause_stops_the_proposals_of_a_round_that_has_begun() {
    let mut scene = Scene::duel();
    scene.rig.hold_proposals = true;
    scene.gather(&["a", "b"]);
    operate(&mut scene, pause("q", true));
    scene.release();
    assert_eq!(scene.at(119).state("a"), "queued: open_queue");
    assert_eq!(scene.at(121).state("a"), "closed: timeout");
}

#[test]
fn a_ticket_that_also_names_an_open_queue_matches_there() {
    let mut scene = two_queues();
    operate(&mut scene, pause("q", true));
    scene.join(solo("a", 1500).queues(&["q", "other"]));
    assert_eq!(hindrances(&mut scene, "a"), [Hindrance::Players, Hindrance::Paused]);
    scene.join(solo("b", 1500).queues(&["q", "other"]));
    assert_eq!(scene.wait(0.5).game("a").queue, "other");
}

#[test]
fn an_operators_cancel_in_a_ready_check_penalises_nobody() {
    let mut scene = Scene::new(&queue("q", 1, "ready_check = '20s'"));
    scene.gather(&["a", "b"]);
    assert_eq!(scene.wait(5).state("a"), "proposed");
    assert_eq!(gist(&operate(&mut scene, cancel("a"))), "closed: cancelled");
    assert_eq!((scene.state("b"), scene.penalised()), ("queued".into(), vec![]));
}

#[test]
fn a_player_is_found_in_a_party_and_in_a_match() {
    let mut scene = Scene::new(&(queue("other", 1, "") + &queue("q", 2, "")));
    assert_eq!(scene.ask(find("b")), "unknown_ticket");
    scene.join(party("t", &["a", "b"], 1500));
    let Body::Status(status) = operate(&mut scene, find("b")) else { panic!("not found") };
    assert_eq!(status.id, "t");
    scene.gather(&["c", "d"]);
    assert_eq!(scene.ask(find("b")), "assigned");
    assert!(explanation(&mut scene, "t").prospects.is_empty());
}

#[test]
fn an_explanation_names_the_first_rule_that_leaves_too_few_players() {
    let rules =
        queue("q", 1, "rating_band = 100\nlatency_band = { start = 50, per_second = 0, max = 50 }");
    let mut scene = Scene::new(&format!("[region.eu]\ndatacenters = ['x', 'y']\n{rules}"));
    let near = |name, rating, site| solo(name, rating).latency(&[(site, 20.0)]);
    scene.join(near("a", 1500, "x"));
    assert_eq!(hindrances(&mut scene, "a"), [Hindrance::Players]);
    scene.join(near("strong", 1750, "x"));
    assert_eq!(hindrances(&mut scene, "a"), [Hindrance::RatingBand]);
    assert_eq!(explanation(&mut scene, "a").prospects[0].nearest, Some(250.0));
    scene.join(near("far", 1490, "y"));
    assert_eq!(hindrances(&mut scene, "a"), [Hindrance::LatencyBand]);
    scene.join(near("foe", 1500, "x").each(|player| player.blocks = vec!["a".into()]));
    assert_eq!(hindrances(scene.at(30), "a"), [Hindrance::Vetoes]);
    scene.join(near("b", 1450, "x"));
    let Explanation { prospects, seconds_left, players, .. } = explanation(&mut scene, "a");
    let found = &prospects[0];
    assert_eq!(
        [found.considered, found.within_rating_band, found.within_latency_band, found.unvetoed],
        [4, 3, 2, 1]
    );
    assert_eq!((found.hindrance(), seconds_left), (Hindrance::Fit, Some(90.0)));
    assert_eq!(players[0].latency["x"], 20.0);
}

#[test]
fn history_is_kept_while_nobody_looks() {
    let mut scene = two_queues();
    scene.at(1).join(solo("a", 1500));
    scene.join(solo("lonely", 3000));
    scene.at(10.6).join(solo("b", 1540));
    scene.join(solo("elsewhere", 1500).queues(&["other"]));

    let overview = overview_of(scene.at(20), Some("q"), 0);
    let depths: Vec<_> = overview.history.iter().map(|point| point.waiting).collect();
    assert_eq!(depths, [2, 2, 2, 2, 2, 1, 1, 1, 1, 1]);
    let point = overview.history[5];
    assert_eq!(
        (point.date_ms, point.joins_per_second, point.matched_per_second),
        (12_000, 0.5, 1.0)
    );
    assert_eq!((point.spread, point.team_gap), (Some(40.0), Some(40.0)));
    assert!((9.0..12.0).contains(&point.wait_p90.unwrap()), "{point:?}");
    assert_eq!((overview.history[6].wait_p50, overview.matches[0].longest_wait), (None, 10.0));
    assert_eq!(overview.lately.unwrap().joins_per_second, 3.0 / 20.0);

    let all = overview_of(&mut scene, None, 0);
    let waiters: Vec<_> = all.longest_waiters.iter().map(|waiter| &waiter.ticket).collect();
    assert_eq!(waiters, ["lonely", "elsewhere"]);

    // Both have timed out, and the node has since been idle.
    let recent = overview_of(scene.at(1800), None, 300).history;
    assert_eq!((recent.len(), recent.iter().map(|point| point.waiting).sum()), (150, 0u64));
    let hour = overview_of(&mut scene, None, 3600).history;
    assert_eq!((hour.len(), hour[3].waiting, hour[4].timeouts_per_second), (60, 2, 2.0 / 30.0));
}

#[test]
fn the_histogram_counts_every_ticket_and_no_outlier_stretches_it() {
    let mut scene = Scene::duel();
    assert_eq!(overview_of(&mut scene, None, 0).ratings, None);
    (0..1000).for_each(|n| scene.join(solo(&n.to_string(), 1000 + n * 7 % 1000)));
    scene.join(solo("outlier", 1e9));
    let ratings = overview_of(&mut scene, None, 0).ratings.unwrap();
    let (last, rest) = ratings.counts.split_last().unwrap();
    assert_eq!((ratings.start, ratings.width, rest, *last), (1000.0, 50.0, &[50; 19][..], 51));
}

#[test]
fn an_erased_player_is_not_among_the_recent_matches() {
    let mut scene = two_queues();
    for game in [scene.play(&["a", "b"]), scene.play(&["c", "d"])] {
        scene.ask(result(&game, &[1, 2]));
    }
    assert_eq!(scene.ask(erase("a")), "done");
    let recent = overview_of(&mut scene, None, 0).matches;
    assert_eq!(Vec::from_iter(recent.iter().flat_map(|row| &row.r#match).map(line_up)), ["c | d"]);
}

#[test]
fn a_leaver_is_not_erased_until_the_result_that_would_rate_them_is_in() {
    let mut scene = two_queues();
    let game = scene.play(&["a", "b"]);
    assert_eq!(scene.ask(leave("a", "a")), "done");
    assert_eq!(scene.ask(erase("a")), "player_busy");
    scene.crash();
    assert_eq!(scene.ask(erase("a")), "player_busy");
    scene.ask(result(&game, &[1, 2]));
    assert_eq!(scene.ask(erase("a")), "done");
    scene.assert_drains();
}
