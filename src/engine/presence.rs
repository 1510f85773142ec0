//! Which connections follow a ticket, and what happens when a player's drops.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::home::Entry;
use super::{Input, Origin, Output, Shard, Timer};
use crate::model::{Caller, Role, SessionId, Time};
use crate::wire::{Notice, State};

pub(super) struct Presence {
    /// Each member's connection.
    sessions: SmallVec<[Option<SessionId>; 2]>,
    /// Whether the ticket may match only while every member is connected.
    tethered: bool,
    grace_ends: Option<Time>,
}

pub(super) type Followers = SmallVec<[SessionId; 2]>;

impl Presence {
    pub fn new(members: usize, tethered: bool) -> Self {
        Self { sessions: smallvec![None; members], tethered, grace_ends: None }
    }

    pub fn away(&self) -> bool {
        self.tethered && self.sessions.contains(&None)
    }
}

impl Entry {
    pub fn followers(&self) -> Followers {
        let players = self.presence.iter().flat_map(|presence| &presence.sessions);
        players.chain([&self.gateway]).flatten().copied().collect()
    }
}

impl Shard {
    /// Sends a ticket's notices to the caller's connection from now on, unless a newer one has them.
    pub(super) fn follow(&mut self, slot: u32, origin: Origin, caller: &Caller) {
        if !origin.connected {
            return;
        }
        self.start_reviews();
        let Entry { ticket, gateway, presence, .. } = &mut self.entries[slot as usize];
        let loser = if caller.role == Role::Player {
            let member =
                ticket.member_named(&caller.subject).expect("a player sees only their own tickets");
            let presence =
                presence.get_or_insert_with(|| Box::new(Presence::new(ticket.size(), false)));
            let current = &mut presence.sessions[member];
            let older = current.map(|current| current.min(origin.session));
            let newer = *current.insert(current.map_or(origin.session, |c| c.max(origin.session)));
            older.filter(|&older| older != newer)
        } else {
            // Nothing tells a shard that a gateway has gone, so the latest to ask has the ticket.
            gateway.replace(origin.session).filter(|&earlier| earlier != origin.session)
        };
        if let Some(loser) = loser {
            let (state, tickets) = (State::Queued.into(), vec![ticket.id().to_owned()]);
            let notice = Notice { tickets, state, superseded: true, ..Notice::default() };
            self.out.actions.push(Output::Notify(loser, notice));
        }
        self.review_presence(slot);
    }

    /// A player's connection has ended.
    pub(super) fn lose(&mut self, session: SessionId, caller: Arc<Caller>) {
        let Some(ticket) = self.directory.players.holder(caller.key) else { return };
        if ticket.home != self.id {
            return self
                .out
                .actions
                .push(Output::Send(ticket.home, Input::Gone { session, caller }));
        }
        let entry = self.entries.get_mut(ticket.slot as usize);
        let entry = entry.filter(|entry| Arc::ptr_eq(&entry.ticket, &ticket) && !entry.unsettled());
        let mut sessions =
            entry.into_iter().flat_map(|e| &mut e.presence).flat_map(|p| &mut p.sessions);
        if let Some(current) = sessions.find(|current| **current == Some(session)) {
            *current = None;
            self.review_presence(ticket.slot);
        }
    }

    /// Starts the grace period of a ticket that is away, and ends that of one that is back.
    pub(super) fn review_presence(&mut self, slot: u32) {
        match &mut self.entries[slot as usize].presence {
            Some(presence) if presence.away() => {
                let ends =
                    *presence.grace_ends.get_or_insert(self.now + self.rules.reconnect_grace);
                self.timers.insert((ends, Timer::Grace(slot)));
            }
            Some(_) => self.stop_grace(slot),
            None => return,
        }
        self.relist(slot);
    }

    pub(super) fn stop_grace(&mut self, slot: u32) {
        let presence = self.entries[slot as usize].presence.as_mut();
        if let Some(ends) = presence.and_then(|presence| presence.grace_ends.take()) {
            self.timers.remove(&(ends, Timer::Grace(slot)));
        }
    }
}
