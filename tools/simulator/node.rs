//! Drives the real shards as a node's threads do, but with every hand-over taking its own time.
//!
//! It keeps only the order that the engine asks for: what one part sends another arrives in order.
//! So records of different shards overtake each other on their way to the journal, and a message
//! can overtake the records written before it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use muster::engine::{Census, Directory, Input, Keys, Output, Outputs, Recovery, Shard};
use muster::matcher::{Matcher, Snapshot};
use muster::model::{Date, ShardId, Time};
use muster::players::{Follower, Memory};
use rand::RngExt;

use crate::audit::Promise;
use crate::faults::Fault;
use crate::journal::Journal;
use crate::plan::Plan;
use crate::world::World;

/// One run of the node's process.
pub struct Node {
    pub journal: Journal,
    pub players: Follower<Memory>,
    /// When it started by the world's clock.
    started: Duration,
    /// The same by its own.
    base: Time,
    directory: Arc<Directory>,
    workers: Vec<Worker>,
    /// When the last message on each lane arrives.
    lanes: BTreeMap<(Part, Part), Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Shard(ShardId),
    Journal,
    Matcher(ShardId),
    Players,
}

struct Worker {
    shard: Shard,
    matcher: Matcher,
    /// The deadline that it has set an alarm for.
    alarm: Option<Time>,
    /// What has come for it while it is stalled.
    backlog: Option<VecDeque<Input>>,
}

/// An empty one, for a process that starts `now`.
pub fn recovery(plan: &Plan, now: Duration) -> Recovery {
    Recovery::new(plan.rules(), Keys::new(&[7; 32]), now.as_micros() as u64)
}

impl World {
    /// A node of no cluster.
    pub fn start_node(&mut self) {
        let plan = self.next_rules();
        let mut recovery = recovery(&plan, self.now);
        if let Some(journal) = self.open_journal(&mut recovery) {
            self.run_node(plan, journal, recovery);
        }
    }

    /// The rules for a process that starts now.
    pub fn next_rules(&mut self) -> Plan {
        let mut plan = self.plan.clone();
        if self.is_stormy() && plan.blows.is_some() && self.audit.position() > 0 && self.chance(15)
        {
            self.suffer(Fault::RulesChanged);
            plan.revise(&mut self.dice);
        }
        plan
    }

    pub fn run_node(&mut self, plan: Plan, mut journal: Journal, mut recovery: Recovery) {
        self.plan = Plan { crash_at: self.plan.crash_at, ..plan };
        self.trace(format_args!("START {:?}", self.plan));
        let rules = self.plan.rules();
        let (base, players) =
            (journal.opened.clock, self.storage.players.resume(rules, &mut journal.opened));
        recovery.set_date(Date::default() + self.now, base);
        let (directory, shards) =
            recovery.finish(base).unwrap_or_else(|illegal| Promise::Durability.broken(illegal));
        self.audit.restarted(self.plan.clone());

        let worker =
            |shard| Worker { shard, matcher: Matcher::default(), alarm: None, backlog: None };
        let (workers, lanes) = (shards.into_iter().map(worker).collect(), BTreeMap::new());
        self.node =
            Some(Node { journal, players, started: self.now, base, directory, workers, lanes });
        for shard in self.shards() {
            self.give(shard, Input::Start);
        }
        self.keep_stamping();
    }

    pub fn crash(&mut self, power_cut: bool) {
        self.suffer(if power_cut { Fault::PowerCut } else { Fault::Kill });
        self.node = None;
        self.network.forget_sessions();
        if power_cut {
            self.tally.count(Fault::TornWrite, self.storage.disk.cut_power(&mut self.dice));
        }
        self.put_out_fuse();
        if self.is_stormy() && self.plan.blows.is_some() && self.chance(25) {
            self.light_fuse(0..12);
        }
        if self.plan.clustered {
            self.alert_standby();
        } else {
            self.after(10..1000, Self::start_node);
        }
    }

    /// The node, which must be up.
    pub fn up(&mut self) -> &mut Node {
        self.node.as_mut().expect("the node is down")
    }

    pub fn node_time(&mut self) -> Time {
        let now = self.now;
        let node = self.up();
        node.base + (now - node.started)
    }

    pub fn any_shard(&mut self) -> ShardId {
        let count = self.up().workers.len() as u16;
        ShardId(self.dice.random_range(0..count))
    }

    /// Tells this run of the node's process from every other.
    pub fn run_number(&mut self) -> Duration {
        self.up().started
    }

    pub fn is_running(&self, run: Duration) -> bool {
        self.node.as_ref().is_some_and(|node| node.started == run)
    }

    /// Schedules a step that a crash cancels.
    pub fn in_node(&mut self, time: Duration, step: impl FnOnce(&mut Self) + 'static) {
        let run = self.run_number();
        self.at(time, move |world| {
            if world.is_running(run) {
                step(world);
            }
        });
    }

