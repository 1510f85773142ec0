//! Recovered rooms and game servers, as far as today's rules have a place for them.

use std::sync::Arc;

use super::{Illegal, Recovery};
use crate::engine::allocate::Revocation;
use crate::engine::capacity::{Berth, Capacity};
use crate::engine::matches::{Stage, Venue};
use crate::engine::{Attempt, STEWARD};
use crate::model::{MatchId, Provisioner, Sites, Time};
use crate::wire::journal::{Attempted, ServerChanged};

impl Recovery {
    /// Takes attempts from the latest down. One that is not a live match's latest is revoked.
    pub(super) fn attempt(
        &mut self,
        attempt: Attempt,
        attempted: Attempted,
    ) -> Result<(), Illegal> {
        let Attempted { datacenter, room, slot, .. } = attempted;
        let berth = self.berth(attempt.id, datacenter.as_deref(), room, slot)?;
        let unfinished = self.proposed.contains_key(&attempt.id);
        match self.host_of(attempt.id).map(|(shard, slot)| &mut shard.hosted[slot as usize]) {
            Some(hosted) if hosted.attempts == attempt.number => hosted.berth = berth,
            Some(hosted) if unfinished && hosted.attempts == 0 => {
                (hosted.attempts, hosted.berth, hosted.stage) =
                    (attempt.number, berth, Stage::Allocating(Sites::default()));
                let game = Arc::make_mut(&mut hosted.game);
                (game.room, game.venue) =
                    (room, Arc::new(Venue { datacenter, ..(*game.venue).clone() }));
            }
            _ => self.shards[STEWARD.index()].revoke(Revocation {
                attempt,
                berth,
                datacenter,
                due: Time::default(),
            }),
        }
        Ok(())
    }

    /// Takes a match's room again, if today's rules have a pool with it.
    pub(super) fn berth(
        &mut self,
        id: MatchId,
        datacenter: Option<&str>,
        room: u32,
        slot: bool,
    ) -> Result<Option<Berth>, Illegal> {
        let site = datacenter.and_then(|name| self.rules.datacenter_named(name));
        let size = if slot { Capacity::site_slots(&self.rules) } else { self.rules.rooms };
        let lost_site = slot && site.is_none() && datacenter.is_some();
        if slot != (self.rules.fleet.provisioner == Provisioner::Servers)
            || lost_site
            || room >= size
        {
            return Ok(None);
        }
        let (pool, berth) =
            (self.directory.capacity.pool(site), Berth { site: site.map(|site| site as u8), room });
        if slot && pool.owner(room as usize).is_none() {
            pool.open(room as usize);
            self.shards[STEWARD.index()].registry.occupy(berth);
        }
        pool.take_slot(room as usize, id.0)
            .then_some(Some(berth))
            .ok_or(Illegal("two matches share a room"))
    }

    /// A server that today's rules have no place for finds at its next poll that it is unknown.
    pub(super) fn server(&mut self, server: &ServerChanged) {
        let steward = &mut self.shards[STEWARD.index()];
        let Some(registration) = server.registration.clone() else { return };
        let fits = server.rooms.iter().all(|&room| room < Capacity::site_slots(&self.rules));
        match steward.check_registration(&registration) {
            Ok(site) if fits => {
                let key = steward.registry.add(
                    server.id.clone(),
                    registration,
                    site,
                    server.rooms.clone(),
                    Time::default(),
                );
                steward.registry.servers[key as usize].draining = server.draining;
            }
            _ => steward.registry.misfits.push(server.id.clone()),
        }
    }
}
