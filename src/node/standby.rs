//! A node of a cluster while it is not the active one: it follows its group's log, turns callers
//! away, and takes over when the lease runs out.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use super::Node;
use super::kit::{self, Kit};
use crate::config::{Cluster, Config};
use crate::door::http::StandbyDoor;
use crate::door::share_keys;
use crate::engine::Recovery;
use crate::model::Time;
use crate::runtime::Clock;
use crate::store::valkey::{Group, Holder, ValkeyDisk};
use crate::store::{Ended, Folder, Head, Opened, Shadow, StoreError, Watch};

/// How often it reads the head. A handover waits half of this on average.
const LOOK_INTERVAL: Duration = Duration::from_millis(40);
/// How long the active node has to find Valkey again after an outage, beyond its lease. It covers
/// a request that was sent to the old server, and has yet to time out.
const GRACE: Duration = Duration::from_secs(3);
/// Others may have read further in a rewound log than this node had. None was this far ahead.
const UNSEEN_POSITIONS: u64 = 1 << 24;

pub struct Standby {
    group: Arc<Group>,
    clock: Clock,
    watch: Watch,
    /// The log as far as it has been read, and the head that it was read under.
    shadow: Option<(Shadow, Head)>,
    /// The furthest that the log is known to have gone.
    reached: u64,
    /// Whether the last look failed.
    troubled: bool,
}

impl Standby {
    /// Checks the configuration and the stores, and takes on the cluster's secret and certificate.
    pub fn enter(config: &Config, cluster: &Cluster) -> anyhow::Result<Arc<Group>> {
        let group = Arc::new(Group::connect(cluster)?);
        share_keys(&config.server, &group)?;
        Kit::new(config, Some(&group))?.players.check(&Folder::of(ValkeyDisk::reading(&group)))?;
        Ok(group)
    }

    /// `reached` is where this node's own log ended, if it was the active one and that was rewound.
    pub fn new(group: Arc<Group>, reached: u64) -> Self {
        let (clock, watch) = (Clock::resume(Time::default(), None), Watch::default());
        Self { group, clock, watch, shadow: None, reached, troubled: false }
    }

    /// Returns once this node is the active one.
    pub fn wait(mut self, config: &Config) -> anyhow::Result<Node> {
        let mut config = config.clone();
        loop {
            let door = StandbyDoor::open(&config.server)?;
            let group = &self.group.settings.group;
            tracing::info!(group, http = %door.address(), "standing by");
            let holder = loop {
                // The log is read under the rules that the node will have.
                let before = std::mem::replace(&mut config.rules, config.source.rules());
                self.shadow.take_if(|_| !Arc::ptr_eq(&before, &config.rules));
                match self.try_turn(&config)? {
                    Some(holder) => break holder,
                    None => sleep(LOOK_INTERVAL),
                }
            };
            let (shadow, _) = self.shadow.take().expect("the log was followed to its end");
            let node = self.take_over(shadow, &holder).and_then(|journal| {
                drop(door);
                // Made afresh, since a certificate may have been renewed meanwhile.
                let kit = Kit::new(&config, Some(&self.group))?;
                Node::resume(config.clone(), kit, journal, Some(Arc::clone(&holder)))
            });
            match (node, holder.ended()) {
                (Err(error), Some(why)) if why != Ended::Stopping => {
                    tracing::warn!(%error, "lost the lease while taking over");
                }
                (node, _) => return node,
            }
        }
    }

    /// One look at the group. Only damage is an error: all else passes.
    fn try_turn(&mut self, config: &Config) -> anyhow::Result<Option<Arc<Holder>>> {
        let was_following = self.shadow.is_some();
        let error = match self.look(config) {
            Ok(holder) => {
                self.troubled = false;
                return Ok(holder);
            }
            Err(error) => error,
        };
        match error.downcast_ref() {
            None | Some(StoreError::Io { .. }) => {}
            Some(StoreError::Trimmed) => self.shadow = None,
            // The log may have been rewound and rewritten under the reader.
            Some(_) if was_following => self.shadow = None,
            Some(_) => return Err(error),
        }
        if !std::mem::replace(&mut self.troubled, true) {
            tracing::warn!("cannot follow {}, and keeps trying: {error:#}", self.group.address);
        }
        self.watch.excuse(self.clock.now() + GRACE);
        Ok(None)
    }

    fn look(&mut self, config: &Config) -> anyhow::Result<Option<Arc<Holder>>> {
        let asked = self.clock.now();
        let (head, now) = (self.group.head()?, self.clock.now());
        if now - asked > self.group.settings.lease / 2 {
            self.watch.excuse(now);
        }
        self.notice_rewind(&head);
        let lapsed = self.watch.see(head, now);
        let (shadow, followed) = match &mut self.shadow {
            Some(following) => following,
            none => {
                let recovery = kit::recovery(config, self.group.number()?)?;
                let mut shadow =
                    Shadow::load(Folder::of(ValkeyDisk::reading(&self.group)), recovery)?;
                shadow.follow(head.position)?;
                tracing::info!(position = shadow.position(), "following the log");
                none.insert((shadow, head))
            }
        };
        *followed = head;
        shadow.follow(head.position)?;
        self.reached = self.reached.max(head.position);
        Ok(if lapsed { Holder::take_over(&self.group, head)? } else { None })
    }

    /// Starts over unless the log under `head` is the one that has been read.
    fn notice_rewind(&mut self, head: &Head) {
        let stale =
            self.shadow.take_if(|(shadow, followed)| !head.continues(followed, shadow.position()));
        if let Some((shadow, _)) = stale {
            let (found, read) = (head.position, shadow.position());
            tracing::error!(
                found,
                read,
                "the log in Valkey is not the one that was read, as after a rewind"
            );
            self.watch.excuse(self.clock.now() + GRACE);
        }
    }

    fn take_over(
        &self,
        shadow: Shadow,
        holder: &Arc<Holder>,
    ) -> anyhow::Result<(Opened, Recovery)> {
        let (found, reached) = (shadow.position(), self.reached);
        tracing::info!(epoch = holder.epoch, position = found, "taking over");
        let (mut opened, mut recovery) =
            shadow.take_over(Folder::of(ValkeyDisk::writing(holder)))?;
        if found < reached {
            tracing::error!(
                found,
                reached,
                "the log in Valkey was rewound: acknowledged records are lost"
            );
            opened.appender.skip_to(reached + UNSEEN_POSITIONS)?;
            holder.note_rewind();
        }
        recovery.join_cluster(&holder.lost_players()?);
        Ok((opened, recovery))
    }
}
