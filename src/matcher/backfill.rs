//! A running match that asks for players, in the form in which the rules can judge it.

use std::sync::Arc;

use super::Listing;
use super::load::{Lineup, Load};
use super::terms::Terms;
use crate::model::{Label, MatchId, Queue, Sites, Ticket, Time};

/// A player who is still in a running match.
pub struct Stayer<'a> {
    pub ticket: &'a Arc<Ticket>,
    pub member: usize,
    /// A place in [`Queue::teams`].
    pub team: usize,
    /// A place in the queue's roles, if it has any.
    pub role: Option<u8>,
}

/// A request to fill every seat of a match that no stayer holds.
///
/// It describes one roster. Once anybody joins or leaves, a new one must take its place, and a
/// proposal for the old one must not commit.
#[derive(Debug)]
pub struct Vacancy {
    pub id: MatchId,
    /// When the match began to ask. Its band widens from then, as a ticket's does.
    pub since: Time,
    pub site: Option<usize>,
    /// The stayers' tickets.
    pub(super) tickets: Vec<Arc<Ticket>>,
    /// The lowest and the highest of their ratings.
    pub(super) ratings: (f64, f64),
    /// The stayers, by team.
    pub(super) loads: Vec<Load>,
    /// Players who may not join.
    pub(super) barred: Vec<Label>,
}

impl Vacancy {
    /// The match plays on the queue's first `teams` teams. `None` if nobody stays, if no seat is
    /// empty, or if the queue no longer has such teams or roles.
    pub fn new<'a>(
        (id, since, site): (MatchId, Time, Option<usize>),
        teams: usize,
        stayers: impl IntoIterator<Item = Stayer<'a>>,
        queue: &Queue,
    ) -> Option<Self> {
        let shapes = queue.teams.get(..teams)?;
        let (mut tickets, mut loads) = (Vec::<Arc<Ticket>>::new(), vec![Load::default(); teams]);
        let mut ratings = (f64::MAX, f64::MIN);
        for Stayer { ticket, member, team, role } in stayers {
            let roles = queue.format.roles.len();
            if role.map_or(roles > 0, |role| usize::from(role) >= roles) {
                return None;
            }
            let listing = Listing::new(Arc::clone(ticket), queue);
            ratings = (ratings.0.min(listing.rating), ratings.1.max(listing.rating));
            let load = loads.get_mut(team)?;
            *load = *load
                + Load {
                    lineup: Lineup::one(role.unwrap_or(0)),
                    players: 1,
                    rating: ticket.rating(member, queue, role),
                    uncertainty: listing.uncertainty.into(),
                    variance: f64::from(listing.uncertainty).powi(2),
                    company: listing.size.into(),
                };
            if !tickets.iter().any(|known| known.key == ticket.key) {
                tickets.push(listing.ticket);
            }
        }
        let open = shapes.iter().zip(&loads).any(|(shape, load)| load.players < shape.size);
        (open && !tickets.is_empty()).then_some(Self {
            id,
            since,
            site,
            tickets,
            ratings,
            loads,
            barred: Vec::new(),
        })
    }

    /// Keeps these players out.
    pub fn barring<'a>(self, players: impl Iterator<Item = &'a str>) -> Self {
        Self { barred: players.map(Label::of).collect(), ..self }
    }

    pub(super) fn terms(&self, queue: &Queue, now: Time) -> Terms {
        Terms::of_running(self.ratings, self.since, queue, now).at(self.sites(), queue)
    }

    pub(super) fn sites(&self) -> Sites {
        self.site.into_iter().collect()
    }
}
