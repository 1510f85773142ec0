//! One thread's shards, and the routing of all that they put out.
//!
//! The thread repeats a pass: [`Worker::sleep`], [`Worker::work`], its door's requests, then
//! [`Worker::flush`]. Nothing leaves the worker before the flush, so it takes each lock once a pass.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use mio::{Events, Poll};
use slab::Slab;
use tokio::sync::oneshot;

use super::Hub;
use super::hub::Mail;
use super::journal::Group;
use super::outage::{self, Outage, cut_off};
use super::pace::Pace;
use crate::engine::{Input, Origin, Output, Outputs, Request, Shard, histogram};
use crate::model::{SessionId, ShardId, Time};
use crate::players::Query;
use crate::wire::{Body, Code, Command, Problem, Response};

/// Long enough for a refused caller to thin the load, and short beside a wait for a match.
const RETRY: Duration = Duration::from_secs(1);

pub struct Worker {
    index: usize,
    hub: Arc<Hub>,
    shards: Vec<Shard>,
    now: Time,
    /// Inputs given to its shards so far.
    steps: u64,
    pace: Pace,
    outage: Outage,
    /// One that has been refused keeps its place until the shard answers.
    calls: Slab<Option<oneshot::Sender<Body>>>,
    /// Microseconds from a request's arrival to its answer.
    pub(super) answer_times: Histogram<u64>,

    inbox: Vec<Mail>,
    local: VecDeque<(ShardId, Input)>,
    out: Outputs,
    group: Group,
    queries: Vec<(ShardId, Query)>,
    /// By worker.
    outboxes: Vec<Vec<Mail>>,
    responses: Vec<(SessionId, Response)>,
}

impl Worker {
    /// `shards` are those that the hub deals to `index`, in order.
    pub fn new(index: usize, hub: Arc<Hub>, shards: Vec<Shard>) -> Self {
        let mut worker = Self {
            index,
            now: hub.clock.now(),
            steps: 0,
            pace: Pace::default(),
            outage: Outage::default(),
            calls: Slab::new(),
            answer_times: histogram(),
            inbox: Vec::new(),
            local: VecDeque::new(),
            out: Outputs::default(),
            group: Group::default(),
            queries: Vec::new(),
            outboxes: hub.mailboxes.iter().map(|_| Vec::new()).collect(),
            responses: Vec::new(),
            shards,
            hub,
        };
        worker.outage.update(&worker.hub.clock);
        for place in 0..worker.shards.len() {
            worker.give(worker.shards[place].id(), Input::Start);
        }
        worker
    }

    pub fn shards(&self) -> &[Shard] {
        &self.shards
    }

    pub fn new_session(&self) -> SessionId {
        self.hub.new_session(self.index)
    }

    /// The engine's time for this pass.
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn stalled_for(&self) -> Duration {
        self.shards.iter().map(|shard| shard.stalled_for(self.now)).max().unwrap_or_default()
    }

    /// How many steps it has taken, if it has nothing in hand or on its way to a store.
    pub(super) fn rest(&self) -> Option<u64> {
        let still = self.outboxes.iter().all(Vec::is_empty);
        (still && !self.shards.iter().any(Shard::awaits_journal)).then_some(self.steps)
    }

    /// Waits until there is something to do, and puts the sockets to read in `events`. `door` is
    /// how long the door can wait, and is absent if it has work in hand.
    pub fn sleep(
        &self,
        poll: &mut Poll,
        events: &mut Events,
        door: Option<Duration>,
    ) -> io::Result<()> {
        let (mailbox, clock) = (&self.hub.mailboxes[self.index], &self.hub.clock);
        let timeout = match (door, self.pace.naps_until()) {
            (None, _) => Duration::ZERO,
            (Some(door), _) if self.outage.is_on() => door.min(outage::LOOK_INTERVAL),
            (Some(_), Some(beat)) => {
                mailbox.nap(clock.until(beat));
                if clock.now() < beat {
                    events.clear();
                    return Ok(());
                }
                Duration::ZERO
            }
            (Some(door), None) => {
                let deadlines = self.shards.iter().filter_map(Shard::next_deadline);
                deadlines
                    .chain(self.pace.next_commit())
                    .map(|due| clock.until(due))
                    .fold(door, Duration::min)
            }
        };
        mailbox.poll(poll, events, timeout)
    }

