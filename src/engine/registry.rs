//! The game servers that have registered, and their slots. The steward keeps them.
//!
//! A server's slots are numbers in its data centre's pool. Any shard takes one, but only the
//! steward opens one, so a slot whose server is draining, resting or gone stays out of use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use slab::Slab;

use super::capacity::{Berth, Capacity, yard_index};
use super::directory::KnownMatch;
use super::orders::Pending;
use super::request::Served;
use super::{Attempt, Effect, Origin, Peer, Shard, Timer};
use crate::model::{MatchId, Provisioner, ShardId, Time, limits};
use crate::wire::journal::{Fact, ServerChanged};
use crate::wire::{self, Body, Code, FleetSite, GameServer, Problem, Registration};

/// Standard deviations of demand to keep slots for, which covers 99 start-ups in 100.
const HEADROOM: f64 = 2.33;

#[derive(Default)]
pub(super) struct Registry {
    pub servers: Slab<Server>,
    /// Recovered servers that the rules no longer have a place for.
    pub misfits: Vec<String>,
    by_id: BTreeMap<String, u32>,
    /// By [`yard_index`].
    yards: BTreeMap<usize, Yard>,
}

#[derive(Default)]
struct Yard {
    slots: Vec<Slot>,
    /// Numbers that have neither a server nor a match.
    spare: BTreeSet<u32>,
}

#[derive(Clone, Copy)]
struct Slot {
    server: Option<u32>,
    /// The steward has it out of use. Otherwise it is free or a match has it.
    withheld: bool,
}

pub(super) struct Server {
    pub identity: Arc<GameServer>,
    pub registration: Registration,
    site: Option<usize>,
    rooms: Vec<u32>,
    /// Its registration is durable.
    enlisted: bool,
    pub draining: bool,
    /// It failed an attempt, and gets no other before this time.
    pub resting_until: Option<Time>,
    pub heard: Time,
    /// A poll that waits for orders, and until when.
    pub held_poll: Option<(Origin, Time)>,
    pub orders: BTreeMap<Attempt, Pending>,
    /// The time of its timer.
    review_at: Time,
}

impl Server {
    fn takes_matches(&self) -> bool {
        self.enlisted && !self.draining && self.resting_until.is_none()
    }

    pub fn to_fact(&self) -> Fact {
        let (id, registration) = (self.identity.id.clone(), Some(self.registration.clone()));
        Fact::ServerChanged(ServerChanged {
            id,
            registration,
            rooms: self.rooms.clone(),
            draining: self.draining,
        })
    }
}

impl Registry {
    pub fn named(&self, id: &str) -> Option<u32> {
        self.by_id.get(id).copied()
    }

    pub fn server_at(&self, berth: Berth) -> Option<u32> {
        self.yards.get(&yard_index(berth.site()))?.slots.get(berth.room as usize)?.server
    }

    /// Makes a number known, and no longer spare.
    fn slot(&mut self, site: Option<usize>, room: u32) -> &mut Slot {
        let yard = self.yards.entry(yard_index(site)).or_default();
        yard.spare.extend(yard.slots.len() as u32..room);
        yard.spare.remove(&room);
        yard.slots
            .resize(yard.slots.len().max(room as usize + 1), Slot { server: None, withheld: true });
        &mut yard.slots[room as usize]
    }

    /// Recovery found a match in this slot.
    pub fn occupy(&mut self, berth: Berth) {
        self.slot(berth.site(), berth.room).withheld = false;
    }

    pub fn add(
        &mut self,
        id: String,
        registration: Registration,
        site: Option<usize>,
        rooms: Vec<u32>,
        now: Time,
    ) -> u32 {
        let key = self.servers.vacant_key() as u32;
        rooms.iter().for_each(|&room| self.slot(site, room).server = Some(key));
        self.by_id.insert(id.clone(), key);
        self.servers.insert(Server {
            identity: Arc::new(GameServer { id, address: registration.address.clone() }),
            registration,
            site,
            rooms,
            enlisted: false,
            draining: false,
            resting_until: None,
            heard: now,
            held_poll: None,
            orders: BTreeMap::new(),
            review_at: Time::default(),
        }) as u32
    }

    fn unused_numbers(&self, site: Option<usize>, limit: u32) -> impl Iterator<Item = u32> {
        let yard = self.yards.get(&yard_index(site));
        let known = yard.map_or(0, |yard| yard.slots.len() as u32);
        yard.into_iter().flat_map(|yard| &yard.spare).copied().chain(known..limit)
    }
}

