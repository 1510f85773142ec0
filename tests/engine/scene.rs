//! A node's engine, the connections to it, and a journal to restart from.

use std::num::NonZeroU64;
use std::sync::Arc;

use muster::config::Config;
use muster::engine::{Census, Input, Recovery, Rig};
use muster::model::{Caller, Role, Rules, SessionId, Time, limits};
use muster::store::{self, Batch, Folder, LocalDisk, Opened};
use muster::wire::journal::{Fact, Record};
use muster::wire::{self, Body, Command, Status};

use crate::script::{Join, gist, solo, status};

/// The band that a scenario has unless it states another.
pub const BAND: &str = "rating_band = { start = 50, per_second = 10, max = 400 }";

pub struct Scene {
    pub rig: Rig,
    pub backend: Connection,
    rules: String,
    /// The durable records that the rig has given up.
    log: Vec<Record>,
    /// The last number given to a connection or a request.
    serial: u64,
}

#[derive(Clone)]
pub struct Connection {
    session: SessionId,
    caller: Arc<Caller>,
}

/// A request that may not have been answered yet.
#[derive(Clone, Copy)]
pub struct Pending(u64);

/// A queue of two teams, followed by any more of its keys.
pub fn queue(name: &str, team_size: usize, more: &str) -> String {
    let band = if more.contains("rating_band") { "" } else { BAND };
    format!("[queue.{name}]\nteams = 2\nteam_size = {team_size}\n{band}\n{more}\n")
}

impl Scene {
    /// `rules` may start with keys for `[server]`.
    pub fn new(rules: &str) -> Self {
        let caller = Arc::new(Caller::new(Role::Backend, "studio"));
        Self {
            rig: Rig::new(recovery(rules), Time::default()),
            backend: Connection { session: SessionId(NonZeroU64::MIN), caller },
            rules: rules.into(),
            log: Vec::new(),
            serial: 1,
        }
    }

    pub fn duel() -> Self {
        Self::new(&queue("q", 1, ""))
    }

    /// Moves the clock to `seconds`, and serves all that is due by then.
    pub fn at(&mut self, seconds: impl Into<f64>) -> &mut Self {
        let time = Time::from_seconds(seconds.into());
        assert!(time >= self.rig.now(), "the clock is already at {:?}", self.rig.now());
        while self.rig.next_deadline().is_some_and(|due| due <= time) {
            self.rig.tick();
        }
        self.rig.advance(time);
        self
    }

    pub fn wait(&mut self, seconds: impl Into<f64>) -> &mut Self {
        self.at(self.rig.now().seconds() + seconds.into())
    }

    pub fn connect(&mut self, caller: Caller) -> Connection {
        self.serial += 1;
        Connection { session: SessionId(self.serial.try_into().unwrap()), caller: caller.into() }
    }

    /// A new connection of a player whose token gives a rating of 1500.
    pub fn player(&mut self, name: &str) -> Connection {
        self.connect(Caller { rating: Some(1500.0), ..Caller::new(Role::Player, name) })
    }

    pub fn disconnect(&mut self, Connection { session, caller }: Connection) {
        self.rig.input(Input::Gone { session, caller });
    }

    pub fn send_as(&mut self, who: &Connection, command: impl Into<Command>) -> Pending {
        self.serial += 1;
        self.rig.request(who.session, self.serial, &who.caller, command.into());
        Pending(self.serial)
    }

    pub fn send(&mut self, command: impl Into<Command>) -> Pending {
        self.send_as(&self.backend.clone(), command)
    }

    /// The gist of a request's answer, or `unanswered`.
    pub fn answer(&mut self, pending: Pending) -> String {
        self.take_answer(pending).map_or_else(|| "unanswered".into(), |body| gist(&body))
    }

    pub fn ask_as(&mut self, who: &Connection, command: impl Into<Command>) -> String {
        let pending = self.send_as(who, command);
        self.answer(pending)
    }

    /// Asks as the backend.
    pub fn ask(&mut self, command: impl Into<Command>) -> String {
        self.ask_as(&self.backend.clone(), command)
    }

    /// The whole of the backend's answer.
    pub fn body(&mut self, command: impl Into<Command>) -> Body {
        self.body_as(&self.backend.clone(), command)
    }

    pub fn body_as(&mut self, who: &Connection, command: impl Into<Command>) -> Body {
        let pending = self.send_as(who, command);
        self.take_answer(pending).expect("the request was not answered")
    }

    #[track_caller]
    pub fn join(&mut self, join: Join) {
        assert_eq!(self.ask(join), "queued");
    }

    /// Queues equals for `q`, and waits for the next round.
    #[track_caller]
    pub fn gather(&mut self, players: &[&str]) {
        players.iter().for_each(|name| self.join(solo(name, 1500)));
        self.wait(0.5);
    }

    #[track_caller]
    pub fn play(&mut self, players: &[&str]) -> wire::Match {
        self.gather(players);
        self.game(players[0])
    }

