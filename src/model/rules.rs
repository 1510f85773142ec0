//! A node's rules, after [`crate::config`] has checked them.

use std::sync::Arc;
use std::time::Duration;

use super::{Alternation, Band, Fleet, Format, Ramp, ShardId, limits};
use crate::rating;
use crate::wire::{Code, Problem};

#[derive(Clone, Debug)]
pub struct Rules {
    pub queues: Vec<Arc<Queue>>,
    /// Never empty.
    pub regions: Vec<Region>,
    pub datacenters: Vec<Datacenter>,
    pub rooms: u32,
    pub fleet: Fleet,
    /// How long a ticket outlives its player's connection.
    pub reconnect_grace: Duration,
    /// Tickets that one shard holds before it refuses more.
    pub max_waiting: usize,
    pub players: PlayerRules,
}

/// What the player store keeps, and how it penalises.
#[derive(Clone, Debug)]
pub struct PlayerRules {
    /// Changes kept for each player in each queue.
    pub history: usize,
    /// The lock for a first strike, a second, and so on. The last repeats.
    pub penalties: Vec<Duration>,
    /// One strike is forgiven each time that this passes after a lock.
    pub penalty_decay: Duration,
}

#[derive(Clone, Debug)]
pub struct Queue {
    pub name: String,
    /// Its place in [`Rules::queues`].
    pub number: u8,
    pub teams: Vec<TeamShape>,
    pub max_party: usize,
    pub tick: Duration,
    pub max_wait: Duration,
    pub match_lease: Duration,
    /// How long players have to accept a match, if they are asked.
    pub ready_check: Option<Duration>,
    /// After this wait, a ticket is listed in every region.
    pub other_regions_after: Option<Duration>,
    /// After this wait, a ticket's band counts for everyone in its match.
    pub rescue_after: Option<Duration>,
    pub rating_band: Band,
    pub latency_band: Option<Ramp>,
    pub party_rating: PartyRating,
    pub rating_model: rating::Model,
    pub format: Format,
    pub alternation: Option<Alternation>,
    /// A reload has removed it. It keeps its number and its shards, for the matches that still run.
    pub retired: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TeamShape {
    pub name: String,
    pub size: usize,
}

/// How one rating is made from a party's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PartyRating {
    /// Zero takes the mean, and one the strongest member's.
    pub strongest_weight: f64,
    /// Added for each member after the first.
    pub bonus_per_member: f64,
}

#[derive(Clone, Debug)]
pub struct Region {
    pub name: String,
    pub sites: Sites,
}

#[derive(Clone, Debug)]
pub struct Datacenter {
    pub name: String,
    pub region: usize,
    pub beacon: Option<String>,
}

/// A set of data centres, by their places in [`Rules::datacenters`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sites(pub u64);

impl Rules {
    /// Whether a join must ask if its players are locked out.
    pub fn penalises(&self) -> bool {
        self.queues.iter().any(|queue| queue.ready_check.is_some())
    }

    /// `new` as a running node takes it on: queues keep their numbers, those that `new` lacks are
    /// retired, and those that it adds come last. It fails with the keys that need a restart.
    pub fn successor(&self, new: &Self) -> Result<Self, Vec<String>> {
        let (mut queues, mut fixed) = (self.queues.clone(), Vec::new());
        for old in queues.iter_mut().filter(|old| new.queue_named(&old.name).is_none()) {
            Arc::make_mut(old).retired = true;
        }
        for queue in &new.queues {
            let at = queues.iter().position(|old| old.name == queue.name).unwrap_or(queues.len());
            let renumbered = Arc::new(Queue { number: at as u8, ..Queue::clone(queue) });
            match queues.get_mut(at) {
                Some(old) => {
                    let key = |key| format!("queue.{}.{key}", queue.name);
                    fixed.extend(old.reshaped_in(queue).map(key));
                    *old = renumbered;
                }
                None => queues.push(renumbered),
            }
        }
        if queues.len() > limits::QUEUES || queues.len() * self.regions.len() > limits::SHARDS {
            fixed.push("queue".to_owned());
        }
        if fixed.is_empty() { Ok(Self { queues, ..new.clone() }) } else { Err(fixed) }
    }

