//! Splits a match into the fairest teams that its parties and roles allow.
//!
//! The one move is to deal the tickets of two teams again, trying every way that leaves each team
//! the same number of players in each role. That is exact for two teams with up to [`HAND`] tickets
//! between them. In a larger match, the strongest and the weakest team repeat it with the others
//! until neither gains.

use smallvec::SmallVec;

use super::load::Load;

/// Tickets dealt at once. Each one more doubles the work.
pub const HAND: usize = 12;
/// Rating points that a point of difference in the teams' mean uncertainty counts for.
const UNCERTAINTY_WEIGHT: f64 = 0.1;
/// The least that a difference in party sizes counts for: enough to settle a tie.
const COMPANY_WEIGHT: f64 = 1e-4;
/// A deal must gain this many rating points, so that rounding cannot cause a cycle.
const GAIN: f64 = 1e-6;
/// A large match is left as it is after this many deals a team, and one for every four tickets.
const DEALS_PER_TEAM: usize = 4;

#[derive(Default)]
pub struct Balance {
    /// Each ticket's load and team.
    pub tickets: Vec<(Load, usize)>,
    pub teams: Vec<Load>,
    company_weight: f64,
    /// The loads of all the subsets of each half of a hand. Any subset is one from each.
    halves: [Vec<Load>; 2],
    /// Where the next hand starts among the tickets.
    cut: usize,
}

impl Balance {
    /// Starts from the teams that `tickets` name. The players in `seated` cannot be moved.
    pub fn split(&mut self, teams: usize, seated: &[Load], company_weight: f64) {
        (self.cut, self.company_weight) = (0, company_weight.max(COMPANY_WEIGHT));
        self.teams.clear();
        self.teams.extend_from_slice(seated);
        self.teams.resize(teams, Load::default());
        for &(load, team) in &self.tickets {
            self.teams[team] = self.teams[team] + load;
        }
        let playing = (0..teams).filter(|&team| self.teams[team].players > 0);
        let order: SmallVec<[usize; 16]> = playing.collect();
        match order[..] {
            _ if seated.is_empty() && order.len() == self.tickets.len() => {}
            [first, second] if self.tickets.len() <= HAND => _ = self.deal(first, second),
            _ => self.level(order),
        }
    }

    fn level(&mut self, mut order: SmallVec<[usize; 16]>) {
        let mut deals = DEALS_PER_TEAM * order.len() + self.tickets.len() / 4;
        loop {
            let mean = |team: usize| self.teams[team].mean_rating();
            order.sort_by(|&a, &b| mean(a).total_cmp(&mean(b)));
            let last = order.len() - 1;
            let pairs = (0..last).flat_map(|step| [(0, last - step), (step, last)]).skip(1);
            let gained = pairs.take(deals).any(|(weak, strong)| {
                deals -= 1;
                self.deal(order[weak], order[strong])
            });
            if !gained {
                return;
            }
        }
    }

    /// Some tickets of two teams, as many of one as of the other if they do not all fit.
    fn draw(&mut self, first: usize, second: usize) -> SmallVec<[usize; HAND]> {
        let (mut hand, mut held) = (SmallVec::<[usize; HAND]>::new(), [0, 0]);
        let in_play = |at: &usize| [first, second].contains(&self.tickets[*at].1);
        let all = (self.cut..self.tickets.len()).chain(0..self.cut).filter(in_play);
        let fits = self.tickets.len() <= HAND || all.clone().count() <= HAND;
        for at in all {
            let side = usize::from(self.tickets[at].1 == second);
            if fits || held[side] < HAND / 2 - 1 {
                held[side] += 1;
                hand.push(at);
            }
        }
        self.cut = hand.last().map_or(0, |last| last + 1);
        hand
    }

    /// Deals a hand between two teams, and says whether that made them more even.
    fn deal(&mut self, first: usize, second: usize) -> bool {
        let mut hand = self.draw(first, second);
        let (before, both) = (self.teams[first], self.teams[first] + self.teams[second]);
        let dealt: usize = hand.iter().map(|&at| self.tickets[at].0.players).sum();
        // Between like teams that are dealt whole, every deal has a mirror image.
        if dealt == both.players && before.lineup == self.teams[second].lineup {
            hand.pop();
        }
        let own = hand.iter().map(|&at| self.tickets[at]).filter(|ticket| ticket.1 == first);
        let kept = own.fold(before, |kept, (load, _)| kept - load);
        let (lower, upper) = hand.split_at(hand.len() / 2);
        for ((subsets, half), start) in
            self.halves.iter_mut().zip([lower, upper]).zip([kept, Load::default()])
        {
            subsets.clear();
            subsets.push(start);
            for &at in half {
                (0..subsets.len()).for_each(|n| subsets.push(subsets[n] + self.tickets[at].0));
            }
        }

        let share = before.players as f64 / both.players as f64;
        let excess = |team: Load| {
            (team.rating - share * both.rating).abs()
                + (team.uncertainty - share * both.uncertainty).abs() * UNCERTAINTY_WEIGHT
                + (team.company - share * both.company).abs() * self.company_weight
        };
        let (mut best, mut least) = (None, excess(before) - GAIN);
        for (high, &rest) in self.halves[1].iter().enumerate() {
            for (low, &part) in self.halves[0].iter().enumerate() {
                if part.lineup + rest.lineup == before.lineup && excess(part + rest) < least {
                    (best, least) = (Some((low, high)), excess(part + rest));
                }
            }
        }

        let Some((low, high)) = best else { return false };
        let subset = low | high << lower.len();
        for (bit, &at) in hand.iter().enumerate() {
            self.tickets[at].1 = if subset >> bit & 1 == 1 { first } else { second };
        }
        self.teams[first] = self.halves[0][low] + self.halves[1][high];
        self.teams[second] = both - self.teams[first];
        true
    }
}
