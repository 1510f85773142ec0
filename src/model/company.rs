//! Whether a party's own wishes leave it any match in a queue.

use std::collections::BTreeSet;

use super::{Choices, Format, Label, Queue, Wishes};
use crate::wire::{self, Code, Problem};

pub(super) fn check_wishes(players: &[wire::Player], queue: &Queue) -> Result<(), Problem> {
    let (format, wishes) = (&queue.format, Wishes::of(players));
    let refuse = |why: String| {
        let code = if players.len() == 1 { Code::InvalidPlayer } else { Code::ImpossibleParty };
        Err(code.because(format!("no match in queue {:?} is possible: {why}", queue.name)))
    };
    let lacks = |name| wishes.as_ref().is_none_or(|wishes| wishes.values(name).is_empty());
    if let Some(attribute) = format.overlap.iter().find(|attribute| lacks(attribute.label)) {
        return refuse(format!("every player needs a common value of {:?}", attribute.name));
    }
    let Some(wishes) = wishes else { return Ok(()) };
    if !wishes.crossplay && wishes.platform.is_none() {
        return refuse("a player refuses cross-play, and the party's platforms differ".into());
    }
    if let Some(player) = players.iter().find(|p| wishes.blocks.contains(&Label::of(&p.id))) {
        return refuse(format!("player {:?} is blocked by another of the party", player.id));
    }
    for name in format.same.iter().map(|attribute| &attribute.name) {
        if players[1..].iter().any(|player| values(player, name) != values(&players[0], name)) {
            return refuse(format!("the party's players differ in {name:?}"));
        }
    }
    if format.roles.is_empty() || fits_one_team(&wishes, players.len(), format) {
        return Ok(());
    }
    let seats = format.roles.iter().map(|quota| format!("{} {}", quota.seats, quota.name));
    refuse(format!("the roles do not fit a team of {}", seats.collect::<Vec<_>>().join(", ")))
}

fn values<'a>(player: &'a wire::Player, name: &str) -> BTreeSet<&'a String> {
    player.attributes.get(name).into_iter().flat_map(|attribute| &attribute.values).collect()
}

/// Finds every member a role, moving earlier members to their other choices where it must.
fn fits_one_team(wishes: &Wishes, members: usize, format: &Format) -> bool {
    fn cast(
        member: usize,
        all: &[Choices],
        seats: &mut [Vec<Option<usize>>],
        tried: &mut u32,
    ) -> bool {
        all[member].roles.iter().any(|&role| {
            let fresh = *tried & 1 << role == 0;
            *tried |= 1 << role;
            let role = usize::from(role);
            let mut places = 0..if fresh { seats[role].len() } else { 0 };
            let place = places.find(|&place| {
                seats[role][place].is_none_or(|holder| cast(holder, all, seats, tried))
            });
            place.map(|place| seats[role][place] = Some(member)).is_some()
        })
    }
    let all: Vec<_> = (0..members).map(|member| format.choices(wishes.roles(member))).collect();
    let mut seats: Vec<_> = format.roles.iter().map(|quota| vec![None; quota.seats]).collect();
    (0..members).all(|member| cast(member, &all, &mut seats, &mut 0))
}