    /// The door has read this many packets.
    pub fn count_packets(&mut self, packets: usize) {
        self.pace.count(packets);
    }

    /// Starts a pass: takes the mail, and serves the deadlines that have come.
    pub fn work(&mut self, instant: Instant) {
        self.now = self.now.max(self.hub.clock.at(instant));
        self.pace.advance(self.now);
        let mut inbox = std::mem::take(&mut self.inbox);
        self.hub.mailboxes[self.index].collect(&mut inbox);
        if let Some(length) = self.outage.update(&self.hub.clock) {
            let news =
                self.shards.iter().map(|shard| Mail::Input(shard.id(), Input::Outage(length)));
            inbox.splice(..0, news.chain(self.outage.mail.drain(..)));
        }
        if self.outage.is_on() {
            return self.sit_out(inbox);
        }
        inbox.drain(..).for_each(|mail| self.open(mail));
        self.inbox = inbox;
        for place in 0..self.shards.len() {
            if self.shards[place].next_deadline().is_some_and(|due| due <= self.now) {
                self.give(self.shards[place].id(), Input::Tick);
            }
        }
    }

    /// Gives a shard a request, unless it is a join that the worker has no time for.
    pub fn ask(&mut self, shard: ShardId, request: Request) {
        if let Command::Join(ticket) = &request.command
            && let Some(problem) = self.shed(&ticket.id)
        {
            return self.carry_out(shard, Output::Answer(request.origin, Body::Problem(problem)));
        }
        self.pace.shedding.count_request();
        self.give(shard, Input::Request(request));
    }

    /// Whether new joins are refused for the rest of this beat.
    pub fn is_full(&self) -> bool {
        self.pace.shedding.is_full() && !self.outage.is_on()
    }

    /// The refusal of a join, if it gets one. A repeat does not, since its ticket exists.
    pub fn shed(&mut self, ticket: &str) -> Option<Problem> {
        (self.is_full() && !self.hub.directory.knows(ticket, self.now)).then(|| {
            self.pace.shedding.refused += 1;
            Code::Overloaded.because("the node is too busy").retry_after(RETRY)
        })
    }

    pub(super) fn joins_shed(&self) -> u64 {
        self.pace.shedding.refused
    }

    /// Gives an input to one of this worker's shards, and follows it through the others.
    pub fn give(&mut self, shard: ShardId, input: Input) {
        if self.outage.is_on() {
            return self.outage.mail.push(Mail::Input(shard, input));
        }
        self.step(shard, input);
        self.follow_through();
    }

