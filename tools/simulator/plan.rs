//! What a seed decides before a run: the node's rules, and how bad the weather is.
//!
//! The audit reads the rules from here, and the node from the text that is made of them.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use muster::config::Config;
use muster::model::Rules;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub type Dice = Xoshiro256PlusPlus;

/// Data centres, with their regions. A plan has the first two or all three.
const SITES: [(&str, &str); 3] = [("paris", "eu"), ("oslo", "eu"), ("ohio", "us")];
pub const READY_CHECK: Duration = Duration::from_secs(4);
pub const MATCH_LEASE: Duration = Duration::from_secs(10);
pub const OTHER_REGIONS_AFTER: Duration = Duration::from_secs(2);
pub const RESCUE_AFTER: Duration = Duration::from_secs(5);
pub const BOTS_AFTER: Duration = Duration::from_secs(4);
/// A team with roles has one seat of the first, and the rest of the second.
pub const ROLES: [&str; 2] = ["tank", "damage"];
/// Seconds, for a first offence and for any later one.
pub const LOCKS: [u64; 2] = [2, 5];
pub const RATING_BAND: Ramp = Ramp { start: 100.0, per_second: 50.0, max: 400.0 };
pub const LATENCY_BAND: Ramp = Ramp { start: 50.0, per_second: 10.0, max: 100.0 };

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    pub provisioner: Provisioner,
    /// Whether the journal is in a model of Valkey, with a standby and another group.
    pub clustered: bool,
    pub rooms: u32,
    pub sites: &'static [(&'static str, &'static str)],
    /// The first is always a duel.
    pub queues: Vec<Queue>,
    pub segment_bytes: usize,
    /// How long players and faults keep coming.
    pub storm: Duration,
    /// The chance of each thing that can go wrong with a message.
    pub mishap: f64,
    /// The mean time between crashes, stalls and the like, if there are any.
    pub blows: Option<Duration>,
    /// A crash comes once exactly this many records are on disk.
    pub crash_at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provisioner {
    Rooms,
    Servers,
    Webhook,
}

/// It has two teams.
#[derive(Clone, Debug)]
pub struct Queue {
    pub name: &'static str,
    pub team_size: usize,
    pub max_wait: Duration,
    pub ready_check: bool,
    pub other_regions: bool,
    /// Whether its rating band is adaptive, with the ramp's maximum.
    pub adaptive: bool,
    pub roles: bool,
    pub bots: bool,
}

pub struct Ramp {
    start: f64,
    per_second: f64,
    pub max: f64,
}

impl Plan {
    pub fn stormy(seed: u64) -> Self {
        let mut dice = Dice::seed_from_u64(!seed);
        let provisioner = [Provisioner::Rooms, Provisioner::Servers, Provisioner::Webhook];
        let mut plan = Self {
            seed,
            provisioner: provisioner[(seed % 3) as usize],
            clustered: seed % 2 == 1,
            rooms: 0,
            sites: &SITES[..dice.random_range(2..=3)],
            queues: Vec::new(),
            segment_bytes: dice.random_range(256..4096),
            storm: Duration::from_secs(30),
            mishap: dice.random_range(0.005..0.08),
            blows: Some(Duration::from_millis(dice.random_range(1000..5000))),
            crash_at: None,
        };
        plan.revise(&mut dice);
        plan
    }

    /// A short run in which only messages go wrong.
    pub fn brief(seed: u64) -> Self {
        Self { storm: Duration::from_secs(8), blows: None, ..Self::stormy(seed) }
    }

    /// Draws the rules that an operator might change at a restart.
    pub fn revise(&mut self, dice: &mut Dice) {
        // With registered servers, this only caps their slots.
        let servers = self.provisioner == Provisioner::Servers;
        self.rooms = if servers { 64 } else { dice.random_range(1..=5) };
        let shapes = [("duel", 1, 8), ("squad", dice.random_range(2..=3), 12)];
        let count = if dice.random_ratio(1, 8) { 1 } else { 2 };
        let queue = |&(name, team_size, max_wait): &(_, _, u64)| Queue {
            name,
            team_size,
            max_wait: Duration::from_secs(max_wait),
            ready_check: dice.random_ratio(2, 3),
            other_regions: dice.random(),
            adaptive: dice.random_ratio(1, 3),
            roles: team_size > 1 && dice.random_ratio(1, 3),
            bots: team_size > 1 && dice.random_ratio(1, 3),
        };
        self.queues = shapes[..count].iter().map(queue).collect();
    }

    pub fn queue(&self, name: &str) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.name == name)
    }

    pub fn rules(&self) -> Arc<Rules> {
        Config::parse(&self.configuration()).unwrap().rules
    }

    fn configuration(&self) -> String {
        let mut text = format!(
            "server = {{ rooms = {}, reconnect_grace = '3s' }}
            players.penalties = {:?}
            [fleet]
            allocation_timeout = '2500ms'
            back_off = '1s'
            server_timeout = '4s'
            {}",
            self.rooms,
            LOCKS.map(|seconds| format!("{seconds}s")),
            match self.provisioner {
                Provisioner::Rooms => "",
                Provisioner::Servers => "provisioner = 'servers'",
                // Nothing calls this address: the simulator stands in for the provisioner.
                Provisioner::Webhook =>
                    "provisioner = 'webhook'\nurl = 'http://localhost'\nsecret_file = ''",
            }
        );
        let mut line = |line: String| write!(text, "\n{line}").unwrap();
        for region in self.sites.chunk_by(|a, b| a.1 == b.1) {
            let names: Vec<_> = region.iter().map(|site| site.0).collect();
            line(format!("[region.{}]\ndatacenters = {names:?}", region[0].1));
        }
        for queue @ Queue { name, team_size, max_wait, .. } in &self.queues {
            line(format!("[queue.{name}]\nteams = 2\nteam_size = {team_size}"));
            line(format!("max_wait = '{max_wait:?}'\nmatch_lease = '{MATCH_LEASE:?}'"));
            line(format!("rescue_after = '{RESCUE_AFTER:?}'\nlatency_band = {LATENCY_BAND}"));
            line(if queue.adaptive {
                format!("rating_band = {{ wait_price = 40, max = {} }}", RATING_BAND.max)
            } else {
                format!("rating_band = {RATING_BAND}")
            });
            if queue.roles {
                line(format!("roles = {{ {} = 1, {} = {} }}", ROLES[0], ROLES[1], team_size - 1));
            }
            if queue.bots {
                line(format!("bots_after = '{BOTS_AFTER:?}'"));
            }
            if queue.ready_check {
                line(format!("ready_check = '{READY_CHECK:?}'"));
            }
            if queue.other_regions {
                line(format!("other_regions_after = '{OTHER_REGIONS_AFTER:?}'"));
            }
        }
        text
    }
}

impl Ramp {
    pub fn after(&self, wait: Duration) -> f64 {
        self.max.min(self.start + self.per_second * wait.as_secs_f64())
    }
}

impl std::fmt::Display for Ramp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { start, per_second, max } = self;
        write!(formatter, "{{ start = {start}, per_second = {per_second}, max = {max} }}")
    }
}
