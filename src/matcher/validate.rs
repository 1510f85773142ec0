//! The one judge of whether a match obeys its queue's rules.

use smallvec::SmallVec;

use super::terms::Terms;
use super::{Pick, Proposal};
use crate::model::{Queue, Sites, Ticket, Time};

/// The rule that a proposal breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    TeamSize,
    PartySize,
    RepeatedTicket,
    /// A ticket has waited longer than this queue allows.
    Expired,
    RatingBand,
    LatencyBand,
}

/// Checks a proposal against every rule of its queue, and chooses its data centre among `sites`.
pub fn validate(
    proposal: &Proposal,
    queue: &Queue,
    sites: Sites,
    now: Time,
) -> Result<Option<usize>, Violation> {
    let picks = &proposal.picks[..];
    check_seats(picks, queue)?;
    let listings = || picks.iter().map(|pick| &pick.listing);
    require(listings().all(|listing| now <= listing.joined + queue.max_wait), Violation::Expired)?;
    let terms = listings().map(|listing| Terms::of(listing, queue, sites, now));
    let terms = terms.reduce(|all, one| all.and(&one)).ok_or(Violation::TeamSize)?;
    require(terms.spread() <= terms.band(), Violation::RatingBand)?;
    require(!terms.sites.is_empty(), Violation::LatencyBand)?;
    Ok(nearest_site(listings().map(|listing| &*listing.ticket), sites & terms.sites))
}

/// The best of `sites` for tickets whose match has passed [`validate`], if any is within their bands.
pub fn next_site<'a>(
    tickets: impl Iterator<Item = &'a Ticket> + Clone,
    queue: &Queue,
    sites: Sites,
    now: Time,
) -> Option<usize> {
    let usable = |sites, ticket: &Ticket| match queue.latency_band {
        Some(band) => ticket.sites_within(sites, band.at(now.seconds_since(ticket.joined))),
        None => sites,
    };
    nearest_site(tickets.clone(), tickets.fold(sites, usable))
}

fn require(holds: bool, violation: Violation) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(violation) }
}

fn check_seats(picks: &[Pick], queue: &Queue) -> Result<(), Violation> {
    let mut players: SmallVec<[usize; 16]> = smallvec::smallvec![0; queue.teams.len()];
    for (index, Pick { listing, team }) in picks.iter().enumerate() {
        let size = listing.ticket.size();
        require(size <= queue.max_party, Violation::PartySize)?;
        let repeated = picks[..index].iter().any(|p| p.listing.ticket.key == listing.ticket.key);
        require(!repeated, Violation::RepeatedTicket)?;
        *players.get_mut(usize::from(*team)).ok_or(Violation::TeamSize)? += size;
    }
    require(queue.teams.iter().map(|team| team.size).eq(players), Violation::TeamSize)
}

/// The site that most players measured, with the lowest worst latency and then the lowest mean.
fn nearest_site<'a>(
    tickets: impl Iterator<Item = &'a Ticket> + Clone,
    sites: Sites,
) -> Option<usize> {
    sites.iter().min_by_key(|&site| {
        let (mut unmeasured, mut worst, mut sum) = (0, 0, 0);
        for ticket in tickets.clone() {
            for member in 0..ticket.size() {
                match ticket.latency(member, site) {
                    Some(ms) => (worst, sum) = (worst.max(ms), sum + u32::from(ms)),
                    None => unmeasured += 1,
                }
            }
        }
        (unmeasured, worst, sum)
    })
}
