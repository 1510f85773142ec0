//! Registered game servers.

use muster::model::{Caller, Role};
use muster::wire::{self, Body, Command};

use crate::scene::{Connection, Scene, queue};
use crate::script::*;

const FLEET: &str = "[fleet]\nprovisioner = 'servers'\nallocation_timeout = '5s'\n\
    back_off = '2s'\nserver_timeout = '1000s'\n[region.eu]\ndatacenters = ['paris', 'oslo']\n";

fn fleet(more: &str) -> Scene {
    Scene::new(&[FLEET, &queue("q", 1, more)].concat())
}

fn register(instance: u64, datacenter: &str) -> Command {
    let (datacenter, address) = (Some(datacenter.into()), "game.invalid:7777".into());
    Command::Register(wire::Registration { instance, datacenter, address, slots: 1 })
}

fn poll(instance: u64, drain: bool) -> Command {
    Command::Poll(wire::ServerPoll { instance, wait: false, drain })
}

fn answer(order: &wire::Attempt, ready: bool) -> Command {
    let wire::Attempt { match_id, attempt } = order.clone();
    Command::AnswerAllocation(wire::AllocationAnswer { match_id, attempt, ready })
}

fn arrivals(game: &wire::Match, players: &[&str]) -> Command {
    let players = players.iter().map(|&player| player.into()).collect();
    Command::ConfirmArrivals(wire::Arrivals { match_id: game.id.clone(), players })
}

impl Scene {
    /// A server with one slot, named after its data centre.
    fn server(&mut self, datacenter: &str) -> Connection {
        let server = self.connect(Caller::new(Role::Server, datacenter));
        assert_eq!(self.ask_as(&server, register(1, datacenter)), "registered");
        server
    }

    /// The attempts that a server is told to start, and to stop.
    fn orders(&mut self, server: &Connection) -> (Vec<wire::Attempt>, Vec<wire::Attempt>) {
        let Body::Orders(orders) = self.body_as(server, poll(1, false)) else {
            panic!("no orders")
        };
        let attempt = |order: wire::Allocation| wire::Attempt {
            match_id: order.r#match.unwrap().id,
            attempt: order.attempt,
        };
        (orders.allocate.into_iter().map(attempt).collect(), orders.revoke)
    }

    /// Queues two players who are nearer to Paris than to Oslo.
    fn pair(&mut self, players: [&str; 2]) {
        for name in players {
            self.ask(solo(name, 1500).latency(&[("paris", 10.0), ("oslo", 30.0)]));
        }
        self.wait(0.5);
    }

    fn host(&mut self, server: &Connection, players: [&str; 2]) -> wire::Match {
        self.pair(players);
        let order = self.orders(server).0.remove(0);
        assert_eq!(self.ask_as(server, answer(&order, true)), "done");
        self.game(players[0])
    }
}

#[test]
fn players_get_the_address_and_only_their_own_token_once_the_server_is_ready() {
    let mut scene = fleet("");
    scene.pair(["a", "b"]);
    assert_eq!(scene.state("a"), "queued: capacity");
    let server = scene.server("paris");
    assert_eq!(scene.wait(0.5).state("a"), "allocating");
    let order = scene.orders(&server).0.remove(0);
    scene.ask_as(&server, answer(&order, true));

    let a = scene.player("a");
    let Body::Status(status) = scene.body_as(&a, status("a")) else { panic!("no status") };
    let game = status.r#match.unwrap();
    assert_eq!(game.server.as_ref().unwrap().address, "game.invalid:7777");
    assert!(game.seats().all(|seat| seat.token.is_some() == (seat.id == "a")));
}

