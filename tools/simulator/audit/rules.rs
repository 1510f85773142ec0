//! Judges a match by its queue's rules, worked out again from the plan.

use std::time::Duration;

use muster::model::Time;
use muster::wire::{self, Command};

use super::{Audit, Game, Promise, Ticket};
use crate::plan::{LATENCY_BAND, OTHER_REGIONS_AFTER, RATING_BAND, RESCUE_AFTER};

/// Ratings are rounded on their way through the matcher.
const ROUNDING: f64 = 0.01;

impl Audit {
    pub(super) fn check_match(&self, view: &wire::Match, at: Time) {
        let demand =
            |holds, what: &str| Promise::Rules.demand(holds, || format!("{what} in {view:?}"));
        let Some(queue) = self.plan.queue(&view.queue) else {
            return demand(false, "no such queue");
        };
        let sizes: Vec<_> = view.teams.iter().map(|team| team.players.len()).collect();
        demand(sizes == [queue.team_size; 2], "the teams have the wrong sizes");

        let (mut low, mut high, mut narrowest, mut rescue) =
            (f64::MAX, f64::MIN, f64::MAX, 0.0_f64);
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

                let (wait, rating) = (ticket.longest_wait(at), ticket.rating(&view.queue));
                let abroad = ticket.request.region.as_ref().is_some_and(|own| *own != view.region);
                demand(
                    !abroad || (queue.other_regions && wait >= OTHER_REGIONS_AFTER),
                    "a ticket is abroad",
                );
                (low, high) = (low.min(rating), high.max(rating));
                narrowest = narrowest.min(RATING_BAND.after(wait));
                if wait >= RESCUE_AFTER {
                    rescue = rescue.max(RATING_BAND.after(wait));
                }
            }
        }
        demand(high - low <= narrowest.max(rescue) + ROUNDING, "the spread is too wide");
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
