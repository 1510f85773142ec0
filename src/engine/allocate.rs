//! A host's side of getting a game server, the same for every provisioner.
//!
//! Each try is an [`Attempt`], journaled before its [`Order`] goes out. Any failure may have
//! succeeded, so a failed attempt is revoked, and its room stays out of use until the provisioner
//! replies that nothing runs there. Meanwhile the match tries its next data centre.

use std::sync::Arc;

use super::capacity::Berth;
use super::matches::{Match, Stage, Venue};
use super::offer::Offer;
use super::{Effect, Input, Origin, Output, Peer, STEWARD, Shard, Timer};
use crate::model::{MatchId, Provisioner, Sites, Time};
use crate::wire::journal::{Attempted, Fact, Reclaimed};
use crate::wire::{self, Body, Code, GameServer, Reason};

/// One try at placing a match. Its number fences off replies to earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attempt {
    pub id: MatchId,
    pub number: u32,
}

/// What a provisioner is asked. It may be asked the same twice.
#[derive(Clone, Debug)]
pub enum Order {
    Allocate {
        attempt: Attempt,
        berth: Option<Berth>,
        game: Arc<Match>,
    },
    /// Make sure that the attempt does not run, now or later.
    Revoke {
        attempt: Attempt,
        berth: Option<Berth>,
        datacenter: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub enum Reply {
    /// Players may connect.
    Ready(Arc<GameServer>),
    /// There is no server, though there may be one later.
    Failed,
    /// The attempt does not run, and never will.
    Revoked,
}

pub(super) struct Revocation {
    pub attempt: Attempt,
    pub berth: Option<Berth>,
    pub datacenter: Option<String>,
    /// When the order is next sent.
    pub due: Time,
}

impl Order {
    pub fn attempt(&self) -> Attempt {
        match self {
            Self::Allocate { attempt, .. } | Self::Revoke { attempt, .. } => *attempt,
        }
    }
}

impl From<Attempt> for wire::Attempt {
    fn from(attempt: Attempt) -> Self {
        Self { match_id: attempt.id.to_string(), attempt: attempt.number }
    }
}

impl Shard {
    /// Starts an attempt on the match's present berth.
    pub(super) fn allocate(&mut self, slot: u32, tried: Sites) {
        let hosted = &mut self.hosted[slot as usize];
        hosted.attempts += 1;
        let (game, first) = (Arc::clone(&hosted.game), hosted.attempts == 1);
        let attempted = Attempted {
            match_id: game.id.number(),
            attempt: hosted.attempts,
            datacenter: game.venue.datacenter.clone(),
            room: game.room,
            slot: self.rules.fleet.provisioner == Provisioner::Servers,
        };
        self.record(Fact::Attempted(attempted));
        if first {
            self.after_writes(Effect::Offer(Arc::new(Offer { game, check: None })));
        }
        let order = self.await_server(slot, tried);
        self.after_writes(Effect::Order(order));
    }

    /// Starts the clock on the latest attempt, and returns its order.
    pub(super) fn await_server(&mut self, slot: u32, tried: Sites) -> Order {
        let hosted = &self.hosted[slot as usize];
        let (attempt, berth, game) =
            (hosted.attempt().expect("one was journaled"), hosted.berth, Arc::clone(&hosted.game));
        let tried = tried.iter().chain(berth.and_then(Berth::site)).collect();
        self.enter(
            slot,
            Stage::Allocating(tried),
            Some(self.now + self.rules.fleet.allocation_timeout),
        );
        Order::Allocate { attempt, berth, game }
    }

    pub(super) fn send_order(&mut self, order: Order) {
        self.out.actions.push(match self.rules.fleet.provisioner {
            Provisioner::Webhook | Provisioner::Agones => Output::Provision(order),
            // With plain rooms, these are left from a run under other rules. The steward has no
            // server for them, and says so.
            Provisioner::Servers | Provisioner::Rooms => {
                Output::Send(STEWARD, Input::Order(self.id, order))
            }
        });
    }

    /// `asker` is the registered server that sent the reply.
    pub(super) fn take_reply(&mut self, attempt: Attempt, reply: Reply, asker: Option<Origin>) {
        let current = self
            .slot_of(attempt.id)
            .filter(|&slot| self.hosted[slot as usize].attempt() == Some(attempt));
        let awaited = current
            .filter(|&slot| matches!(self.hosted[slot as usize].stage, Stage::Allocating(_)));
        let body = match (reply, awaited) {
            (Reply::Ready(server), Some(slot)) => {
                Arc::make_mut(&mut self.hosted[slot as usize].game).server = Some(server);
                self.assign(slot);
                Body::DONE
            }
            // The revocation, sent or to come, undoes it.
            (Reply::Ready(_), _) => given_up(),
            (reply, Some(slot)) => {
                self.retry(slot);
                if matches!(reply, Reply::Revoked) {
                    self.confirm_revocation(attempt);
                }
                Body::DONE
            }
            (Reply::Revoked, _) if self.confirm_revocation(attempt) => Body::DONE,
            _ => Body::DONE_BEFORE,
        };
        if let Some(origin) = asker {
            self.answer_after_writes(origin, body);
        }
    }

    pub(super) fn take_repeat(
        &mut self,
        attempt: Attempt,
        server: &Arc<GameServer>,
        asker: Origin,
    ) {
        let hosted = self.slot_of(attempt.id).map(|slot| &self.hosted[slot as usize]);
        let repeat = hosted.is_some_and(|hosted| {
            hosted.attempt() == Some(attempt) && hosted.game.server.as_ref() == Some(server)
        });
        self.answer_after_writes(asker, if repeat { Body::DONE_BEFORE } else { given_up() });
    }

    /// Gives up the latest attempt, and tries the next data centre or queues the players again.
    pub(super) fn retry(&mut self, slot: u32) {
        let hosted = &self.hosted[slot as usize];
        let Stage::Allocating(tried) = hosted.stage else { return };
        if let Some(berth) = hosted.berth.filter(|_| self.rules.fleet.provisioner.is_outside()) {
            self.directory.capacity.back_off(berth.site(), self.now, self.rules.fleet.back_off);
        }
        let tickets = hosted.game.tickets.iter().map(|ticket| &**ticket);
        let next =
            hosted.berth.and_then(|_| self.reserve_elsewhere(tickets, hosted.game.id, tried));
        let Some(berth) = next else {
            return self.void(slot, Reason::AllocationFailed, Vec::new(), Vec::new());
        };
        let failed = self.revocation(slot);
        let hosted = &mut self.hosted[slot as usize];
        let game = Arc::make_mut(&mut hosted.game);
        let datacenter = self.rules.datacenter_name(berth.site());
        (game.room, game.venue) =
            (berth.room, Arc::new(Venue { datacenter, ..(*game.venue).clone() }));
        hosted.berth = Some(berth);
        self.allocate(slot, tried);
        self.revoke(failed);
    }

    /// Lets go of the berth of a match whose last record has just been written. `vacated` says that
    /// its server is known to be done with it.
    pub(super) fn give_up_berth(&mut self, slot: u32, vacated: bool) {
        let hosted = &self.hosted[slot as usize];
        match (hosted.attempt(), hosted.berth) {
            (Some(attempt), berth) if vacated => self.reclaim(attempt, berth),
            (Some(_), _) => self.revoke(self.revocation(slot)),
            (None, Some(berth)) => self.after_writes(Effect::Vacate(hosted.game.id, berth)),
            (None, None) => {}
        }
    }

    fn revocation(&self, slot: u32) -> Revocation {
        let hosted = &self.hosted[slot as usize];
        let attempt = hosted.attempt().expect("only an attempt is revoked");
        Revocation {
            attempt,
            berth: hosted.berth,
            datacenter: hosted.game.venue.datacenter.clone(),
            due: self.now,
        }
    }

    /// The order waits for the record that moved the match on: until that is durable, a restart
    /// would resume the attempt.
    pub(super) fn revoke(&mut self, revocation: Revocation) {
        let attempt = revocation.attempt;
        let slot = self.revoking.insert(revocation) as u32;
        self.revocations.insert(attempt, slot);
        self.after_writes(Effect::Revoke(attempt));
    }

    /// Sends the order, unless it has been confirmed meanwhile, and again after each back-off.
    pub(super) fn send_revocation(&mut self, attempt: Attempt) {
        let Some(&slot) = self.revocations.get(&attempt) else { return };
        let revocation = &mut self.revoking[slot as usize];
        revocation.due = self.now + self.rules.fleet.back_off;
        self.timers.insert((revocation.due, Timer::Revoke(slot)));
        let order = Order::Revoke {
            attempt,
            berth: revocation.berth,
            datacenter: revocation.datacenter.clone(),
        };
        self.send_order(order);
    }

    fn confirm_revocation(&mut self, attempt: Attempt) -> bool {
        let Some(slot) = self.revocations.remove(&attempt) else { return false };
        let revocation = self.revoking.remove(slot as usize);
        self.timers.remove(&(revocation.due, Timer::Revoke(slot)));
        self.reclaim(attempt, revocation.berth);
        true
    }

    fn reclaim(&mut self, attempt: Attempt, berth: Option<Berth>) {
        self.record(Fact::Reclaimed(Reclaimed {
            match_id: attempt.id.number(),
            attempt: attempt.number,
        }));
        if let Some(berth) = berth {
            self.after_writes(Effect::Vacate(attempt.id, berth));
        }
    }

    pub(super) fn vacate(&mut self, id: MatchId, berth: Berth) {
        if self.rules.fleet.provisioner == Provisioner::Servers {
            // Only the steward knows whether the slot's server still takes matches.
            self.tell(STEWARD, Peer::Vacated(id, berth));
        } else {
            self.directory.capacity.pool(berth.site()).release(berth.room as usize, id.0);
        }
    }

    /// A match that is still being allocated learns of the loss from the reply to its order.
    pub(super) fn lose_server(&mut self, id: MatchId, berth: Berth) {
        if let Some(slot) = self.slot_of(id)
            && let hosted = &self.hosted[slot as usize]
            && matches!(hosted.stage, Stage::Running(_))
            && hosted.berth == Some(berth)
        {
            self.finish(slot, Reason::ServerLost, None);
        }
    }
}

fn given_up() -> Body {
    Body::Problem(Code::Stale.because("the attempt is not this server's, or has been given up"))
}
