//! Follows the journal of a replay or of a node, and keeps one small row for each ticket that ends.

use std::collections::BTreeMap;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::export::rated_ticket;
use crate::model::{Placement, RuleSet, Rules, Time};
use crate::rating::{CENTRE, Side, Skill};
use crate::wire::journal::{Fact, Record};
use crate::wire::{self, Code, Event, Happening, Player, Problem, Reason};

/// Refusals of one cause that are quoted. The events have them all.
const EXAMPLES: usize = 3;

/// What became of a trace's tickets.
pub struct Outcomes {
    pub(super) rules: Rules,
    pub(super) arrived: usize,
    pub(super) matches: usize,
    /// Tickets by how they ended. Unlike `queues`, it counts each once.
    pub(super) ends: BTreeMap<End, usize>,
    /// By queue. A ticket counts in the queue where it played, or else in all that it named.
    pub(super) queues: Vec<Vec<Outcome>>,
    pub(super) refusals: BTreeMap<Code, Refusals>,
    waiting: HashMap<String, Waiter>,
    start: Option<Time>,
}

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// Seconds from the first join.
    pub joined: f32,
    pub wait: f32,
    /// The plain mean, so that a ticket is in the same bracket under any rules.
    pub rating: f32,
    pub region: u8,
    pub size: u8,
    pub end: End,
    /// The one under which it ended, in a queue that alternates.
    pub rule_set: Option<RuleSet>,
    /// Set if it started a match.
    pub quality: Option<Quality>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum End {
    Matched,
    TimedOut,
    Cancelled,
}

#[derive(Clone, Copy)]
pub(super) struct Quality {
    /// The highest ticket's rating less the lowest's.
    pub spread: f32,
    /// The strongest team's mean rating less the weakest's.
    pub gap: f32,
    /// The chance that the strongest team beats the weakest.
    pub win_chance: f32,
}

#[derive(Default)]
pub(super) struct Refusals {
    pub count: usize,
    /// Lines of the trace, and what was wrong with them.
    pub examples: Vec<(usize, String)>,
}

struct Waiter {
    joined: Time,
    placement: Placement,
    /// As in [`Outcome`].
    rating: f32,
    members: SmallVec<[Member; 1]>,
}

/// As little of a player as a match's quality needs.
struct Member {
    skill: Skill,
    /// The player's id, and their ratings by role, if they have any.
    roles: Option<Box<(String, BTreeMap<String, f64>)>>,
}

impl Outcomes {
    pub fn new(rules: Rules) -> Self {
        Self {
            queues: vec![Vec::new(); rules.queues.len()],
            rules,
            arrived: 0,
            matches: 0,
            ends: BTreeMap::new(),
            refusals: BTreeMap::new(),
            waiting: HashMap::default(),
            start: None,
        }
    }

    /// The rows of one rule set, under its rules.
    pub(super) fn under(&self, set: RuleSet) -> Self {
        let queues = self.rules.queues.iter().map(|queue| queue.under(set).into()).collect();
        let own = |rows: &Vec<Outcome>| {
            rows.iter().filter(|row| row.rule_set == Some(set)).copied().collect()
        };
        let queue_rows = self.queues.iter().map(own).collect();
        Self { queues: queue_rows, ..Self::new(Rules { queues, ..self.rules.clone() }) }
    }

    pub(super) fn refuse(&mut self, line: usize, problem: &Problem) {
        self.arrived += 1;
        let refusals = self.refusals.entry(problem.code()).or_default();
        refusals.count += 1;
        if refusals.examples.len() < EXAMPLES {
            refusals.examples.push((line, problem.detail.clone()));
        }
    }