    /// Runs `step` when a message from one part reaches another.
    pub fn pass(&mut self, from: Part, to: Part, step: impl FnOnce(&mut Self) + 'static) {
        let slow = self.chance(25) && self.mishap(Fault::ShardMessageDelayed);
        let time = self.now + self.span(if slow { 20..300 } else { 0..3 });
        let time = self.hold_lane(from, to, time);
        self.in_node(time, step);
    }

    pub fn post(&mut self, from: Part, to: ShardId, input: Input) {
        self.pass(from, Part::Shard(to), move |world| world.give(to, input));
    }

    pub fn give(&mut self, id: ShardId, input: Input) {
        let (now, mut out) = (self.node_time(), Outputs::default());
        if let Some(backlog) = &mut self.worker(id).backlog {
            return backlog.push_back(input);
        }
        self.trace(format_args!("shard {} at {:.6}: {:.100}", id.0, now.seconds(), Brief(&input)));
        let shard = &mut self.worker(id).shard;
        shard.step(now, input, &mut out);
        let written = shard.written();
        self.submit(id, out.records, out.holds, written);
        for action in out.actions {
            match action {
                Output::Answer(origin, body) => self.answer(origin, body),
                Output::Notify(session, body) => self.notify(session, body),
                Output::Send(to, input) => self.post(Part::Shard(id), to, input),
                Output::Round(snapshot) => {
                    self.pass(Part::Shard(id), Part::Matcher(id), move |world| {
                        world.run_round(id, &snapshot);
                    });
                }
                Output::Fetch(query) => self.fetch(id, query),
                Output::ReadEvents(..) => unreachable!("nobody here reads events"),
                Output::Provision(order) => self.provision(id, order),
            }
        }
        self.set_alarm(id);
    }

    pub fn pause_node(&mut self, span: Duration) {
        self.suffer(Fault::NodePaused);
        self.shards().for_each(|shard| self.freeze(shard, span));
    }

    pub fn stall_a_shard(&mut self, span: Duration) {
        self.suffer(Fault::ShardStalled);
        let shard = self.any_shard();
        self.freeze(shard, span);
    }

    /// Holds back what each shard hears from the part that `helper` gives for it.
    pub fn stall_helper(&mut self, fault: Fault, helper: fn(ShardId) -> Part, span: Duration) {
        self.suffer(fault);
        for shard in self.shards() {
            self.hold_lane(helper(shard), Part::Shard(shard), self.now + span);
        }
    }

    pub fn assert_node_is_empty(&mut self) {
        let (now, node) = (self.node_time(), self.up());
        node.directory.sweep(now);
        let census = node.directory.census();
        Promise::Emptiness.demand(census == Census::default(), || format!("{census:?}"));
        for Worker { shard, .. } in &node.workers {
            let tally = shard.tally();
            let left = (tally.waiting, tally.running, tally.bookkeeping);
            Promise::Emptiness.demand(left == (0, 0, 0), || {
                format!("{:?} has {left:?} tickets, matches and other entries", shard.id())
            });
        }
    }

    fn shards(&mut self) -> impl Iterator<Item = ShardId> + use<> {
        (0..self.up().workers.len() as u16).map(ShardId)
    }

    fn worker(&mut self, id: ShardId) -> &mut Worker {
        &mut self.up().workers[id.index()]
    }

    /// Lets nothing more arrive on a lane before `time`, and says when the next message can.
    fn hold_lane(&mut self, from: Part, to: Part, time: Duration) -> Duration {
        let last = self.up().lanes.entry((from, to)).or_default();
        *last = time.max(*last);
        *last
    }

    fn run_round(&mut self, id: ShardId, snapshot: &Snapshot) {
        let proposals = self.worker(id).matcher.round(snapshot).into_iter().map(Input::Proposal);
        for input in proposals.chain([Input::RoundEnded]) {
            self.post(Part::Matcher(id), id, input);
        }
    }

    fn set_alarm(&mut self, id: ShardId) {
        let (now, worker) = (self.node_time(), self.worker(id));
        let sooner = |&due: &Time| worker.alarm.is_none_or(|alarm| due < alarm);
        let Some(due) = worker.shard.next_deadline().filter(sooner) else { return };
        worker.alarm = Some(due);
        let time = self.now + (due - now) + self.span(0..2);
        self.in_node(time, move |world| {
            if world.worker(id).alarm.take_if(|alarm| *alarm == due).is_some() {
                world.give(id, Input::Tick);
            }
        });
    }

    fn freeze(&mut self, id: ShardId, span: Duration) {
        if self.worker(id).backlog.is_some() {
            return;
        }
        self.worker(id).backlog = Some(VecDeque::new());
        let now = self.node_time();
        self.audit.stalled(now..now + span);
        self.in_node(self.now + span, move |world| {
            let backlog = world.worker(id).backlog.take().unwrap_or_default();
            backlog.into_iter().for_each(|input| world.give(id, input));
        });
    }
}

/// Shows an input's debug form, cut to the precision asked for.
struct Brief<'a>(&'a Input);

impl std::fmt::Display for Brief<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&format!("{:?}", self.0))
    }
}
