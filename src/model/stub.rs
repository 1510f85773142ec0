//! What is kept of a ticket after it ends: enough to know it again, and to know who may see it.
//!
//! Packed, a stub is the ticket's 16-byte key, one byte for the number of members, and each
//! member's 8-byte fingerprint in ascending order. Numbers are little-endian.

use smallvec::SmallVec;

use super::Key;

/// The fingerprints of a ticket's players, in ascending order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roster(pub SmallVec<[u64; 5]>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stub {
    pub key: Key,
    pub roster: Roster,
}

impl Roster {
    pub fn of(players: impl Iterator<Item = Key>) -> Self {
        let mut fingerprints: SmallVec<_> = players.map(Key::fingerprint).collect();
        fingerprints.sort_unstable();
        Self(fingerprints)
    }

    pub fn has(&self, player: Key) -> bool {
        self.0.contains(&player.fingerprint())
    }
}

impl Stub {
    pub fn pack(&self, packed: &mut Vec<u8>) {
        packed.extend_from_slice(&self.key.to_bytes());
        packed.push(self.roster.0.len() as u8);
        for fingerprint in &self.roster.0 {
            packed.extend_from_slice(&fingerprint.to_le_bytes());
        }
    }

    /// Reads stubs until `packed` holds no whole one.
    pub fn unpack(mut packed: &[u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (key, rest) = packed.split_first_chunk()?;
            let (&members, rest) = rest.split_first()?;
            let (roster, rest) = rest.split_at_checked(usize::from(members) * size_of::<u64>())?;
            packed = rest;
            let roster = roster.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
            Some(Self { key: Key::from_bytes(*key), roster: Roster(roster) })
        })
    }
}
