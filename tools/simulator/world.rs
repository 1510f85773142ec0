//! The clock, the agenda, and the course of a run.
//!
//! 1. In the **storm**, players come and go and faults strike.
//! 2. In the **calm**, nothing new starts, and all that was open must end by itself.
//! 3. A **wave** of new players must then fill every room or slot at once.
//! 4. After **retention**, the node must hold nothing, before a restart and after it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use muster::model::limits;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};

use crate::audit::{Audit, Promise};
use crate::cluster::Cluster;
use crate::crowd::Crowd;
use crate::faults::Tally;
use crate::fleet::Fleet;
use crate::journal::Storage;
use crate::network::Network;
use crate::node::Node;
use crate::plan::{Dice, MATCH_LEASE, Plan};

/// Enough for the last fault to pass, a last ticket to match at its deadline, and that match to
/// use up its ready check, its attempts and its lease.
const CALM: Duration = Duration::from_secs(50);

type Step = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub plan: Plan,
    pub dice: Dice,
    /// It runs on while the node is down.
    pub now: Duration,
    pub storage: Storage,
    /// With one, the storage's disk is not used.
    pub cluster: Option<Arc<Mutex<Cluster>>>,
    pub node: Option<Node>,
    pub network: Network,
    pub crowd: Crowd,
    pub fleet: Fleet,
    pub audit: Audit,
    pub tally: Tally,
    agenda: BTreeMap<(Duration, u64), Step>,
    scheduled: u64,
    tracing: bool,
}

pub struct Outcome {
    pub tally: Tally,
    /// The length of the log when the storm ended.
    pub storm_records: u64,
    pub log_digest: blake3::Hash,
}

impl World {
    pub fn new(plan: Plan) -> Self {
        let mut dice = Dice::seed_from_u64(plan.seed);
        Self {
            now: Duration::ZERO,
            storage: Storage::default(),
            cluster: plan
                .clustered
                .then(|| Arc::new(Cluster::new(Dice::from_rng(&mut dice)).into())),
            node: None,
            network: Network::default(),
            crowd: Crowd::new(&plan, &mut dice),
            fleet: Fleet::new(&plan, &mut dice),
            audit: Audit::new(plan.clone()),
            tally: Tally::default(),
            agenda: BTreeMap::new(),
            scheduled: 0,
            tracing: std::env::var_os("TRACE").is_some(),
            plan,
            dice,
        }
    }

    pub fn run(mut self) -> Outcome {
        if self.plan.clustered {
            self.start_cluster();
        } else {
            self.start_node();
        }
        self.start_servers();
        self.act();
        self.strike();
        self.run_for(self.plan.storm);
        let storm_records = self.audit.position();

        self.put_out_fuse();
        self.run_for(CALM);
        self.assert_at_rest();

        let capacity = self.send_wave();
        self.run_for(MATCH_LEASE / 2);
        let running = self.audit.running_matches();
        Promise::Progress.demand(running == capacity, || {
            format!("{running} matches run after the calm, where there is room for {capacity}")
        });
        self.run_for(MATCH_LEASE);
        self.assert_at_rest();
        self.read_all_players();
        self.run_for(Duration::from_secs(1));
        self.audit.assert_all_answered();

        self.stop_servers();
        self.run_for(limits::PARTY_IDLE + limits::RETENTION);
        self.assert_node_is_empty();
        self.stamp_clock();
        self.run_for(Duration::from_secs(1));
        self.crash(true);
        self.run_for(Duration::from_secs(10));
        self.assert_node_is_empty();

        self.assert_nothing_held();
        self.tally.merge(&self.audit.tally);
        Outcome { tally: self.tally, storm_records, log_digest: self.storage.digest.finalize() }
    }

    pub fn is_stormy(&self) -> bool {
        self.now < self.plan.storm
    }

    pub fn at(&mut self, time: Duration, step: impl FnOnce(&mut Self) + 'static) {
        self.scheduled += 1;
        self.agenda.insert((time.max(self.now), self.scheduled), Box::new(step));
    }

    pub fn after(&mut self, millis: Range<u64>, step: impl FnOnce(&mut Self) + 'static) {
        let time = self.now + self.span(millis);
        self.at(time, step);
    }

    pub fn span(&mut self, millis: Range<u64>) -> Duration {
        Duration::from_micros(self.dice.random_range(millis.start * 1000..millis.end * 1000))
    }

    /// True this many times in a hundred.
    pub fn chance(&mut self, percent: u32) -> bool {
        self.dice.random_ratio(percent, 100)
    }

    pub fn trace(&self, what: std::fmt::Arguments<'_>) {
        if self.tracing {
            println!("{:10.6} {what}", self.now.as_secs_f64());
        }
    }

    fn run_for(&mut self, span: Duration) {
        let end = self.now + span;
        let mut steps = 0;
        while let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= end) {
            let ((time, _), step) = next.remove_entry();
            self.set_time(time);
            step(self);
            steps += 1;
            Promise::Progress.demand(steps < 200_000, || "the node never comes to rest".into());
        }
        self.set_time(end);
    }

    fn set_time(&mut self, now: Duration) {
        self.now = now;
        if let Some(cluster) = &self.cluster {
            cluster.lock().set_time(now, if self.is_stormy() { self.plan.mishap } else { 0.0 });
        }
    }

    fn assert_at_rest(&self) {
        self.audit.assert_all_ended();
        self.fleet.assert_idle();
    }
}
