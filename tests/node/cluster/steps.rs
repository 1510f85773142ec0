//! The holder and its script, one step at a time. A frame here is any bytes.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use muster::config::Config;
use muster::engine::{Hold, Holds};
use muster::model::{Key, ShardId};
use muster::store::valkey::{Group, Holder, ValkeyDisk};
use muster::store::{Disk, Ended, Pen};

use super::forgetful;
use super::relay::Relay;
use crate::valkey::Valkey;

const FOR_EVER: Duration = Duration::from_hours(2);

/// A holder that takes no step unasked.
struct Writer {
    holder: Arc<Holder>,
    pen: Box<dyn Pen>,
}

impl Writer {
    /// Other groups may take its players once it has been silent for `release_after`.
    fn take_over(cluster: &str, release_after: Duration) -> Self {
        let mut settings = Config::parse(cluster).unwrap().cluster.unwrap();
        (settings.lease, settings.release_after) = (Duration::from_hours(1), release_after);
        let group = Arc::new(Group::connect(&settings).unwrap());
        let holder = Holder::take_over(&group, group.head().unwrap()).unwrap().unwrap();
        Self { pen: ValkeyDisk::writing(&holder).create("log").unwrap(), holder }
    }

    /// Returns whether the step was applied.
    fn commit(&mut self, taken: &[&str]) -> bool {
        let hold = |player| Hold { player, ticket: player, home: ShardId(0) };
        let holds =
            Holds { taken: taken.iter().map(Key::of).map(hold).collect(), freed: Vec::new() };
        let end = self.holder.position() + 1;
        self.pen.commit(b"frame", end, &holds).is_ok_and(|busy| busy.is_empty())
    }
}

fn rewind(valkey: &mut Valkey) {
    valkey.kill();
    assert!(valkey.launch(&[]));
}

/// Has another group take a player whose group keeps them for no time.
fn raid(valkey: &Valkey, player: &str) {
    let mut east = Writer::take_over(&valkey.cluster("east"), FOR_EVER);
    while !east.commit(&[player]) {}
}

#[test]
fn a_repair_that_finds_a_player_elsewhere_ends_the_tenure_even_if_that_reply_is_lost() {
    let mut valkey = forgetful();
    let relay = Relay::to(valkey.port);
    let mut west = Writer::take_over(&relay.cluster(), FOR_EVER);
    valkey.ask::<()>(&["SAVE"]);
    assert!(west.commit(&["ada"]));
    rewind(&mut valkey);
    raid(&valkey, "ada");

    relay.faults.replies_to_lose.store(1, SeqCst);
    assert!(ValkeyDisk::writing(&west.holder).remove("other").is_err());
    assert_eq!(west.holder.ended(), Some(Ended::LostPlayers));
    let next = Writer::take_over(&valkey.cluster("west"), FOR_EVER);
    assert_eq!(next.holder.lost_players().unwrap(), [Key::of("ada")].into());
}

#[test]
fn a_raid_on_a_rewound_group_does_not_stop_its_repair() {
    let mut valkey = forgetful();
    let mut west = Writer::take_over(&valkey.cluster("west"), Duration::ZERO);
    assert!(west.commit(&["ada"]));
    valkey.ask::<()>(&["SAVE"]);
    assert!(west.commit(&["bob"]));
    rewind(&mut valkey);
    raid(&valkey, "ada");

    assert!(!west.commit(&[]));
    assert_eq!(west.holder.ended(), Some(Ended::LostPlayers));
    assert_eq!(Writer::take_over(&valkey.cluster("west"), FOR_EVER).holder.position(), 2);
}

#[test]
fn a_holder_whose_successor_took_over_a_rewound_log_reports_the_rewind() {
    for rewound in [false, true] {
        let mut valkey = forgetful();
        let mut first = Writer::take_over(&valkey.cluster("west"), FOR_EVER);
        assert!(first.commit(&[]));
        valkey.ask::<()>(&["SAVE"]);
        assert!(first.commit(&[]));
        if rewound {
            rewind(&mut valkey);
        }
        Writer::take_over(&valkey.cluster("west"), FOR_EVER);
        assert!(!first.commit(&[]));
        let why = if rewound { Ended::Rewound(1) } else { Ended::Deposed };
        assert_eq!(first.holder.ended(), Some(why));
    }
}
