//! What all the shards of a node share: who is busy, where each ticket and match is, and the rooms.

use std::num::NonZeroU8;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use dashmap::Entry;
use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};

use super::amnesty::RollCall;
use super::capacity::Capacity;
use super::matches::Match;
use super::party::SharedParty;
use super::pause::Pauses;
use crate::claim::{Exclusive, Table, prefetch_entry, table};
use crate::model::{Key, MatchId, PassSigner, Roster, Rules, ShardId, Stub, Ticket, Time, limits};
use crate::wire::Reason;
use crate::wire::journal::Finished;

pub struct Directory {
    pub(super) players: Exclusive<Key, Ticket>,
    pub(super) capacity: Capacity,
    /// By member.
    pub(super) parties: Table<Key, SharedParty>,
    pub(super) party_codes: Table<Key, SharedParty>,
    pub(super) keys: Keys,
    pub(super) pauses: Pauses,
    /// The last time at which the service may have kept players from answering.
    last_fault: AtomicU64,
    pub(super) roll_call: Mutex<RollCall>,
    /// What game servers measured, by player.
    measured: Table<Key, Measurements>,
    /// Spares a join the look-up on a node whose servers measure nothing.
    any_measured: AtomicBool,
    /// Set by the driver while the player store has too much to save to take ratings in bulk.
    pub store_is_behind: AtomicBool,
    tickets: Table<Key, Packed>,
    matches: Table<MatchId, KnownMatch>,
    last_match: AtomicU64,
}

/// Data centres, each with a round trip in milliseconds.
type Measurements = SmallVec<[(u8, f32, Expiry); 1]>;

/// What the engine keeps secret. Every start of a node must give the same.
pub struct Keys {
    pub(super) passes: PassSigner,
    pub(super) party_codes: [u8; 32],
}

impl Keys {
    pub fn new(seed: &[u8; 32]) -> Self {
        let passes = PassSigner::new(&blake3::derive_key("muster join tokens", seed));
        Self { passes, party_codes: blake3::derive_key("muster party codes", seed) }
    }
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
    Solo { until: Expiry, reason: SmallReason, player: u64 },
    Party { until: Expiry, reason: SmallReason, roster: Box<Roster> },
}

#[derive(Clone, Copy)]
pub(super) enum KnownMatch {
    Running { host: ShardId, slot: u32 },
    Ended { until: Expiry, ending: Ending },
}

/// How a match ended: enough to tell a repeated result from a conflicting or a stranger's one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ending {
    pub reason: Reason,
    pub result: Digest,
    pub server: Digest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Digest(u32);

/// A [`Reason`] in one byte, where the generated type takes four.
#[derive(Clone, Copy)]
pub(super) struct SmallReason(NonZeroU8);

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
    /// Their members and their codes.
    pub parties: usize,
    pub measurements: usize,
}

impl Directory {
    pub(super) fn new(rules: &Rules, keys: Keys, last_match: u64, stripes: usize) -> Self {
        Self {
            players: Exclusive::with_stripes(stripes),
            capacity: Capacity::new(rules),
            parties: table(stripes),
            party_codes: table(stripes),
            keys,
            pauses: Pauses::default(),
            last_fault: AtomicU64::new(0),
            roll_call: Mutex::default(),
            measured: table(stripes),
            any_measured: AtomicBool::new(false),
            store_is_behind: AtomicBool::new(false),
            tickets: table(stripes),
            matches: table(stripes),
            last_match: AtomicU64::new(last_match),
        }
    }

    /// Frees the memory of outcomes past their retention. Look-ups ignore them already, so it does
    /// not matter when this runs.
    pub fn sweep(&self, now: Time) {
        self.tickets.retain(|_, known| !known.expired(now));
        self.matches.retain(|_, known| !known.expired(now));
        self.measured.retain(|_, sites| sites.iter().any(|(.., until)| !until.passed(now)));
    }

    /// Whether the node knows of no party or ticket, not even by its outcome.
    pub fn is_empty(&self) -> bool {
        self.tickets.is_empty() && self.parties.is_empty()
    }

    pub fn census(&self) -> Census {
        Census {
            players: self.players.held(),
            tickets: self.tickets.len(),
            matches: self.matches.len(),
            rooms: self.capacity.held(),
            parties: self.parties.len() + self.party_codes.len(),
            measurements: self.measured.len(),
        }
    }

    pub fn knows(&self, ticket: &str, now: Time) -> bool {
        self.ticket(Key::of(ticket), now).is_some()
    }

    pub(super) fn ticket(&self, key: Key, now: Time) -> Option<Known> {
        let ended = |reason: SmallReason, roster| Known::Ended(reason.into(), roster);
        Some(match self.tickets.get(&key).filter(|known| !known.expired(now))?.clone() {
            Packed::Waiting(ticket) => Known::Waiting(ticket),
            Packed::Seated(game) => Known::Seated(game),
            Packed::Solo { reason, player, .. } => ended(reason, Roster(smallvec![player])),
            Packed::Party { reason, roster, .. } => ended(reason, *roster),
        })
    }

    /// Starts to fetch the places of these tickets and players.
    pub(super) fn prefetch(&self, tickets: impl IntoIterator<Item = Key>, players: &[Key]) {
        tickets.into_iter().for_each(|ticket| prefetch_entry(&self.tickets, &ticket));
        players.iter().for_each(|&player| self.players.prefetch(player));
    }

