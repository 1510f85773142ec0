//! The node as one of a cluster. The lease's `Chain` and `Watch`, the `Shadow` and the appender are
//! the real ones. Valkey and its script are a model, and so is the other group.
//!
//! The world has one active node. One that a standby replaces while it is cut off is set aside with
//! its journal, and tries to commit when it comes back.

mod disk;
mod holder;
mod link;
mod model;
mod rival;
mod standby;

use std::sync::Arc;
use std::time::Duration;

use muster::model::{Key, Time};
use muster::store::{Ended, Folder};
use parking_lot::{Mutex, MutexGuard};
use rand::RngExt;

use crate::audit::Promise;
use crate::faults::Fault;
use crate::journal::Journal;
use crate::node::recovery;
use crate::plan::Dice;
use crate::world::World;
use disk::ModelDisk;
pub use holder::Holder;
use link::{Link, Tenure};
use model::{Change, Side};
use rival::Rival;
use standby::Standby;

const LEASE: Duration = Duration::from_secs(1);
/// For this long after the storm, the node renews its lease and the others take their turns. After
/// that the standby looks only while no node is up, which spares a run thousands of idle steps.
const AFTERMATH: Duration = Duration::from_secs(15);

pub struct Cluster {
    link: Link,
    rival: Rival,
    standby: Option<Standby>,
    /// Steps that are left before the process dies, if it is to.
    fuse: Option<u32>,
    /// Whether the standby's next look is on the agenda.
    looking: bool,
    /// Of the last node to take over.
    tenure: Option<Arc<Mutex<Tenure>>>,
}

impl Cluster {
    pub fn new(dice: Dice) -> Self {
        let (link, rival) = (Link::new(Arc::default(), dice), Rival::default());
        Self { link, rival, standby: None, fuse: None, looking: false, tenure: None }
    }

    pub fn set_time(&mut self, now: Duration, mishap: f64) {
        (self.link.now, self.link.mishap) = (now, mishap);
    }

    pub fn set_fuse(&mut self, steps: Option<u32>) {
        self.fuse = steps;
    }

    /// What others do just before the holder sends a step that takes the `wanted` player.
    fn meanwhile(&mut self, wanted: Option<Key>, odds: f64) {
        if self.link.strikes(odds) {
            self.look();
        }
        if self.link.strikes(odds) {
            self.link.deliver_late();
        }
        let rewound = self.link.strikes(odds / 3.0);
        if rewound {
            self.link.rewind();
        } else if self.link.strikes(odds) {
            self.link.feed_replica();
        }
        if self.link.strikes(if rewound { 10.0 } else { odds }) {
            self.rival.act(&mut self.link, true, wanted);
        }
    }

    /// Returns whether the standby may take over.
    fn look(&mut self) -> bool {
        let (store, now) = (Arc::clone(&self.link.store), self.link.now);
        let head = store.lock().own.head;
        self.standby.as_mut().is_some_and(|standby| {
            standby.look(head, Time::default() + now, |plan| {
                let disk = ModelDisk { store, holder: None };
                (Folder::on(disk, plan.segment_bytes), recovery(plan, now))
            })
        })
    }
}

impl World {
    pub fn start_cluster(&mut self) {
        self.start_standby();
        self.move_rival();
    }

    /// Has the standby look, unless it is doing so.
    pub fn alert_standby(&mut self) {
        if !std::mem::replace(&mut self.cluster().looking, true) {
            self.stand_by();
        }
    }

    pub fn keep_renewing(&mut self, holder: Holder) {
        let time = self.now + self.span(100..300);
        self.in_node(time, move |world| {
            let cut_off = world.is_cut_off();
            if !cut_off && holder.step(Change::default(), |_| ()).is_err() {
                world.crash(false);
            } else if world.is_unsettled() {
                world.keep_renewing(holder);
            }
        });
    }

    pub fn harm_the_cluster(&mut self, span: Duration) {
        let holder = self.node.as_ref().and_then(|node| node.journal.holder.clone());
        match (self.dice.random_range(0..8), holder) {
            (0, _) => {
                self.suffer(Fault::RivalSilent);
                self.cluster().rival.silent_until = self.now + span;
            }
            (1 | 2, _) if self.cluster().standby.take().is_some() => {
                self.suffer(Fault::StandbyKilled);
                self.at(self.now + span, Self::start_standby);
                self.cut_off(span);
            }
            (3, Some(holder)) if !self.is_cut_off() => {
                self.suffer(Fault::HandedOver);
                holder.step(Change::default(), |head| head.lease_ms = 0).ok();
                holder.tenure.lock().term = self.now;
                self.crash(false);
            }
            _ => self.cut_off(span),
        }
    }

    /// The store must have exactly the players of the live tickets, and know of any that the rival
    /// has too.
    pub fn check_holds(&self) {
        let Some(cluster) = self.cluster.as_ref().map(|cluster| cluster.lock()) else { return };
        let rival_is_stored = cluster.rival.is_stored(&cluster.link);
        let (live, store) = (self.audit.holds(), cluster.link.store.lock());
        let stored = &store.own.holds | &store.own.lost;
        Promise::Holds.demand(live == stored, || {
            format!(
                "of {} players, {} are held or live but not both",
                live.len(),
                (&live ^ &stored).len()
            )
        });
        Promise::Exclusivity.demand(store.own.lost == self.audit.lost(), || {
            "the node commits, unaware that it has lost a player".into()
        });
        for player in cluster.rival.held.intersection(&live).filter(|_| rival_is_stored) {
            let known = store.own.lost.contains(player) || store.rival.lost.contains(player);
            Promise::Exclusivity.demand(known, || {
                format!("{player:?} is in both groups, and neither is to let go")
            });
        }
    }

