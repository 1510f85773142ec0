//! What every door does before the engine: it checks tokens, limits each caller's rate, and answers
//! what needs no shard.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};

use super::strangers::Strangers;
use super::{Address, Auth};
use crate::config::RateLimit;
use crate::engine::Directory;
use crate::model::{Caller, Key, Role, ShardId};
use crate::runtime::{Hub, Stopped, cut_off};
use crate::store::Term;
use crate::wire::{
    Body, Catalog, Code, Command, DatacenterInfo, Problem, QueueInfo, ShardInfo, TeamInfo,
};

/// How long a caller who has gone quiet stays in the limiter's table.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

pub struct Reception {
    auth: Auth,
    pub catalog: ArcSwap<Catalog>,
    closed: AtomicBool,
    term: Option<Arc<Term>>,
    directory: Option<Arc<Directory>>,
    strangers: Strangers,
    /// By role.
    limiters: [DefaultKeyedRateLimiter<Key>; 4],
}

impl Reception {
    pub fn new(auth: Auth, limit: RateLimit, catalog: Catalog) -> Self {
        let rate = |role| if role == Role::Player as usize { limit.player } else { limit.service };
        let limiter = |rate: NonZeroU32| DefaultKeyedRateLimiter::keyed(Quota::per_second(rate));
        Self {
            auth,
            catalog: ArcSwap::from_pointee(catalog),
            closed: AtomicBool::new(false),
            term: None,
            directory: None,
            strangers: Strangers::new(limit.stranger),
            limiters: std::array::from_fn(|role| limiter(rate(role))),
        }
    }

    /// Has it turn new connections away whenever the node's lease has lapsed, and show pauses.
    pub fn under(self, hub: &Hub) -> Self {
        let term = hub.holder.as_ref().map(|holder| Arc::clone(&holder.term));
        Self { term, directory: Some(Arc::clone(&hub.directory)), ..self }
    }

    /// Who a new connection is from, if it may go on.
    pub fn greet(&self, token: &str, address: Option<Address>) -> Result<Caller, Problem> {
        match self.term.as_ref().and_then(|term| term.overdue()) {
            Some(_) => Err(cut_off()),
            None => self.identify(token, address),
        }
    }

    /// Lets no more commands through to the engine.
    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    /// Who a request is from. It waits a little if the token's key is being looked for.
    pub async fn identify_patiently(
        &self,
        token: &str,
        address: Option<Address>,
    ) -> Result<Caller, Problem> {
        match self.identify(token, address) {
            Err(problem)
                if problem.code() == Code::BadToken && problem.retry_after_ms.is_some() =>
            {
                self.auth.next_keys().await;
                self.identify(token, address)
            }
            verdict => verdict,
        }
    }

    /// From an address that is over its limit, only the node's own tokens are checked. That is
    /// cheap, and a noisy neighbour cannot lock out a backend or an operator.
    fn identify(&self, token: &str, address: Option<Address>) -> Result<Caller, Problem> {
        match address.and_then(|address| self.strangers.bar(address)) {
            Some(refusal) => self.auth.verify_own(token).map_err(|_| refusal),
            None => self.auth.verify(token).map_err(|problem| self.turn_away(address, problem)),
        }
    }

    /// Counts a request that has no good token. One from an unknown address is not limited.
    pub fn admit_stranger(&self, address: Option<Address>) -> Result<(), Problem> {
        address.map_or(Ok(()), |address| self.strangers.charge(address))
    }

    /// What to tell a caller who needed a good token, and has this problem.
    pub fn turn_away(&self, address: Option<Address>, problem: Problem) -> Problem {
        self.admit_stranger(address).err().unwrap_or(problem)
    }

    /// The answer to a command, unless it is for the engine.
    pub fn screen(&self, caller: &Caller, command: &Command) -> Option<Body> {
        let limiter = &self.limiters[caller.role as usize];
        if !always_passes(command)
            && let Err(refusal) = limiter.check_key(&caller.key)
        {
            let pause = refusal.wait_time_from(limiter.clock().now());
            let problem = Code::RateLimited.because("this caller is sending too many requests");
            return Some(Body::Problem(problem.retry_after(pause.max(Duration::from_millis(1)))));
        }
        match command {
            Command::Hello(_) => {
                Some(Body::Problem(Code::WrongState.because("the token has been given already")))
            }
            Command::Heartbeat(_) => Some(Body::DONE),
            Command::Catalog(_) => Some(Body::Catalog(self.catalog_with_pauses())),
            _ => self.is_closed().then(|| Body::Problem(Stopped.into())),
        }
    }

    fn catalog_with_pauses(&self) -> Catalog {
        let mut catalog = Catalog::clone(&self.catalog.load());
        for queue in &mut catalog.queues {
            queue.paused = self.directory.as_ref().is_some_and(|node| node.is_paused(&queue.name));
        }
        catalog
    }

    /// Follows the studio's keys and forgets quiet callers, for as long as it is polled.
    pub async fn keep_up(&self) {
        let sweep = async {
            loop {
                tokio::time::sleep(SWEEP_INTERVAL).await;
                self.limiters.iter().for_each(DefaultKeyedRateLimiter::retain_recent);
                self.strangers.forget_the_quiet();
            }
        };
        tokio::join!(self.auth.follow_keys(), sweep);
    }
}

/// Refusing one of these would hold a player or a room, or get somebody penalised.
fn always_passes(command: &Command) -> bool {
    matches!(
        command,
        Command::Heartbeat(_)
            | Command::Resume(_)
            | Command::Cancel(_)
            | Command::Accept(_)
            | Command::Decline(_)
            | Command::Leave(_)
            | Command::ReportResult(_)
            | Command::Poll(_)
            | Command::AnswerAllocation(_)
    )
}

/// What a node serves. `addresses` are those of the shards that it started with.
pub fn catalog(hub: &Hub, addresses: &[SocketAddr]) -> Catalog {
    let rules = hub.rules();
    // A shard that a reload added shares a port with the first of its worker's.
    let address =
        |shard: ShardId| addresses.get(shard.index()).unwrap_or(&addresses[hub.worker_of(shard)]);
    let shards =
        rules.shards().filter(|&shard| !rules.queue_of(shard).retired).map(|shard| ShardInfo {
            queue: rules.queue_of(shard).name.clone(),
            region: rules.region_of(shard).name.clone(),
            port: address(shard).port().into(),
        });
    let datacenters = rules.datacenters.iter().map(|datacenter| DatacenterInfo {
        name: datacenter.name.clone(),
        region: rules.regions[datacenter.region].name.clone(),
        beacon: datacenter.beacon.clone(),
    });
    let queues = rules.served().map(|queue| QueueInfo {
        name: queue.name.clone(),
        teams: (queue.teams.iter())
            .map(|team| TeamInfo { name: team.name.clone(), size: team.size as u32 })
            .collect(),
        max_party: queue.max_party as u32,
        max_wait_seconds: queue.max_wait.as_secs_f64(),
        ready_check_seconds: queue.ready_check.map(|window| window.as_secs_f64()),
        paused: false,
    });
    Catalog {
        shards: shards.collect(),
        datacenters: datacenters.collect(),
        queues: queues.collect(),
        join_key: hub.directory.join_key(),
    }
}
