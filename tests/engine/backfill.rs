//! Running matches that ask for players.

use muster::model::{Caller, Role};
use muster::wire::{self, Arrivals, Backfill, Body, Command, MatchRoster, RosterQuery};

use crate::scene::{Scene, queue};
use crate::script::{cancel, leave, line_up, result, solo};

fn backfill(game: &wire::Match, wanted: bool) -> Command {
    Command::Backfill(Backfill { match_id: game.id.clone(), wanted })
}

#[track_caller]
fn roster(scene: &mut Scene, command: Command) -> MatchRoster {
    match scene.body(command) {
        Body::Roster(roster) => roster,
        other => panic!("{other:?}"),
    }
}

/// A duel of `a` and `b`, which `b` has left, and which asks for players.
fn short_handed(rules: &str) -> (Scene, wire::Match) {
    let mut scene = Scene::new(rules);
    let game = scene.play(&["a", "b"]);
    assert_eq!(scene.ask(leave("b", "b")), "done");
    assert!(roster(&mut scene, backfill(&game, true)).backfilling);
    (scene, game)
}

fn duel() -> (Scene, wire::Match) {
    short_handed(&queue("q", 1, ""))
}

#[test]
fn a_newcomer_takes_the_empty_seat_and_ends_with_the_match() {
    let (mut scene, game) = duel();
    let written = scene.written();
    roster(&mut scene, backfill(&game, true));
    assert_eq!(scene.written(), written);

    let watching =
        scene.send(Command::Roster(RosterQuery { match_id: game.id.clone(), after: Some(0) }));
    assert_eq!(scene.answer(watching), "unanswered");
    let filled = scene.play(&["c"]);
    assert_eq!((&filled.id, filled.room, line_up(&filled)), (&game.id, game.room, "a | c".into()));
    assert!(scene.answer(watching).contains("revision: 1"));
    assert_eq!(scene.game("a"), filled);
    assert_eq!(scene.notices(&scene.backend.clone(), "a"), ["assigned"]);

    scene.gather(&["d"]);
    assert_eq!(scene.state("d"), "queued");
    scene.ask(leave("c", "c"));
    assert_eq!(line_up(&scene.wait(0.5).game("d")), "a | d");
    assert_eq!(scene.ask(result(&game, &[1, 2])), "done");
    for ticket in ["a", "b", "c", "d"] {
        assert_eq!(scene.state(ticket), "closed: finished");
    }
    assert_eq!(scene.ask(backfill(&game, true)), "wrong_state");
    scene.assert_drains();
}

#[test]
fn the_rules_hold_against_those_who_stay_and_a_leaver_cannot_return() {
    let (mut scene, game) = duel();
    scene.join(solo("b", 1500).id("again"));
    scene.join(solo("far", 2000));
    scene.join(solo("foe", 1500).each(|player| player.blocks = vec!["a".into(), "b".into()]));
    scene.wait(60);
    for ticket in ["again", "far", "foe"] {
        assert_eq!(scene.state(ticket), "queued");
    }
    assert_eq!(scene.play(&["c"]).id, game.id);
}

#[test]
fn a_newcomer_gets_the_role_that_is_empty_even_after_a_restart() {
    let mut scene = Scene::new(&queue("q", 2, "roles = { tank = 1, healer = 1 }"));
    let join = |scene: &mut Scene, name: &str, role: &str| {
        scene.join(solo(name, 1500).each(|player| player.roles = vec![role.into()]));
    };
    for (name, role) in [("t1", "tank"), ("t2", "tank"), ("h1", "healer"), ("h2", "healer")] {
        join(&mut scene, name, role);
    }
    let game = scene.wait(0.5).game("t1");
    scene.ask(leave("t1", "t1"));
    scene.ask(backfill(&game, true));
    scene.crash();
    join(&mut scene, "h3", "healer");
    join(&mut scene, "t3", "tank");
    let filled = scene.wait(0.5).game("t3");
    assert!(filled.seats().all(|seat| seat.role().starts_with(&seat.id[..1])), "{filled:?}");
    assert_eq!(scene.state("h3"), "queued");
}

