//! Which connections follow a ticket, and what happens when a player's drops.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::home::{Entry, Phase};
use super::{Input, Origin, Output, Shard, Timer};
use crate::model::{Caller, Role, SessionId, Time};
use crate::wire::{Body, Notice, State};

pub(super) struct Presence {
    /// By member.
    links: SmallVec<[Link; 1]>,
    grace_ends: Option<Time>,
}

/// A player's own connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    /// There is none, and none is needed.
    Absent,
    /// It only listens: somebody else answers for the player.
    Watching(SessionId),
    /// It is how the player is known to be there.
    Tethered(SessionId),
    /// That one dropped.
    Away,
}

pub(super) type Followers = SmallVec<[SessionId; 2]>;

impl Link {
    pub fn session(self) -> Option<SessionId> {
        match self {
            Self::Watching(session) | Self::Tethered(session) => Some(session),
            Self::Absent | Self::Away => None,
        }
    }

    /// The newest connection wins. Returns the one that lost, if there were two.
    pub fn connect(&mut self, session: SessionId) -> Option<SessionId> {
        let current = self.session().unwrap_or(session);
        *self = match self {
            Self::Absent | Self::Watching(_) => Self::Watching(current.max(session)),
            Self::Away | Self::Tethered(_) => Self::Tethered(current.max(session)),
        };
        (current != session).then(|| current.min(session))
    }

    pub fn disconnect(&mut self, session: SessionId) {
        if *self == Self::Tethered(session) {
            *self = Self::Away;
        } else if *self == Self::Watching(session) {
            *self = Self::Absent;
        }
    }
}

impl Presence {
    pub fn of(links: &[Link]) -> Box<Self> {
        Box::new(Self { links: links.into(), grace_ends: None })
    }

    /// After a restart, every connection is gone.
    pub fn recovered(members: usize, tethered: &[u32]) -> Option<Box<Self>> {
        let link = |member| if tethered.contains(&member) { Link::Away } else { Link::Absent };
        (!tethered.is_empty()).then(|| {
            Box::new(Self { links: (0..members as u32).map(link).collect(), grace_ends: None })
        })
    }

    /// The places of the members who must be connected.
    pub fn tethered(&self) -> impl Iterator<Item = u32> {
        (0..)
            .zip(&self.links)
            .filter(|(_, link)| matches!(link, Link::Tethered(_) | Link::Away))
            .map(|(place, _)| place)
    }

    pub fn away(&self) -> bool {
        self.links.contains(&Link::Away)
    }
}

impl Entry {
    /// Each connection, with the member whose own it is.
    pub fn audience(&self) -> impl Iterator<Item = (SessionId, Option<usize>)> {
        let links = self.presence.iter().flat_map(|presence| presence.links.iter().enumerate());
        let players = links.filter_map(|(member, link)| Some((link.session()?, Some(member))));
        players.chain(self.gateway.map(|session| (session, None)))
    }

    pub fn followers(&self) -> Followers {
        self.audience().map(|(session, _)| session).collect()
    }
}

impl Shard {
    /// Sends a ticket's notices to the caller's connection from now on, unless a newer one has them.
    pub(super) fn follow(&mut self, slot: u32, origin: Origin, caller: &Caller) {
        if !origin.connected {
            return;
        }
        self.start_reviews();
        let Entry { ticket, gateway, presence, offered, .. } = &mut self.entries[slot as usize];
        let loser = if caller.role == Role::Player {
            let member =
                ticket.member_named(&caller.subject).expect("a player sees only their own tickets");
            let absent = || {
                Box::new(Presence {
                    links: smallvec![Link::Absent; ticket.size()],
                    grace_ends: None,
                })
            };
            presence.get_or_insert_with(absent).links[member].connect(origin.session)
        } else {
            // Nothing tells a shard that a gateway has gone, so the latest to ask has the ticket.
            gateway.replace(origin.session).filter(|&earlier| earlier != origin.session)
        };
        if let Some(loser) = loser {
            let state =
                offered.as_ref().map_or(State::Queued, |offered| offered.offer.state()).into();
            let notice = Notice {
                tickets: vec![ticket.id().to_owned()],
                state,
                superseded: true,
                ..Notice::default()
            };
            self.out.actions.push(Output::Notify(loser, Body::Notice(notice)));
        }
        self.review_presence(slot);
    }

    /// A player's connection has ended.
    pub(super) fn lose(&mut self, session: SessionId, caller: Arc<Caller>) {
        // The party first: a ticket that it makes afterwards starts with the player away.
        self.lose_party_link(session, &caller);
        let Some(ticket) = self.directory.players.holder(caller.key) else { return };
        if ticket.home != self.id {
            return self
                .out
                .actions
                .push(Output::Send(ticket.home, Input::Gone { session, caller }));
        }
        let entry = self.entries.of_mut(&ticket);
        if let Some(presence) = entry.and_then(|entry| entry.presence.as_mut()) {
            presence.links.iter_mut().for_each(|link| link.disconnect(session));
            self.review_presence(ticket.slot);
        }
    }

    /// Starts the grace period of a ticket that is away, and ends that of one that is back.
    pub(super) fn review_presence(&mut self, slot: u32) {
        let entry = &mut self.entries[slot as usize];
        match entry.presence.as_mut().filter(|_| entry.phase == Phase::Queued) {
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
