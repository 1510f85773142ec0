//! What all the shards of a node share: who is busy, where each ticket and match is, and the rooms.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dashmap::Entry;
use smallvec::{SmallVec, smallvec};

use super::matches::Match;
use crate::claim::{Exclusive, Pool, Table, table};
use crate::model::{Key, MatchId, Roster, ShardId, Stub, Ticket, Time, limits};
use crate::wire::Reason;

pub struct Directory {
    pub(super) players: Exclusive<Key, Ticket>,
    pub(super) rooms: Pool,
    tickets: Table<Key, Packed>,
    matches: Table<MatchId, KnownMatch>,
    last_match: AtomicU64,
}

/// What a ticket's id leads to. Only `Waiting` can be ahead of the journal.
pub(super) enum Known {
    Waiting(Arc<Ticket>),
    Seated(Arc<Match>),
    Ended(Reason, Roster),
}

/// [`Known`] in 16 bytes, since there are millions of outcomes.
#[derive(Clone)]
enum Packed {
    Waiting(Arc<Ticket>),
    Seated(Arc<Match>),
    Solo { until: Expiry, reason: u8, player: u64 },
    Party { until: Expiry, reason: u8, roster: Box<Roster> },
}

#[derive(Clone, Copy)]
pub(super) enum KnownMatch {
    Running { host: ShardId, slot: u32 },
    Ended { until: Expiry, verdict: Verdict },
}

/// A digest of how a match ended, to tell a repeated result from a conflicting one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Verdict(u64);

/// The second at which an outcome is forgotten.
#[derive(Clone, Copy)]
pub(super) struct Expiry(u32);

pub(super) enum Conflict {
    Id,
    Player(Key),
}

/// The size of each shared table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub players: usize,
    pub tickets: usize,
    pub matches: usize,
    pub rooms: usize,
}

impl Directory {
    pub(super) fn new(rooms: u32, last_match: u64) -> Self {
        Self {
            players: Exclusive::default(),
            rooms: Pool::new(rooms as usize),
            tickets: table(),
            matches: table(),
            last_match: AtomicU64::new(last_match),
        }
    }

    /// Frees the memory of outcomes past their retention. Look-ups ignore them already, so it does
    /// not matter when this runs.
    pub fn sweep(&self, now: Time) {
        self.tickets.retain(|_, known| !known.expired(now));
        self.matches.retain(|_, known| !known.expired(now));
    }

    /// Whether the node knows of no ticket, not even by its outcome.
    pub fn is_empty(&self) -> bool {
        self.tickets.is_empty()
    }

    pub fn census(&self) -> Census {
        Census {
            players: self.players.held(),
            tickets: self.tickets.len(),
            matches: self.matches.len(),
            rooms: self.rooms.in_use(),
        }
    }

    pub(super) fn ticket(&self, key: Key, now: Time) -> Option<Known> {
        let ended = |reason: u8, roster| {
            Known::Ended(Reason::try_from(i32::from(reason)).unwrap_or_default(), roster)
        };
        Some(match self.tickets.get(&key).filter(|known| !known.expired(now))?.clone() {
            Packed::Waiting(ticket) => Known::Waiting(ticket),
            Packed::Seated(game) => Known::Seated(game),
            Packed::Solo { reason, player, .. } => ended(reason, Roster(smallvec![player])),
            Packed::Party { reason, roster, .. } => ended(reason, *roster),
        })
    }

    /// Takes a new ticket's id and all its players, or nothing.
    pub(super) fn enrol(&self, ticket: &Arc<Ticket>) -> Result<(), Conflict> {
        // The id stays locked meanwhile, so that nobody sees a ticket that is then refused.
        let entry = self.tickets.entry(ticket.key);
        if matches!(&entry, Entry::Occupied(known) if !known.get().expired(ticket.joined)) {
            return Err(Conflict::Id);
        }
        self.players.take_all(&mut player_keys(ticket), ticket).map_err(Conflict::Player)?;
        entry.insert(Packed::Waiting(Arc::clone(ticket)));
        Ok(())
    }

    /// Frees a ticket's players, then leaves its outcome: whoever sees that can join again.
    pub(super) fn discharge(&self, ticket: &Arc<Ticket>, reason: Reason, at: Time) {
        let players = player_keys(ticket);
        for &player in &players {
            self.players.release(player, ticket);
        }
        let roster = Roster::of(players.into_iter());
        self.remember(Stub { key: ticket.key, roster }, reason, at);
    }

    pub(super) fn remember(&self, Stub { key, roster }: Stub, reason: Reason, at: Time) {
        let (until, reason) = (Expiry::after(at), reason as u8);
        let outcome = match roster.0[..] {
            [player] => Packed::Solo { until, reason, player },
            _ => Packed::Party { until, reason, roster: Box::new(roster) },
        };
        self.tickets.insert(key, outcome);
    }

    pub(super) fn next_match_id(&self) -> MatchId {
        MatchId::new(self.last_match.fetch_add(1, Ordering::Relaxed) + 1)
            .expect("it counts up from 1")
    }

    pub(super) fn find_match(&self, id: MatchId, now: Time) -> Option<KnownMatch> {
        self.matches.get(&id).map(|known| *known).filter(|known| !known.expired(now))
    }

    /// Makes a durable match visible, under its own id and its tickets'.
    pub(super) fn publish(&self, game: &Arc<Match>) {
        self.note_match(game.id, KnownMatch::Running { host: game.host, slot: game.slot });
        for ticket in &game.tickets {
            self.tickets.insert(ticket.key, Packed::Seated(Arc::clone(game)));
        }
    }

    pub(super) fn remember_match(&self, id: MatchId, verdict: Verdict, at: Time) {
        self.note_match(id, KnownMatch::Ended { until: Expiry::after(at), verdict });
    }

    fn note_match(&self, id: MatchId, known: KnownMatch) {
        self.last_match.fetch_max(id.number(), Ordering::Relaxed);
        self.matches.insert(id, known);
    }
}

fn player_keys(ticket: &Ticket) -> SmallVec<[Key; 5]> {
    ticket.player_ids().map(Key::of).collect()
}

impl Packed {
    fn expired(&self, now: Time) -> bool {
        matches!(self, Self::Solo { until, .. } | Self::Party { until, .. } if until.passed(now))
    }
}

impl KnownMatch {
    fn expired(&self, now: Time) -> bool {
        matches!(self, Self::Ended { until, .. } if until.passed(now))
    }
}

impl Expiry {
    fn after(ended: Time) -> Self {
        Self((ended + limits::RETENTION).seconds().ceil() as u32)
    }

    fn passed(self, now: Time) -> bool {
        u64::from(self.0) * 1_000_000 <= now.0
    }
}

impl Verdict {
    pub const LEASE_EXPIRED: Self = Self(0);

    /// `leavers` must be sorted. No ranks means that the lease ran out.
    pub fn of(ranks: &[u32], leavers: &[String]) -> Self {
        if ranks.is_empty() {
            return Self::LEASE_EXPIRED;
        }
        let ranks = ranks.iter().flat_map(|rank| rank.to_le_bytes());
        let leavers = leavers.iter().flat_map(|leaver| Key::of(leaver).to_bytes());
        Self(Key::of(ranks.chain(leavers).collect::<SmallVec<[u8; 64]>>()).fingerprint() | 1)
    }

    /// Why the match's tickets closed.
    pub fn reason(self) -> Reason {
        if self == Self::LEASE_EXPIRED { Reason::LeaseExpired } else { Reason::Finished }
    }
}