    /// Returns the record's event, if a replay shows it. A node's journal may have tickets that joined
    /// before its start or that the rules do not admit, and those are left out.
    pub fn observe(&mut self, position: u64, record: Record) -> Option<Event> {
        let now = Time(record.at);
        if let Some(Fact::Joined(joined)) = &record.fact {
            self.join(rated_ticket(joined).ok()?, now);
            // It would only repeat a line of the trace.
            return None;
        }
        let event = Event::of(position, record)?;
        if let Happening::Matched { r#match } = &event.what {
            self.play(r#match, now);
        } else if let Happening::Backfilled { r#match, tickets } = &event.what {
            self.fill(r#match, tickets, now);
        } else if let Happening::Closed { ticket, reason, rule_set } = &event.what
            && let Some(waiter) = self.waiting.remove(ticket)
        {
            let end = if *reason == Reason::Timeout { End::TimedOut } else { End::Cancelled };
            let outcome = self.end(&waiter, end, None, now);
            let home = self.rules.queue_of(waiter.placement.home(&self.rules)).number;
            for queue in waiter.placement.queues {
                let rule_set =
                    rule_set.as_deref().filter(|_| queue == home).and_then(RuleSet::named);
                self.queues[usize::from(queue)].push(Outcome { rule_set, ..outcome });
            }
        }
        Some(event)
    }

    fn join(&mut self, ticket: wire::Ticket, joined: Time) {
        let Ok(placement) = Placement::of(&ticket, &self.rules) else { return };
        self.arrived += 1;
        self.start.get_or_insert(joined);
        let members: SmallVec<[Member; 1]> = ticket.players.into_iter().map(Member::of).collect();
        let sum: f64 = members.iter().map(|member| member.skill.rating).sum();
        let rating = (sum / members.len() as f64) as f32;
        self.waiting.insert(ticket.id, Waiter { joined, placement, rating, members });
    }

    fn play(&mut self, game: &wire::Match, now: Time) {
        let Some(index) = self.rules.queue_named(&game.queue) else { return };
        let queue = &self.rules.queues[index];
        let mut waiters: SmallVec<[Waiter; 10]> = SmallVec::new();
        let mut sides: SmallVec<[Side; 2]> = SmallVec::new();
        for team in &game.teams {
            let first = waiters.len();
            waiters
                .extend(team.players.iter().filter_map(|seat| self.waiting.remove(&seat.ticket)));
            waiters[first..].iter_mut().for_each(|waiter| waiter.take_roles(&team.players));
            let side: Side = waiters[first..].iter().flat_map(Waiter::skills).collect();
            sides.extend((side.players > 0).then_some(side));
        }
        if waiters.iter().map(|waiter| waiter.members.len()).sum::<usize>() < game.seats().count() {
            return;
        }
        let rule_set = RuleSet::named(game.rule_set());
        let mean = |side: &Side| side.rating_sum / side.players as f64;
        sides.sort_by(|a, b| mean(a).total_cmp(&mean(b)));
        let (weakest, strongest) = (sides[0], sides[sides.len() - 1]);
        let ratings = waiters.iter().map(|w| queue.party_rating.of(w.skills().map(|s| s.rating)));
        let (low, high) =
            ratings.fold((f64::MAX, f64::MIN), |(low, high), r| (low.min(r), high.max(r)));
        let quality = Quality {
            spread: (high - low) as f32,
            gap: (mean(&strongest) - mean(&weakest)) as f32,
            win_chance: queue.rating_model.win_chance(strongest, weakest) as f32,
        };
        self.matches += 1;
        for waiter in &waiters {
            let outcome = self.end(waiter, End::Matched, Some(quality), now);
            self.queues[index].push(Outcome { rule_set, ..outcome });
        }
    }

    /// The waits of those who join a running match count. Its quality was counted as it began.
    fn fill(&mut self, game: &wire::Match, tickets: &[String], now: Time) {
        let Some(index) = self.rules.queue_named(&game.queue) else { return };
        for ticket in tickets {
            if let Some(waiter) = self.waiting.remove(ticket) {
                let outcome = self.end(&waiter, End::Matched, None, now);
                let rule_set = RuleSet::named(game.rule_set());
                self.queues[index].push(Outcome { rule_set, ..outcome });
            }
        }
    }

    fn end(&mut self, waiter: &Waiter, end: End, quality: Option<Quality>, now: Time) -> Outcome {
        *self.ends.entry(end).or_default() += 1;
        Outcome {
            joined: waiter.joined.seconds_since(self.start.unwrap_or_default()) as f32,
            wait: now.seconds_since(waiter.joined) as f32,
            rating: waiter.rating,
            region: waiter.placement.region,
            size: waiter.members.len() as u8,
            end,
            rule_set: None,
            quality,
        }
    }
}

impl Waiter {
    /// Gives each player the rating of the role that they play, if they have one for it.
    fn take_roles(&mut self, seats: &[wire::Seat]) {
        for Member { skill, roles } in &mut self.members {
            if let Some((id, ratings)) = roles.as_deref()
                && let Some(seat) = seats.iter().find(|seat| seat.id == *id)
                && let Some(&rating) = seat.role.as_ref().and_then(|role| ratings.get(role))
            {
                skill.rating = rating;
            }
        }
    }

    fn skills(&self) -> impl ExactSizeIterator<Item = Skill> {
        self.members.iter().map(|member| member.skill)
    }
}

impl Member {
    fn of(player: Player) -> Self {
        let rating = player.rating.unwrap_or(CENTRE);
        let skill = Skill { rating, uncertainty: player.uncertainty() };
        let has_any = !player.role_ratings.is_empty();
        Self { skill, roles: has_any.then(|| Box::new((player.id, player.role_ratings))) }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::config::Config;
    use crate::wire::journal::{Backfilled, Joined};

    #[test]
    fn a_ticket_that_fills_a_running_match_has_played() {
        let (id, queue) = ("t".to_owned(), "duel".to_owned());
        let players = vec![Player { id: "p".to_owned(), ..Player::default() }];
        let ticket =
            wire::Ticket { id: id.clone(), queues: vec![queue.clone()], region: None, players };
        let joined = Joined { ticket: ticket.encode_to_vec().into(), ..Joined::default() };
        let game = wire::Match { queue, ..wire::Match::default() }.encode_to_vec().into();
        let filled = Backfilled { match_id: 1, r#match: game, tickets: vec![id] };

        let mut outcomes = Outcomes::new(Rules::clone(&Config::default().rules));
        for (at, fact) in [(0, Fact::Joined(joined)), (3_000_000, Fact::Backfilled(filled))] {
            outcomes.observe(0, Record { at, date: 0, fact: Some(fact) });
        }
        let rows = outcomes.queues.concat();
        assert!(matches!(rows[..], [Outcome { end: End::Matched, wait: 3.0, quality: None, .. }]));
    }
}
