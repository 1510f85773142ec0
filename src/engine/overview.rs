//! The operator's view of the whole node. No shard's part takes time for each of its tickets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::canvass::Canvass;
use super::history::{SCALES, Scale, Totals};
use super::home::DEADLINE;
use super::matches::Match;
use super::ratings::histogram_of;
use super::request::{Served, Step};
use super::{Origin, Peer, STEWARD, Shard};
use crate::matcher::Bucket;
use crate::model::{Provisioner, Ticket, Time};
use crate::wire::{
    self, Body, Figures, LongWaiter, Overview, OverviewQuery, QueueOverview, Reason, RecentMatch,
    RegionOverview,
};

/// Recent matches and longest waiters shown: each list fits beside the other on a screen.
const ROWS: usize = 10;
/// Present rates and waits are those of about this long.
const LATELY: Duration = Duration::from_mins(1);

/// A match that was assigned here.
#[derive(Clone, Debug)]
pub(super) struct Formed {
    pub game: Arc<Match>,
    at: Time,
    spread: f64,
    team_gap: f64,
}

/// An overview that shards are adding to.
#[derive(Debug)]
pub struct Draft {
    query: OverviewQuery,
    now: Time,
    started: Time,
    scale: usize,
    /// The selected shards' totals after each of these numbers of steps.
    marks: Vec<(u64, Totals)>,
    selected: Lately,
    /// By the names of queue and region.
    shards: BTreeMap<(String, String), (Lately, bool)>,
    listings: Vec<Bucket>,
    matches: Vec<Formed>,
    waiters: Vec<LongWaiter>,
    fleet: Option<wire::Fleet>,
    stall: Duration,
}

/// Totals now, and [`LATELY`] ago.
#[derive(Clone, Debug, Default)]
struct Lately(Totals, Totals);

impl Shard {
    pub(super) fn totals(&self) -> Totals {
        Totals {
            waiting: self.entries.len() as u64,
            running: self.hosted.len() as u64,
            joined: self.tally.joined,
            matched: self.tally.matched,
            timeouts: self.tally.closed.get(&Reason::Timeout).copied().unwrap_or(0),
            matches: self.tally.matches,
            quality: self.tally.quality.clone(),
        }
    }

    /// Counts a match that has been assigned.
    pub(super) fn count_match(&mut self, game: &Arc<Match>) {
        let queue = self.rules.queue_of(self.id);
        let mut parties: SmallVec<[f64; 16]> = SmallVec::new();
        let mut teams: SmallVec<[(f64, f64); 4]> =
            SmallVec::from_elem((0.0, 0.0), game.venue.teams.len());
        for party in game.seats.chunk_by(|a, b| a.ticket == b.ticket) {
            let ratings = party.iter().map(|seat| {
                let (ticket, member) = game.occupant(seat);
                let rating = ticket.rating(member, queue, game.role_in(queue, seat));
                let (sum, players) = &mut teams[usize::from(seat.team)];
                (*sum, *players) = (*sum + rating, *players + 1.0);
                rating
            });
            parties.push(queue.party_rating.of(ratings));
        }
        let means = teams.iter().filter(|team| team.1 > 0.0).map(|(sum, players)| sum / players);
        let (spread, team_gap) = (range(parties.into_iter()), range(means));
        self.tally.matches += 1;
        self.tally.quality.count_match(spread, team_gap);
        self.tally.count_seated(&game.tickets, self.now);
        if self.formed.len() == ROWS {
            self.formed.pop_front();
        }
        self.formed.push_back(Formed { game: Arc::clone(game), at: self.now, spread, team_gap });
    }

    pub(super) fn start_overview(&mut self, origin: Origin, query: &OverviewQuery) -> Served {
        query.queue.as_deref().map(|name| self.rules.find_queue(name)).transpose()?;
        query.region.as_deref().map(|name| self.rules.find_region(name)).transpose()?;
        let reaches = |scale: &Scale| scale.step.as_secs() * scale.points >= query.seconds.into();
        let scale = SCALES.iter().position(reaches).unwrap_or(SCALES.len() - 1);
        let (last, started) = (SCALES[scale].steps(self.now), self.history.started);
        let first = last.saturating_sub(SCALES[scale].points).max(SCALES[scale].steps(started));
        let draft = Draft {
            query: query.clone(),
            now: self.now,
            started,
            scale,
            marks: (first..=last).map(|steps| (steps, Totals::default())).collect(),
            selected: Lately::default(),
            shards: BTreeMap::new(),
            listings: Vec::new(),
            matches: Vec::new(),
            waiters: Vec::new(),
            fleet: None,
            stall: Duration::ZERO,
        };
        self.canvass(origin, &Vec::from_iter(self.rules.shards()), draft, Peer::Overview);
        Ok(Step::Written)
    }

