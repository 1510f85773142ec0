use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::{About, Answer, Follower, Memory, Profile, Query};
use crate::config::Config;
use crate::engine::{Keys, Recovery, Rig};
use crate::model::{Caller, Date, Role, Rules, SessionId};
use crate::wire::journal::{Fact, Finished, Lineup, LineupSeat, Record};
use crate::wire::{self, Body, Code, Command, NewRating, NewRatings, PlayerRecord, TicketId};

const MINUTE: Duration = Duration::from_mins(1);

fn rules() -> Arc<Rules> {
    let text = "server.rooms = 10
        queue.duel = { teams = 2, team_size = 1, rating_band = 100 }
        queue.blitz = { teams = 2, team_size = 1, rating_band = 100, rating_model = 'elo' }
        queue.practice = { teams = 2, team_size = 2, bots_after = '1s' }";
    Config::parse(text).unwrap().rules
}

fn recovery() -> Recovery {
    Recovery::new(rules(), Keys::new(&[0; 32]), 0)
}

fn follower() -> Follower<Memory> {
    Follower::new(Memory::new(), 0, rules())
}

fn duel(match_id: u64, winner: &str, loser: &str) -> Record {
    let seat = |(player, team): (&str, u32)| LineupSeat {
        player: player.into(),
        team,
        party: team,
        stored: true,
        ..LineupSeat::default()
    };
    let seats = [(winner, 0), (loser, 1)].map(seat).into();
    let lineup = Lineup { queue: "duel".into(), elo: false, seats }.encode_to_vec().into();
    let finished = Finished { match_id, ranks: vec![1, 2], lineup, ..Finished::default() };
    Record { fact: Some(Fact::Finished(finished)), ..Record::default() }
}

