use muster::wire::{self, Body, Command, PartyEntry, PartyMember, PartyTicket};

use crate::scene::{Connection, Scene, queue};
use crate::script::*;

fn create() -> Command {
    Command::CreateParty(PartyEntry::default())
}

fn enter(code: &str) -> Command {
    Command::JoinParty(PartyEntry { player: None, code: code.into() })
}

fn show(player: &str) -> Command {
    Command::Party(PartyMember { player: player.into() })
}

fn quit() -> Command {
    Command::LeaveParty(PartyMember::default())
}

fn kick(player: &str) -> Command {
    Command::Kick(wire::Kick { leader: String::new(), player: player.into() })
}

fn queue_as(id: &str) -> Command {
    Command::QueueParty(PartyTicket {
        id: id.into(),
        queues: vec!["q".into()],
        ..Default::default()
    })
}

fn code_of(scene: &mut Scene, member: &str) -> String {
    match scene.body(show(member)) {
        Body::Party(party) => party.code,
        other => panic!("{other:?}"),
    }
}

/// In a 3v3 queue, `a` leads a party with `b`.
fn pair(more: &str) -> (Scene, Connection, Connection) {
    let mut scene = Scene::new(&queue("q", 3, more));
    let (a, b) = (scene.player("a"), scene.player("b"));
    assert_eq!(scene.ask_as(&a, create()), "party: a");
    let code = code_of(&mut scene, "a");
    assert_eq!(scene.ask_as(&b, enter(&code)), "party: a b");
    (scene, a, b)
}

#[test]
fn the_leader_queues_the_party_and_every_member_hears_of_its_match() {
    let (mut scene, a, b) = pair("");
    assert_eq!(scene.ask_as(&b, queue_as("t")), "forbidden");
    assert_eq!(scene.ask_as(&a, queue_as("t")), "queued");
    assert_eq!(scene.ask_as(&a, queue_as("t")), "queued again");
    let game = scene.play(&["c", "d", "e", "f"]);
    assert!(line_up(&game).starts_with("a b "));
    assert_eq!([scene.notices(&a, "t"), scene.notices(&b, "t")], [["assigned"]; 2]);
}

#[test]
fn a_code_is_read_as_people_type_it_and_a_wrong_one_finds_nothing() {
    let (mut scene, ..) = pair("");
    let (code, c) = (code_of(&mut scene, "a"), scene.player("c"));
    assert_eq!(
        [scene.ask_as(&c, enter("")), scene.ask_as(&c, enter(&code[1..]))],
        ["unknown_party"; 2]
    );
    let typed = format!(" {}-{} ", &code[..5], &code[5..]).to_lowercase();
    assert_eq!(scene.ask_as(&c, enter(&typed)), "party: a b c");
    let d = scene.player("d");
    assert_eq!(scene.ask_as(&d, enter(&code)), "party_full");
}

#[test]
fn a_repeated_party_call_writes_nothing() {
    let (mut scene, a, b) = pair("");
    let (code, written) = (code_of(&mut scene, "a"), scene.written());
    assert_eq!([scene.ask_as(&a, create()), scene.ask_as(&b, enter(&code))], ["party: a b"; 2]);
    let stranger = scene.player("c");
    assert_eq!(scene.ask_as(&stranger, quit()), "done before");
    assert_eq!(scene.written(), written);
}

#[test]
fn a_player_is_in_one_party_and_sees_no_other() {
    let (mut scene, _, b) = pair("");
    let c = scene.player("c");
    scene.ask_as(&c, create());
    let code = code_of(&mut scene, "c");
    assert_eq!([scene.ask_as(&b, enter(&code)), scene.ask_as(&b, create())], ["player_busy"; 2]);
    assert_eq!(scene.ask_as(&c, show("a")), "forbidden");
    assert_eq!(scene.ask_as(&c, kick("b")), "unknown_player");
}

#[test]
fn only_the_leader_kicks_and_the_old_code_stops_working() {
    let (mut scene, a, b) = pair("");
    let code = code_of(&mut scene, "a");
    assert_eq!(scene.ask_as(&b, kick("a")), "forbidden");
    assert_eq!(scene.ask_as(&a, kick("b")), "party: a");
    assert_eq!(scene.ask_as(&b, enter(&code)), "unknown_party");
}

#[test]
fn when_the_leader_leaves_the_next_member_leads_and_an_empty_party_is_gone() {
    let (mut scene, a, b) = pair("");
    assert_eq!(scene.ask_as(&a, quit()), "done");
    assert_eq!(scene.ask_as(&b, queue_as("t")), "queued");
    scene.ask_as(&b, quit());
    assert_eq!(scene.rig.directory.census().parties, 0);
}

#[test]
fn the_party_queues_again_however_its_ticket_ended() {
    type Exit = fn(&mut Scene, &Connection, &Connection);
    let exits: [(Exit, &str); 6] = [
        (|scene, _, b| drop(scene.ask_as(b, cancel(""))), "closed: cancelled"),
        (|scene, _, b| drop(scene.ask_as(b, quit())), "closed: party_changed"),
        (|scene, a, _| drop(scene.ask_as(a, kick("b"))), "closed: party_changed"),
        (
            |scene, _, _| {
                let (code, c) = (code_of(scene, "a"), scene.player("c"));
                scene.ask_as(&c, enter(&code));
            },
            "closed: party_changed",
        ),
        (
            |scene, _, b| {
                scene.disconnect(b.clone());
                let back = scene.at(91).player("b");
                scene.ask_as(&back, show(""));
            },
            "closed: disconnected",
        ),
        (|scene, _, _| _ = scene.at(121), "closed: timeout"),
    ];
    for (exit, state) in exits {
        let (mut scene, a, b) = pair("");
        scene.ask_as(&a, queue_as("t"));
        exit(&mut scene, &a, &b);
        assert_eq!(scene.state("t"), state);
        assert_eq!(scene.ask_as(&a, queue_as("next")), "queued", "after {state}");
        scene.assert_drains();
    }
}

#[test]
fn a_party_with_a_member_away_cannot_match() {
    let (mut scene, a, b) = pair("");
    scene.disconnect(b);
    assert_eq!(scene.ask_as(&a, queue_as("t")), "queued: connection");
    scene.gather(&["c", "d", "e", "f"]);
    let back = scene.player("b");
    assert_eq!(scene.ask_as(&back, resume("")), "queued");
    assert_eq!(scene.wait(0.5).state("t"), "assigned");
}

#[test]
fn during_a_ready_check_a_newcomer_is_kept_out_and_only_a_leaver_is_penalised() {
    let (mut scene, a, b) = pair("ready_check = '20s'");
    scene.ask_as(&a, queue_as("t"));
    scene.gather(&["c", "d", "e", "f"]);
    let (code, newcomer) = (code_of(&mut scene, "a"), scene.player("n"));
    assert_eq!(scene.wait(2).ask_as(&newcomer, enter(&code)), "wrong_state");
    assert_eq!(scene.ask_as(&b, quit()), "done");
    assert_eq!([scene.state("t"), scene.state("c")], ["closed: party_changed", "queued"]);
    assert_eq!(scene.penalised(), ["b"]);
}

#[test]
fn a_party_and_its_code_survive_a_restart() {
    let (mut scene, ..) = pair("");
    let code = code_of(&mut scene, "a");
    scene.crash();
    let c = scene.player("c");
    assert_eq!(scene.ask_as(&c, enter(&code)), "party: a b c");
}