    pub(super) fn add_to_overview(&mut self, canvass: &Canvass<Draft>) {
        let listings = self.index.snapshot();
        if let Some(draft) = canvass.contribute(|draft| self.add_part(draft, listings)) {
            self.answer(canvass.origin, Body::Overview(Box::new(self.overview(draft))));
        }
    }

    fn add_part(&self, draft: &mut Draft, listings: Vec<Bucket>) {
        let (queue, region) = (self.rules.queue_of(self.id), self.rules.region_of(self.id));
        let present = self.totals();
        let past = |scale, steps| self.history.after(scale, steps).unwrap_or(&present);
        let lately = Lately(present.clone(), past(0, draft.lately_steps()).clone());
        let wanted = |choice: &Option<String>, name| choice.as_ref().is_none_or(|own| own == name);
        if wanted(&draft.query.queue, &queue.name) && wanted(&draft.query.region, &region.name) {
            draft.selected.add(&lately);
            draft.marks.iter_mut().for_each(|(steps, sum)| *sum += past(draft.scale, *steps));
            draft.listings.extend(listings);
            draft.matches.extend(self.formed.iter().cloned());
            let oldest = self.entries.ahead_of(DEADLINE).take(ROWS);
            let queued = oldest.filter(|entry| !entry.unsettled());
            draft.waiters.extend(queued.map(|entry| LongWaiter {
                ticket: entry.ticket.id().to_owned(),
                player: entry.ticket.player_id(0).to_owned(),
                party_size: entry.ticket.size() as u32,
                queue: queue.name.clone(),
                region: region.name.clone(),
                seconds: self.now.seconds_since(entry.ticket.joined),
            }));
        }
        let full = self.directory.capacity.lacks_servers(region.sites, self.now);
        draft.shards.insert((queue.name.clone(), region.name.clone()), (lately, full));
        draft.stall = draft.stall.max(self.stalled_for(self.now));
        if self.id == STEWARD {
            draft.fleet = Some(self.survey());
        }
    }

    fn overview(&self, mut draft: Draft) -> Overview {
        let span = draft.now - SCALES[0].time(draft.lately_steps()).max(draft.started);
        let date_of = |time| self.date_at(time).0;
        let dated = |figures, time| Figures { date_ms: date_of(time), ..figures };
        let figures = |Lately(now, then): &Lately| Some(dated(now.since(then, span), draft.now));

        let marks = draft
            .marks
            .iter()
            .map(|(steps, totals)| (SCALES[draft.scale].time(*steps).max(draft.started), totals));
        let marks: Vec<_> = marks.chain([(draft.now, &draft.selected.0)]).collect();
        // The first and the last may be part of a step, and too short to tell much.
        let spans = marks.array_windows().filter(|[from, to]| to.0 - from.0 >= SCALES[0].step);
        let history =
            spans.map(|&[(from, earlier), (to, later)]| dated(later.since(earlier, to - from), to));

        let queues = self.rules.served().map(|queue| {
            let mut all = Lately::default();
            let regions = self.rules.regions.iter().filter_map(|region| {
                let name = region.name.clone();
                let (lately, full) = draft.shards.get(&(queue.name.clone(), name.clone()))?;
                all.add(lately);
                Some(RegionOverview { name, lately: figures(lately), lacks_servers: *full })
            });
            let (regions, pause) = (regions.collect(), self.directory.pauses.of(&queue.name));
            QueueOverview { name: queue.name.clone(), lately: figures(&all), regions, pause }
        });

        draft.matches.sort_by_key(|formed| std::cmp::Reverse((formed.at, formed.game.id)));
        let matches = draft.matches.iter().take(ROWS).map(|formed| {
            let waited = |ticket: &Arc<Ticket>| formed.at.seconds_since(ticket.joined);
            RecentMatch {
                r#match: Some(formed.game.view()),
                date_ms: date_of(formed.at),
                longest_wait: formed.game.tickets.iter().map(waited).fold(0.0, f64::max),
                spread: formed.spread,
                team_gap: formed.team_gap,
            }
        });
        draft.waiters.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        draft.waiters.truncate(ROWS);
        let has_servers = self.rules.fleet.provisioner == Provisioner::Servers;
        Overview {
            lately: figures(&draft.selected),
            history: history.collect(),
            queues: queues.collect(),
            ratings: histogram_of(&draft.listings),
            matches: matches.collect(),
            longest_waiters: draft.waiters,
            fleet: draft.fleet,
            rooms: (!has_servers).then_some(self.rules.rooms),
            stalled_seconds: draft.stall.as_secs_f64(),
        }
    }
}

impl Draft {
    fn lately_steps(&self) -> u64 {
        SCALES[0].steps(self.now.before(LATELY))
    }
}

impl Lately {
    fn add(&mut self, other: &Self) {
        self.0 += &other.0;
        self.1 += &other.1;
    }
}

/// The highest less the lowest.
fn range(values: impl Iterator<Item = f64>) -> f64 {
    let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v), high.max(v)));
    high - low
}