#[test]
fn newcomers_on_their_own_connections_are_each_told_the_whole_match() {
    let mut scene = Scene::new(&queue("q", 2, ""));
    let game = scene.play(&["a", "b", "c", "d"]);
    for name in ["c", "d"] {
        scene.ask(leave(name, name));
    }
    scene.ask(backfill(&game, true));
    for name in ["e", "f"] {
        let player =
            scene.connect(Caller { rating: Some(1500.0), ..Caller::new(Role::Player, name) });
        scene.ask_as(&player, solo(name, 1500));
    }
    scene.rig.responses.clear();
    scene.wait(0.5);
    let told = scene.rig.responses.iter().filter_map(|(_, response)| match &response.body {
        Some(Body::Notice(notice)) => Some(notice.r#match.as_ref()?.seats().count()),
        _ => None,
    });
    assert_eq!(Vec::from_iter(told), [4, 4]);
}

#[test]
fn a_newcomer_displaces_a_bot() {
    let mut scene = Scene::new(&queue("q", 1, "bots_after = '5s'"));
    scene.gather(&["a"]);
    let game = scene.wait(6).game("a");
    scene.ask(backfill(&game, true));
    let filled = scene.play(&["b"]);
    assert_eq!((&filled.id, filled.teams.iter().map(|team| team.bots).sum::<u32>()), (&game.id, 0));
}

#[test]
fn a_proposal_is_stale_once_the_match_or_the_newcomer_has_moved_on() {
    let changes: [fn(&wire::Match) -> Command; 4] = [
        |game| backfill(game, false),
        |game| result(game, &[1, 2]),
        |_| leave("a", "a"),
        |_| cancel("c"),
    ];
    for change in changes {
        let (mut scene, game) = duel();
        scene.rig.hold_proposals = true;
        scene.gather(&["c"]);
        scene.ask(change(&game));
        scene.release();
        assert_eq!(scene.wait(5).status("c").r#match, None);
        scene.assert_drains();
    }
}

#[test]
fn each_step_counts_only_once_it_is_durable_and_then_survives_a_crash() {
    let (mut scene, game) = duel();
    scene.join(solo("c", 1500));
    scene.hold_journal();
    assert_eq!(scene.wait(0.5).state("c"), "queued");
    assert_eq!(scene.game("a"), game);
    scene.crash();
    let filled = scene.wait(0.5).game("c");
    assert_eq!(filled.id, game.id);

    scene.ask(leave("c", "c"));
    let last = roster(&mut scene, backfill(&game, false));
    scene.crash();
    assert_eq!(roster(&mut scene, backfill(&game, false)), last);
    assert_eq!(scene.game("a"), filled);
    assert_eq!(scene.ask(solo("a", 1500).id("again")), "player_busy");
    scene.join(solo("c", 1500).id("again"));
    scene.join(solo("d", 1500).each(|player| player.blocks = vec!["c".into()]));
    assert_eq!(scene.wait(5).state("d"), "queued");
    scene.assert_drains();
}

#[test]
fn the_band_of_an_empty_seat_widens_across_a_restart() {
    let (mut scene, game) = duel();
    scene.join(solo("c", 1700));
    scene.wait(10).crash();
    assert_eq!(scene.wait(4).state("c"), "queued");
    assert_eq!(scene.wait(2).game("c").id, game.id);
}

#[test]
fn a_ticket_whose_home_is_another_queue_can_be_the_newcomer() {
    let (mut scene, game) = short_handed(&(queue("other", 5, "") + &queue("q", 1, "")));
    scene.join(solo("c", 1500).queues(&["other", "q"]));
    assert_eq!(scene.wait(0.5).game("c").id, game.id);
    scene.crash();
    assert_eq!(scene.game("c").id, game.id);
    scene.assert_drains();
}

#[test]
fn a_roster_that_is_confirmed_late_does_not_free_a_newcomer() {
    let (mut scene, game) = duel();
    scene.play(&["c"]);
    let arrivals = Arrivals { match_id: game.id, players: vec!["a".into()] };
    assert_eq!(scene.ask(Command::ConfirmArrivals(arrivals)), "done");
    assert_eq!(scene.ask(solo("c", 1500).id("again")), "player_busy");
}

#[test]
fn only_a_backend_or_the_matchs_own_server_may_ask() {
    let (mut scene, game) = duel();
    for caller in [Caller::new(Role::Player, "a"), Caller::new(Role::Server, "stranger")] {
        let who = scene.connect(caller);
        assert_eq!(scene.ask_as(&who, backfill(&game, false)), "forbidden");
    }
    assert_eq!(scene.play(&["c"]).id, game.id);
}
