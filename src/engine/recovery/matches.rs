//! Recovered matches: each goes to its host, and takes its tickets out of their queues.

use std::sync::Arc;

use prost::Message;

use super::{Illegal, Recovery, Unfinished, match_id};
use crate::engine::directory::KnownMatch;
use crate::engine::matches::{Hosted, Match, Stage, Venue, bots_in, seats_in};
use crate::engine::offer::Offered;
use crate::engine::ready::Check;
use crate::engine::{STEWARD, Shard};
use crate::model::{MatchId, Ticket, Time};
use crate::wire;
use crate::wire::journal::{Backfilled, Matched, Proposed};

const NOT_WAITING: Illegal = Illegal("a seat is not that of a waiting player");

impl Recovery {
    pub(super) fn proposal(&mut self, proposed: &Proposed) -> Result<(), Illegal> {
        let game = self.game(proposed.match_id, &proposed.r#match)?;
        self.directory.locate(&game);
        self.proposed.insert(game.id, Unfinished { slot: proposed.slot, accepted: Vec::new() });
        self.shards[game.host.index()].hosted.insert(Hosted::new(game, None));
        Ok(())
    }

    pub(super) fn assignment(&mut self, matched: &Matched) -> Result<(), Illegal> {
        let game = self.game(matched.match_id, &matched.r#match)?;
        self.unqueue(&game.tickets);
        let berth = if matched.attempt == 0 {
            self.berth(game.id, game.venue.datacenter.as_deref(), game.room, false)?
        } else {
            None
        };
        let (shard, slot) = (&mut self.shards[game.host.index()], game.slot);
        shard.hosted.insert(Hosted { attempts: matched.attempt, ..Hosted::new(game, berth) });
        shard.enter(slot, Stage::Running(None), Some(Time(matched.lease_end)));
        self.directory.publish(&shard.hosted[slot as usize].game);
        Ok(())
    }

    pub(super) fn newcomers(&mut self, backfilled: &Backfilled, at: Time) -> Result<(), Illegal> {
        let view = wire::Match::decode(&backfilled.r#match[..])
            .map_err(|_| Illegal("an unreadable match"))?;
        let (shard, slot) = self
            .host_of(match_id(backfilled.match_id)?)
            .ok_or(Illegal("newcomers with no match"))?;
        let before = Arc::clone(&shard.hosted[slot as usize].game);
        let game = Arc::new(before.refilled(&view, |id| self.waiting(id)).ok_or(NOT_WAITING)?);
        self.unqueue(&game.tickets[before.tickets.len()..]);
        self.directory.publish(&game);
        let host = &mut self.shards[game.host.index()];
        host.hosted[slot as usize].game = game;
        host.review_seats(slot, at);
        Ok(())
    }

    fn unqueue(&mut self, tickets: &[Arc<Ticket>]) {
        for ticket in tickets {
            self.shards[ticket.home.index()].entries.remove(ticket.slot as usize);
        }
    }

    pub(super) fn unfinished(
        &mut self,
        id: MatchId,
        unfinished: &Unfinished,
    ) -> Result<(), Illegal> {
        let (shard, slot) = self.host_of(id).expect("it was located");
        let (now, hosted) = (shard.now, &shard.hosted[slot as usize]);
        let game = Arc::clone(&hosted.game);
        if hosted.attempts == 0 {
            let berth =
                self.berth(id, game.venue.datacenter.as_deref(), game.room, unfinished.slot)?;
            let hosted = &mut self.shards[game.host.index()].hosted[slot as usize];
            (hosted.berth, hosted.stage) = (
                berth,
                Stage::Checking(Box::new(Check::resumed(&game, now, &unfinished.accepted))),
            );
        }
        let offer = self.shards[game.host.index()].resumed_offer(slot);
        for ticket in &game.tickets {
            let entry = &mut self.shards[ticket.home.index()].entries[ticket.slot as usize];
            let offered = Box::new(Offered { offer: Arc::clone(&offer), known: Time::NEVER });
            if entry.offered.replace(offered).is_some() {
                return Err(Illegal("a ticket is offered two matches"));
            }
        }
        Ok(())
    }

    /// A match for the next slot of its host. Its tickets' words stay held.
    fn game(&mut self, number: u64, view: &[u8]) -> Result<Match, Illegal> {
        let mut view = wire::Match::decode(view).map_err(|_| Illegal("an unreadable match"))?;
        let (mut tickets, bots) = (Vec::new(), bots_in(&view));
        let (seats, roles) =
            seats_in(&view, &mut tickets, |id| self.waiting(id)).ok_or(NOT_WAITING)?;
        let place = self.rules.queue_named(&view.queue).zip(self.rules.region_named(&view.region));
        let host = place.map_or(STEWARD, |(queue, region)| self.rules.shard(queue, region));
        Ok(Match {
            id: match_id(number)?,
            host,
            slot: self.shards[host.index()].hosted.vacant_key() as u32,
            room: view.room,
            server: view.server.take().map(Arc::new),
            venue: self.venue(view, roles),
            tickets: tickets.into(),
            seats,
            bots,
            turnover: None,
        })
    }

    fn venue(&mut self, view: wire::Match, roles: Vec<String>) -> Arc<Venue> {
        let wire::Match { queue, region, datacenter, teams, rule_set, .. } = view;
        let teams = teams.into_iter().map(|team| team.name).collect();
        let venue = Arc::new(Venue { queue, region, datacenter, teams, roles, rule_set });
        self.venues.get(&venue).cloned().unwrap_or_else(|| {
            self.venues.insert(Arc::clone(&venue));
            venue
        })
    }

    pub(super) fn host_of(&mut self, id: MatchId) -> Option<(&mut Shard, u32)> {
        match self.directory.find_match(id, Time::default())? {
            KnownMatch::Running { host, slot } => Some((&mut self.shards[host.index()], slot)),
            KnownMatch::Ended { .. } => None,
        }
    }
}
