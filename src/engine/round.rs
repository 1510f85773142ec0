//! A shard's side of a round of matching: one is due at each tick while anything is listed, and no
//! two run at once.

use std::sync::Arc;

use super::{Output, Service, Shard};
use crate::matcher::{Proposal, Snapshot};
use crate::model::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Round {
    /// Nothing is listed, or the queue is paused.
    Idle,
    DueAt(Time),
    RunningSince(Time),
    /// Running too, but what it proposes is no longer wanted.
    AbandonedSince(Time),
}

impl Round {
    pub fn due(self) -> Option<Time> {
        if let Self::DueAt(due) = self { Some(due) } else { None }
    }

    pub fn running_since(self) -> Option<Time> {
        match self {
            Self::RunningSince(since) | Self::AbandonedSince(since) => Some(since),
            Self::Idle | Self::DueAt(_) => None,
        }
    }
}

impl Shard {
    pub(super) fn start_round(&mut self) {
        if self.index.is_empty() || self.is_paused() {
            self.round = Round::Idle;
            return;
        }
        self.round = Round::RunningSince(self.now);
        // With every data centre full, the round still runs, so that tickets learn why they wait.
        let sites = self.rules.region_of(self.id).sites;
        let open = self.directory.capacity.open_sites(sites, self.now);
        self.out.actions.push(Output::Round(Snapshot {
            now: self.now,
            queue: Arc::clone(self.rules.queue_of(self.id)),
            sites: if open.is_empty() { sites } else { open },
            buckets: self.index.snapshot(),
            vacancies: self.vacancies(),
        }));
    }

    pub(super) fn take_proposal(&mut self, proposal: &Proposal) {
        match self.round {
            Round::AbandonedSince(_) => self.tally.stale_proposals += 1,
            _ => self.commit(proposal),
        }
    }

    pub(super) fn end_round(&mut self) {
        self.round = Round::Idle;
        self.schedule_round();
    }

    /// Lets nothing come of a round that was planned or begun before a change.
    pub(super) fn abandon_round(&mut self) {
        let tick = self.rules.queue_of(self.id).tick;
        self.round = match self.round {
            Round::RunningSince(since) => Round::AbandonedSince(since),
            Round::DueAt(_) if !self.forms_matches() => Round::Idle,
            Round::DueAt(due) => Round::DueAt(due.min(self.now.next_multiple(tick))),
            round => round,
        };
        self.schedule_round();
    }

    fn forms_matches(&self) -> bool {
        self.service == Service::Open && !self.rules.queue_of(self.id).retired
    }

    pub(super) fn schedule_round(&mut self) {
        if self.round == Round::Idle && !self.index.is_empty() && self.forms_matches() {
            self.round = Round::DueAt(self.now.next_multiple(self.rules.queue_of(self.id).tick));
        }
    }
}
