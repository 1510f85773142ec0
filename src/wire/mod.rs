//! The schemas: what crosses the network, what goes in the journal, and their JSON form.
//!
//! Types here hold whatever a peer sent. [`crate::model`] decides whether it makes sense.

mod encoding;
mod envelope;
mod event;
pub mod frame;
mod json;
pub mod probe;
mod problem;

include!(concat!(env!("OUT_DIR"), "/muster.rs"));

pub use encoding::Encoding;
pub use event::{Entrant, Event, Happening};
pub use json::from_json;
pub use request::Command;
pub use response::Body;

/// The records of the journal.
pub mod journal {
    include!(concat!(env!("OUT_DIR"), "/muster.journal.rs"));

    pub use record::Fact;
}

/// The TLS application protocol. It changes only if an old client could misread a new server.
pub const ALPN: &[u8] = b"muster/1";

impl Notice {
    /// The status that this notice gives one of its tickets.
    pub fn status_of(&self, id: String) -> Status {
        let (state, reason, waiting) = (self.state, self.reason, self.waiting);
        let (r#match, ready_check) = (self.r#match.clone(), self.ready_check.clone());
        Status { id, state, reason, r#match, waiting, ready_check, repeat: false }
    }
}

impl Match {
    /// Every seat, in team order.
    pub fn seats(&self) -> impl Iterator<Item = &Seat> {
        self.teams.iter().flat_map(|team| &team.players)
    }
}

impl Body {
    pub const DONE: Self = Self::Done(Done { repeat: false, max_frame: 0 });
    pub const DONE_BEFORE: Self = Self::Done(Done { repeat: true, max_frame: 0 });
}
