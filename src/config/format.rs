//! The keys of a queue that make it one kind of game or another.

use std::time::Duration;

use humantime_serde::Serde;
use indexmap::IndexMap;
use serde::Deserialize;

use super::fault::{Fault, check_name, require, within};
use crate::model::{Attribute, Label, Quota, Scale, Smaller, TeamShape, limits};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SmallerStep {
    after: Serde<Duration>,
    teams: Option<usize>,
    team_size: Option<usize>,
}

pub(super) fn roles(
    roles: IndexMap<String, usize>,
    teams: &[TeamShape],
) -> Result<Vec<Quota>, Fault> {
    require(roles.len() <= limits::ROLES, "roles", || {
        format!("a queue has at most {} roles", limits::ROLES)
    })?;
    let quotas = roles.into_iter().map(|(name, seats)| {
        check_name(&name, "roles")?;
        let seats = within(seats, 1..=limits::MATCH_SIZE, &name).map_err(|f| f.under("roles"))?;
        Ok(Quota { label: Label::of(&name), name, seats })
    });
    let quotas: Vec<_> = quotas.collect::<Result<_, _>>()?;
    let seats: usize = quotas.iter().map(|quota| quota.seats).sum();
    for TeamShape { name, size } in teams {
        require(quotas.is_empty() || seats == *size, "roles", || {
            format!("add up to {seats} seats, and team {name:?} has {size}")
        })?;
    }
    Ok(quotas)
}

pub(super) fn attributes(names: Vec<String>, key: &str) -> Result<Vec<Attribute>, Fault> {
    require(names.len() <= limits::LIST, key, || {
        format!("a player has at most {} attributes", limits::LIST)
    })?;
    let attribute =
        |name: String| check_name(&name, key).map(|()| Attribute { label: Label::of(&name), name });
    names.into_iter().map(attribute).collect()
}

pub(super) fn smaller(
    steps: Vec<SmallerStep>,
    teams: &[TeamShape],
    max_wait: Duration,
) -> Result<Vec<Smaller>, Fault> {
    let mut checked: Vec<Smaller> = Vec::new();
    for step in steps {
        let after = in_time(step.after.into_inner(), max_wait, "smaller")?;
        let before = checked.last().map_or(Scale::full(teams), |step| step.scale);
        let scale = Scale {
            teams: within(step.teams.unwrap_or(before.teams), 1..=before.teams, "smaller")?,
            team_size: within(
                step.team_size.unwrap_or(before.team_size),
                1..=before.team_size,
                "smaller",
            )?,
        };
        let later = checked.last().is_none_or(|step| step.after < after);
        require(
            later && scale != before,
            "smaller",
            || "each step must be later than the one before, and lower `teams` or `team_size`",
        )?;
        checked.push(Smaller { after, scale });
    }
    Ok(checked)
}

/// A wait that a ticket can live to see.
pub(super) fn in_time(wait: Duration, max_wait: Duration, key: &str) -> Result<Duration, Fault> {
    require(wait < max_wait, key, || {
        format!("no ticket waits {wait:?}, because `max_wait` is {max_wait:?}")
    })?;
    Ok(wait)
}
