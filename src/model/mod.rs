//! The nouns of matchmaking: ids, time, rules, tickets and callers.

mod admission;
mod alternation;
mod band;
mod caller;
mod company;
mod fleet;
mod format;
mod id;
pub mod limits;
mod member;
mod pass;
mod rules;
mod stub;
mod survival;
mod ticket;
mod time;
mod wishes;

pub use admission::{
    Placement, Queues, check_id, check_latency, check_player, check_skill, check_ticket,
};
pub use alternation::{Alternation, RuleSet};
pub use band::{Band, Ramp};
pub use caller::{Caller, Role};
pub use fleet::{Fleet, Provisioner};
pub use format::{Attribute, Choices, Format, Quota, Scale, Smaller};
pub use id::{Key, MatchId, SessionId, ShardId};
pub use pass::{Pass, PassChecker, PassSigner};
pub use rules::{Datacenter, PartyRating, PlayerRules, Queue, Region, Rules, Sites, TeamShape};
pub use stub::{Roster, Stub};
pub use survival::Survival;
pub use ticket::Ticket;
pub use time::{Date, Time};
pub use wishes::{Label, Wishes};
