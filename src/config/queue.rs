//! The `[queue.NAME]` tables.

use std::time::Duration;

use humantime_serde::Serde;
use indexmap::IndexMap;
use serde::Deserialize;

use super::alternate;
use super::band::{LatencyBand, RatingBand};
use super::either::Either;
use super::fault::{Fault, check_name, require, sensible, span_or, within};
use super::format::{self, SmallerStep};
use crate::model::{Format, PartyRating, Queue, Region, TeamShape, limits};
use crate::rating;

const TICK: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(120);
const MATCH_LEASE: Duration = Duration::from_hours(2);
/// The default in a duel. In a larger match one familiar face matters little, so it is off.
const AVOID_REMATCH: Duration = Duration::from_mins(30);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a name, as in [queue.duel]")]
pub(super) struct Section {
    pub teams: Either<usize, Vec<Team>>,
    pub team_size: Option<usize>,
    pub max_party: Option<usize>,
    pub tick: Option<Serde<Duration>>,
    pub max_wait: Option<Serde<Duration>>,
    pub match_lease: Option<Serde<Duration>>,
    pub ready_check: Option<Serde<Duration>>,
    pub other_regions_after: Option<Serde<Duration>>,
    pub rescue_after: Option<String>,
    #[serde(default)]
    pub rating_band: RatingBand,
    pub latency_band: Option<LatencyBand>,
    #[serde(default)]
    pub party_rating: Party,
    #[serde(default)]
    pub rating_model: rating::Model,
    #[serde(default)]
    pub roles: IndexMap<String, usize>,
    #[serde(default)]
    pub same: Vec<String>,
    #[serde(default)]
    pub overlap: Vec<String>,
    pub avoid_rematch: Option<String>,
    #[serde(default)]
    pub party_mismatch: f64,
    pub min_win_chance: Option<f64>,
    #[serde(default)]
    pub smaller: Vec<SmallerStep>,
    pub bots_after: Option<Serde<Duration>>,
    pub alternate: Option<alternate::Section>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Team {
    name: String,
    size: usize,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Party {
    strongest_weight: f64,
    bonus_per_member: f64,
}

impl Section {
    pub fn check(mut self, name: &str, number: u8, regions: &[Region]) -> Result<Queue, Fault> {
        if let Some(alternate) = self.alternate.take() {
            let a = self.clone().check(name, number, regions)?;
            let alternation =
                alternate.check(self, &a, regions).map_err(|fault| fault.under("alternate"))?;
            return Ok(Queue { alternation: Some(alternation), ..a });
        }
        check_name(name, "name")?;
        let teams = teams(self.teams, self.team_size)?;
        let largest = teams.iter().map(|team| team.size).max().unwrap_or(1);
        let tick = span_or(self.tick, TICK, "tick")?;
        let max_wait = span_or(self.max_wait, MAX_WAIT, "max_wait")?;
        require(tick <= max_wait, "max_wait", || {
            format!("is shorter than the tick of {tick:?}, so a ticket could miss every round")
        })?;
        if let Some(region) = regions.iter().find(|region| region.sites.is_empty()) {
            require(self.latency_band.is_none(), "latency_band", || {
                format!("needs data centres, and region {:?} has none", region.name)
            })?;
        }
        let duel = teams.len() == 2 && largest == 1;
        let avoid_rematch = duel.then_some(AVOID_REMATCH);
        let win_chance = |floor| within(floor, 0.0..=0.5, "min_win_chance");
        let bots_after = |wait: Serde<_>| format::in_time(*wait, max_wait, "bots_after");
        let format = Format {
            roles: format::roles(self.roles, &teams)?,
            same: format::attributes(self.same, "same")?,
            overlap: format::attributes(self.overlap, "overlap")?,
            avoid_rematch: time_or_never(self.avoid_rematch, avoid_rematch, "avoid_rematch")?,
            party_mismatch: within(self.party_mismatch, 0.0..=limits::RATING, "party_mismatch")?,
            min_win_chance: self.min_win_chance.map(win_chance).transpose()?,
            smaller: format::smaller(self.smaller, &teams, max_wait)?,
            bots_after: self.bots_after.map(bots_after).transpose()?,
        };
        Ok(Queue {
            name: name.to_owned(),
            number,
            teams,
            max_party: within(self.max_party.unwrap_or(largest), 1..=largest, "max_party")?,
            tick,
            max_wait,
            match_lease: span_or(self.match_lease, MATCH_LEASE, "match_lease")?,
            ready_check: self
                .ready_check
                .map(|window| sensible(*window, "ready_check"))
                .transpose()?,
            other_regions_after: self
                .other_regions_after
                .map(|wait| sensible(*wait, "other_regions_after"))
                .transpose()?,
            rescue_after: time_or_never(self.rescue_after, Some(max_wait / 2), "rescue_after")?,
            rating_band: self.rating_band.check("rating_band")?,
            latency_band: self.latency_band.map(|band| band.check("latency_band")).transpose()?,
            party_rating: self.party_rating.check().map_err(|fault| fault.under("party_rating"))?,
            rating_model: self.rating_model,
            format,
            alternation: None,
            retired: false,
        })
    }
}

fn teams(teams: Either<usize, Vec<Team>>, size: Option<usize>) -> Result<Vec<TeamShape>, Fault> {
    let possible = || 1..=limits::MATCH_SIZE;
    let teams: Vec<_> = match (teams, size) {
        (Either::Number(count), Some(size)) => {
            let size = within(size, possible(), "team_size")?;
            let team = |number| TeamShape { name: format!("team_{number}"), size };
            (1..=within(count, possible(), "teams")?).map(team).collect()
        }
        (Either::Full(teams), None) => {
            teams.into_iter().map(|Team { name, size }| TeamShape { name, size }).collect()
        }
        (Either::Number(_), None) => return Err(Fault::at("team_size", "is missing")),
        (Either::Full(_), Some(_)) => {
            return Err(Fault::at("team_size", "has no use when `teams` lists each team's size"));
        }
    };
    for (index, team) in teams.iter().enumerate().take(limits::MATCH_SIZE) {
        check_name(&team.name, "teams")?;
        within(team.size, possible(), "teams")?;
        require(teams[..index].iter().all(|other| other.name != team.name), "teams", || {
            format!("two teams are named {:?}", team.name)
        })?;
    }
    let seats = teams.iter().fold(0, |seats: usize, team| seats.saturating_add(team.size));
    require(possible().contains(&seats), "teams", || {
        format!("a match has 1 to {} players, and this has {seats}", limits::MATCH_SIZE)
    })?;
    Ok(teams)
}

fn time_or_never(
    text: Option<String>,
    default: Option<Duration>,
    key: &str,
) -> Result<Option<Duration>, Fault> {
    match text.as_deref() {
        None => Ok(default),
        Some("never") => Ok(None),
        Some(text) => humantime::parse_duration(text).map(Some).map_err(|error| {
            Fault::at(key, format!("must be a time such as \"60s\", or \"never\": {error}"))
        }),
    }
}

impl Party {
    fn check(self) -> Result<PartyRating, Fault> {
        Ok(PartyRating {
            strongest_weight: within(self.strongest_weight, 0.0..=1.0, "strongest_weight")?,
            bonus_per_member: within(
                self.bonus_per_member,
                0.0..=limits::RATING,
                "bonus_per_member",
            )?,
        })
    }
}
