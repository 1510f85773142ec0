//! Follows the log, lazily, and answers as if it were up to date.
//!
//! Results come in bursts of thousands, and a join must not wait for them. So a record is only
//! noted at first, with the earlier ones that share a player with it. A query pulls forward just
//! the records that its own players depend on. Records that share no player commute, so the
//! profiles end as they would have in log order.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use smallvec::SmallVec;

use super::change::Change;
use super::{About, Answer, Profile, Query, Shelf};
use crate::model::{Date, Rules, Ticket};
use crate::rating::Skill;
use crate::wire::Code;
use crate::wire::journal::{Record, StoredRating};

pub struct Follower<S> {
    /// It holds exactly the log before [`Self::position`] whenever there is no backlog.
    pub shelf: S,
    rules: Arc<Rules>,
    position: u64,
    /// By position.
    backlog: BTreeMap<u64, Noted>,
    /// The last record in the backlog for each player's [`tag`].
    latest: HashMap<u64, u64>,
}

struct Noted {
    date: Date,
    change: Change,
    /// The positions that must be applied first.
    after: SmallVec<[u64; 2]>,
}

impl<S: Shelf> Follower<S> {
    /// `shelf` holds the log before `position`.
    pub fn new(shelf: S, position: u64, rules: Arc<Rules>) -> Self {
        Self { shelf, rules, position, backlog: BTreeMap::new(), latest: HashMap::default() }
    }

    /// Of the next record.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Records noted and not yet applied.
    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    /// Takes a durable record. One that it has passed already changes nothing.
    pub fn note(&mut self, position: u64, record: Record) {
        if position < self.position {
            return;
        }
        self.position = position + 1;
        if let Some(change) = record.fact.and_then(Change::of) {
            let earlier = |player: &String| self.latest.insert(tag(player), position);
            let after = change.players().into_iter().filter_map(earlier).collect();
            self.backlog.insert(position, Noted { date: Date(record.date), change, after });
        }
    }

    /// Learns that no other record before `position` concerns players.
    pub fn skip_to(&mut self, position: u64) {
        self.position = self.position.max(position);
    }

    /// Applies the oldest of the backlog, until about this many profiles have changed.
    pub fn work(&mut self, mut profiles: usize) -> Result<(), S::Error> {
        while profiles > 0
            && let Some((&oldest, noted)) = self.backlog.first_key_value()
        {
            profiles = profiles.saturating_sub(noted.change.players().len());
            self.settle(oldest)?;
        }
        Ok(())
    }

    /// Applies the whole backlog.
    pub fn catch_up(&mut self) -> Result<(), S::Error> {
        self.work(usize::MAX)
    }

    pub fn answer(&mut self, Query { date, rules, about }: Query) -> Result<Answer, S::Error> {
        match about {
            About::Ticket(ticket) => self.admit(&ticket, date, &rules),
            About::Player(id) => Ok(Answer::Player(self.profile(&id)?.view(id, date, &rules))),
        }
    }

    fn admit(&mut self, ticket: &Ticket, date: Date, rules: &Rules) -> Result<Answer, S::Error> {
        let (mut stored, mut longest) = (Vec::new(), None);
        for (member, player) in ticket.player_ids().enumerate() {
            let profile = self.profile(player)?;
            let lock = profile.locked_for(date);
            longest = longest.max((!lock.is_zero()).then_some((lock, player)));
            stored.extend(ticket.stored_in(member).map(|queue| {
                let queue = &rules.queues[queue];
                let Skill { rating, uncertainty } =
                    profile.skill(&queue.name, queue.rating_model, date);
                let (member, uncertainty) = (member as u32, uncertainty as f32);
                StoredRating { member, queue: queue.name.clone(), rating, uncertainty }
            }));
        }
        Ok(longest.map_or(Answer::Admitted(stored), |(lock, player)| {
            let seconds = lock.as_secs_f64().ceil();
            let detail = format!("player {player:?} is locked out for {seconds} more seconds");
            Answer::Refused(Code::PlayerLocked.because(detail).retry_after(lock))
        }))
    }

    fn profile(&mut self, player: &str) -> Result<Profile, S::Error> {
        if let Some(&position) = self.latest.get(&tag(player)) {
            self.settle(position)?;
        }
        self.shelf.get(player)
    }

    /// Applies a record, after all that it depends on.
    fn settle(&mut self, position: u64) -> Result<(), S::Error> {
        let mut path: SmallVec<[u64; 8]> = SmallVec::from_slice(&[position]);
        while let Some(position) = path.pop() {
            let Some(noted) = self.backlog.get_mut(&position) else { continue };
            if let Some(earlier) = noted.after.pop() {
                path.extend([position, earlier]);
            } else if let Some(Noted { date, change, .. }) = self.backlog.remove(&position) {
                for tag in change.players().into_iter().map(|player| tag(player)) {
                    if self.latest.get(&tag) == Some(&position) {
                        self.latest.remove(&tag);
                    }
                }
                change.apply(date, &self.rules.players, &mut self.shelf)?;
            }
        }
        Ok(())
    }
}

/// Stands for a player's id. A collision only keeps two records in order that need not be.
pub(super) fn tag(player: &str) -> u64 {
    FixedState::default().hash_one(player)
}
