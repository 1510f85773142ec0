//! An outside provisioner, whose part the tests play.

use muster::engine::{Input, Order, Reply};
use muster::wire::GameServer;

use crate::scene::{Scene, queue};
use crate::script::*;

/// `a` and `b` are being placed in Paris, and Oslo is their second choice.
fn allocating() -> Scene {
    let fleet = "[fleet]\nprovisioner = 'webhook'\nurl = 'http://localhost'\nsecret_file = ''\n\
        allocation_timeout = '5s'\nback_off = '10s'\n[region.eu]\ndatacenters = ['paris', 'oslo']\n";
    let mut scene = Scene::new(&[fleet, &queue("q", 1, "")].concat());
    for name in ["a", "b"] {
        scene.join(solo(name, 1500).latency(&[("paris", 10.0), ("oslo", 30.0)]));
    }
    scene.wait(0.5);
    scene
}

fn ready(id: &str) -> Reply {
    Reply::Ready(GameServer { id: id.into(), address: "game.invalid:7777".into() }.into())
}

impl Scene {
    /// Takes the orders so far, with a description of each.
    fn take_orders(&mut self) -> (Vec<Order>, Vec<String>) {
        let describe = |(_, order): (_, Order)| {
            let text = match &order {
                Order::Allocate { game, .. } => format!("start in {}", game.view().datacenter()),
                Order::Revoke { datacenter, .. } => {
                    format!("stop in {}", datacenter.as_ref().unwrap())
                }
            };
            (order, text)
        };
        self.rig.orders.drain(..).map(describe).unzip()
    }

    fn reply(&mut self, order: &Order, reply: Reply) {
        self.rig.input(Input::Reply(order.attempt(), reply));
    }
}

#[test]
fn a_failure_is_revoked_until_confirmed_while_the_match_moves_on() {
    let mut scene = allocating();
    let first = scene.take_orders().0.remove(0);
    scene.reply(&first, Reply::Failed);
    let (orders, described) = scene.take_orders();
    assert_eq!(described, ["start in oslo", "stop in paris"]);
    scene.reply(&first, ready("late"));
    scene.reply(&orders[0], ready("second"));
    scene.reply(&orders[0], ready("twin"));
    scene.reply(&orders[0], Reply::Failed);
    assert_eq!(scene.game("a").server.unwrap().id, "second");

    assert_eq!(scene.wait(10).take_orders().1, ["stop in paris"]);
    assert_eq!(scene.rig.directory.census().rooms, 2);
    scene.reply(&first, Reply::Revoked);
    assert_eq!((scene.wait(60).take_orders().1.len(), scene.rig.directory.census().rooms), (0, 1));
}

#[test]
fn a_restart_asks_again_for_the_same_attempt_and_goes_on_revoking() {
    let mut scene = allocating();
    let before = scene.wait(5).take_orders().0;
    scene.crash();
    let (after, mut described) = scene.take_orders();
    described.sort();
    assert_eq!(described, ["start in oslo", "stop in paris"]);
    assert!(after.iter().all(|order| before.iter().any(|old| old.attempt() == order.attempt())));
}

#[test]
fn no_order_goes_out_before_its_record_is_durable() {
    let mut scene = allocating();
    let first = scene.take_orders().0.remove(0);
    scene.hold_journal();
    scene.reply(&first, Reply::Failed);
    assert!(scene.wait(1).take_orders().0.is_empty());
}

#[test]
fn data_centres_that_refuse_count_as_full_for_the_back_off() {
    let mut scene = allocating();
    for _ in 0..2 {
        let order = scene.take_orders().0.remove(0);
        scene.reply(&order, Reply::Failed);
    }
    assert_eq!((scene.at(10).state("a"), scene.age("a")), ("queued: capacity".into(), 10.0));
    assert_eq!(scene.at(11).state("a"), "allocating");
}