    /// The queues that take tickets.
    pub fn served(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.queues.iter().filter(|queue| !queue.retired)
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        (0..self.queues.len() * self.regions.len()).map(|index| ShardId(index as u16))
    }

    pub fn shard(&self, queue: usize, region: usize) -> ShardId {
        ShardId((queue * self.regions.len() + region) as u16)
    }

    pub fn queue_of(&self, shard: ShardId) -> &Arc<Queue> {
        &self.queues[shard.index() / self.regions.len()]
    }

    pub fn region_of(&self, shard: ShardId) -> &Region {
        &self.regions[shard.index() % self.regions.len()]
    }

    pub fn datacenter_name(&self, site: Option<usize>) -> Option<String> {
        site.map(|site| self.datacenters[site].name.clone())
    }

    pub fn queue_named(&self, name: &str) -> Option<usize> {
        self.queues.iter().position(|queue| queue.name == name && !queue.retired)
    }

    pub fn region_named(&self, name: &str) -> Option<usize> {
        self.regions.iter().position(|region| region.name == name)
    }

    /// As [`Self::queue_named`], for a name that a caller gave.
    pub fn find_queue(&self, name: &str) -> Result<usize, Problem> {
        let unknown = || Code::UnknownQueue.because(format!("there is no queue {name:.128?}"));
        self.queue_named(name).ok_or_else(unknown)
    }

    pub fn find_region(&self, name: &str) -> Result<usize, Problem> {
        let unknown = || Code::UnknownRegion.because(format!("there is no region {name:.128?}"));
        self.region_named(name).ok_or_else(unknown)
    }

    /// Where game servers may be: each data centre, and `None` if some region has none.
    pub fn server_sites(&self) -> impl Iterator<Item = Option<usize>> + use<> {
        let bare = self.regions.iter().any(|region| region.sites.is_empty());
        bare.then_some(None).into_iter().chain((0..self.datacenters.len()).map(Some))
    }

    pub fn datacenter_named(&self, name: &str) -> Option<usize> {
        self.datacenters.iter().position(|datacenter| datacenter.name == name)
    }
}

impl Queue {
    /// The keys that differ in `new`, of those against which a waiting ticket is not checked again.
    fn reshaped_in(&self, new: &Self) -> impl Iterator<Item = &'static str> {
        let (format, new_format) = (&self.format, &new.format);
        let keys = [
            (
                if self.teams.len() == new.teams.len() { "team_size" } else { "teams" },
                self.teams != new.teams,
            ),
            ("roles", format.roles != new_format.roles),
            ("same", format.same != new_format.same),
            ("overlap", format.overlap != new_format.overlap),
        ];
        keys.into_iter().filter_map(|(key, differs)| differs.then_some(key))
    }

    /// Players in a full match.
    pub fn seats(&self) -> usize {
        self.teams.iter().map(|team| team.size).sum()
    }

    /// Players in the smallest match that any wait allows.
    pub fn fewest_players(&self) -> usize {
        match (self.format.bots_after, self.format.smaller.last()) {
            (Some(_), _) => 1,
            (None, Some(step)) => step.scale.sizes(&self.teams).sum(),
            (None, None) => self.seats(),
        }
    }
}

impl PartyRating {
    pub fn of(&self, ratings: impl ExactSizeIterator<Item = f64>) -> f64 {
        let size = ratings.len() as f64;
        let (sum, strongest) =
            ratings.fold((0.0, f64::MIN), |(sum, top), rating| (sum + rating, top.max(rating)));
        let mean = sum / size;
        mean + self.strongest_weight * (strongest - mean) + self.bonus_per_member * (size - 1.0)
    }
}

impl Sites {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let site = (left != 0).then(|| left.trailing_zeros() as usize);
            left &= left.wrapping_sub(1);
            site
        })
    }
}

impl FromIterator<usize> for Sites {
    fn from_iter<I: IntoIterator<Item = usize>>(sites: I) -> Self {
        Self(sites.into_iter().fold(0, |set, site| set | 1 << site))
    }
}

impl std::ops::BitAnd for Sites {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
