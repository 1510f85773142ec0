//! The rules that make a queue one kind of game or another, beyond the shape of its teams.

use std::time::Duration;

use tinyvec::ArrayVec;

use super::{Label, TeamShape, limits};

#[derive(Clone, Debug)]
pub struct Format {
    /// Every team's seats. Empty if the queue has no roles.
    pub roles: Vec<Quota>,
    /// Attributes that must be equal.
    pub same: Vec<Attribute>,
    /// Attributes that must share a value.
    pub overlap: Vec<Attribute>,
    /// How long after a match formed its opponents are kept apart, less so as that time passes.
    pub avoid_rematch: Option<Duration>,
    /// Rating points that it costs to face parties that are one player larger.
    pub party_mismatch: f64,
    /// The least chance that the weakest team must have against the strongest.
    pub min_win_chance: Option<f64>,
    /// Each is later than the one before, and no larger.
    pub smaller: Vec<Smaller>,
    pub bots_after: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub name: String,
    pub label: Label,
    pub seats: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub name: String,
    pub label: Label,
}

/// The smallest match that a ticket may start once it has waited this long.
#[derive(Clone, Copy, Debug)]
pub struct Smaller {
    pub after: Duration,
    pub scale: Scale,
}

/// The size of a match: the queue's first `teams` teams, none with more than `team_size` players.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    pub teams: usize,
    pub team_size: usize,
}

/// The roles that a player takes, by their places in [`Format::roles`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Choices {
    /// Favourite first.
    pub roles: ArrayVec<[u8; limits::ROLES]>,
    /// The player named no role, and likes them all as well.
    pub indifferent: bool,
}

impl Scale {
    pub fn full(teams: &[TeamShape]) -> Self {
        Self { teams: teams.len(), team_size: teams.iter().map(|t| t.size).max().unwrap_or(0) }
    }

    /// The size of each team that plays.
    pub fn sizes(self, teams: &[TeamShape]) -> impl Iterator<Item = usize> {
        teams[..self.teams].iter().map(move |team| team.size.min(self.team_size))
    }
}

impl Format {
    /// The smallest match allowed when its oldest ticket has waited this long, if not the full one.
    pub fn smallest(&self, waited: Duration) -> Option<Scale> {
        self.smaller.iter().rfind(|step| step.after <= waited).map(|step| step.scale)
    }

    pub fn allows_bots(&self, waited: Duration) -> bool {
        self.bots_after.is_some_and(|after| after <= waited)
    }

    /// Leaves out the roles that this queue does not have, since a ticket may name several queues.
    pub fn choices(&self, wished: impl Iterator<Item = Label>) -> Choices {
        let mut choices = Choices { roles: ArrayVec::new(), indifferent: true };
        for label in wished {
            choices.indifferent = false;
            let role = self.roles.iter().position(|quota| quota.label == label);
            choices.roles.extend(role.map(|r| r as u8).filter(|r| !choices.roles.contains(r)));
        }
        if choices.indifferent {
            choices.roles.extend(0..self.roles.len() as u8);
        }
        choices
    }
}
