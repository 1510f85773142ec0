//! Judges a match by its queue's rules, worked out again from the plan.

use std::time::Duration;

use muster::model::Time;
use muster::wire::{self, Command};

use super::{Audit, Game, Promise, Ticket};
use crate::plan::{
    BOTS_AFTER, LATENCY_BAND, OTHER_REGIONS_AFTER, Queue, RATING_BAND, RESCUE_AFTER, ROLES,
};

/// Ratings are rounded on their way through the matcher.
const ROUNDING: f64 = 0.01;

impl Audit {
    pub(super) fn check_match(&self, view: &wire::Match, at: Time) {
        let demand =
            |holds, what: &str| Promise::Rules.demand(holds, || format!("{what} in {view:?}"));
        let queue = self.queue_of(view);
        let sizes = view.teams.iter().map(|team| team.players.len() + team.bots as usize);
        demand(sizes.eq([queue.team_size; 2]), "the teams have the wrong sizes");

        let (mut low, mut high, mut shortest, mut longest) =
            (f64::MAX, f64::MIN, Duration::MAX, Duration::ZERO);
        for ticket in view.seats().map(|seat| &self.tickets[&seat.ticket]) {
            let (wait, rating) = (ticket.longest_wait(at), ticket.rating(&view.queue));
            (low, high) = (low.min(rating), high.max(rating));
            (shortest, longest) = (shortest.min(wait), longest.max(wait));
        }
        let band = match longest >= RESCUE_AFTER {
            _ if queue.adaptive => RATING_BAND.max,
            true => RATING_BAND.after(longest),
            false => RATING_BAND.after(shortest),
        };
        demand(high - low <= band + ROUNDING, "the spread is too wide");
        let bots = view.teams.iter().any(|team| team.bots > 0);
        demand(!bots || (queue.bots && longest >= BOTS_AFTER), "bots come too soon");
        self.check_seats(view, at);
    }

    pub(super) fn queue_of(&self, view: &wire::Match) -> &Queue {
        let queue = self.plan.queue(&view.queue);
        queue.unwrap_or_else(|| Promise::Rules.broken(format!("{view:?} is in no queue")))
    }

    /// The rules that hold for each of the tickets that have just been given these seats.
    pub(super) fn check_seats(&self, view: &wire::Match, at: Time) {
        let demand =
            |holds, what: &str| Promise::Rules.demand(holds, || format!("{what} in {view:?}"));
        let queue = self.queue_of(view);
        for team in &view.teams {
            for seat in &team.players {
                let ticket = &self.tickets[&seat.ticket];
                let mates = team.players.iter().filter(|other| other.ticket == seat.ticket);
                let (mut mates, mut players): (Vec<_>, _) =
                    (mates.map(|mate| mate.id.clone()).collect(), ticket.players());
                mates.sort_unstable();
                players.sort_unstable();
                demand(mates == players, "a party is split");
                demand(
                    ticket.request.queues.contains(&view.queue),
                    "a ticket is in the wrong queue",
                );
                demand(at - ticket.joined <= queue.max_wait, "a ticket is past its deadline");

                let abroad = ticket.request.region.as_ref().is_some_and(|own| *own != view.region);
                let may_travel =
                    queue.other_regions && ticket.longest_wait(at) >= OTHER_REGIONS_AFTER;
                demand(!abroad || may_travel, "a ticket is abroad");

                demand(seat.role.is_some() == queue.roles, "a role is missing or needless");
                if let Some(role) = &seat.role {
                    let player = ticket.request.players.iter().find(|player| player.id == seat.id);
                    let wishes = &player.expect("the party is whole").roles;
                    demand(wishes.is_empty() || wishes.contains(role), "a role is unwanted");
                    let quota = if role == ROLES[0] { 1 } else { queue.team_size - 1 };
                    let alike = team.players.iter().filter(|other| other.role == seat.role);
                    demand(alike.count() <= quota, "a role is over its quota");
                }
            }
        }
        self.check_site(view, at);
    }

    pub(super) fn check_site(&self, view: &wire::Match, at: Time) {
        let site = view.datacenter();
        let local = self.plan.sites.contains(&(site, &view.region));
        Promise::Rules.demand(local, || format!("{site} is not in the region of {view:?}"));
        for seat in view.seats() {
            let (ticket, ms) = (&self.tickets[&seat.ticket], self.latency(seat, site));
            let band = LATENCY_BAND.after(ticket.longest_wait(at));
            Promise::Rules.demand(ms.is_some_and(|ms| f64::from(ms) <= band), || {
                format!(
                    "{} is {ms:?} ms from {site}, with a band of {band}, in {}",
                    seat.id, view.id
                )
            });
        }
    }

    /// A match goes ahead only when all have accepted, if its queue asks them.
    pub(super) fn check_readiness(&self, game: &Game) {
        let asks = self.plan.queue(&game.view.queue).is_some_and(|queue| queue.ready_check);
        let silent = game.view.seats().find(|seat| asks && !game.accepted.contains(&seat.id));
        Promise::Rules
            .demand(silent.is_none(), || format!("{} goes ahead without {silent:?}", game.view.id));
    }

    /// A player's latencies never change, so any that reached the node for the ticket is the one.
    fn latency(&self, seat: &wire::Seat, site: &str) -> Option<f32> {
        let players = &self.tickets[&seat.ticket].request.players;
        let own = players.iter().find(|player| player.id == seat.id)?.latency.get(site);
        let reported = |(_, request): (_, &super::Request)| match &request.call.command {
            Command::ReportLatency(report) if report.player == seat.id => {
                report.latency.get(site).copied()
            }
            _ => None,
        };
        own.copied().or_else(|| self.requests_about(&seat.ticket).find_map(reported))
    }
}

impl Ticket {
    fn longest_wait(&self, at: Time) -> Duration {
        at - self.asked
    }

    fn rating(&self, queue: &str) -> f64 {
        let players = &self.request.players;
        let stored =
            |member| self.stored.iter().find(|is| is.member == member && is.queue == queue);
        let ratings = players.iter().zip(0..).map(|(player, member)| {
            player.rating.unwrap_or_else(|| stored(member).expect("the store gave a rating").rating)
        });
        ratings.sum::<f64>() / players.len() as f64
    }
}