impl Shard {
    pub(super) fn register(
        &mut self,
        origin: Origin,
        id: &str,
        registration: &Registration,
    ) -> Served {
        let site = self.check_registration(registration)?;
        let timeout_seconds = self.rules.fleet.server_timeout.as_secs_f64();
        let answer = Body::Registered(wire::Registered {
            join_key: self.directory.join_key(),
            timeout_seconds,
            id: id.to_owned(),
        });
        let earlier = self.registry.named(id);
        if let Some(server) = earlier.map(|key| &mut self.registry.servers[key as usize]) {
            if server.registration == *registration {
                server.heard = self.now;
                return Ok(self.answer_after_writes(origin, answer));
            } else if server.registration.instance >= registration.instance {
                return Err(Code::Stale.because(
                    "this id has registered otherwise, and a change needs a higher `instance`",
                ));
            }
        }
        // The earlier instance is over whatever comes of this one, which may need its slots.
        if let Some(earlier) = earlier {
            self.retire(earlier);
        }
        let limit = Capacity::site_slots(&self.rules);
        let rooms: Vec<_> =
            self.registry.unused_numbers(site, limit).take(registration.slots as usize).collect();
        if rooms.len() < registration.slots as usize {
            return Err(
                Code::InvalidServer.because(format!("a data centre holds at most {limit} slots"))
            );
        }
        let key = self.registry.add(id.to_owned(), registration.clone(), site, rooms, self.now);
        let server = &self.registry.servers[key as usize];
        self.write(server.to_fact(), Effect::Enlist(Arc::clone(&server.identity)));
        Ok(self.answer_after_writes(origin, answer))
    }

    pub(super) fn check_registration(
        &self,
        registration: &Registration,
    ) -> Result<Option<usize>, Problem> {
        let invalid = |detail: String| Err(Code::InvalidServer.because(detail));
        if self.rules.fleet.provisioner != Provisioner::Servers {
            return Err(
                Code::WrongState.because("the node's `fleet.provisioner` is not \"servers\"")
            );
        } else if !(1..=limits::SERVER_SLOTS).contains(&registration.slots) {
            return invalid(format!("a server has 1 to {} slots", limits::SERVER_SLOTS));
        } else if !(1..=limits::ADDRESS_BYTES).contains(&registration.address.len()) {
            return invalid(format!("an address has 1 to {} bytes", limits::ADDRESS_BYTES));
        }
        match registration
            .datacenter
            .as_deref()
            .map(|name| (name, self.rules.datacenter_named(name)))
        {
            Some((_, Some(site))) => Ok(Some(site)),
            Some((name, None)) => invalid(format!("there is no data centre {name:.128?}")),
            None if self.rules.regions.iter().any(|region| region.sites.is_empty()) => Ok(None),
            None => invalid("`datacenter` is missing, and every region has some".to_owned()),
        }
    }

    /// The registration is durable, unless the server has been replaced meanwhile.
    pub(super) fn enlist(&mut self, identity: &Arc<GameServer>) {
        let Some(key) = self.registry.named(&identity.id) else { return };
        let server = &mut self.registry.servers[key as usize];
        if Arc::ptr_eq(&server.identity, identity) {
            (server.enlisted, server.heard) = (true, self.now);
            self.adjust_slots(key);
            self.schedule_review(key);
        }
    }

    pub(super) fn unregister(&mut self, origin: Origin, id: &str, instance: u64) -> Served {
        let known = self.instance(id, instance).map(|key| self.retire(key));
        Ok(self.answer_after_writes(
            origin,
            if known.is_ok() { Body::DONE } else { Body::DONE_BEFORE },
        ))
    }

    pub(super) fn instance(&self, id: &str, instance: u64) -> Result<u32, Problem> {
        let current = |key: u32| (key, self.registry.servers[key as usize].registration.instance);
        match self.registry.named(id).map(current) {
            Some((key, current)) if current == instance => Ok(key),
            // Were it told to register again, the two would oust each other for ever.
            Some((_, current)) if current > instance => {
                Err(Code::Stale.because("a later instance has this id: end the matches, and stop"))
            }
            _ => Err(Code::UnknownServer.because(
                "this instance is not registered: end its matches, and register with a higher `instance`",
            )),
        }
    }

    /// Takes a server's slots out of use, and journals that it is gone.
    pub(super) fn retire(&mut self, key: u32) {
        self.registry.servers[key as usize].draining = true;
        self.adjust_slots(key);
        self.answer_poll(key);
        let server = self.registry.servers.remove(key as usize);
        self.registry.by_id.remove(&server.identity.id);
        self.timers.remove(&(server.review_at, Timer::Server(key)));
        for &room in &server.rooms {
            self.registry.slot(server.site, room).server = None;
            self.spare_if_unused(server.site, room);
        }
        let gone = ServerChanged { id: server.identity.id.clone(), ..ServerChanged::default() };
        self.write(Fact::ServerChanged(gone), Effect::Dismiss(Box::new(server)));
    }