#[test]
fn players_wait_for_a_full_data_centre_rather_than_play_beyond_their_ceiling() {
    let mut scene = fleet("latency_band = 100");
    let (paris, oslo) = (scene.server("paris"), scene.server("oslo"));
    for name in ["x", "y"] {
        scene.join(solo(name, 1500).latency(&[("oslo", 10.0)]));
    }
    let order = scene.wait(0.5).orders(&oslo).0.remove(0);
    scene.ask_as(&oslo, answer(&order, true));

    scene.ask(solo("a", 1500).latency(&[("paris", 20.0), ("oslo", 90.0)]));
    scene.ask(solo("b", 1500).latency(&[("paris", 180.0), ("oslo", 30.0)]));
    assert_eq!(scene.wait(30).orders(&paris), (vec![], vec![]));
    assert_eq!(scene.state("b"), "queued: capacity");
    let first = scene.game("x");
    scene.ask_as(&oslo, result(&first, &[1, 2]));
    assert_eq!(scene.wait(0.5).orders(&oslo).0.len(), 1);
}

#[test]
fn an_allocation_whose_reply_is_lost_uses_one_server_and_releases_the_other() {
    let mut scene = fleet("");
    let (paris, oslo) = (scene.server("paris"), scene.server("oslo"));
    scene.pair(["a", "b"]);
    let first = scene.orders(&paris).0.remove(0);
    let second = scene.wait(5).orders(&oslo).0.remove(0);
    assert_eq!(scene.ask_as(&paris, answer(&first, true)), "stale");
    scene.ask_as(&oslo, answer(&second, true));
    assert_eq!(scene.game("a").datacenter(), "oslo");

    scene.wait(10).pair(["c", "d"]);
    assert_eq!(scene.state("c"), "queued: capacity", "Paris may still be running the match");
    assert_eq!(scene.orders(&paris), (vec![], vec![first.clone()]));
    assert_eq!(scene.ask_as(&paris, answer(&first, false)), "done");
    assert_eq!(scene.wait(3).state("c"), "allocating");
}

#[test]
fn a_server_that_never_starts_costs_three_tries_and_no_penalty() {
    let mut scene = fleet("ready_check = '20s'");
    let server = scene.server("paris");
    scene.pair(["a", "b"]);
    let mut tries = 0;
    while !scene.wait(0.5).state("a").starts_with("closed") {
        for name in ["a", "b"] {
            scene.ask(accept(name, name, ""));
        }
        for order in scene.orders(&server).1 {
            tries += usize::from(scene.ask_as(&server, answer(&order, false)) == "done");
        }
    }
    tries += scene.orders(&server).1.len();
    assert_eq!((tries, scene.state("b")), (3, "closed: allocation_failed".into()));
    assert!(scene.penalised().is_empty());
    assert!(scene.ask(solo("a", 1500).id("next")).starts_with("queued"));
    scene.assert_drains();
}

#[test]
fn a_ticket_that_was_too_late_to_cancel_closes_if_its_match_falls_through() {
    for crash in [false, true] {
        let mut scene = fleet("");
        let server = scene.server("paris");
        scene.pair(["a", "b"]);
        assert_eq!(scene.ask(cancel("a")), "too_late");
        if crash {
            scene.crash();
        }
        let order = scene.orders(&server).0.remove(0);
        scene.ask_as(&server, answer(&order, false));
        assert_eq!((scene.state("a"), scene.age("b")), ("closed: cancelled".into(), 0.5));
    }
}

#[test]
fn a_repeated_stale_or_foreign_server_call_changes_nothing_and_says_why() {
    let mut scene = fleet("");
    let (paris, oslo) = (scene.server("paris"), scene.server("oslo"));
    let game = scene.host(&paris, ["a", "b"]);
    scene.ask_as(&paris, arrivals(&game, &["a", "b"]));
    let order = wire::Attempt { match_id: game.id.clone(), attempt: 1 };
    let (player, backend, written) = (scene.player("a"), scene.backend.clone(), scene.written());
    for (who, call, expected) in [
        (&paris, register(1, "paris"), "registered"),
        (&paris, register(0, "paris"), "stale"),
        (&paris, register(1, "oslo"), "stale"),
        (&paris, register(2, "mars"), "invalid_server"),
        (&paris, poll(0, true), "stale"),
        (&paris, poll(2, true), "unknown_server"),
        (&paris, Command::Unregister(wire::ServerInstance { instance: 0 }), "done before"),
        (&paris, answer(&order, true), "done before"),
        (&paris, answer(&order, false), "stale"),
        (&paris, answer(&wire::Attempt { attempt: 2, ..order.clone() }, true), "stale"),
        (&paris, arrivals(&game, &["b", "a"]), "done before"),
        (&paris, arrivals(&game, &["a"]), "wrong_state"),
        (&oslo, answer(&order, true), "stale"),
        (&oslo, arrivals(&game, &[]), "forbidden"),
        (&oslo, result(&game, &[1, 2]), "forbidden"),
        (&oslo, leave("a", "a"), "unknown_ticket"),
        (&player, register(1, "paris"), "forbidden"),
        (&backend, answer(&order, false), "forbidden"),
    ] {
        assert_eq!(scene.ask_as(who, call.clone()), expected, "{call:?}");
    }
    assert_eq!((scene.written(), scene.game("a")), (written, game));
}

