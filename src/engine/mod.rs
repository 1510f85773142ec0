//! The shard: one queue in one region, as a state machine.
//!
//! A driver calls [`Shard::step`] and carries out the [`Outputs`]. The live node, a replay and the
//! tests all drive this same code.
//!
//! A shard plays two parts. It is **home** to the tickets that joined there, and answers for them
//! until they are assigned. It is **host** to the matches that formed there, whose tickets may
//! have other homes.
//!
//! One rule keeps every prefix of the journal legal: *take before writing, and give back only
//! after the write is durable.* So whatever a record allows (an answer, a notice, a freed player
//! or room) waits in the shard as an [`Effect`] until the driver reports that record durable.

mod allocate;
mod amnesty;
mod attendance;
mod authority;
mod backfill;
mod canvass;
mod capacity;
mod close;
mod commit;
mod directory;
mod effect;
mod entries;
mod explain;
mod finish;
mod forecast;
mod groups;
mod history;
mod home;
mod join;
mod ledger;
mod matches;
mod message;
mod offer;
mod orders;
mod overview;
mod party;
mod party_calls;
mod pause;
mod players;
mod presence;
mod ratings;
mod ready;
mod recovery;
mod registry;
mod request;
mod retune;
mod review;
mod rig;
mod start;
mod status;
mod tally;
mod void;
mod warm;
mod watch;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use slab::Slab;

pub use allocate::{Attempt, Order, Reply};
pub use directory::{Census, Directory, Keys};
pub use groups::{Hold, Holds};
pub use ledger::{Ledger, is_outcome};
pub use message::{Input, Origin, Output, Outputs, Peer, Request, Service};
pub use recovery::{Illegal, Recovery};
pub use rig::Rig;
pub use tally::{Tally, histogram};

use crate::matcher::{Index, Snapshot};
use crate::model::{Date, Rules, ShardId, Time};
use crate::wire::{Body, Reason};
use effect::Effect;
use matches::{Hosted, Stage, Venue};

/// The shard that also keeps what belongs to the whole node: parties, game servers, and whatever
/// the rules no longer have a shard for.
const STEWARD: ShardId = ShardId(0);

pub struct Shard {
    id: ShardId,
    rules: Arc<Rules>,
    /// When its queue's other rule set takes over, if it has two.
    turn_ends: Time,
    service: Service,
    directory: Arc<Directory>,
    now: Time,
    /// A date, and the time that it was then.
    calendar: (Date, Time),
    out: Outputs,

    /// The tickets whose home this is.
    entries: entries::Entries,
    /// Requests that wait for a ticket's next durable change, by its slot.
    parked: BTreeMap<u32, Vec<Request>>,
    /// The tickets that may match here, from any home.
    index: Index,
    hosted: Slab<Hosted>,
    /// The matches that ask for players, by their slots.
    backfills: BTreeMap<u32, backfill::Backfill>,
    /// By data centre and number of teams.
    venues: BTreeMap<(Option<usize>, usize), Arc<Venue>>,
    /// Attempts whose rooms are out of use until a provisioner confirms that nothing runs there.
    revoking: Slab<allocate::Revocation>,
    /// Where each is in `revoking`.
    revocations: BTreeMap<Attempt, u32>,
    /// By slot, for the few tickets that have had a match fall through.
    hardships: BTreeMap<u32, offer::Hardship>,
    cohorts: amnesty::Cohorts,
    /// These two are empty except in the steward.
    registry: registry::Registry,
    parties: party::Parties,
    sharing: Option<groups::Sharing>,
    timers: BTreeSet<(Time, Timer)>,
    round: Round,
    /// None if nobody will read an estimate.
    forecast: Option<forecast::Forecast>,
    /// Whether a review is scheduled.
    reviewing: bool,
    /// The slots whose tickets are owed a review, whatever their ages.
    unreviewed: Range<u32>,

    /// Questions to the player store, oldest first.
    asked: VecDeque<players::Asked>,
    /// How many records this shard has written since the node started.
    written: u64,
    /// How many of those are durable.
    durable: u64,
    /// Each with the count of records that must be durable first, and when it was written.
    effects: VecDeque<(u64, Time, Effect)>,
    tally: Tally,
    history: history::History,
    /// The last few matches assigned here, oldest first.
    formed: VecDeque<overview::Formed>,
}

