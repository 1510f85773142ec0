//! Who is asking, as their token proves.

use serde::{Deserialize, Serialize};

use super::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Acts for one player, the token's subject
    Player,
    /// The studio's own service: acts for any player, and reports results
    Backend,
    /// A game server: acts on its own matches. The subject is its id, or one match's
    Server,
    /// Uses the dashboard and its commands, reloads the rules, and reads metrics
    Operator,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    pub role: Role,
    pub subject: String,
    /// The digest of `subject`.
    pub key: Key,
    /// What the studio signed for this player.
    pub rating: Option<f64>,
    pub uncertainty: Option<f64>,
}

impl Caller {
    pub fn new(role: Role, subject: impl Into<String>) -> Self {
        let subject = subject.into();
        Self { role, key: Key::of(&subject), subject, rating: None, uncertainty: None }
    }
}
