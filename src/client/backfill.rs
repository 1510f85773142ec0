//! Asking for players for a running match, as its game server or a backend.

use super::{Client, Error};
use crate::wire::{Backfill, Body, Command, MatchRoster, RosterQuery};

impl Client {
    /// Has the match's seats filled as they fall empty, until [`Self::cancel_backfill`].
    pub async fn backfill(&self, game: &str) -> Result<MatchRoster, Error> {
        self.roster(Command::Backfill(Backfill { match_id: game.into(), wanted: true })).await
    }

    /// Returns a roster to which nobody more will be added.
    pub async fn cancel_backfill(&self, game: &str) -> Result<MatchRoster, Error> {
        self.roster(Command::Backfill(Backfill { match_id: game.into(), wanted: false })).await
    }

    /// Waits for a roster that is newer than `known`. Returns `None` if there will be none,
    /// because the match has stopped asking.
    pub async fn next_roster(&self, known: &MatchRoster) -> Result<Option<MatchRoster>, Error> {
        let match_id = known.r#match.as_ref().map(|game| game.id.clone()).unwrap_or_default();
        let query = RosterQuery { match_id, after: Some(known.revision) };
        loop {
            match self.roster(Command::Roster(query.clone())).await? {
                roster if roster.revision != known.revision => return Ok(Some(roster)),
                roster if !roster.backfilling => return Ok(None),
                _ => {}
            }
        }
    }

    async fn roster(&self, command: Command) -> Result<MatchRoster, Error> {
        match self.request(command).await? {
            Body::Roster(roster) => Ok(roster),
            _ => Err(Error::protocol("the answer is not a roster")),
        }
    }
}