fn read(follower: &mut Follower<Memory>, player: &str, date: Date) -> PlayerRecord {
    match follower.answer(Query { date, rules: rules(), about: About::Player(player.into()) }) {
        Ok(Answer::Player(record)) => record,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_query_applies_what_its_player_depends_on_and_nothing_else() {
    let mut follower = follower();
    follower.note(0, duel(1, "a", "b"));
    (1..1000).for_each(|n| follower.note(n, duel(n + 1, &format!("x{n}"), &format!("y{n}"))));
    follower.note(1000, duel(1001, "b", "c"));
    let loser = read(&mut follower, "c", Date(0));
    assert!(loser.ratings["duel"].rating < 1389.0, "a loss to a loser costs more: {loser:?}");
    assert_eq!(follower.backlog(), 999);
}

#[test]
fn a_lazy_follower_answers_as_one_that_keeps_log_order() {
    for seed in 0..20 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut players: Vec<_> = (0..30).map(|number| format!("p{number}")).collect();
        let (mut lazy, mut strict) = (follower(), follower());
        for position in 0..200 {
            players.shuffle(&mut rng);
            let record = duel(position + 1, &players[0], &players[1]);
            lazy.note(position, record.clone());
            strict.note(position, record);
            strict.catch_up().unwrap();
            if rng.random_bool(0.1) {
                let read = |follower| read(follower, &players[2], Date(0));
                assert_eq!(read(&mut lazy), read(&mut strict), "seed {seed}");
                lazy.work(rng.random_range(0..4)).unwrap();
            }
        }
        lazy.catch_up().unwrap();
        assert_eq!(lazy.shelf, strict.shelf, "seed {seed}");
    }
}

#[test]
fn a_record_that_comes_again_counts_once_and_history_is_bounded() {
    let mut follower = follower();
    for position in (0..12).chain(0..12) {
        follower.note(position, duel(position + 1, "a", "b"));
    }
    let standing = &read(&mut follower, "a", Date(0)).ratings["duel"];
    assert_eq!((standing.games, standing.calibrating, standing.history.len()), (12, false, 10));
    assert_eq!((standing.history[0].r#match(), standing.history[9].r#match()), ("m12", "m3"));
}

#[test]
fn a_player_who_stays_away_becomes_less_certain() {
    let mut follower = follower();
    (0..50).for_each(|n| follower.note(n, duel(n + 1, ["a", "b"][n as usize % 2], &n.to_string())));
    let mut after = |days: u32| {
        read(&mut follower, "a", Date(0) + MINUTE * 1440 * days).ratings["duel"].clone()
    };
    let (now, later) = (after(0), after(100));
    assert_eq!(now.rating, later.rating);
    assert!((later.uncertainty.powi(2) - now.uncertainty.powi(2) - 10_000.0).abs() < 1e-6);
}

#[test]
fn locks_grow_with_each_strike_and_shrink_as_strikes_are_forgiven() {
    let (rules, mut profile, mut date) = (rules(), Profile::default(), Date(0));
    let mut offend_after = |minutes: u32| {
        date = date + profile.locked_for(date) + MINUTE * minutes;
        profile.penalise(date, &rules.players);
        profile.locked_for(date).as_secs() / 60
    };
    let pauses = [0, 0, 0, 0, 24 * 60 - 1, 24 * 60, 24 * 60];
    assert_eq!(pauses.map(&mut offend_after), [5, 15, 60, 60, 60, 15, 5]);
}

struct Node(Rig);

impl Node {
    fn new() -> Self {
        Self(Rig::new(recovery(), Default::default()))
    }

    fn send(&mut self, command: Command) {
        let backend = Arc::new(Caller::new(Role::Backend, "test"));
        self.0.request(SessionId(NonZeroU64::MIN), 1, &backend, command);
    }

    fn join(&mut self, player: &str, queues: &[&str], rating: Option<f64>) {
        self.send(Command::Join(wire::Ticket {
            id: player.into(),
            queues: queues.iter().map(|&queue| queue.into()).collect(),
            players: vec![wire::Player { id: player.into(), rating, ..Default::default() }],
            ..Default::default()
        }));
    }

    fn answers(&mut self) -> Vec<String> {
        let answers = self.0.responses.drain(..).filter(|(_, response)| response.id == 1);
        let describe = |body| match body {
            Some(Body::Status(status)) => status.state().to_string(),
            Some(Body::Problem(problem)) => problem.code().to_string(),
            _ => "done".to_owned(),
        };
        answers.map(|(_, response)| describe(response.body)).collect()
    }
}

#[test]
fn a_ticket_has_its_own_stored_rating_in_each_queue_before_and_after_a_restart() {
    for restarts in [false, true] {
        let mut node = Node::new();
        let rating = |(queue, rating): (&str, f64)| NewRating {
            player: "a".into(),
            queue: queue.into(),
            rating,
            ..NewRating::default()
        };
        let ratings = [("duel", 2200.0), ("blitz", 900.0)].map(rating).into();
        node.send(Command::SetRatings(NewRatings { ratings }));
        node.join("a", &["duel", "blitz"], None);
        if restarts {
            let mut recovery = recovery();
            node.0.records.iter().for_each(|record| recovery.restore(record).unwrap());
            node = Node(Rig::new(recovery, Default::default()));
        }
        node.join("too-weak", &["duel"], Some(900.0));
        node.join("too-strong", &["blitz"], Some(2200.0));
        node.0.tick();
        node.join("equal", &["blitz"], Some(900.0));
        node.0.tick();
        node.answers();
        for ticket in ["a", "equal", "too-weak", "too-strong"] {
            node.send(Command::Status(TicketId { ticket: ticket.into() }));
        }
        assert_eq!(node.answers(), ["assigned", "assigned", "queued", "queued"]);
    }
}

#[test]
fn a_repeat_and_a_cancel_wait_for_a_join_that_waits_for_the_store() {
    let mut node = Node::new();
    node.0.hold_fetches = true;
    node.join("a", &["duel"], None);
    node.join("a", &["duel"], None);
    node.send(Command::Cancel(TicketId { ticket: "a".into() }));
    assert!(node.answers().is_empty() && node.0.records.is_empty());
    node.0.hold_fetches = false;
    node.0.settle();
    assert_eq!(node.answers(), ["queued", "queued", "closed"]);
}

#[test]
fn a_locked_player_is_refused_and_leaves_nothing_behind() {
    let mut node = Node::new();
    let mut profile = Profile::default();
    profile.penalise(Date(0), &rules().players);
    node.0.players.shelf.insert("a".into(), profile);
    node.join("a", &["duel"], None);
    let Some((_, wire::Response { body: Some(Body::Problem(problem)), .. })) =
        node.0.responses.pop()
    else {
        panic!("the join was taken");
    };
    assert_eq!((problem.code(), problem.retry_after_ms), (Code::PlayerLocked, Some(300_000)));
    assert_eq!((node.0.directory.census(), node.0.records.len()), Default::default());

    node.send(Command::LiftPenalty(wire::PlayerId { player: "a".into() }));
    node.join("a", &["duel"], None);
    assert_eq!(node.answers(), ["done", "queued"]);
}

#[test]
fn bots_share_a_teams_change_and_beating_bots_alone_earns_nothing() {
    for (humans, changes) in [(&["a"][..], &[0.0][..]), (&["a", "b", "c"], &[88.0; 3])] {
        let mut node = Node::new();
        humans.iter().for_each(|human| node.join(human, &["practice"], None));
        node.0.advance(node.0.now() + MINUTE);
        let match_id = "m1".into();
        let result = wire::MatchResult { match_id, ranks: vec![1, 2], leavers: Vec::new() };
        node.send(Command::ReportResult(result));
        let change = |human: &&str| {
            let record = read(&mut node.0.players, human, Date(0));
            (record.ratings["practice"].rating - 1500.0).abs().round()
        };
        assert_eq!(humans.iter().map(change).collect::<Vec<_>>(), changes);
    }
}
