use muster::config::Config;
use muster::wire::{Attribute, Match};

use crate::scene::{Scene, queue};
use crate::script::*;

fn wanting(name: &str, role: &str) -> Join {
    solo(name, 1500).each(|player| player.roles = vec![role.into()])
}

fn bots(game: &Match) -> u32 {
    game.teams.iter().map(|team| team.bots).sum()
}

#[test]
fn every_example_configuration_makes_matches() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples")).unwrap();
    for file in folder.map(|file| file.unwrap().path()) {
        let rules = std::fs::read_to_string(&file).unwrap();
        let (mut scene, parsed) = (Scene::new(&rules), Config::parse(&rules).unwrap().rules);
        let players = Vec::from_iter((0..2 * parsed.queues[0].seats()).map(|n| format!("p{n}")));
        for (name, number) in players.iter().zip(0..) {
            let maps = [("maps".into(), Attribute { values: vec!["dunes".into()] })];
            let join = solo(name, number % 7).queues(&[&parsed.queues[0].name]);
            scene.join(join.each(|player| player.attributes = maps.clone().into()));
        }
        scene.at(5);
        for state in players.iter().map(|name| scene.state(name)) {
            assert!(["assigned", "proposed"].contains(&&*state), "{}: {state}", file.display());
        }
    }
}

#[test]
fn wishes_for_roles_and_the_roles_given_outlast_a_crash() {
    let mut scene = Scene::new(&queue("q", 2, "roles = { tank = 1, healer = 1 }"));
    for (name, role) in [("a", "tank"), ("b", "tank"), ("c", "tank"), ("d", "healer")] {
        scene.join(wanting(name, role));
    }
    scene.at(1).crash();
    assert_eq!(scene.at(10).state("d"), "queued");
    scene.join(wanting("e", "healer"));
    let game = scene.at(11).game("e");
    for seat in game.teams.iter().flat_map(|team| &team.players) {
        let wanted = if ["d", "e"].contains(&&*seat.id) { "healer" } else { "tank" };
        assert_eq!(seat.role.as_deref(), Some(wanted));
    }
    scene.crash();
    assert_eq!(scene.game("e"), game);
}

#[test]
fn the_wait_for_bots_and_their_seats_outlast_a_crash() {
    let mut scene = Scene::new(&queue("q", 3, "bots_after = '20s'"));
    scene.join(solo("a", 1500));
    scene.join(solo("b", 1500));
    scene.at(15).crash();
    assert_eq!(scene.at(19.5).state("a"), "queued");
    let game = scene.at(20).game("a");
    assert_eq!(bots(&game), 4);
    scene.crash();
    assert_eq!(scene.game("b"), game);
}
