//! The bounds on what a caller or a configuration may ask for. `docs/protocol.md` lists them.

use std::time::Duration;

/// Bytes in any id, name or attribute value.
pub const ID_BYTES: usize = 128;
/// The magnitude of a rating. Sums of 200 of these are exact to far less than a point.
pub const RATING: f64 = 1e9;
/// A reported round trip, in milliseconds.
pub const LATENCY_MS: f32 = 60_000.0;
/// Players in a match.
pub const MATCH_SIZE: usize = 200;
/// Players who may have a seat in one match over its life, backfill included.
pub const MATCH_ENTRANTS: usize = 1000;
/// Queues that one ticket may name.
pub const TICKET_QUEUES: usize = 8;
/// Entries in a player's `blocks`.
pub const BLOCKS: usize = 1000;
/// Entries in a player's `latency`, `roles` or `attributes`, and values of one attribute.
pub const LIST: usize = 64;
/// Commands in one HTTP batch.
pub const BATCH: usize = 1000;

/// Roles in a queue. A count of each fits one 128-bit word.
pub const ROLES: usize = 16;
/// Queues on a node. A ticket stores each as one byte.
pub const QUEUES: usize = 255;
/// Regions on a node. A set of them is one 32-bit word.
pub const REGIONS: usize = 32;
/// Data centres on a node. A set of them is one 64-bit word.
pub const DATACENTERS: usize = 64;
/// Queues times regions. Each has a UDP socket.
pub const SHARDS: usize = 512;
/// Rooms on a node.
pub const ROOMS: u32 = 1 << 26;

/// How long the outcome of a ticket or a match is kept, so that a retry finds it.
pub const RETENTION: Duration = Duration::from_secs(300);
/// A sweep reads every outcome, so it is rare. Memory holds this much more than the retention.
pub const SWEEP_INTERVAL: Duration = Duration::from_secs(20);

/// Slots that game servers may register in one data centre.
pub const SITE_SLOTS: u32 = 1 << 20;
/// Slots on one game server.
pub const SERVER_SLOTS: u32 = 1 << 16;
/// Bytes in a game server's address.
pub const ADDRESS_BYTES: usize = 512;
/// Parties on a node.
pub const PARTIES: usize = 2_000_000;
/// A party that nobody changes or queues for this long is dissolved.
pub const PARTY_IDLE: Duration = Duration::from_hours(6);

/// Ratings that one request may set.
pub const RATINGS_SET: usize = 1000;
/// Changes kept for a player in one queue. With every queue's, a player's record fits a frame.
pub const HISTORY: usize = 50;
/// Reads of events that may be open at once.
pub const EVENT_READERS: usize = 256;
/// The longest that a read of events waits. Proxies commonly give up at a minute.
pub const EVENT_WAIT: Duration = Duration::from_secs(30);
