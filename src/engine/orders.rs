//! The provisioner of registered servers: it holds each server's orders until they are answered.
//!
//! A server polls, which is also its heartbeat. An unanswered order is handed out again, so a lost
//! message costs only time.

use std::sync::Arc;
use std::time::Duration;

use super::directory::KnownMatch;
use super::request::{Served, Step};
use super::{Attempt, Effect, Order, Origin, Peer, Reply, Shard};
use crate::model::{MatchId, ShardId, Time};
use crate::wire::{self, AllocationAnswer, Body, Code, ServerPoll};

/// A poll is held no longer than this, nor than a third of the server's timeout. A client takes
/// five seconds of silence for a dead node.
pub(super) const LONGEST_HOLD: Duration = Duration::from_secs(3);
const REPEAT_AFTER: Duration = Duration::from_secs(2);
/// Players in one answer, which keeps it inside a frame.
const SEATS_PER_ANSWER: usize = 2000;

pub(super) struct Pending {
    pub host: ShardId,
    order: Order,
    /// When it may next be handed out.
    due: Time,
}

impl Shard {
    pub(super) fn take_order(&mut self, host: ShardId, order: Order) {
        let (Order::Allocate { attempt, berth, .. } | Order::Revoke { attempt, berth, .. }) = order;
        // A repeated revocation may come after the slot has gone to another match, or another server.
        let held = berth.filter(|berth| {
            self.directory.capacity.pool(berth.site()).owner(berth.room as usize)
                == Some(attempt.id.0)
        });
        let Some(key) = held.and_then(|berth| self.registry.server_at(berth)) else {
            return self.reply_revoked(host, attempt);
        };
        let server = &mut self.registry.servers[key as usize];
        let revokes = matches!(order, Order::Revoke { .. });
        let replaced = server.orders.insert(attempt, Pending { host, order, due: self.now });
        if revokes
            && replaced.is_some_and(|pending| matches!(pending.order, Order::Allocate { .. }))
        {
            self.rest_server(key);
        }
        self.answer_poll(key);
    }

    /// Tells a host that an attempt has no server to run on, once that is durable.
    pub(super) fn reply_revoked(&mut self, host: ShardId, attempt: Attempt) {
        self.after_writes(Effect::Revoked(host, attempt));
    }

    /// A server that fails one attempt would likely fail the next.
    fn rest_server(&mut self, key: u32) {
        self.registry.servers[key as usize].resting_until =
            Some(self.now + self.rules.fleet.back_off);
        self.adjust_slots(key);
        self.schedule_review(key);
    }

    pub(super) fn poll(&mut self, origin: Origin, id: &str, poll: &ServerPoll) -> Served {
        let key = self.instance(id, poll.instance)?;
        self.answer_poll(key);
        let server = &mut self.registry.servers[key as usize];
        server.heard = self.now;
        if poll.drain && !std::mem::replace(&mut server.draining, true) {
            let fact = server.to_fact();
            self.record(fact);
            self.adjust_slots(key);
        }
        if poll.drain && self.awaits_journal() {
            let orders = self.hand_out(key);
            return Ok(self.answer_after_writes(origin, orders));
        }
        let server = &mut self.registry.servers[key as usize];
        let repeat = server.orders.values().map(|pending| pending.due).min();
        let until = self.now + LONGEST_HOLD.min(self.rules.fleet.server_timeout / 3);
        let until = repeat.map_or(until, |repeat| repeat.min(until));
        if !poll.wait || until <= self.now {
            return Ok(Step::Answer(self.hand_out(key)));
        }
        server.held_poll = Some((origin, until));
        self.schedule_review(key);
        Ok(Step::Written)
    }

    /// Answers the server's held poll, if it has one.
    pub(super) fn answer_poll(&mut self, key: u32) {
        if let Some((origin, _)) = self.registry.servers[key as usize].held_poll.take() {
            let orders = self.hand_out(key);
            // The wait was asked for, and is not the node's slowness.
            self.answer(Origin { received: self.now, ..origin }, orders);
        }
    }

    fn hand_out(&mut self, key: u32) -> Body {
        let (mut orders, mut seats) = (wire::Orders::default(), 0);
        let pending = self.registry.servers[key as usize].orders.values_mut();
        for pending in pending.filter(|pending| pending.due <= self.now) {
            pending.due = self.now + REPEAT_AFTER;
            match &pending.order {
                Order::Allocate { attempt, game, .. } => {
                    seats += game.seats.len();
                    orders.allocate.push(wire::Allocation {
                        attempt: attempt.number,
                        r#match: Some(game.view()),
                    });
                }
                Order::Revoke { attempt, .. } => {
                    seats += 1;
                    orders.revoke.push((*attempt).into());
                }
            }
            if seats >= SEATS_PER_ANSWER {
                break;
            }
        }
        Body::Orders(orders)
    }

    pub(super) fn answer_allocation(
        &mut self,
        origin: Origin,
        id: &str,
        answer: &AllocationAnswer,
    ) -> Served {
        let stale = || Code::Stale.because("this server has no such order");
        let key = self
            .registry
            .named(id)
            .ok_or_else(|| Code::UnknownServer.because("this server is not registered"))?;
        let attempt = Attempt {
            id: MatchId::parse(&answer.match_id).ok_or_else(stale)?,
            number: answer.attempt,
        };
        let server = &mut self.registry.servers[key as usize];
        let identity = Arc::clone(&server.identity);
        let order = server
            .orders
            .get(&attempt)
            .map(|pending| (pending.host, matches!(pending.order, Order::Allocate { .. })));
        let (host, message) = match (order, answer.ready) {
            (Some((_, false)), true) => {
                return Err(Code::Stale.because("the attempt has been revoked"));
            }
            (Some((host, true)), true) => {
                (host, Peer::Answered(attempt, Reply::Ready(identity), origin))
            }
            (Some((host, _)), false) => (host, Peer::Answered(attempt, Reply::Revoked, origin)),
            (None, false) => return Err(stale()),
            // It may be a repeat, which only the host can tell.
            (None, true) => match self.directory.find_match(attempt.id, self.now) {
                Some(KnownMatch::Running { host, .. }) => {
                    (host, Peer::Repeated(attempt, identity, origin))
                }
                _ => return Err(stale()),
            },
        };
        server.orders.remove(&attempt);
        if matches!(order, Some((_, true))) && !answer.ready {
            self.rest_server(key);
        }
        self.tell(host, message);
        Ok(Step::Written)
    }
}