#[test]
fn a_no_show_is_freed_and_those_who_came_are_not() {
    let mut scene = fleet("");
    let server = scene.server("paris");
    let game = scene.host(&server, ["a", "b"]);
    assert_eq!(scene.ask_as(&server, arrivals(&game, &["a"])), "done");
    scene.crash();
    assert_eq!(scene.ask(solo("a", 1500).id("next")), "player_busy");
    assert!(scene.ask(solo("b", 1500).id("next")).starts_with("queued"));
}

#[test]
fn a_server_that_dies_or_starts_afresh_frees_its_players() {
    for restarts in [false, true] {
        let mut scene = fleet("");
        let server = scene.server("paris");
        let game = scene.host(&server, ["a", "b"]);
        if restarts {
            scene.ask_as(&server, register(2, "paris"));
        } else {
            scene.wait(1000);
        }
        assert_eq!(scene.state("a"), "closed: server_lost");
        assert_eq!(scene.ask_as(&server, result(&game, &[1, 2])), "result_conflict");
        scene.assert_drains();
    }
}

#[test]
fn a_draining_server_finishes_its_match_and_gets_no_other_even_after_a_restart() {
    let mut scene = fleet("");
    let server = scene.server("paris");
    let game = scene.host(&server, ["a", "b"]);
    scene.ask_as(&server, poll(1, true));
    scene.crash();
    assert_eq!(scene.ask_as(&server, result(&game, &[1, 2])), "done");
    scene.pair(["c", "d"]);
    assert_eq!(scene.state("c"), "queued: capacity");
}

#[test]
fn what_a_server_measured_overrides_a_players_claim() {
    let mut scene = fleet("latency_band = 100");
    let server = scene.server("paris");
    let game = scene.host(&server, ["a", "b"]);
    let (match_id, latency) = (game.id.clone(), [("a".to_owned(), 250.0)].into());
    scene.ask_as(&server, Command::ReportMeasured(wire::MeasuredLatency { match_id, latency }));
    scene.ask_as(&server, result(&game, &[1, 2]));
    let claim = |name| solo(name, 1500).id(&format!("{name}2")).latency(&[("paris", 10.0)]);
    assert_eq!([scene.ask(claim("a")), scene.ask(claim("b"))], ["latency_too_high", "queued"]);
}

#[test]
fn a_full_list_of_latencies_with_a_measurement_added_survives_a_restart() {
    let mut scene = fleet("");
    let server = scene.server("paris");
    let game = scene.host(&server, ["a", "b"]);
    let (match_id, latency) = (game.id.clone(), [("a".to_owned(), 25.0)].into());
    scene.ask_as(&server, Command::ReportMeasured(wire::MeasuredLatency { match_id, latency }));
    scene.ask_as(&server, result(&game, &[1, 2]));
    let unknown = || (0..muster::model::limits::LIST).map(|site| (site.to_string(), 10.0));
    let again = solo("a", 1500).id("again").each(|player| player.latency = unknown().collect());
    let state = scene.ask(again);
    scene.crash();
    assert!(state.starts_with("queued") && scene.state("again") == state, "{state}");
}