    pub fn state(&mut self, ticket: &str) -> String {
        self.ask(status(ticket))
    }

    #[track_caller]
    pub fn status(&mut self, ticket: &str) -> Status {
        match self.body(status(ticket)) {
            Body::Status(status) => status,
            other => panic!("{ticket}: {other:?}"),
        }
    }

    #[track_caller]
    pub fn game(&mut self, ticket: &str) -> wire::Match {
        let status = self.status(ticket);
        status.r#match.clone().unwrap_or_else(|| panic!("no match in {status:?}"))
    }

    /// The id of the match that a ticket is being asked to accept.
    #[track_caller]
    pub fn check(&mut self, ticket: &str) -> String {
        self.status(ticket).ready_check.expect("the ticket has no ready check").match_id
    }

    /// Everyone whom the journal has blamed for a failed ready check.
    pub fn penalised(&self) -> Vec<String> {
        let blamed = |record: &Record| match &record.fact {
            Some(Fact::Voided(voided)) => voided.penalised.clone(),
            _ => Vec::new(),
        };
        self.log.iter().chain(&self.rig.records).flat_map(blamed).collect()
    }

    /// Seconds that a queued ticket has waited.
    #[track_caller]
    pub fn age(&mut self, ticket: &str) -> f64 {
        self.status(ticket).waiting.expect("the ticket is not queued").seconds
    }

    /// Takes the gists of the notices that a connection has had about a ticket, less the
    /// routine news of its wait.
    pub fn notices(&mut self, who: &Connection, ticket: &str) -> Vec<String> {
        let taken = self.rig.responses.extract_if(.., |(session, response)| {
            *session == who.session
                && matches!(&response.body, Some(Body::Notice(notice)) if notice.tickets.iter().any(|id| id == ticket))
        });
        let gists = taken.filter_map(|(_, response)| response.body.as_ref().map(gist));
        gists.filter(|gist| gist != "queued").collect()
    }

    /// How many records the node has written, over all its starts.
    pub fn written(&self) -> usize {
        self.log.len() + self.rig.records.len()
    }

    /// From now on no record becomes durable.
    pub fn hold_journal(&mut self) {
        self.log.append(&mut self.rig.records);
        self.rig.hold_journal = true;
    }

    /// Lets go of the journal and the matcher's proposals.
    pub fn release(&mut self) {
        (self.rig.hold_journal, self.rig.hold_proposals) = (false, false);
        self.rig.settle();
    }

    /// Loses all that is not durable.
    pub fn crash(&mut self) {
        self.restart_with(&self.rules.clone());
    }

    /// Fails with the keys that need a restart.
    pub fn reload(&mut self, rules: &str) -> Result<(), Vec<String>> {
        self.rig.reload(&parse(rules)).inspect(|()| self.rules = rules.into())
    }

    pub fn restart_with(&mut self, rules: &str) {
        if !self.rig.hold_journal {
            self.log.append(&mut self.rig.records);
        }
        // As a live node does every second.
        self.log.push(Record { at: self.rig.now().0, ..Record::default() });
        let data_dir = tempfile::tempdir().unwrap();
        let open = |recovery: &mut Recovery| -> Opened {
            let folder = Folder::on(LocalDisk::lock(data_dir.path()).unwrap(), 4096);
            store::open(folder, recovery).unwrap()
        };
        let mut batch = Batch::default();
        self.log.iter().for_each(|record| batch.push(record));
        open(&mut recovery(rules)).appender.append(&mut batch).unwrap();
        let mut recovery = recovery(rules);
        let clock = open(&mut recovery).clock;
        let crashed = std::mem::replace(&mut self.rig, Rig::new(recovery, clock));
        (self.rig.players, self.rules) = (crashed.players, rules.into());
    }

    /// Lets every deadline and the retention pass, and checks that the node then holds nothing.
    #[track_caller]
    pub fn assert_drains(&mut self) {
        self.wait(24 * 3600).wait(limits::RETENTION.as_secs_f64());
        self.rig.directory.sweep(self.rig.now());
        assert_eq!(self.rig.directory.census(), Census::default());
        for tally in self.rig.shards.iter().map(|shard| shard.tally()) {
            assert_eq!((tally.waiting, tally.running, tally.bookkeeping), (0, 0, 0));
        }
        assert_eq!(self.rig.next_deadline(), None);
    }

    fn take_answer(&mut self, Pending(id): Pending) -> Option<Body> {
        let mut answers = self.rig.responses.extract_if(.., |(_, response)| response.id == id);
        let answer = answers.next()?.1.body;
        assert!(answers.next().is_none(), "a request was answered twice");
        answer
    }
}

fn recovery(rules: &str) -> Recovery {
    Recovery::simulated(parse(rules))
}

fn parse(rules: &str) -> Arc<Rules> {
    let rooms = if rules.contains("rooms") { "" } else { "rooms = 1000" };
    let config = Config::parse(&format!("[server]\n{rooms}\n{rules}"));
    config.unwrap_or_else(|fault| panic!("{fault}")).rules
}
