//! One run: connect, park, let players arrive, then cancel what is left.
//!
//! Arrivals are evenly spaced, and each is timed from when it was due, so a stall on either side
//! shows in the figures.

mod answers;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use anyhow::{anyhow, ensure};
use smallvec::SmallVec;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout_at};

use super::crowd::Crowd;
use super::doors::Doors;
use super::ledger::{Ledger, Stage};
use super::regulars::Regulars;
use super::{Progress, Report, Target, Via};
use crate::client::{Error, Event};
use crate::model::Provisioner;
use crate::wire::{Command, MatchResult, TicketId};

/// Arrivals that fall due within this leave together. It is the timer's resolution.
const BATCH: Duration = Duration::from_millis(1);
/// Arrivals in one batch, so that catching up after a stall does not cause another.
const LARGEST_BATCH: usize = 4096;
/// Parking joins in flight: enough to fill the node's batches, too few to overload it.
const PARKING_WINDOW: usize = 512;
/// The last cancels in flight. From players each is a packet, and a socket's buffer holds this many.
const CANCEL_WINDOW: usize = 4096;
/// The part of the wind-down in which the last joins may be answered, before the cancels get in their way.
const LAST_ACKS: Duration = Duration::from_millis(200);
/// The ledger's first size is capped at 800 MB of address space. It grows if a run needs more.
const LEDGER_ROOM: usize = 50_000_000;

#[derive(Clone, Debug)]
pub struct Plan {
    /// The queues' places in the rules.
    pub queues: Vec<usize>,
    pub via: Via,
    /// Arrivals a second.
    pub rate: f64,
    pub duration: Duration,
    pub connections: Option<usize>,
    /// Tickets to park first.
    pub waiting: usize,
    /// Arrivals are drawn from this many parties whose ratings the node keeps.
    pub returning: Option<usize>,
    /// From a match to its result.
    pub play_time: Duration,
    /// The share of arrivals that are cancelled, if they wait long enough.
    pub cancels: f64,
    /// The chance that a ticket declines a ready check.
    pub declines: f64,
    /// Time for the last answers.
    pub wind_down: Duration,
}

type Tickets = SmallVec<[usize; 10]>;

enum Asked {
    Join(usize),
    Poll(usize),
    Accept(Instant),
    Decline(usize, Instant),
    Cancel(usize, Instant),
    Pardon,
    Result(Box<[usize]>),
}

pub struct Run {
    plan: Plan,
    /// By queue. They have the same ids.
    crowds: Vec<Crowd>,
    regions: usize,
    regulars: Option<Regulars>,
    doors: Doors<Asked>,
    events: UnboundedReceiver<Event<Asked>>,
    ledger: Ledger,
    /// When the first arrival was due.
    start: Instant,
    last_ack: Instant,
    ending: bool,
    /// Whether a match is assigned only once it has a game server.
    needs_servers: bool,
    unanswered: usize,
    /// Why a link gave up, if one has.
    broken: Option<Error>,
    /// The first queue's, which sets the pace of polls and cancels.
    tick: Duration,
    polls: VecDeque<(Instant, usize)>,
    cancels: BinaryHeap<Reverse<(Instant, usize)>>,
    playing: VecDeque<(Instant, Played)>,
}

/// A match whose result is decided.
struct Played {
    result: MatchResult,
    /// The line that reports it.
    reporter: usize,
    tickets: Tickets,
}

impl Run {
    /// Opens every connection of the plan.
    pub async fn connect(target: &Target, plan: Plan) -> anyhow::Result<Self> {
        let seed = rand::random();
        let crowd = |&queue| Crowd::new(target.rules.clone(), queue, plan.waiting, seed);
        let crowds = plan.queues.iter().map(crowd).collect::<Result<Vec<_>, _>>()?;
        let regulars = match plan.returning {
            Some(parties) => Some(Regulars::import(target, plan.queues[0], parties).await?),
            None => None,
        };
        let (sender, events) = unbounded_channel();
        let doors = Doors::open(target, &plan, &crowds[0], sender).await?;
        let arrivals = (plan.rate * plan.duration.as_secs_f64()).ceil() as usize;
        Ok(Self {
            ledger: Ledger::new(plan.waiting.saturating_add(arrivals).min(LEDGER_ROOM)),
            tick: target.rules.queues[plan.queues[0]].tick,
            plan,
            crowds,
            regions: target.rules.regions.len(),
            regulars,
            doors,
            events,
            start: Instant::now(),
            last_ack: Instant::now(),
            ending: false,
            needs_servers: target.rules.fleet.provisioner != Provisioner::Rooms,
            unanswered: 0,
            broken: None,
            polls: VecDeque::new(),
            cancels: BinaryHeap::new(),
            playing: VecDeque::new(),
        })
    }