    /// The server is durably gone, and so is everything on it.
    pub(super) fn dismiss(&mut self, server: Server) {
        for (attempt, pending) in server.orders {
            self.reply_revoked(pending.host, attempt);
        }
        for room in server.rooms {
            let berth = Berth { site: server.site.map(|site| site as u8), room };
            if let Some(id) =
                self.directory.capacity.pool(server.site).owner(room as usize).map(MatchId)
                && let Some(KnownMatch::Running { host, .. }) =
                    self.directory.find_match(id, self.now)
            {
                self.check_slot(host, id, berth);
            }
        }
    }

    /// Tells a match's host if its slot has no server.
    pub(super) fn check_slot(&mut self, host: ShardId, id: MatchId, berth: Berth) {
        if self.registry.server_at(berth).is_none() {
            self.tell(host, Peer::ServerLost(id, berth));
        }
    }

    /// Opens or withholds a server's idle slots, to suit its state.
    pub(super) fn adjust_slots(&mut self, key: u32) {
        let server = &self.registry.servers[key as usize];
        let pool = self.directory.capacity.pool(server.site);
        let Some(yard) = self.registry.yards.get_mut(&yard_index(server.site)) else { return };
        for room in server.rooms.iter().map(|&room| room as usize) {
            let withheld = &mut yard.slots[room].withheld;
            if !server.takes_matches() {
                *withheld = *withheld || pool.close(room);
            } else if std::mem::take(withheld) {
                pool.open(room);
            }
        }
    }

    pub(super) fn reopen_slot(&mut self, id: MatchId, berth: Berth) {
        let (pool, room) = (self.directory.capacity.pool(berth.site()), berth.room as usize);
        if !pool.evict(room, id.0) {
            return;
        }
        if self
            .registry
            .server_at(berth)
            .is_some_and(|key| self.registry.servers[key as usize].takes_matches())
        {
            pool.open(room);
        } else {
            self.registry.slot(berth.site(), berth.room).withheld = true;
            self.spare_if_unused(berth.site(), berth.room);
        }
    }

    fn spare_if_unused(&mut self, site: Option<usize>, room: u32) {
        let yard = self.registry.yards.entry(yard_index(site)).or_default();
        if matches!(yard.slots[room as usize], Slot { server: None, withheld: true }) {
            yard.spare.insert(room);
        }
    }

    pub(super) fn schedule_review(&mut self, key: u32) {
        let server = &mut self.registry.servers[key as usize];
        self.timers.remove(&(server.review_at, Timer::Server(key)));
        let others =
            server.resting_until.into_iter().chain(server.held_poll.map(|(_, until)| until));
        server.review_at = others.fold(server.heard + self.rules.fleet.server_timeout, Time::min);
        self.timers.insert((server.review_at, Timer::Server(key)));
    }

    pub(super) fn review_server(&mut self, key: u32, due: Time) {
        self.notice_delay(due);
        let server = &mut self.registry.servers[key as usize];
        if server.heard + self.rules.fleet.server_timeout <= self.now {
            if !self.directory.faulted_after(server.heard) {
                return self.retire(key);
            }
            // The silence may have been the node's.
            server.heard = self.now;
        }
        let poll_is_due = server.held_poll.is_some_and(|(_, until)| until <= self.now);
        if server.resting_until.take_if(|until| *until <= self.now).is_some() {
            self.adjust_slots(key);
        }
        if poll_is_due {
            self.answer_poll(key);
        }
        self.schedule_review(key);
    }

    /// What each data centre has, and what an autoscaler should keep idle there.
    pub fn survey(&self) -> wire::Fleet {
        let sites = self.rules.server_sites();
        wire::Fleet { datacenters: sites.map(|site| self.survey_site(site)).collect() }
    }

    fn survey_site(&self, site: Option<usize>) -> FleetSite {
        let (pool, rate) =
            (self.directory.capacity.pool(site), self.directory.capacity.rate(site, self.now));
        let mut survey = FleetSite {
            datacenter: self.rules.datacenter_name(site),
            matches_per_second: rate,
            ..FleetSite::default()
        };
        for (_, server) in self.registry.servers.iter().filter(|(_, server)| server.site == site) {
            let idle =
                |room: &&u32| server.takes_matches() && pool.owner(**room as usize).is_none();
            let free = server.rooms.iter().filter(idle).count();
            survey.servers += 1;
            survey.idle_servers += u32::from(free == server.rooms.len());
            survey.slots += server.registration.slots;
            survey.free_slots += free as u32;
        }
        // Matches come as a Poisson process. One slot is always wanted, or none could ever start.
        let expected = rate * self.rules.fleet.server_startup.as_secs_f64();
        survey.free_slots_wanted = (expected + HEADROOM * expected.sqrt()).ceil().max(1.0) as u32;
        survey.idle_servers_wanted = survey
            .free_slots_wanted
            .div_ceil(survey.slots.checked_div(survey.servers).unwrap_or(1));
        survey
    }
}
