//! The `[players]` table.

use std::time::Duration;

use humantime_serde::Serde;
use serde::Deserialize;

use super::fault::{Fault, sensible, within};
use crate::model::{PlayerRules, limits};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Section {
    history: usize,
    penalties: Vec<Serde<Duration>>,
    penalty_decay: Serde<Duration>,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            history: 10,
            penalties: [5, 15, 60].map(|minutes| Duration::from_mins(minutes).into()).into(),
            penalty_decay: Duration::from_hours(12).into(),
        }
    }
}

impl Section {
    pub fn check(self) -> Result<PlayerRules, Fault> {
        let locks = self.penalties.into_iter().map(|lock| sensible(*lock, "penalties"));
        Ok(PlayerRules {
            history: within(self.history, 0..=limits::HISTORY, "history")?,
            penalties: locks.collect::<Result<_, _>>()?,
            penalty_decay: sensible(*self.penalty_decay, "penalty_decay")?,
        })
    }
}
