//! An engine with something in it for an input to refer to.

use std::num::NonZeroU64;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use muster::client::solo;
use muster::config::Config;
use muster::engine::{Recovery, Rig};
use muster::model::{Caller, Role, Rules, SessionId, Time};
use muster::wire::{Command, TicketId};

/// Names are one letter, so that the fuzzer soon guesses them.
static RULES: LazyLock<Arc<Rules>> = LazyLock::new(|| {
    let rules = "server.rooms = 4
        region.e.datacenters = ['x']
        queue.q = { teams = 2, team_size = 1, max_wait = '5s', match_lease = '9s' }
        queue.r = { teams = 1, team_size = 3, max_wait = '5s', match_lease = '9s' }
        queue.s = { teams = 2, team_size = 1, max_wait = '5s', match_lease = '9s', ready_check = '3s' }";
    Config::parse(rules).unwrap().rules
});

pub fn recovery() -> Recovery {
    Recovery::simulated(Arc::clone(&RULES))
}

/// `a` and `b` are in match `m1`, `c` waits, `d` has cancelled, and `e` and `f` are being asked.
pub fn busy_rig() -> Rig {
    let (mut rig, backend) = (Rig::new(recovery(), Time(0)), Caller::new(Role::Backend, "").into());
    let joins = [("a", "q"), ("b", "q"), ("c", "r"), ("d", "r"), ("e", "s"), ("f", "s")];
    let joins = joins.map(|(name, queue)| {
        Command::Join(muster::wire::Ticket { id: name.into(), ..solo(name, queue) })
    });
    for command in joins.into_iter().chain([Command::Cancel(TicketId { ticket: "d".into() })]) {
        rig.request(SessionId(NonZeroU64::MAX), 1, &backend, command);
    }
    run_for(&mut rig, 1);
    rig.responses.clear();
    rig
}

pub fn run_for(rig: &mut Rig, seconds: u64) {
    rig.advance(rig.now() + Duration::from_secs(seconds));
}
