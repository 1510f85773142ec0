//! What waiting tickets are told, on the engine's injected clock.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU64;
use std::sync::Arc;

use muster::client::sim::arrivals;
use muster::config::Config;
use muster::engine::{Recovery, Rig};
use muster::model::{Caller, Role, Rules, SessionId, Time};
use muster::wire::{Body, Command, Need, Notice, Player, State, Ticket, TicketId, Waiting};

const LINEAR: &str = "{ start = 50, per_second = 10, max = 400 }";
const ADAPTIVE: &str = "{ wait_price = 2, max = 400 }";

/// One queue, and a backend that follows all its tickets.
struct Gateway {
    rig: Rig,
    rules: Arc<Rules>,
    caller: Arc<Caller>,
    notices: Vec<(f64, Notice)>,
}

impl Gateway {
    fn new(team_size: usize, band: &str) -> Self {
        let text =
            format!("queue.q = {{ teams = 2, team_size = {team_size}, rating_band = {band} }}");
        let rules = Config::parse(&text).unwrap().rules;
        let rig = Rig::new(Recovery::simulated(Arc::clone(&rules)), Time::default());
        Self { rig, rules, caller: Arc::new(Caller::new(Role::Backend, "test")), notices: vec![] }
    }

    fn run_until(&mut self, seconds: f64) {
        let time = Time::from_seconds(seconds);
        while self.rig.next_deadline().is_some_and(|due| due < time) {
            self.rig.tick();
            self.rig.records.clear();
            for (_, response) in std::mem::take(&mut self.rig.responses) {
                if let Some(Body::Notice(notice)) = response.body {
                    self.notices.push((self.rig.now().seconds(), notice));
                }
            }
        }
        self.rig.advance(time);
    }

    fn ask(&mut self, command: Command) -> Option<Waiting> {
        self.rig.request(SessionId(NonZeroU64::MIN), 1, &self.caller, command);
        match self.rig.responses.pop().and_then(|(_, response)| response.body) {
            Some(Body::Status(status)) => status.waiting,
            other => panic!("{other:?}"),
        }
    }

    fn join(&mut self, id: impl ToString, rating: f64) -> Waiting {
        self.ask(Command::Join(solo(id.to_string(), rating))).unwrap()
    }

    fn updates(&self) -> Vec<(f64, &str, Waiting)> {
        let notices = self.notices.iter();
        notices
            .filter_map(|(at, notice)| Some((*at, &*notice.tickets[0], notice.waiting?)))
            .collect()
    }

    /// Pairs at 1500 who match in the next round, for ten seconds.
    fn warm_up(&mut self) {
        for pair in 0..100 {
            self.run_until(f64::from(pair) / 10.0);
            self.join(format!("a{pair}"), 1500.0);
            self.join(format!("b{pair}"), 1500.0);
        }
        self.run_until(11.0);
    }
}

fn solo(id: String, rating: f64) -> Ticket {
    let player = Player { id: id.clone(), rating: Some(rating), ..Player::default() };
    Ticket { id, queues: vec!["q".to_owned()], players: vec![player], region: None }
}

/// Plays steady traffic, and checks the promise made in each join's answer.
fn assert_calibrated(team_size: usize, band: &str, rate: f64) {
    const SEED: u64 = 11;
    const TICKETS: usize = 16_000;
    const WARM_UP: usize = 2000;
    let mut gateway = Gateway::new(team_size, band);
    let mut joins = Vec::new();
    for (at, ticket) in arrivals(&gateway.rules, 0, rate, SEED).unwrap().take(TICKETS) {
        gateway.run_until(at.seconds());
        let (id, rating) = (ticket.id.clone(), ticket.players[0].rating());
        let p80 = gateway.ask(Command::Join(ticket)).unwrap().wait_p80;
        joins.push((rating, id, at.seconds(), p80));
    }
    let end = gateway.rig.now().seconds();
    let assigned = gateway.notices.iter().filter(|(_, notice)| notice.state() == State::Assigned);
    let matched: HashMap<_, _> =
        assigned.flat_map(|(at, notice)| notice.tickets.iter().map(move |id| (id, *at))).collect();

    let mut joins = joins.split_off(WARM_UP);
    joins.retain(|&(_, _, at, p80)| at + p80.unwrap_or(0.0) < end);
    joins.sort_by(|a, b| a.0.total_cmp(&b.0));
    let tenth = joins.len() / 10;
    for (name, part) in [("bottom", 0..1), ("middle", 4..6), ("top", 9..10)] {
        let part = &joins[part.start * tenth..part.end * tenth];
        let promises = part.iter().filter_map(|(_, id, at, p80)| Some((id, at + (*p80)?)));
        let kept: Vec<_> =
            promises.map(|(id, by)| matched.get(id).is_some_and(|&at| at <= by)).collect();
        let told = kept.len() as f64 / part.len() as f64;
        let share = kept.iter().filter(|&&kept| kept).count() as f64 / kept.len() as f64;
        let case = format!(
            "{team_size} a side, {band}, {rate}/s, seed {SEED}, {name}: \
             {told:.2} had an estimate, and {share:.3} of those matched within it"
        );
        println!("{case}");
        assert!(told > 0.5 && (0.75..=0.85).contains(&share), "{case}");
    }
}

