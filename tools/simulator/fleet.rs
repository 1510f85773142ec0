//! Game servers, both registered ones and those behind an outside provisioner, and the truth about
//! what runs on them.
//!
//! An attempt runs until its match is played out, its server dies or the node revokes it. So one
//! that the node has lost track of runs for ever, and is found at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use muster::engine::{Input, Order, Reply};
use muster::model::{Caller, Role, ShardId};
use muster::wire::{self, Body, Code, Command, GameServer};
use rand::RngExt;

use crate::audit::Promise;
use crate::faults::Fault;
use crate::network::{Call, Client};
use crate::plan::{Dice, Plan, Provisioner};
use crate::world::World;

/// A match's id, and the number of the attempt.
type Attempt = (String, u32);

pub struct Fleet {
    servers: Vec<Server>,
    running: BTreeMap<Attempt, Run>,
    /// Attempts that have run or been revoked, and must not start again.
    fenced: BTreeSet<Attempt>,
    /// Matches whose players have turned up.
    attended: BTreeSet<String>,
    stopped: bool,
}

struct Run {
    /// A registered server, or none for the outside provisioner.
    server: Option<usize>,
    room: u32,
}

struct Server {
    registration: wire::Registration,
    registered: bool,
    draining: bool,
    /// It is dead or cut off until then.
    silent_until: Duration,
}

impl Fleet {
    pub fn new(plan: &Plan, dice: &mut Dice) -> Self {
        let count = if plan.provisioner == Provisioner::Servers { plan.sites.len() + 1 } else { 0 };
        let server = |&(site, _): &(&str, _)| Server {
            registration: wire::Registration {
                instance: 1,
                datacenter: Some(site.into()),
                address: "game.invalid:7777".into(),
                slots: dice.random_range(1..=2),
            },
            registered: false,
            draining: false,
            silent_until: Duration::ZERO,
        };
        let servers = plan.sites.iter().cycle().take(count).map(server).collect();
        let (running, fenced, attended) = Default::default();
        Self { servers, running, fenced, attended, stopped: false }
    }

    /// The data centre of each match that there is room for.
    pub fn capacity(&self, plan: &Plan) -> Vec<String> {
        if self.servers.is_empty() {
            return vec![plan.sites[0].0.to_owned(); plan.rooms as usize];
        }
        let slots = |server: &Server| {
            vec![server.registration.datacenter().to_owned(); server.registration.slots as usize]
        };
        self.servers.iter().flat_map(slots).collect()
    }

    pub fn assert_idle(&self) {
        Promise::Rooms.demand(self.running.is_empty(), || {
            format!("nobody will ever stop {:?}", self.running.keys())
        });
    }

    /// Says whether the attempt runs.
    fn start(&mut self, attempt: Attempt, run: Run) -> bool {
        if self.fenced.insert(attempt.clone()) {
            let clash = self
                .running
                .iter()
                .find(|(_, other)| (other.server, other.room) == (run.server, run.room));
            Promise::Rooms.demand(clash.is_none(), || {
                format!("{attempt:?} is sent to a room in which {:?} runs", clash.unwrap().0)
            });
            self.running.insert(attempt.clone(), run);
        }
        self.running.contains_key(&attempt)
    }

    fn stop(&mut self, attempt: Attempt) {
        self.running.remove(&attempt);
        self.fenced.insert(attempt);
    }

    /// Ends all that a server runs, and makes it a new instance.
    fn reboot(&mut self, index: usize) {
        self.running.retain(|_, run| run.server != Some(index));
        let server = &mut self.servers[index];
        server.registration.instance += 1;
        (server.registered, server.draining) = (false, false);
    }
}

impl World {
    pub fn start_servers(&mut self) {
        (0..self.fleet.servers.len()).for_each(|server| self.beat(server));
    }

    pub fn stop_servers(&mut self) {
        self.fleet.stopped = true;
    }

    pub fn harm_a_server(&mut self, span: Duration) {
        if self.fleet.servers.is_empty() {
            return;
        }
        let index = self.dice.random_range(0..self.fleet.servers.len());
        match self.dice.random_range(0..5) {
            0 => return self.fleet.servers[index].draining = true,
            1 | 2 => self.suffer(Fault::ServerCutOff),
            _ => {
                self.suffer(Fault::ServerDied);
                self.fleet.reboot(index);
            }
        }
        self.fleet.servers[index].silent_until = self.now + span * 2;
    }

    pub fn server_hears(&mut self, index: usize, command: &Command, body: Body) {
        let server = &mut self.fleet.servers[index];
        let (Command::Register(wire::Registration { instance, .. })
        | Command::Poll(wire::ServerPoll { instance, .. })) = command
        else {
            return;
        };
        if *instance != server.registration.instance || self.now < server.silent_until {
            return;
        }
        match body {
            Body::Registered(_) => server.registered = true,
            Body::Problem(problem)
                if matches!(problem.code(), Code::UnknownServer | Code::Stale) =>
            {
                self.fleet.reboot(index);
            }
            Body::Orders(orders) => self.obey(index, orders),
            _ => {}
        }
    }

