//! Each of `muster load`'s doors, under each kind of traffic.

use crate::Case;
use crate::site::{DUEL, FIVES, Site, folder, queues};
use crate::table::{Measured, Table};

pub const ROLES: &str = "teams = 2\nteam_size = 5\nroles = { tank = 1, damage = 2, support = 2 }\n";
pub const READY_CHECK: &str = "ready_check = '20s'\n";
/// For a queue with ready checks.
pub const FICKLE: &str = "--cancel 0.05 --decline 0.01";
const SHARDS: usize = 50;
/// How long a case runs, unless it is a door's first.
const BRIEF: f64 = 10.0;

/// A door's usual load.
#[derive(Clone, Copy)]
pub struct Door {
    name: &'static str,
    via: &'static str,
    queue: &'static str,
    rate: u32,
    /// Those with connections of their own.
    players: u32,
    waiting: u32,
    seconds: f64,
}

const GATEWAY: Door = Door {
    name: "gateway",
    via: "gateway",
    queue: FIVES,
    rate: 20_000,
    players: 0,
    waiting: 200_000,
    seconds: 60.0,
};
pub const DIRECT: Door = Door {
    name: "direct",
    via: "quic",
    queue: DUEL,
    rate: 7000,
    players: 10_000,
    waiting: 0,
    seconds: 20.0,
};
const WEBSOCKET: Door = Door { name: "websocket", via: "websocket", ..DIRECT };
const HTTP: Door = Door { name: "http", via: "http", waiting: 0, seconds: 20.0, ..GATEWAY };
const HTTP_SINGLE: Door = Door { name: "http-single", via: "http-single", rate: 5000, ..HTTP };

/// What follows a door's name, and how that case runs.
type Traffic = (&'static str, fn(Door) -> Measured);

const TRAFFIC: [Traffic; 6] = [
    ("", |door| door.measure(Site::new, 1, "")),
    ("-small", |door| {
        let (rate, players) = (door.rate / 100, door.players / 10);
        Door { rate, players, ..door.brief() }.measure(Site::new, 1, "")
    }),
    ("-large", |door| {
        Door { waiting: 10 * GATEWAY.waiting, ..door.brief() }.measure(Site::new, 1, "")
    }),
    ("-mixed", mixed),
    ("-valkey", |door| door.brief().measure(Site::on_valkey, 1, "")),
    ("-shards", shards),
];

pub fn cases() -> impl Iterator<Item = Case> {
    [GATEWAY, DIRECT, WEBSOCKET, HTTP, HTTP_SINGLE].into_iter().flat_map(|door| {
        TRAFFIC.map(|(suffix, measure)| -> Case {
            ([door.name, suffix].concat(), Box::new(move |table| table.row(measure(door))))
        })
    })
}

impl Door {
    pub fn flags(self) -> String {
        let Self { via, rate, players, waiting, .. } = self;
        let connections =
            if players > 0 { format!("--connections {players}") } else { String::new() };
        format!("--via {via} --rate {rate} --waiting {waiting} {connections}")
    }

    fn brief(self) -> Self {
        Self { waiting: 0, seconds: BRIEF, ..self }
    }

    fn measure(self, site: fn(&str) -> Site, shards: usize, flags: &str) -> Measured {
        self.measure_rules(site, &queues(shards, self.queue), flags)
    }

    fn measure_rules(self, site: fn(&str) -> Site, rules: &str, flags: &str) -> Measured {
        let (folder, mut server) = (folder(), "max_waiting = 3_000_000\n".to_owned());
        if self.via == WEBSOCKET.via {
            let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
            let pem = folder.path().join("tls.pem");
            std::fs::write(&pem, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
            server += &format!("tls = {{ certificate = {pem:?}, key = {pem:?} }}\n");
        }
        site(&(server + rules)).measure(&format!("{} {flags}", self.flags()), self.seconds)
    }
}

/// Roles, ready checks, cancels and declines. A ticket then takes several times the requests.
fn mixed(door: Door) -> Measured {
    let rules = queues(1, &[ROLES, READY_CHECK].concat());
    Door { rate: door.rate / 4, ..door.brief() }.measure_rules(Site::new, &rules, FICKLE)
}

/// The same total rate in one shard, and then spread over many.
fn shards(door: Door) -> Measured {
    // A player waits longer in a thinner queue, and must still be back in time to join again.
    let rate = if door.players > 0 { door.rate / 2 } else { door.rate };
    let door = Door { rate, seconds: 2.0 * BRIEF, ..door.brief() };
    let [one, many] = [1, SHARDS].map(|shards| door.measure(Site::new, shards, ""));
    let ratio = many.settled_cpu / one.settled_cpu;
    Measured { remarks: vec![format!("{ratio:.2} times the CPU of one shard")], ..many }
}

pub fn flood(table: &mut Table) {
    table.row(Door { rate: 100_000, ..GATEWAY.brief() }.measure(Site::new, 1, ""));
}

pub fn direct_flood(table: &mut Table) {
    table.row(Door { rate: 20_000, players: 20_000, seconds: 60.0, ..DIRECT }.measure(
        Site::new,
        1,
        "",
    ));
}

pub fn whole_life(table: &mut Table) {
    let rules = queues(1, &[FIVES, READY_CHECK].concat()) + "[fleet]\nprovisioner = 'servers'\n";
    let door = Door { seconds: 30.0, ..GATEWAY.brief() };
    table.row(door.measure_rules(Site::new, &rules, "--returning 1000000"));
}
