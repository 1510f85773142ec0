//! What happened, as a line of JSON. An event is read from one journal record alone.

use prost::Message;
use serde::Serialize;

use super::journal::{Fact, Record};
use super::{Code, Match, Reason};

#[derive(Debug, Serialize)]
pub struct Event {
    /// Seconds on the node's clock, to the millisecond.
    pub at: f64,
    #[serde(flatten)]
    pub what: Happening,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Happening {
    Matched {
        r#match: Match,
    },
    /// A ticket ended without playing.
    Closed {
        ticket: String,
        reason: Reason,
    },
    Refused {
        ticket: String,
        reason: Code,
        detail: String,
    },
}

impl Event {
    pub fn new(micros: u64, what: Happening) -> Self {
        Self { at: (micros as f64 / 1e3).round() / 1e3, what }
    }

    pub fn of(record: Record) -> Option<Self> {
        let what = match record.fact? {
            Fact::Matched(matched) => {
                Happening::Matched { r#match: Match::decode(matched.r#match).ok()? }
            }
            Fact::Closed(closed) => {
                Happening::Closed { reason: closed.reason(), ticket: closed.ticket }
            }
            _ => return None,
        };
        Some(Self::new(record.at, what))
    }
}
