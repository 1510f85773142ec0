use crate::scene::{Scene, queue};
use crate::script::*;

#[test]
fn an_outcome_is_kept_for_five_minutes_and_then_its_id_is_free() {
    let mut scene = Scene::duel();
    let game = scene.play(&["a", "b"]);
    scene.at(1000).ask(result(&game, &[1, 2]));
    assert_eq!(scene.at(1299.9).state("a"), "closed: finished");
    assert_eq!(scene.ask(result(&game, &[1, 2])), "done before");

    assert_eq!(scene.at(1300).state("a"), "unknown_ticket");
    assert_eq!(scene.ask(result(&game, &[1, 2])), "unknown_match");
    scene.join(solo("x", 1500).id("a"));
}

#[test]
fn every_index_is_empty_again_after_tickets_leave_by_every_exit() {
    let queues = queue("q", 1, "match_lease = '20s'") + &queue("other", 1, "match_lease = '20s'");
    let mut scene = Scene::new(&format!("rooms = 30\nreconnect_grace = '5s'\n{queues}"));
    for round in 0..500 {
        let name = |role: &str| format!("{role}-{round}");
        let [winner, loser, quitter, loner, absent] =
            ["winner", "loser", "quitter", "loner", "absent"].map(name);
        scene.join(solo(&winner, 0).queues(&["other", "q"]));
        scene.join(solo(&loser, 0).queues(&["q", "other"]));
        scene.join(solo(&quitter, -9000).queues(&["other", "q"]));
        scene.ask(cancel(&quitter));
        scene.join(solo(&loner, 9000 + 1000 * round));
        let player = scene.player(&absent);
        scene.ask_as(&player, solo(&absent, 1500));
        scene.disconnect(player);

        let game = scene.wait(0.5).game(&winner);
        scene.ask(leave(&loser, &loser));
        if round % 2 == 0 {
            scene.ask(result(&game, &[1, 2]));
        }
        scene.rig.responses.clear();
    }
    scene.assert_drains();
    let closed = scene.rig.shards.iter().flat_map(|shard| shard.tally().closed);
    let (mut reasons, counts): (Vec<_>, Vec<_>) = closed.unzip();
    reasons.sort_unstable();
    reasons.dedup();
    assert_eq!((reasons.len(), counts.iter().sum()), (5, 2500_u64));
}
