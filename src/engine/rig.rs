//! Drives every shard of a node on one thread, on a clock that the caller moves.
//!
//! Left alone, its journal is instant and its matcher takes no time, which is what a replay wants.
//! A test can hold either back to choose an interleaving.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Directory, Input, Order, Origin, Output, Outputs, Recovery, Request, Shard};
use crate::matcher::Matcher;
use crate::model::{Caller, Rules, SessionId, ShardId, Time};
use crate::players::{Follower, Memory, concerns_players};
use crate::wire::journal::Record;
use crate::wire::{Body, Code, Command, Response};

pub struct Rig {
    pub directory: Arc<Directory>,
    pub shards: Vec<Shard>,
    /// Every record written and not yet taken by the caller.
    pub records: Vec<Record>,
    /// Every answer and notice not yet taken by the caller.
    pub responses: Vec<(SessionId, Response)>,
    /// Every order for an outside provisioner not yet taken by the caller, with its shard.
    pub orders: Vec<(ShardId, Order)>,
    /// While set, records are written but none becomes durable.
    pub hold_journal: bool,
    /// While set, the matcher's proposals do not reach their shards.
    pub hold_proposals: bool,
    /// While set, the player store's answers do not reach their shards.
    pub hold_fetches: bool,
    /// The player store. Move it to a new rig to carry it over a restart.
    pub players: Follower<Memory>,
    /// Records that the player store gets once they are durable.
    unsynced: Vec<Record>,
    now: Time,
    matchers: Vec<Matcher>,
    inputs: VecDeque<(ShardId, Input)>,
    held: Vec<(ShardId, Input)>,
    out: Outputs,
}

impl Rig {
    pub fn new(recovery: Recovery, now: Time) -> Self {
        let (directory, shards) = recovery.finish(now).expect("the records are legal");
        let mut rig = Self {
            directory,
            records: Vec::new(),
            responses: Vec::new(),
            orders: Vec::new(),
            hold_journal: false,
            hold_proposals: false,
            hold_fetches: false,
            players: Follower::new(Memory::new(), 0, Arc::clone(&shards[0].rules)),
            unsynced: Vec::new(),
            now,
            matchers: shards.iter().map(|_| Matcher::default()).collect(),
            inputs: shards.iter().map(|shard| (shard.id(), Input::Start)).collect(),
            held: Vec::new(),
            out: Outputs::default(),
            shards,
        };
        rig.settle();
        rig
    }

    /// Spares the shards the work of estimating waits, which has no effect on any match.
    pub fn forgo_estimates(&mut self) {
        self.shards.iter_mut().for_each(|shard| shard.forecast = None);
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn request(&mut self, session: SessionId, id: u64, caller: &Arc<Caller>, command: Command) {
        let origin = Origin { session, request: id, received: self.now, connected: true };
        self.input(Input::Request(Request { origin, caller: Arc::clone(caller), command }));
    }

    /// Gives an input to the first shard, as a door would to its nearest.
    pub fn input(&mut self, input: Input) {
        self.inputs.push_back((ShardId(0), input));
        self.settle();
    }

    /// Takes on new rules, as a node does. It fails with the keys that need a restart.
    pub fn reload(&mut self, new: &Rules) -> Result<(), Vec<String>> {
        let rules = Arc::new(self.shards[0].rules.successor(new)?);
        for id in rules.shards().skip(self.shards.len()) {
            self.shards.push(self.shards[0].sibling(id, Arc::clone(&rules)));
            self.matchers.push(Matcher::default());
        }
        self.inputs.extend(rules.shards().map(|id| (id, Input::Reload(Arc::clone(&rules)))));
        self.settle();
        Ok(())
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.shards.iter().filter_map(Shard::next_deadline).min()
    }

    /// Moves the clock to `time`, stopping at every deadline before it.
    pub fn advance(&mut self, time: Time) {
        while self.next_deadline().is_some_and(|due| due < time) {
            self.tick();
        }
        self.now = self.now.max(time);
    }

    /// Moves the clock past any deadlines, as when the process is paused.
    pub fn pause_until(&mut self, time: Time) {
        self.now = self.now.max(time);
    }

    /// Moves the clock to the next deadline, and serves it.
    pub fn tick(&mut self) {
        self.now = self.now.max(self.next_deadline().unwrap_or_default());
        let due = |shard: &&Shard| shard.next_deadline().is_some_and(|due| due <= self.now);
        self.inputs.extend(self.shards.iter().filter(due).map(|shard| (shard.id(), Input::Tick)));
        self.settle();
    }

    /// Runs until nothing is left but what is held back.
    pub fn settle(&mut self) {
        if !self.held.is_empty() {
            self.inputs.extend(self.held.drain(..));
        }
        while let Some((id, input)) = self.inputs.pop_front() {
            match input {
                Input::Durable(_) if self.hold_journal => self.held.push((id, input)),
                Input::Durable(_) => {
                    for record in self.unsynced.drain(..) {
                        self.players.note(self.players.position(), record);
                    }
                    let Ok(()) = self.players.catch_up();
                    self.step(id, input);
                }
                Input::Fetched(_) if self.hold_fetches => self.held.push((id, input)),
                Input::Proposal(_) | Input::RoundEnded if self.hold_proposals => {
                    self.held.push((id, input))
                }
                input => self.step(id, input),
            }
        }
    }

    fn step(&mut self, id: ShardId, input: Input) {
        let shard = &mut self.shards[id.index()];
        shard.step(self.now, input, &mut self.out);
        if !self.out.records.is_empty() {
            self.unsynced.extend(self.out.records.iter().filter(|r| concerns_players(r)).cloned());
            self.records.append(&mut self.out.records);
            self.inputs.push_back((id, Input::Durable(shard.written())));
        }
        for action in self.out.actions.drain(..) {
            match action {
                Output::Answer(origin, body) => {
                    self.responses
                        .push((origin.session, Response { id: origin.request, body: Some(body) }));
                }
                Output::Provision(order) => self.orders.push((id, order)),
                Output::Notify(session, body) => {
                    self.responses.push((session, Response { id: 0, body: Some(body) }));
                }
                Output::Send(to, input) => self.inputs.push_back((to, input)),
                Output::Fetch(query) => {
                    let Ok(answer) = self.players.answer(query);
                    self.inputs.push_back((id, Input::Fetched(answer)));
                }
                Output::ReadEvents(origin, _) => {
                    let body = Some(Body::Problem(Code::Unavailable.because("a rig has no log")));
                    self.responses.push((origin.session, Response { id: origin.request, body }));
                }
                Output::Round(snapshot) => {
                    let proposals = self.matchers[id.index()].round(&snapshot).into_iter();
                    let inputs = proposals.map(Input::Proposal).chain([Input::RoundEnded]);
                    self.inputs.extend(inputs.map(|input| (id, input)));
                }
            }
        }
    }
}
