use muster::model::{Caller, Role};

use crate::scene::Scene;
use crate::script::*;

#[test]
fn a_players_own_word_about_their_rating_is_never_believed() {
    for claim in [800.0, f64::NAN] {
        let mut scene = Scene::duel();
        let a = scene.connect(Caller { rating: Some(2200.0), ..Caller::new(Role::Player, "a") });
        scene.join(solo("weak", 800));
        assert_eq!(scene.ask_as(&a, solo("a", claim)), "queued");
        scene.at(5).join(solo("strong", 2200));
        assert_eq!(line_up(&scene.at(6).game("a")), "a | strong");
    }
}

#[test]
fn a_player_enlists_nobody_else() {
    let mut scene = Scene::duel();
    let a = scene.player("a");
    for players in [&["b"][..], &["a", "b"], &[]] {
        assert_eq!(scene.ask_as(&a, party("t", players, 1500)), "forbidden");
    }
    assert_eq!(scene.written(), 0);
}

#[test]
fn a_player_can_neither_see_nor_touch_anothers_ticket_at_any_stage() {
    let mut scene = Scene::duel();
    let b = scene.player("b");
    let assert_hidden = |scene: &mut Scene| {
        let written = scene.written();
        for command in [status("a"), resume("a"), cancel("a"), leave("a", ""), probe("a", "", &[])]
        {
            assert_eq!(scene.ask_as(&b, command), "unknown_ticket");
        }
        for command in [leave("a", "a"), probe("a", "a", &[])] {
            assert_eq!(scene.ask_as(&b, command), "forbidden");
        }
        assert_eq!(scene.ask_as(&b, solo("b", 1500).id("a")), "id_taken");
        assert_eq!(scene.written(), written);
    };
    scene.join(solo("a", 1500));
    assert_hidden(&mut scene);
    let game = scene.play(&["b"]);
    assert_hidden(&mut scene);
    scene.ask(result(&game, &[1, 2]));
    assert_hidden(&mut scene);
    assert_eq!(scene.ask_as(&b, status("b")), "closed: finished");
}

#[test]
fn only_a_backend_or_the_matchs_own_server_reports_its_result() {
    let mut scene = Scene::duel();
    let (game, other) = (scene.play(&["a", "b"]), scene.play(&["c", "d"]));
    for (role, subject) in [(Role::Player, "a"), (Role::Operator, "ops"), (Role::Server, &other.id)]
    {
        let who = scene.connect(Caller::new(role, subject));
        assert_eq!(scene.ask_as(&who, result(&game, &[1, 2])), "forbidden");
    }
    assert_eq!(scene.state("a"), "assigned");
    let server = scene.connect(Caller::new(Role::Server, &game.id));
    assert_eq!(scene.ask_as(&server, result(&game, &[1, 2])), "done");
}

#[test]
fn neither_an_operator_nor_a_game_server_queues_anybody() {
    let mut scene = Scene::duel();
    for role in [Role::Operator, Role::Server] {
        let who = scene.connect(Caller::new(role, "a"));
        assert_eq!(scene.ask_as(&who, solo("a", 1500)), "forbidden");
    }
}