    pub fn assert_nothing_held(&mut self) {
        let Some(mut cluster) = self.cluster.as_ref().map(|cluster| cluster.lock()) else { return };
        self.tally.merge(&std::mem::take(&mut cluster.link.tally));
        let store = cluster.link.store.lock();
        for group in [&store.own, &store.rival] {
            Promise::Holds.demand(group.holds.is_empty() && group.lost.is_empty(), || {
                format!("{:?} stay held, and {:?} lost", group.holds, group.lost)
            });
            Promise::Emptiness.demand(group.contents.len() <= group.files.len(), || {
                "a file that has no name stays in the store".into()
            });
        }
    }

    /// The last name that has this ending.
    pub fn newest_file(&self, ending: &str) -> Option<String> {
        let Some(cluster) = &self.cluster else { return self.storage.disk.newest(ending) };
        let store = Arc::clone(&cluster.lock().link.store);
        store.lock().own.files.keys().rfind(|name| name.ends_with(ending)).cloned()
    }

    fn cluster(&self) -> MutexGuard<'_, Cluster> {
        self.cluster.as_ref().expect("the plan has a cluster").lock()
    }

    fn is_cut_off(&self) -> bool {
        self.node.as_ref().is_some_and(|node| self.now < node.journal.cut_until)
    }

    fn is_unsettled(&self) -> bool {
        self.now < self.plan.storm + AFTERMATH
    }

    fn start_standby(&mut self) {
        let plan = self.next_rules();
        self.cluster().standby = Some(Standby::new(plan));
        self.alert_standby();
    }

    fn move_rival(&mut self) {
        let recruits = self.is_stormy();
        let mut guard = self.cluster();
        let Cluster { rival, link, .. } = &mut *guard;
        rival.act(link, recruits, None);
        drop(guard);
        if self.is_unsettled() {
            self.after(100..600, Self::move_rival);
        }
    }

    fn stand_by(&mut self) {
        if self.node.is_some() && !self.is_unsettled() {
            self.cluster().looking = false;
            return;
        }
        self.after(40..400, Self::stand_by);
        if self.chance(30) {
            self.cluster().link.deliver_late();
        }
        let may_take_over = self.cluster().look();
        if may_take_over {
            self.take_over();
        }
    }

    /// The node's steps go nowhere. Its shards serve on until its term is over.
    fn cut_off(&mut self, span: Duration) {
        let Some(holder) = self.node.as_ref().and_then(|node| node.journal.holder.clone()) else {
            return;
        };
        self.suffer(Fault::CutOffFromValkey);
        let (until, term) = (self.now + span, holder.tenure.lock().term);
        self.up().journal.cut_until = until;
        if term < until {
            self.in_node(term, move |world| world.pause_node(until.saturating_sub(world.now)));
        }
    }

    fn take_over(&mut self) -> Option<()> {
        let mut cluster = self.cluster();
        let head = cluster.link.store.lock().own.head;
        // A step may have landed since it looked.
        if cluster.link.dice.random() {
            cluster.link.deliver_late();
        }
        let tenure = Arc::new(Mutex::new(cluster.link.take_over(Side::Own, head)?));
        let term = cluster.tenure.replace(Arc::clone(&tenure)).map(|last| last.lock().term);
        Promise::Fence.demand(term <= Some(self.now), || {
            format!("a standby takes over from a node that may act until {term:?}")
        });
        let (Standby { plan, shadow, .. }, store) =
            (cluster.standby.take()?, Arc::clone(&cluster.link.store));
        drop(cluster);
        self.tally.saw("takeover");
        self.after(10..2500, Self::start_standby);
        if let Some(node) = self.node.take() {
            self.network.forget_sessions();
            self.at(node.journal.cut_until, |world| world.come_back(node.journal));
        }

        let holder = Holder { cluster: Arc::clone(self.cluster.as_ref()?), tenure };
        let disk = ModelDisk { store: Arc::clone(&store), holder: Some(holder.clone()) };
        let taken = shadow?.0.take_over(Folder::on(disk, plan.segment_bytes));
        let (opened, mut recovery) = self.survive(taken)?;
        let journal = self.resume_journal(opened, Some(holder.clone()));
        let lost = store.lock().own.lost.clone();
        recovery.join_cluster(&lost);
        self.audit.lose(&lost);
        self.check_holds();
        self.run_node(plan, journal, recovery);
        self.keep_renewing(holder);
        Some(())
    }

    /// A node that has been replaced goes on with the batch that it had in hand.
    fn come_back(&mut self, mut journal: Journal) {
        let fuse = self.cluster().fuse.take();
        let before = self.cluster().link.store.lock().own.head;
        let committed = journal.commit_pending();
        let ended = journal.holder.and_then(|holder| holder.tenure.lock().ended);
        let after = self.cluster().link.store.lock().own.head;
        Promise::Fence.demand(!committed && after == before, || "a deposed node commits".into());
        Promise::Fence.demand(ended == Some(Ended::Deposed), || {
            format!("a deposed node takes its end for {ended:?}")
        });
        self.cluster().fuse = fuse;
        self.tally.saw("deposed node fenced");
    }
}