    /// The answers and notices for this worker's sessions.
    pub fn responses(&mut self) -> std::vec::Drain<'_, (SessionId, Response)> {
        self.responses.drain(..)
    }

    /// Commits a share of the matcher's proposals.
    pub fn commit(&mut self) {
        while !self.outage.is_on()
            && let Some((shard, proposal)) = self.pace.next_proposal()
        {
            self.give(shard, proposal.map_or(Input::RoundEnded, Input::Proposal));
        }
    }

    /// Hands records to the journal, questions to the player store, and mail to other workers.
    pub fn flush(&mut self) {
        let others_follow = self.outboxes.len() > 1 && self.pace.naps_until().is_some();
        self.hub.journal.submit(&mut self.group, others_follow);
        if !self.queries.is_empty() {
            self.hub.players.ask(&mut self.queries);
        }
        self.hub.post_all(&mut self.outboxes);
    }

    /// Whether to close every connection now, since the node has long been cut off.
    pub fn should_dismiss(&mut self) -> bool {
        self.outage.should_dismiss()
    }

    fn sit_out(&mut self, inbox: Vec<Mail>) {
        for mail in inbox {
            match mail {
                Mail::Visit(_) => self.open(mail),
                Mail::Call(.., reply) => drop(reply.send(Body::Problem(cut_off()))),
                mail => self.outage.mail.push(mail),
            }
        }
        for reply in self.calls.iter_mut().filter_map(|(_, reply)| reply.take()) {
            reply.send(Body::Problem(cut_off())).ok();
        }
        if self.hub.holder.as_ref().is_some_and(|holder| holder.ended().is_some()) {
            self.hub.stop();
        }
    }

    fn open(&mut self, mail: Mail) {
        match mail {
            Mail::Input(shard, Input::Request(request)) => self.ask(shard, request),
            Mail::Input(shard, input) => self.give(shard, input),
            Mail::Reload(rules) => self.give_all(|| Input::Reload(Arc::clone(&rules))),
            Mail::Wind(service) => self.give_all(|| Input::Wind(service)),
            Mail::Proposals(shard, proposals) => {
                self.pace.add_round(
                    shard,
                    proposals,
                    self.now,
                    self.hub.rules().queue_of(shard).tick,
                );
            }
            Mail::Response(session, response) => self.respond(session, response),
            Mail::Call(caller, command, reply) => {
                let (session, request) =
                    (Hub::calls_session(self.index), self.calls.insert(Some(reply)) as u64);
                let origin = Origin { session, request, received: self.now, connected: false };
                self.ask(self.shards[0].id(), Request { origin, caller, command });
            }
            Mail::Visit(look) => look(self),
        }
    }

    /// No shard hears from another in between. Two that disagreed on the rules could pass a request
    /// back and forth for ever.
    fn give_all(&mut self, input: impl Fn() -> Input) {
        self.add_shards();
        for place in 0..self.shards.len() {
            self.step(self.shards[place].id(), input());
        }
        self.follow_through();
    }

    fn follow_through(&mut self) {
        while let Some((shard, input)) = self.local.pop_front() {
            self.step(shard, input);
        }
    }

    /// Makes this worker's shards of the queues that a reload has added.
    fn add_shards(&mut self) {
        let rules = self.hub.rules();
        for id in
            rules.shards().skip(self.index).step_by(self.outboxes.len()).skip(self.shards.len())
        {
            self.shards.push(self.shards[0].sibling(id, Arc::clone(&rules)));
        }
    }

    fn step(&mut self, id: ShardId, input: Input) {
        let place = id.index() / self.outboxes.len();
        // The sender has heard of a reload before this worker.
        if place >= self.shards.len() {
            self.add_shards();
        }
        self.steps += 1;
        let shard = &mut self.shards[place];
        shard.step(self.now, input, &mut self.out);
        if !self.out.records.is_empty() {
            self.group.add(id, &mut self.out, shard.written());
        }
        let mut actions = std::mem::take(&mut self.out.actions);
        actions.drain(..).for_each(|action| self.carry_out(id, action));
        self.out.actions = actions;
    }

    fn carry_out(&mut self, shard: ShardId, action: Output) {
        match action {
            Output::Answer(origin, body) => {
                self.answer_times
                    .saturating_record((self.now - origin.received).as_micros() as u64);
                self.respond(origin.session, Response { id: origin.request, body: Some(body) });
            }
            Output::Notify(session, body) => {
                self.respond(session, Response { id: 0, body: Some(body) })
            }
            Output::Provision(order) => drop(self.hub.orders.send((shard, order))),
            Output::Send(to, input) => match self.hub.worker_of(to) {
                worker if worker == self.index => self.local.push_back((to, input)),
                worker => self.outboxes[worker].push(Mail::Input(to, input)),
            },
            Output::Fetch(query) => self.queries.push((shard, query)),
            Output::ReadEvents(origin, query) => {
                if let Err(problem) = self.hub.readers.add(origin, query) {
                    self.carry_out(shard, Output::Answer(origin, Body::Problem(problem)));
                }
            }
            Output::Round(snapshot) => self.hub.rounds.publish(shard, snapshot),
        }
    }

    fn respond(&mut self, session: SessionId, response: Response) {
        let worker = Hub::worker_of_session(session);
        if worker != self.index {
            self.outboxes[worker].push(Mail::Response(session, response));
        } else if session != Hub::calls_session(worker) {
            self.responses.push((session, response));
        } else if let Some(body) = response.body
            && let Some(reply) = self.calls.remove(response.id as usize)
        {
            // The caller may have hung up.
            reply.send(body).ok();
        }
    }
}
