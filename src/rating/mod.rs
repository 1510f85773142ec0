//! Win chances, and what a result does to ratings. `docs/ratings.md` is the manual.
//!
//! Both models compare two teams at a time, each as one player with its members' mean rating. So a
//! team is not held to be stronger for being larger: a game of one against four is meant to be even.

#[cfg(test)]
mod tests;
mod update;

use serde::Deserialize;
use skillratings::Outcomes;
use skillratings::elo::{self, EloConfig, EloRating};
use skillratings::weng_lin::{self, WengLinConfig, WengLinRating};

pub use update::{Participant, Placing};

/// The rating of a player of whom nothing is known.
pub const CENTRE: f64 = 1500.0;
/// OpenSkill's three defaults, times 42: a newcomer's uncertainty, how much one player's form
/// varies from game to game, and the uncertainty that each game adds so that ratings never freeze.
const NEW_UNCERTAINTY: f64 = 350.0;
const FORM: f64 = 175.0;
const DRIFT_PER_GAME: f64 = 3.5;
/// Added to the variance by each day without a game. A year away takes 60 to 200.
const VARIANCE_PER_IDLE_DAY: f64 = 100.0;
/// A player is calibrating until they have played this many games.
pub const CALIBRATION_GAMES: u32 = 10;
/// A wider gap is a sure win under either model, and would overflow an exponential.
const SURE_GAP: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    /// Weng and Lin's Bradley-Terry model, as in OpenSkill.
    #[default]
    WengLin,
    /// With K = 32. It keeps no uncertainty.
    Elo,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Skill {
    pub rating: f64,
    /// One standard deviation, in rating points.
    pub uncertainty: f64,
}

/// A team, as the sums that the models need. Collect one from its members' skills.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Side {
    pub players: usize,
    pub rating_sum: f64,
    /// Of the squares of the uncertainties.
    pub variance_sum: f64,
}

impl Model {
    pub fn newcomer(self) -> Skill {
        Skill { rating: CENTRE, uncertainty: if self == Self::Elo { 0.0 } else { NEW_UNCERTAINTY } }
    }

    /// A skill after `days` without a game: as high, and less sure, though never less than a
    /// newcomer's.
    pub fn after_idling(self, skill: Skill, days: u64) -> Skill {
        let grown = (skill.uncertainty.powi(2) + VARIANCE_PER_IDLE_DAY * days as f64).sqrt();
        let ceiling = self.newcomer().uncertainty.max(skill.uncertainty);
        Skill { uncertainty: grown.min(ceiling), ..skill }
    }

    /// The chance that `us` beats `them`, with a draw counted as half. Neither may be empty.
    pub fn win_chance(self, us: Side, them: Side) -> f64 {
        let (us, them, config) = face(us, them);
        match self {
            Self::WengLin => weng_lin::expected_score(&us, &them, &config).0,
            Self::Elo => elo::expected_score(&as_elo(us), &as_elo(them)).0,
        }
    }

    /// How far an outcome moves the mean of `us`, and what share of its variance that removes.
    fn learn(self, us: Side, them: Side, outcome: Outcomes) -> (f64, f64) {
        let (us, them, config) = face(us, them);
        match self {
            Self::WengLin => {
                let (after, _) = weng_lin::weng_lin(&us, &them, &outcome, &config);
                (after.rating - us.rating, 1.0 - (after.uncertainty / us.uncertainty).powi(2))
            }
            Self::Elo => {
                let (after, _) = elo::elo(&as_elo(us), &as_elo(them), &outcome, &EloConfig::new());
                (after.rating - us.rating, 0.0)
            }
        }
    }
}

/// Two teams as two players. Only the gap between them matters, so `them` stands at zero.
fn face(us: Side, them: Side) -> (WengLinRating, WengLinRating, WengLinConfig) {
    let mean = |side: Side| side.rating_sum / side.players as f64;
    let player = |rating, side: Side| WengLinRating {
        rating,
        uncertainty: side.variance_sum.sqrt() / side.players as f64,
    };
    let gap = (mean(us) - mean(them)).clamp(-SURE_GAP, SURE_GAP);
    // Members' good and bad days average out.
    let beta = FORM / ((us.players + them.players) as f64 / 2.0).sqrt();
    (player(gap, us), player(0.0, them), WengLinConfig { beta, ..WengLinConfig::new() })
}

fn as_elo(player: WengLinRating) -> EloRating {
    EloRating { rating: player.rating }
}

impl FromIterator<Skill> for Side {
    fn from_iter<I: IntoIterator<Item = Skill>>(skills: I) -> Self {
        skills.into_iter().fold(Self::default(), |side, skill| Self {
            players: side.players + 1,
            rating_sum: side.rating_sum + skill.rating,
            variance_sum: side.variance_sum + skill.uncertainty.powi(2),
        })
    }
}