/// One that names a slot in one of the shard's slabs is removed before that slot is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Grace(u32),
    Rest(u32),
    Widen(u32),
    /// A long poll of the ticket in this slot runs out.
    Watch(u32),
    /// The end of a match's present stage.
    Stage(u32),
    /// Answers those who wait for a match's roster to change.
    Roster(u32),
    Revoke(u32),
    Server(u32),
    Party(u32),
    /// Watches for stalls and mass silence while ready checks are open.
    Pulse,
    /// Looks for waiting tickets that have news.
    Review,
    /// Goes on from this slot with looking over the tickets after a reload.
    Sift(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Round {
    /// Nothing is listed, or the queue is paused.
    Idle,
    DueAt(Time),
    RunningSince(Time),
    /// Running too, but what it proposes is no longer wanted.
    AbandonedSince(Time),
}

impl Shard {
    fn new(id: ShardId, rules: Arc<Rules>, directory: Arc<Directory>) -> Self {
        Self {
            id,
            rules,
            turn_ends: Time::default(),
            service: Service::Open,
            directory,
            now: Time::default(),
            calendar: Default::default(),
            out: Outputs::default(),
            entries: Default::default(),
            parked: BTreeMap::new(),
            index: Index::default(),
            hosted: Slab::new(),
            backfills: BTreeMap::new(),
            venues: BTreeMap::new(),
            revoking: Slab::new(),
            revocations: BTreeMap::new(),
            hardships: BTreeMap::new(),
            cohorts: amnesty::Cohorts::default(),
            registry: registry::Registry::default(),
            parties: party::Parties::default(),
            sharing: None,
            timers: BTreeSet::new(),
            round: Round::Idle,
            forecast: Some(Default::default()),
            reviewing: false,
            unreviewed: 0..0,
            asked: VecDeque::new(),
            written: 0,
            durable: 0,
            effects: VecDeque::new(),
            tally: Tally::default(),
            history: history::History::default(),
            formed: VecDeque::new(),
        }
    }

    /// An empty shard of the same node, for a queue that a reload has added.
    pub fn sibling(&self, id: ShardId, rules: Arc<Rules>) -> Self {
        let (now, calendar, service) = (self.now, self.calendar, self.service);
        Self { now, calendar, service, ..Self::new(id, rules, Arc::clone(&self.directory)) }
    }

    pub fn id(&self) -> ShardId {
        self.id
    }

    /// Handles one input, and appends to `out` what the driver must do about it.
    pub fn step(&mut self, now: Time, input: Input, out: &mut Outputs) {
        self.now = self.now.max(now);
        if self.history.is_due(self.now) {
            self.history.note(self.now, self.totals());
        }
        std::mem::swap(&mut self.out, out);
        if self.turn_ends <= self.now {
            self.adopt(Arc::clone(&self.rules));
        }
        match input {
            Input::Start => self.start(),
            Input::Request(request) => self.serve(request),
            Input::Gone { session, caller } => self.lose(session, caller),
            Input::Peer(message) => self.hear(message),
            Input::Order(host, order) => self.take_order(host, order),
            Input::Reply(attempt, reply) => self.take_reply(attempt, reply, None),
            Input::Proposal(_) if matches!(self.round, Round::AbandonedSince(_)) => {
                self.tally.stale_proposals += 1
            }
            Input::Proposal(proposal) => self.commit(&proposal),
            Input::RoundEnded => self.end_round(),
            Input::Fetched(answer) => self.fetched(answer),
            Input::Barred(hold) => self.bar(hold),
            Input::Outage(span) => self.note_outage(span),
            Input::Durable(count) => self.durable = count,
            Input::Reload(rules) => self.reload(rules),
            Input::Wind(service) => {
                self.service = service;
                self.abandon_round();
            }
            Input::Tick => self.tick(),
        }
        self.apply_effects();
        std::mem::swap(&mut self.out, out);
    }

    /// When the driver next owes this shard an [`Input::Tick`].
    pub fn next_deadline(&self) -> Option<Time> {
        let round = if let Round::DueAt(due) = self.round { Some(due) } else { None };
        [round, self.timers.first().map(|&(due, _)| due), self.next_timeout()]
            .into_iter()
            .flatten()
            .min()
            .filter(|_| self.service != Service::Closing)
    }

    /// The number to report in [`Input::Durable`] once every record so far is.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Whether anything waits for the journal or the player store.
    pub fn awaits_journal(&self) -> bool {
        self.durable < self.written || !self.asked.is_empty()
    }

    /// Whether any of its matches is in a ready check, or waits for a server.
    pub fn has_unassigned(&self) -> bool {
        let unassigned =
            |hosted: &Hosted| matches!(hosted.stage, Stage::Checking(_) | Stage::Allocating(_));
        self.hosted.iter().any(|(_, hosted)| unassigned(hosted))
    }

    /// The longest that the shard has now been waiting for the matcher or either store.
    pub fn stalled_for(&self, now: Time) -> Duration {
        let journal = self.effects.front().map_or(now, |&(_, since, _)| since);
        let journal = self.asked.front().map_or(journal, |asked| asked.since.min(journal));
        match self.round {
            Round::RunningSince(since) | Round::AbandonedSince(since) => now - since.min(journal),
            Round::Idle | Round::DueAt(_) => now - journal,
        }
    }

    pub fn tally(&self) -> Tally {
        let (waiting, running) = (self.entries.len(), self.hosted.len());
        let bookkeeping = self.index.len()
            + self.timers.len()
            + self.parked.len()
            + self.effects.len()
            + self.backfills.len()
            + self.revoking.len()
            + self.hardships.len();
        Tally { waiting, running, bookkeeping, ..self.tally.clone() }
    }

    fn tick(&mut self) {
        if matches!(self.round, Round::DueAt(due) if due <= self.now) {
            self.start_round();
        }
        // After a stall or a restart, a great many can be due at once. The rest stay due.
        const TIMERS_PER_TICK: usize = 512;
        self.time_out(TIMERS_PER_TICK);
        for _ in 0..TIMERS_PER_TICK {
            let Some(&(due, timer)) = self.timers.first().filter(|(due, _)| *due <= self.now)
            else {
                break;
            };
            self.timers.pop_first();
            match timer {
                Timer::Sift(from) => self.sift(from),
                Timer::Review => self.review_tickets(),
                Timer::Grace(slot) => self.withdraw(slot, Reason::Disconnected),
                Timer::Rest(slot) => self.stop_resting(slot),
                Timer::Watch(slot) => self.unpark(slot),
                Timer::Widen(slot) => self.widen(slot),
                Timer::Stage(slot) => self.end_stage(slot, due),
                Timer::Roster(slot) => self.answer_watchers(slot),
                Timer::Revoke(slot) => self.send_revocation(self.revoking[slot as usize].attempt),
                Timer::Server(slot) => self.review_server(slot, due),
                Timer::Party(slot) => self.expire_party(slot),
                Timer::Pulse => self.pulse(due),
            }
        }
    }

    fn start_round(&mut self) {
        if self.index.is_empty() || self.is_paused() {
            self.round = Round::Idle;
            return;
        }
        self.round = Round::RunningSince(self.now);
        // With every data centre full, the round still runs, so that tickets learn why they wait.
        let sites = self.rules.region_of(self.id).sites;
        let open = self.directory.capacity.open_sites(sites, self.now);
        self.out.actions.push(Output::Round(Snapshot {
            now: self.now,
            queue: Arc::clone(self.rules.queue_of(self.id)),
            sites: if open.is_empty() { sites } else { open },
            buckets: self.index.snapshot(),
            vacancies: self.vacancies(),
        }));
    }

    fn end_round(&mut self) {
        self.round = Round::Idle;
        self.schedule_round();
    }

    /// Lets nothing come of a round that was planned or begun before a change.
    fn abandon_round(&mut self) {
        let tick = self.rules.queue_of(self.id).tick;
        self.round = match self.round {
            Round::RunningSince(since) => Round::AbandonedSince(since),
            Round::DueAt(_) if !self.forms_matches() => Round::Idle,
            Round::DueAt(due) => Round::DueAt(due.min(self.now.next_multiple(tick))),
            round => round,
        };
        self.schedule_round();
    }

    fn forms_matches(&self) -> bool {
        self.service == Service::Open && !self.rules.queue_of(self.id).retired
    }

    fn schedule_round(&mut self) {
        if self.round == Round::Idle && !self.index.is_empty() && self.forms_matches() {
            self.round = Round::DueAt(self.now.next_multiple(self.rules.queue_of(self.id).tick));
        }
    }

    /// Sends a message to a shard, which may be this one.
    fn tell(&mut self, shard: ShardId, message: Peer) {
        if shard == self.id {
            self.hear(message);
        } else {
            self.out.actions.push(Output::Send(shard, Input::Peer(message)));
        }
    }

    fn hear(&mut self, message: Peer) {
        match message {
            Peer::List(ticket) => {
                self.index.insert(self.listing(ticket));
                self.schedule_round();
            }
            Peer::Unlist(ticket) => self.index.remove(&self.listing(ticket)),
            Peer::Dropped(ticket) => self.close(ticket.slot),
            Peer::NoRoom(ticket) => self.report_no_room(&ticket),
            Peer::Offered(offer) => self.take_offer(&offer),
            Peer::Seated(game, view) => self.seat(&game, view),
            Peer::Returned(setback) => self.take_back(&setback),
            Peer::Quit(quit) => self.quit(quit),
            Peer::Answered(attempt, reply, origin) => self.take_reply(attempt, reply, Some(origin)),
            Peer::Repeated(attempt, server, origin) => self.take_repeat(attempt, &server, origin),
            Peer::Vacated(id, berth) => self.reopen_slot(id, berth),
            Peer::Resumed(host, id, berth) => self.check_slot(host, id, berth),
            Peer::ServerLost(id, berth) => self.lose_server(id, berth),
            Peer::RollCall => self.answer_roll(),
            Peer::PauseChanged => {
                self.review_all();
                self.schedule_round();
            }
            Peer::Overview(canvass) => self.add_to_overview(&canvass),
            Peer::Explain(canvass, ticket) => self.add_prospect(&canvass, ticket),
        }
    }

    fn answer(&mut self, origin: Origin, body: Body) {
        self.out.actions.push(Output::Answer(origin, body));
    }

    fn done(&mut self, origin: Origin) {
        self.answer(origin, Body::DONE);
    }
}