    pub(super) fn prefetch_match(&self, id: MatchId) {
        prefetch_entry(&self.matches, &id);
    }

    /// Takes a new ticket's id and all its players, or nothing.
    pub(super) fn enrol(&self, ticket: &Arc<Ticket>, players: &mut [Key]) -> Result<(), Conflict> {
        // The id stays locked meanwhile, so that nobody sees a ticket that is then refused.
        let entry = self.tickets.entry(ticket.key);
        if matches!(&entry, Entry::Occupied(known) if !known.get().expired(ticket.joined)) {
            return Err(Conflict::Id);
        }
        self.players.take_all(players, ticket).map_err(Conflict::Player)?;
        entry.insert(Packed::Waiting(Arc::clone(ticket)));
        Ok(())
    }

    /// Undoes [`Self::enrol`], for a ticket that was never journaled.
    pub(super) fn strike_off(&self, ticket: &Arc<Ticket>) {
        player_keys(ticket).into_iter().for_each(|player| self.players.release(player, ticket));
        self.tickets.remove(&ticket.key);
    }

    /// Frees a ticket's players, then leaves its outcome: whoever sees that can join again.
    pub(super) fn discharge(
        &self,
        ticket: &Arc<Ticket>,
        players: &[Key],
        reason: Reason,
        at: Time,
    ) {
        for &player in players {
            self.players.release(player, ticket);
        }
        let roster = Roster::of(players.iter().copied());
        self.remember(Stub { key: ticket.key, roster }, reason, at);
    }

    pub(super) fn remember(&self, Stub { key, roster }: Stub, reason: Reason, at: Time) {
        let (until, reason) = (Expiry::after(at), reason.into());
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

    /// Makes a durable match visible under its own id.
    pub(super) fn locate(&self, game: &Match) {
        self.note_match(game.id, KnownMatch::Running { host: game.host, slot: game.slot });
    }

    /// Makes an assigned match visible under its tickets' ids too.
    pub(super) fn publish(&self, game: &Arc<Match>) {
        self.locate(game);
        for ticket in &game.tickets {
            self.tickets.insert(ticket.key, Packed::Seated(Arc::clone(game)));
        }
    }

    pub(super) fn remember_match(&self, id: MatchId, ending: Ending, at: Time) {
        self.note_match(id, KnownMatch::Ended { until: Expiry::after(at), ending });
    }

    /// The public key that checks join tokens.
    pub fn join_key(&self) -> String {
        self.keys.passes.public_key()
    }

    pub(super) fn note_fault(&self, now: Time) {
        self.last_fault.fetch_max(now.0, Ordering::Relaxed);
    }

    pub(super) fn faulted_after(&self, time: Time) -> bool {
        self.last_fault.load(Ordering::Relaxed) > time.0
    }

    pub(super) fn note_latency(&self, player: Key, site: usize, ms: f32, at: Time) {
        self.any_measured.store(true, Ordering::Relaxed);
        let mut sites = self.measured.entry(player).or_default();
        sites.retain(|earlier| usize::from(earlier.0) != site);
        sites.push((site as u8, ms, Expiry::after(at)));
    }

    pub(super) fn measurements(
        &self,
        player: &str,
        now: Time,
    ) -> impl Iterator<Item = (usize, f32)> {
        let sites = self
            .any_measured
            .load(Ordering::Relaxed)
            .then(|| self.measured.get(&Key::of(player)).map(|sites| sites.clone()));
        let fresh =
            sites.flatten().into_iter().flatten().filter(move |(.., until)| !until.passed(now));
        fresh.map(|(site, ms, _)| (site.into(), ms))
    }

    fn note_match(&self, id: MatchId, known: KnownMatch) {
        self.last_match.fetch_max(id.number(), Ordering::Relaxed);
        self.matches.insert(id, known);
    }
}

pub(super) fn player_keys(ticket: &Ticket) -> SmallVec<[Key; 5]> {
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

impl From<Reason> for SmallReason {
    fn from(reason: Reason) -> Self {
        Self(NonZeroU8::MIN.saturating_add(reason as u8))
    }
}

impl From<SmallReason> for Reason {
    fn from(reason: SmallReason) -> Self {
        Self::try_from(i32::from(reason.0.get() - 1)).unwrap_or_default()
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

impl Ending {
    pub fn of(finished: &Finished) -> Self {
        let (result, server) =
            (Digest::of(&finished.ranks, &finished.leavers), Digest::of_id(&finished.server));
        Self { reason: finished.reason(), result, server }
    }

    pub fn voided(reason: Reason) -> Self {
        Self { reason, result: Digest::default(), server: Digest::default() }
    }
}

impl Digest {
    /// `ids` must be sorted.
    pub fn of(numbers: &[u32], ids: &[String]) -> Self {
        let numbers = numbers.iter().flat_map(|number| number.to_le_bytes());
        let ids = ids.iter().flat_map(|id| Key::of(id).to_bytes());
        Self::of_id(numbers.chain(ids).collect::<SmallVec<[u8; 64]>>())
    }

    pub fn of_id(id: impl AsRef<[u8]>) -> Self {
        if id.as_ref().is_empty() {
            Self::default()
        } else {
            Self(Key::of(id).fingerprint() as u32)
        }
    }
}
