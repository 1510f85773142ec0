//! What a shared player store needs of a database.

use std::sync::Arc;
use std::time::Duration;

use crate::players::Memory;

/// One connection, on behalf of one log. After an error it is of no more use.
pub(super) trait Table: Send {
    /// The mark and these players' profiles, as they were at one moment.
    fn read(&mut self, players: &[&str]) -> Result<Page, TableError>;

    /// Reads a page, lets `edit` change it, and writes the changes in one step. If another writer
    /// changed the mark or one of those profiles meanwhile, it writes nothing and returns false.
    /// After an error, either may have happened.
    fn update(
        &mut self,
        players: &[&str],
        edit: &mut dyn FnMut(&mut Page),
    ) -> Result<bool, TableError>;
}

/// Makes a connection on which no call takes longer than the given time.
pub(super) type Dial = Arc<dyn Fn(Duration) -> Result<Box<dyn Table>, TableError> + Send + Sync>;

/// Names a log in a table.
#[derive(Clone)]
pub(super) struct Source {
    pub id: String,
    /// Empty outside a cluster.
    pub group: String,
}

#[derive(Clone, Default)]
pub(super) struct Page {
    pub mark: Mark,
    /// A player may be left out, which is the same as having the default profile.
    pub profiles: Memory,
}

/// How much of one log a table reflects.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Mark {
    #[default]
    Absent,
    /// An import has begun and not ended, so nobody can say.
    Importing,
    /// Exactly the records before this position.
    At(u64),
}

impl Mark {
    pub fn position(self) -> Option<u64> {
        match self {
            Self::Absent => Some(0),
            Self::Importing => None,
            Self::At(position) => Some(position),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum TableError {
    /// Time may mend this.
    #[error("{0}")]
    Unreachable(String),
    /// Somebody must mend this.
    #[error("{0}")]
    Refused(String),
}
