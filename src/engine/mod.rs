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
mod erasure;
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
mod round;
mod start;
mod status;
mod tally;
mod timer;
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

use crate::matcher::Index;
use crate::model::{Date, Key, Rules, ShardId, Time};
use crate::wire::Body;
use effect::Effect;
use matches::{Hosted, Stage, Venue};
use round::Round;
use timer::Timer;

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
    /// Each player whose leaving has been written, with the slot of that match, until it ends.
    departed: BTreeSet<(Key, u32)>,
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
            departed: BTreeSet::new(),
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
            Input::Proposal(proposal) => self.take_proposal(&proposal),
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
        let journal = self.effects.front().map(|&(_, since, _)| since);
        let players = self.asked.front().map(|asked| asked.since);
        now - [journal, players, self.round.running_since()]
            .into_iter()
            .flatten()
            .fold(now, Time::min)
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
            Peer::Erase(canvass) => self.add_to_erasure(&canvass),
            Peer::Explain(canvass, ticket) => self.add_prospect(&canvass, ticket),
        }
    }

    fn answer(&mut self, origin: Origin, body: Body) {
        self.out.actions.push(Output::Answer(origin, body));
    }
}