#[test]
fn four_in_five_duels_start_within_the_stated_80th_percentile() {
    for rate in [0.3, 30.0] {
        assert_calibrated(1, LINEAR, rate);
    }
}

#[test]
fn four_in_five_team_games_start_within_the_stated_80th_percentile() {
    for rate in [1.0, 30.0] {
        assert_calibrated(5, LINEAR, rate);
    }
}

#[test]
fn estimates_hold_for_duels_under_the_adaptive_policy() {
    for rate in [0.3, 30.0] {
        assert_calibrated(1, ADAPTIVE, rate);
    }
}

#[test]
fn estimates_hold_for_team_games_under_the_adaptive_policy() {
    for rate in [1.0, 30.0] {
        assert_calibrated(5, ADAPTIVE, rate);
    }
}

#[test]
fn a_scarce_role_and_a_crowded_one_get_their_own_estimates() {
    let mut gateway = Gateway::new(2, "100, roles = { tank = 1, damage = 1 }");
    // Two damage players come each second, and the tanks for them five seconds later.
    let mut medians = BTreeMap::new();
    for second in 0..100 {
        gateway.run_until(f64::from(second));
        for role in ["damage", "tank"].into_iter().take(if second < 5 { 1 } else { 2 }) {
            for n in 0..2 {
                let mut ticket = solo(format!("{role}{second}-{n}"), 1500.0);
                ticket.players[0].roles.push(role.to_owned());
                medians.insert(role, gateway.ask(Command::Join(ticket)).unwrap().wait_p50);
            }
        }
    }
    assert_eq!(medians, BTreeMap::from([("damage", Some(5.0)), ("tank", Some(0.0))]));
}

#[test]
fn two_distant_players_learn_that_nobody_is_in_reach_and_then_time_out() {
    let mut gateway = Gateway::new(1, LINEAR);
    for waiting in [gateway.join("a", 2550.0), gateway.join("b", 2100.0)] {
        assert_eq!((waiting.need(), waiting.wait_p50), (Need::AnyoneInReach, None));
    }
    gateway.run_until(200.0);
    let reasons: Vec<_> = gateway.notices.iter().map(|(_, n)| n.reason().to_string()).collect();
    assert_eq!(reasons, ["timeout", "timeout"]);
    assert_eq!(gateway.rig.next_deadline(), None);
}

#[test]
fn a_lone_player_is_told_once_when_somebody_comes_into_reach() {
    let mut gateway = Gateway::new(5, LINEAR);
    gateway.join("a", 2550.0);
    gateway.run_until(4.5);
    assert_eq!(gateway.join("b", 2200.0).need(), Need::Players);
    gateway.run_until(100.0);
    let [(at, "a", waiting)] = gateway.updates()[..] else { panic!("{:?}", gateway.updates()) };
    assert_eq!((waiting.need(), waiting.rating_band), (Need::Players, 50.0 + 10.0 * at));
}

#[test]
fn quick_matches_get_no_updates_and_an_outlived_estimate_is_withdrawn() {
    let mut gateway = Gateway::new(1, LINEAR);
    gateway.warm_up();
    let first = gateway.join("late", 1500.0);
    assert!(first.need() == Need::Players && first.wait_p80.unwrap() <= 0.5, "{first:?}");
    gateway.run_until(100.0);
    let [(at, "late", waiting)] = gateway.updates()[..] else { panic!("{:?}", gateway.updates()) };
    assert!(at <= 15.0 && waiting.wait_p80.is_none(), "{at}: {waiting:?}");
}

#[test]
fn waits_say_nothing_of_a_distant_rating_or_a_distant_time() {
    let mut gateway = Gateway::new(1, LINEAR);
    gateway.warm_up();
    assert_eq!(gateway.join("far", 2000.0).wait_p50, None);
    gateway.run_until(7200.0);
    assert_eq!(gateway.join("later", 1500.0).wait_p50, None);
}

#[test]
fn players_who_gave_up_count_against_the_estimate() {
    let mut gateway = Gateway::new(1, LINEAR);
    gateway.warm_up();
    for quitter in 1..=100 {
        gateway.join(quitter, 1500.0);
        gateway.run_until(11.0 + f64::from(quitter));
        gateway.ask(Command::Cancel(TicketId { ticket: quitter.to_string() }));
    }
    let waiting = gateway.join("next", 1500.0);
    assert!(waiting.wait_p50.is_some() && waiting.wait_p80.is_none(), "{waiting:?}");
}

#[test]
fn news_for_a_great_many_tickets_goes_out_in_small_batches() {
    let mut gateway = Gateway::new(5, LINEAR);
    for pair in 0..2000 {
        gateway.join(format!("a{pair}"), f64::from(pair) * 1000.0);
        gateway.join(format!("b{pair}"), f64::from(pair) * 1000.0);
    }
    gateway.run_until(7.0);
    let updates = gateway.updates();
    assert_eq!(updates.len(), 2000);
    assert!(updates.chunk_by(|a, b| a.0 == b.0).all(|batch| batch.len() <= 128));
}