    /// Parks the plan's waiting tickets. If the node refuses one, [`Self::finish`] should follow.
    pub async fn park(&mut self) -> anyhow::Result<()> {
        while self.ledger.tally.parked < self.plan.waiting {
            self.doors.next_batch();
            while self.unanswered < PARKING_WINDOW && self.ledger.next_number() < self.plan.waiting
            {
                self.join(Some(self.doors.backend(self.ledger.next_number())));
            }
            let event = self.events.recv().await.ok_or(Error::Stopped)?;
            self.hear_from(event);
            let Report { parked, errors_by_cause, .. } = &self.ledger.tally;
            ensure!(errors_by_cause.is_empty(), "after parking {parked}: {errors_by_cause:?}");
        }
        Ok(())
    }

    /// Lets players arrive until the plan's duration is over. Drop the future to stop sooner.
    ///
    /// `show` is called at the end of each `period`.
    pub async fn arrive(
        &mut self,
        period: Duration,
        show: impl Fn(Progress) -> std::io::Result<()>,
    ) -> anyhow::Result<()> {
        self.start = Instant::now();
        let mut next_shown = period;
        let mut batches = interval(BATCH);
        batches.set_missed_tick_behavior(MissedTickBehavior::Skip);
        while self.broken.is_none() {
            tokio::select! {
                biased;
                _ = batches.tick() => {
                    let elapsed = self.start.elapsed();
                    if elapsed >= next_shown {
                        next_shown += period;
                        show(self.ledger.progress(elapsed))?;
                    }
                    if self.send_due(self.start + elapsed) {
                        return Ok(());
                    }
                }
                Some(event) = self.events.recv() => {
                    if self.hear_from(event) {
                        tokio::task::yield_now().await;
                    }
                }
            }
        }
        Err(anyhow!(self.broken.take().unwrap_or(Error::Stopped)))
    }

    /// Cancels what is unmatched, ends the matches still in play, and closes the connections.
    pub async fn finish(mut self) -> Report {
        let deadline = Instant::now() + self.plan.wind_down;
        let arriving = self.plan.duration.min(self.start.elapsed());
        self.hear_until(Instant::now() + LAST_ACKS, |run| run.unanswered == 0).await;
        self.ending = true;
        // Newest first: those are the ones that could still match.
        for ticket in (0..self.ledger.next_number()).rev() {
            self.follow_up(ticket);
            if self.unanswered >= CANCEL_WINDOW {
                self.hear_until(deadline, |run| run.unanswered < CANCEL_WINDOW / 2).await;
            }
        }
        while let Some((_, played)) = self.playing.pop_front() {
            self.report(played);
        }
        self.hear_until(deadline, |run| run.unanswered == 0 && run.ledger.open() == 0).await;
        // A join that was never answered waited at least this long.
        for ticket in self.plan.waiting..self.ledger.next_number() {
            if self.ledger.stage(ticket) == Stage::Sent {
                self.ledger.time_ack(self.due(ticket).elapsed());
            }
        }
        (0..self.unanswered).for_each(|_| self.ledger.failed("unanswered"));
        self.doors.close().await;
        self.ledger.report(arriving.max(self.last_ack - self.start))
    }

    async fn hear_until(&mut self, deadline: Instant, done: fn(&Self) -> bool) {
        while !done(self)
            && Instant::now() < deadline
            && let Ok(Some(event)) = timeout_at(deadline, self.events.recv()).await
        {
            self.hear_from(event);
        }
    }

