//! A ticket as the shards share it. It is packed tightly, because a node holds millions.
//! One with a single player and ids of the usual length is one allocation, of three cache lines.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, AtomicU16, Ordering};

use arrayvec::ArrayString;
use smallvec::SmallVec;

use super::member::{Cell, Cells};
use super::{Choices, Key, Queue, Roster, Rules, ShardId, Sites, Stub, Time, Wishes};
use crate::claim::Word;
use crate::wire;

const UNMEASURED: u16 = u16::MAX;

#[derive(Debug)]
pub struct Ticket {
    pub word: Word,
    pub key: Key,
    pub joined: Time,
    /// The shard that answers for the ticket until it is assigned.
    pub home: ShardId,
    /// Its place among its home's tickets.
    pub slot: u32,
    /// The region that it would rather play in. Its home moves it with its latencies.
    pub region: AtomicU8,
    size: u8,
    pub(super) cells: Cells,
    pub wishes: Option<Box<Wishes>>,
    /// The ticket's id, then each member's.
    ids: Ids,
    /// Whole milliseconds, rounded up: a row per member and a column per data centre of the node.
    /// The home shard overwrites a row when its player probes again.
    latency: SmallVec<[AtomicU16; 8]>,
}

#[derive(Debug)]
enum Ids {
    /// Two UUIDs fit.
    Short(ArrayString<72>),
    Long(Box<str>),
}

impl Ids {
    fn join<'a>(ids: impl Iterator<Item = &'a str> + Clone) -> Self {
        let mut short = ArrayString::new();
        if ids.clone().all(|id| short.try_push_str(id).is_ok()) {
            return Self::Short(short);
        }
        let mut long = String::with_capacity(ids.clone().map(str::len).sum());
        long.extend(ids);
        Self::Long(long.into())
    }

    fn as_str(&self) -> &str {
        match self {
            Self::Short(ids) => ids,
            Self::Long(ids) => ids,
        }
    }
}

impl Ticket {
    /// Packs a ticket that passed [`super::check_ticket`]. The caller holds its word.
    pub fn new(
        request: &wire::Ticket,
        key: Key,
        joined: Time,
        (home, slot): (ShardId, u32),
        rules: &Rules,
    ) -> Self {
        let players = &request.players;
        let ids = Ids::join(
            std::iter::once(&*request.id).chain(players.iter().map(|player| &*player.id)),
        );
        let (size, cells) = (players.len() as u8, Cell::all(request, rules));
        let reports = players.len() * rules.datacenters.len();
        let latency = (0..reports).map(|_| AtomicU16::new(UNMEASURED)).collect();
        let ticket = Self {
            word: Word::held(),
            key,
            joined,
            home,
            slot,
            region: AtomicU8::new(0),
            size,
            cells,
            wishes: Wishes::of(players).map(Box::new),
            ids,
            latency,
        };
        for (member, player) in players.iter().enumerate() {
            ticket.set_latency(member, &player.latency, rules);
        }
        ticket
    }

    /// Reads each of the ticket's cache lines. Called on several tickets in a row, it lets their
    /// misses overlap, where the work that follows would take them one at a time.
    pub fn warm(&self) {
        let (ids, latency) = (self.ids.as_str().as_bytes(), self.latency.first());
        let latency = latency.map(|ms| ms.load(Ordering::Relaxed));
        let ends = [ids[0], ids[ids.len() / 2], ids[ids.len() - 1]];
        std::hint::black_box((self.slot, self.key, self.cells[0].id(), ends, latency));
    }

    pub fn id(&self) -> &str {
        &self.ids.as_str()[..self.cells[0].id().start]
    }

    pub fn size(&self) -> usize {
        self.size.into()
    }

    pub fn player_id(&self, member: usize) -> &str {
        &self.ids.as_str()[self.cells[member].id()]
    }

    pub fn player_ids(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.size()).map(|member| self.player_id(member))
    }

    pub fn member_named(&self, player: &str) -> Option<usize> {
        self.player_ids().position(|id| id == player)
    }

    pub fn roster(&self) -> Roster {
        Roster::of(self.player_ids().map(Key::of))
    }

    pub fn stub(&self) -> Stub {
        Stub { key: self.key, roster: self.roster() }
    }

    /// The roles that a member takes in a queue.
    pub fn choices(&self, member: usize, queue: &Queue) -> Choices {
        queue.format.choices(self.wishes.iter().flat_map(|wishes| wishes.roles(member)))
    }

    /// A member's rating in one of a queue's roles, or with `None` in their favourite.
    pub fn rating(&self, member: usize, queue: &Queue, role: Option<u8>) -> f64 {
        let in_role = self.wishes.as_ref().and_then(|wishes| {
            let known = |label: &_| queue.format.roles.iter().any(|quota| quota.label == *label);
            let label = role.map(|role| queue.format.roles[usize::from(role)].label);
            wishes.role_rating(member, label.or_else(|| wishes.roles(member).find(known))?)
        });
        in_role.unwrap_or_else(|| self.skill(member, queue).rating)
    }

    /// A member's round trip to a data centre in milliseconds, if it was measured.
    pub fn latency(&self, member: usize, site: usize) -> Option<u16> {
        Some(self.row(member)[site].load(Ordering::Relaxed)).filter(|&ms| ms != UNMEASURED)
    }

    /// Replaces a member's latencies. Names that the node does not know are left out.
    pub fn set_latency(&self, member: usize, report: &BTreeMap<String, f32>, rules: &Rules) {
        for (cell, datacenter) in self.row(member).iter().zip(&rules.datacenters) {
            let ms = report.get(&datacenter.name).map_or(UNMEASURED, |ms| ms.ceil() as u16);
            cell.store(ms, Ordering::Relaxed);
        }
    }

    /// Those of `sites` that every member reaches within `limit` milliseconds.
    pub fn sites_within(&self, sites: Sites, limit: f64) -> Sites {
        let reaches =
            |member, site| self.latency(member, site).is_some_and(|ms| f64::from(ms) <= limit);
        sites.iter().filter(|&site| (0..self.size()).all(|member| reaches(member, site))).collect()
    }

    fn row(&self, member: usize) -> &[AtomicU16] {
        let width = self.latency.len() / self.size();
        &self.latency[member * width..][..width]
    }
}
