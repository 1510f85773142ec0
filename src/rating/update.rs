//! From a match's ranks to each player's new skill.
//!
//! 1. Each team is compared with every other, and the lessons are added up.
//! 2. The sum is scaled by 2 / teams. A place among a hundred is still one performance, and would
//!    otherwise count as ninety-nine games.
//! 3. The team's change is shared out: under Weng-Lin, the least certain members move most.

use std::cmp::Ordering;

use skillratings::Outcomes;
use smallvec::SmallVec;

use super::{DRIFT_PER_GAME, Model, Side, Skill};

/// One team's part in a result.
pub struct Placing<'a> {
    /// The lowest wins, and equal ranks are a draw.
    pub rank: u32,
    /// Bots too, at the rating that they play to.
    pub players: &'a [Participant],
}

#[derive(Clone, Copy, Debug)]
pub struct Participant {
    pub skill: Skill,
    /// The same for those who queued together.
    pub party: u32,
    pub left: bool,
}

impl Model {
    /// Every player's new skill, in the order given.
    ///
    /// A leaver loses to every other team, whatever their own went on to do. Their teammates keep
    /// a gain and are spared a loss, except for the leaver's own party.
    pub fn rate(self, teams: &[Placing<'_>]) -> Vec<Skill> {
        let side = |team: &Placing<'_>| team.players.iter().map(|p| self.drift(p.skill)).collect();
        let sides: SmallVec<[Side; 4]> = teams.iter().map(side).collect();
        let mut skills = Vec::with_capacity(sides.iter().map(|side| side.players).sum());
        for (us, team) in teams.iter().enumerate().filter(|(_, team)| !team.players.is_empty()) {
            let earned = self.lesson(us, &sides, |them| match team.rank.cmp(&teams[them].rank) {
                Ordering::Less => Outcomes::WIN,
                Ordering::Equal => Outcomes::DRAW,
                Ordering::Greater => Outcomes::LOSS,
            });
            let leavers = || team.players.iter().filter(|player| player.left);
            let forfeit = leavers().next().map(|_| self.lesson(us, &sides, |_| Outcomes::LOSS));
            skills.extend(team.players.iter().map(|player| match forfeit {
                Some(forfeit) if player.left => self.share(player.skill, sides[us], forfeit),
                Some(_) if earned.0 < 0.0 && leavers().all(|gone| gone.party != player.party) => {
                    player.skill
                }
                _ => self.share(player.skill, sides[us], earned),
            }));
        }
        skills
    }

    fn drift(self, skill: Skill) -> Skill {
        match self {
            Self::WengLin => {
                let variance = skill.uncertainty.powi(2) + DRIFT_PER_GAME.powi(2);
                Skill { uncertainty: variance.sqrt(), ..skill }
            }
            Self::Elo => skill,
        }
    }

    fn lesson(self, us: usize, sides: &[Side], outcome: impl Fn(usize) -> Outcomes) -> (f64, f64) {
        let present = || sides.iter().enumerate().filter(|(_, side)| side.players > 0);
        let weight = 2.0 / present().count() as f64;
        present()
            .filter(|&(them, _)| them != us)
            .map(|(them, &side)| self.learn(sides[us], side, outcome(them)))
            .fold((0.0, 0.0), |sum, pair| (sum.0 + weight * pair.0, sum.1 + weight * pair.1))
    }

    fn share(self, skill: Skill, side: Side, (shift, learnt): (f64, f64)) -> Skill {
        let Skill { rating, uncertainty } = self.drift(skill);
        match self {
            Self::WengLin => {
                let share = uncertainty.powi(2) / side.variance_sum;
                Skill {
                    rating: rating + shift * share * side.players as f64,
                    uncertainty: uncertainty * (1.0 - learnt * share).sqrt(),
                }
            }
            Self::Elo => Skill { rating: rating + shift, uncertainty },
        }
    }
}
