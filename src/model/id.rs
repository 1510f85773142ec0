//! How things are named inside a node.

use std::fmt;
use std::num::NonZeroU64;

/// The first 128 bits of the BLAKE3 digest of a caller's id.
///
/// Tables hold these in place of ids, which keeps an entry small and the same size for any id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key([u64; 2]);

impl Key {
    pub fn of(id: impl AsRef<[u8]>) -> Self {
        let digest = blake3::hash(id.as_ref());
        Self::from_bytes(*digest.as_bytes().first_chunk().expect("a digest has 32 bytes"))
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let number = u128::from_le_bytes(bytes);
        Self([number as u64, (number >> 64) as u64])
    }

    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.0[0]) | u128::from(self.0[1]) << 64).to_le_bytes()
    }

    /// Half of the key: enough to tell a given id from others, but too little to index all by.
    pub fn fingerprint(self) -> u64 {
        self.0[0]
    }
}

/// One queue in one region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShardId(pub u16);

impl ShardId {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Written as `m` and the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MatchId(pub NonZeroU64);

impl MatchId {
    pub fn new(number: u64) -> Option<Self> {
        NonZeroU64::new(number).map(Self)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('m').filter(|digits| !digits.starts_with(['0', '+']))?;
        digits.parse().ok().map(Self)
    }

    pub fn number(self) -> u64 {
        self.0.get()
    }
}

impl fmt::Display for MatchId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "m{}", self.0)
    }
}

/// A connection. A newer one has a greater id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub NonZeroU64);
