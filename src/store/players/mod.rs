//! The player store: where it is, and the one face that a node sees of it.
//!
//! Every kind follows the log with the same rules, and saves a log position in one step with the
//! profiles that reflect it. The embedded one is this node's alone, so it caches and saves seldom.
//! A shared one is a [`Table`](table::Table) in PostgreSQL or Valkey that other groups write too.

mod embedded;
mod import;
mod postgres;
mod saver;
mod shared;
mod site;
mod table;
mod valkey;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub use import::Imported;
pub use site::PlayerSite;

use self::embedded::Embedded;
use self::shared::Shared;
use super::StoreError;
use crate::players::{Answer, Follower, Query};
use crate::wire::journal::Record;

pub struct PlayerStore(Kind);

enum Kind {
    Embedded(Box<Follower<Embedded>>),
    Shared(Shared),
}

impl PlayerStore {
    /// Of the next record that it expects. Just after it is opened, that is beyond the log's end if
    /// the log has been rewound. The log must then skip to here before anything is written.
    pub fn position(&self) -> u64 {
        match &self.0 {
            Kind::Embedded(follower) => follower.position(),
            Kind::Shared(shared) => shared.position(),
        }
    }

    /// The position before which the store no longer needs the log, now and as it advances.
    pub fn saved(&self) -> Arc<AtomicU64> {
        match &self.0 {
            Kind::Embedded(follower) => follower.shelf.saved(),
            Kind::Shared(shared) => shared.saved(),
        }
    }

    /// Takes the durable records before `end` that concern players.
    pub fn note(&mut self, records: impl Iterator<Item = (u64, Record)>, end: u64) {
        match &mut self.0 {
            Kind::Embedded(follower) => {
                records.for_each(|(position, record)| follower.note(position, record));
                follower.skip_to(end);
            }
            Kind::Shared(shared) => shared.note(records, end),
        }
    }

    /// Adds an answer for each query, in order. Every record that was noted counts.
    pub fn answer(
        &mut self,
        queries: Vec<Query>,
        answers: &mut Vec<Answer>,
    ) -> Result<(), StoreError> {
        match &mut self.0 {
            Kind::Embedded(follower) => {
                for query in queries {
                    answers.push(follower.answer(query)?);
                }
            }
            Kind::Shared(shared) => shared.answer(queries, answers),
        }
        Ok(())
    }

    /// Does a moment's work between queries, and returns whether there is more.
    pub fn work(&mut self) -> Result<bool, StoreError> {
        match &mut self.0 {
            Kind::Embedded(follower) => Embedded::work(follower),
            Kind::Shared(shared) => shared.work().map(|()| false),
        }
    }

    /// Whether it can go back to the log for records that it has no room for.
    pub fn rereads(&self) -> bool {
        matches!(self.0, Kind::Shared(_))
    }

    /// Whether joins that need it are being served.
    pub fn is_up(&self) -> bool {
        !matches!(&self.0, Kind::Shared(shared) if shared.is_down())
    }

    /// Whether work that can wait, such as setting ratings, should.
    pub fn is_behind(&self) -> bool {
        matches!(&self.0, Kind::Shared(shared) if shared.is_behind())
    }
}
