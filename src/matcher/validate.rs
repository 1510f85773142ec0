//! The one judge of whether a match obeys its queue's rules.

use smallvec::SmallVec;

use super::backfill::Vacancy;
use super::load::{self, Load};
use super::terms::Terms;
use super::vetoes::Vetoes;
use super::{Kind, Pick, Proposal};
use crate::model::{Queue, Scale, Sites, Ticket, Time};

/// The rule that a proposal breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    /// A team is too large, or is short of players before that is allowed.
    TeamSize,
    PartySize,
    RepeatedTicket,
    /// A ticket has waited longer than this queue allows.
    Expired,
    /// A player has a role that they did not ask for, or a quota is exceeded.
    Roles,
    RatingBand,
    LatencyBand,
    /// A block, a refusal of cross-play, or a `same` or `overlap` attribute.
    Veto,
    WinChance,
}

/// Checks a proposal against every rule of its queue, and chooses its data centre among `sites`.
/// Backfill is judged together with the players who stay, and keeps their data centre.
pub fn validate(
    proposal: &Proposal,
    queue: &Queue,
    sites: Sites,
    now: Time,
) -> Result<Option<usize>, Violation> {
    let picks = &proposal.picks[..];
    let vacancy =
        if let Kind::Backfill(vacancy) = &proposal.kind { Some(&**vacancy) } else { None };
    let (sites, before) = vacancy.map_or((sites, &[][..]), |v| (v.sites(), &v.loads));
    let oldest = picks.iter().map(|pick| pick.listing.joined).min().ok_or(Violation::TeamSize)?;
    require(now <= oldest + queue.max_wait, Violation::Expired)?;

    let teams = seat(proposal, before, queue)?;
    let enough = match proposal.kind {
        Kind::Players => {
            let least = queue.format.smallest(now - oldest).unwrap_or(Scale::full(&queue.teams));
            let team_size = teams.iter().map(|team| team.players).fold(0, usize::max);
            let sizes = Scale { teams: teams.len(), team_size }.sizes(&queue.teams);
            sizes.eq(teams.iter().map(|team| team.players))
                && teams.len() >= least.teams
                && teams.iter().zip(least.sizes(&queue.teams)).all(|(t, size)| t.players >= size)
        }
        Kind::WithBots => queue.format.allows_bots(now - oldest),
        Kind::Backfill(_) => true,
    };
    require(enough, Violation::TeamSize)?;

    let terms = picks.iter().map(|pick| Terms::of(&pick.listing, queue, sites, now));
    let terms = terms.chain(vacancy.map(|vacancy| vacancy.terms(queue, now)));
    let terms = terms.reduce(|all, one| all.and(&one)).ok_or(Violation::TeamSize)?;
    require(terms.spread() <= terms.band(), Violation::RatingBand)?;
    require(!terms.sites.is_empty(), Violation::LatencyBand)?;
    check_vetoes(picks, vacancy, queue)?;
    require(load::is_fair(&teams, before, queue), Violation::WinChance)?;
    Ok(nearest_site(picks.iter().map(|pick| &*pick.listing.ticket), sites & terms.sites))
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

/// Adds the picks to the teams, each in a seat that exists and that its player takes.
fn seat(
    proposal: &Proposal,
    before: &[Load],
    queue: &Queue,
) -> Result<SmallVec<[Load; 4]>, Violation> {
    let (mut teams, quotas) = (SmallVec::from_slice(before), &queue.format.roles);
    teams.resize(proposal.teams(queue).min(queue.teams.len()), Load::default());
    for (index, Pick { listing, team, roles }) in proposal.picks.iter().enumerate() {
        let (ticket, team) = (&listing.ticket, usize::from(*team));
        require(ticket.size() <= queue.max_party, Violation::PartySize)?;
        let mut earlier = proposal.picks[..index].iter();
        require(earlier.all(|p| p.listing.ticket.key != ticket.key), Violation::RepeatedTicket)?;
        let load: &mut Load = teams.get_mut(team).ok_or(Violation::TeamSize)?;
        require(load.players + ticket.size() <= queue.teams[team].size, Violation::TeamSize)?;

        require(roles.len() == ticket.size() * quotas.len().min(1), Violation::Roles)?;
        let wanted = |(member, role)| ticket.choices(member, queue).roles.contains(role);
        require(roles.iter().enumerate().all(wanted), Violation::Roles)?;
        *load = *load + Load::of(listing, roles, queue);
        let mut roles = roles.iter().map(|&role| usize::from(role));
        require(roles.all(|role| load.lineup.count(role) <= quotas[role].seats), Violation::Roles)?;
    }
    Ok(teams)
}

fn check_vetoes(picks: &[Pick], vacancy: Option<&Vacancy>, queue: &Queue) -> Result<(), Violation> {
    if vacancy.is_none() && picks.iter().all(|pick| pick.listing.ticket.wishes.is_none()) {
        return Ok(());
    }
    let mut vetoes = Vetoes::default();
    vetoes.reset(vacancy, &queue.format);
    picks.iter().try_for_each(|pick| {
        require(vetoes.admits(&pick.listing.ticket, &queue.format), Violation::Veto)?;
        vetoes.push(&pick.listing.ticket, &queue.format);
        Ok(())
    })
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