    fn due(&self, ticket: usize) -> Instant {
        let arrival = ticket.saturating_sub(self.plan.waiting) as f64;
        self.start + Duration::from_secs_f64(arrival / self.plan.rate)
    }

    /// Sends the requests whose time has come, and says whether the run is over.
    fn send_due(&mut self, now: Instant) -> bool {
        let elapsed = self.plan.duration.min(now - self.start);
        let due = self.plan.waiting + (elapsed.as_secs_f64() * self.plan.rate).ceil() as usize;
        self.doors.next_batch();
        for ticket in (self.ledger.next_number()..due).take(LARGEST_BATCH) {
            let line = self.doors.take(ticket);
            self.join(line);
        }
        while let Some((_, ticket)) = self.polls.pop_front_if(|(at, _)| *at <= now) {
            if self.ledger.stage(ticket) == Stage::Waiting {
                self.name(ticket, Command::Status, Asked::Poll(ticket));
            }
        }
        while let Some(&Reverse((_, ticket))) = self.cancels.peek().filter(|next| next.0.0 <= now) {
            self.cancels.pop();
            if self.ledger.stage(ticket) == Stage::Waiting {
                self.name(ticket, Command::Cancel, Asked::Cancel(ticket, now));
            }
        }
        while let Some((_, played)) = self.playing.pop_front_if(|(at, _)| *at <= now) {
            self.report(played);
        }
        elapsed == self.plan.duration
    }

    fn join(&mut self, line: Option<usize>) {
        let number = self.ledger.next_number();
        self.ledger.arrived(line);
        if let Some(line) = line {
            let (queue, region) = self.place(number);
            let crowd = &self.crowds[queue];
            let ticket = if self.doors.is_player(line) {
                crowd.solo(number, region, line)
            } else if number >= self.plan.waiting
                && let Some(regulars) = &mut self.regulars
            {
                regulars.queue(number, crowd.ticket_id(number), region)
            } else {
                crowd.party(number, region)
            };
            self.send(line, Command::Join(ticket), Asked::Join(number));
        }
    }

    /// A ticket's queue, by its place in the plan, and its region.
    fn place(&self, number: usize) -> (usize, usize) {
        let shard = self.doors.shard(self.ledger.line(number), number);
        (shard / self.regions, shard % self.regions)
    }

    fn id(&self, number: usize) -> String {
        self.crowds[0].ticket_id(number)
    }

    /// Sends a command that names a ticket, on the ticket's own line.
    fn name(&mut self, number: usize, command: fn(TicketId) -> Command, asked: Asked) {
        self.send(self.ledger.line(number), command(TicketId { ticket: self.id(number) }), asked);
    }

    fn report(&mut self, Played { result, reporter, tickets }: Played) {
        self.send(reporter, Command::ReportResult(result), Asked::Result(tickets[..].into()));
    }

    fn send(&mut self, line: usize, command: Command, asked: Asked) {
        let join = if let Asked::Join(ticket) = asked { Some(ticket) } else { None };
        match self.doors.send(line, command, asked) {
            Ok(()) => self.unanswered += 1,
            Err(error) => self.failed(&error, join),
        }
    }

    /// Does what a ticket needs next, if it still waits.
    fn follow_up(&mut self, ticket: usize) {
        if self.ledger.stage(ticket) != Stage::Waiting {
        } else if self.ending {
            self.name(ticket, Command::Cancel, Asked::Cancel(ticket, Instant::now()));
        } else if self.doors.is_polled(self.ledger.line(ticket)) {
            self.polls.push_back((Instant::now() + self.tick, ticket));
        }
    }

    /// The run's own tickets among `ids`. A party's seats are adjacent, and count once.
    fn numbers<'a>(&self, ids: impl Iterator<Item = &'a String>) -> Tickets {
        let numbers = ids.filter_map(|id| self.crowds[0].number_of(id));
        let mut numbers: Tickets = numbers.filter(|&n| n < self.ledger.next_number()).collect();
        numbers.dedup();
        numbers
    }
}
