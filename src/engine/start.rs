//! A shard's first step: it picks up whatever recovery found unfinished.

use std::sync::Arc;
use std::time::Duration;

use super::matches::Stage;
use super::offer::Offer;
use super::{Effect, Peer, STEWARD, Shard};
use crate::model::{Provisioner, Sites};
use crate::wire::Reason;
use crate::wire::journal::{Fact, ServerChanged};

impl Shard {
    pub(super) fn start(&mut self) {
        for slot in keys(self.entries.iter()) {
            self.close_if_lost(slot);
            if self.entries[slot as usize].placement.queues.is_empty() {
                self.withdraw(slot, Reason::RulesChanged);
            }
            self.open(slot);
        }
        for slot in keys(self.registry.servers.iter()) {
            self.enlist(&Arc::clone(&self.registry.servers[slot as usize].identity));
        }
        for id in std::mem::take(&mut self.registry.misfits) {
            self.record(Fact::ServerChanged(ServerChanged { id, ..ServerChanged::default() }));
        }
        for slot in keys(self.hosted.iter()) {
            self.resume_match(slot);
        }
        self.sharing.iter_mut().for_each(|sharing| sharing.lost.clear());
    }

    /// What a recovered match's homes say of it until they hear more.
    pub(super) fn resumed_offer(&self, slot: u32) -> Arc<Offer> {
        let hosted = &self.hosted[slot as usize];
        let check = match &hosted.stage {
            Stage::Checking(check) => Some(check.count(self.now + self.window())),
            _ => None,
        };
        Arc::new(Offer { game: Arc::clone(&hosted.game), check })
    }

    fn window(&self) -> Duration {
        self.rules.queue_of(self.id).ready_check.unwrap_or_default()
    }

    fn resume_match(&mut self, slot: u32) {
        let lost = self.unseat_lost(slot);
        let hosted = &self.hosted[slot as usize];
        let venue = &hosted.game.venue;
        let fits = hosted.berth.is_some()
            && venue.queue == self.rules.queue_of(self.id).name
            && venue.region == self.rules.region_of(self.id).name;
        match &hosted.stage {
            Stage::Running(_) => {
                // The node may have stopped between a server's end and the end of its matches.
                if let (Provisioner::Servers, Some(berth)) =
                    (self.rules.fleet.provisioner, hosted.berth)
                {
                    self.tell(STEWARD, Peer::Resumed(self.id, hosted.game.id, berth));
                }
            }
            Stage::Checking(check) => {
                let passed = check.is_complete() || self.window().is_zero();
                self.watch_check(check.opened);
                if !lost.is_empty() {
                    self.void(slot, Reason::JoinedElsewhere, lost, Vec::new());
                } else if !fits {
                    self.void(slot, Reason::RulesChanged, Vec::new(), Vec::new());
                } else if passed {
                    self.proceed(slot);
                } else {
                    self.set_due(slot, Some(self.now + self.window()));
                }
            }
            Stage::Allocating(_) if !lost.is_empty() => {
                self.void(slot, Reason::JoinedElsewhere, lost, Vec::new())
            }
            Stage::Allocating(_) if fits && self.rules.fleet.provisioner != Provisioner::Rooms => {
                let order = self.await_server(slot, Sites::default());
                self.after_writes(Effect::Order(order));
            }
            Stage::Allocating(_) | Stage::Ending => {
                self.void(slot, Reason::RulesChanged, Vec::new(), Vec::new())
            }
        }
    }
}

fn keys<T>(slab: impl Iterator<Item = (usize, T)>) -> Vec<u32> {
    slab.map(|(key, _)| key as u32).collect()
}