    /// Stands in for a webhook.
    pub fn provision(&mut self, shard: ShardId, order: Order) {
        let id = order.attempt();
        let attempt = (id.id.to_string(), id.number);
        self.audit.ordered(&attempt.0, attempt.1, matches!(order, Order::Revoke { .. }));
        let run = self.run_number();
        self.carry(move |world| {
            let mut reply = Reply::Revoked;
            match order {
                Order::Revoke { .. } => world.fleet.stop(attempt),
                Order::Allocate { .. } if world.mishap(Fault::AllocationRefused) => {
                    reply = Reply::Failed
                }
                Order::Allocate { game, .. } => {
                    let server = GameServer {
                        id: format!("{attempt:?}"),
                        address: "game.invalid:7777".into(),
                    };
                    if world.fleet.start(attempt, Run { server: None, room: game.view().room }) {
                        reply = Reply::Ready(server.into());
                    }
                    // To the node, a reply that times out is a failure.
                    if world.mishap(Fault::AllocationReplyLost) {
                        reply = Reply::Failed;
                    }
                }
            }
            // A reply goes to the process that asked.
            world.carry(move |world| {
                if world.is_running(run) {
                    world.give(shard, Input::Reply(id, reply));
                }
            });
        });
    }

    /// A player has been told of a match. It is played, unless its server hangs.
    pub fn players_arrive(&mut self, game: wire::Match) {
        if !self.fleet.attended.insert(game.id.clone()) || !self.is_stormy() || self.chance(8) {
            return;
        }
        let host = game.server.as_ref().map_or(&game.id, |server| &server.id).clone();
        let server = (0..self.fleet.servers.len()).find(|&index| name(index) == host);
        let (client, caller) =
            (server.map_or(Client::Http, Client::Server), Caller::new(Role::Server, host));
        let (match_id, mut players): (_, Vec<_>) =
            (game.id.clone(), game.seats().map(|seat| seat.id.clone()).collect());
        if self.chance(30) {
            let measure = |id: &String| {
                Some((id.clone(), *self.crowd.player(id)?.latency.get(game.datacenter())?))
            };
            let latency = players.iter().filter_map(measure).collect();
            let report = wire::MeasuredLatency { match_id: match_id.clone(), latency };
            self.send(Call::new(client, caller.clone(), Command::ReportMeasured(report)));
        }
        if self.chance(50) {
            players.retain(|_| self.dice.random_ratio(4, 5));
            let arrivals = wire::Arrivals { match_id: match_id.clone(), players };
            self.send(Call::new(client, caller.clone(), Command::ConfirmArrivals(arrivals)));
        }
        let backfills = self.chance(40);
        for wanted in [true, false].into_iter().filter(|_| backfills) {
            let request = wire::Backfill { match_id: match_id.clone(), wanted };
            let call = Call::new(client, caller.clone(), Command::Backfill(request));
            self.after(if wanted { 0..500 } else { 500..9000 }, |world| world.send(call));
        }
        if self.chance(20) {
            let forged = wire::MatchResult { match_id, ranks: vec![9, 9], leavers: Vec::new() };
            self.send_as_outsider(Command::ReportResult(forged));
        }
        let length = if backfills { 1000..6000 } else { 100..2500 };
        self.after(length, move |world| world.play_out(&game, client, caller));
    }

    fn play_out(&mut self, game: &wire::Match, client: Client, caller: Caller) {
        let before = self.fleet.running.len();
        self.fleet.running.retain(|attempt, run| {
            attempt.0 != game.id
                || run.server.map_or_else(|| format!("{attempt:?}"), name) != caller.subject
        });
        if game.server.is_some() && self.fleet.running.len() == before {
            return;
        }
        let leavers: Vec<_> = game
            .seats()
            .filter(|_| self.dice.random_ratio(1, 10))
            .map(|seat| seat.id.clone())
            .collect();
        let result = |ranks| {
            Command::ReportResult(wire::MatchResult {
                match_id: game.id.clone(),
                ranks,
                leavers: leavers.clone(),
            })
        };
        self.send(Call::new(client, caller, result(vec![1, 2])));
        if self.chance(50) {
            let second = if self.chance(70) { vec![1, 2] } else { vec![2, 1] };
            let call = Call::backend(Client::Http, result(second));
            self.after(0..1500, |world| world.send(call));
        }
    }

    fn beat(&mut self, index: usize) {
        if self.fleet.stopped {
            return;
        }
        self.after(700..1300, move |world| world.beat(index));
        let server = &self.fleet.servers[index];
        let (instance, drain) = (server.registration.instance, server.draining);
        if self.now < server.silent_until {
            return;
        }
        let command = if !server.registered {
            Command::Register(server.registration.clone())
        } else if drain && self.fleet.running.values().all(|run| run.server != Some(index)) {
            self.fleet.reboot(index);
            Command::Unregister(wire::ServerInstance { instance })
        } else {
            Command::Poll(wire::ServerPoll { instance, wait: true, drain })
        };
        self.send_as_server(index, command);
    }

    fn obey(&mut self, index: usize, orders: wire::Orders) {
        for wire::Attempt { match_id, attempt } in orders.revoke {
            self.fleet.stop((match_id.clone(), attempt));
            let answer = wire::AllocationAnswer { match_id, attempt, ready: false };
            self.send_as_server(index, Command::AnswerAllocation(answer));
        }
        for wire::Allocation { attempt, r#match: game } in orders.allocate {
            let wire::Match { id: match_id, room, .. } = game.expect("an allocation has a match");
            let key = (match_id.clone(), attempt);
            if !self.fleet.fenced.contains(&key) && self.mishap(Fault::AllocationRefused) {
                self.fleet.stop(key.clone());
            }
            let ready = self.fleet.start(key, Run { server: Some(index), room });
            if !self.mishap(Fault::AllocationReplyLost) {
                let answer = wire::AllocationAnswer { match_id, attempt, ready };
                self.send_as_server(index, Command::AnswerAllocation(answer));
            }
        }
    }

    fn send_as_server(&mut self, index: usize, command: Command) {
        self.send(Call::new(
            Client::Server(index),
            Caller::new(Role::Server, name(index)),
            command,
        ));
    }
}

fn name(server: usize) -> String {
    format!("s{server}")
}
