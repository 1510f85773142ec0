//! What one record does to profiles. A result is rated from the players' values when its turn in
//! the log comes, not from those that they queued with.

use prost::Message;
use smallvec::SmallVec;

use super::Shelf;
use super::profile::{Cause, Profile, Step};
use crate::model::{Date, PlayerRules};
use crate::rating::{Model, Participant, Placing, Skill};
use crate::wire::NewRating;
use crate::wire::journal::{Fact, Finished, Lineup, RatingSet, Record};

pub(super) enum Change {
    Result(Finished, Lineup),
    Set(NewRating, Model),
    Offence(Vec<String>),
    Pardon(String),
    Erasure(String),
}

/// Whether a follower has any use for a record. A driver may leave out the rest.
pub fn concerns_players(record: &Record) -> bool {
    match &record.fact {
        Some(Fact::Finished(finished)) => !finished.lineup.is_empty(),
        Some(Fact::Voided(voided)) => !voided.penalised.is_empty(),
        Some(Fact::RatingSet(_) | Fact::Pardoned(_) | Fact::Erased(_)) => true,
        _ => false,
    }
}

pub(super) fn players_of(record: &Record) -> Vec<String> {
    let change = record.fact.clone().and_then(Change::of);
    change.iter().flat_map(Change::players).cloned().collect()
}

impl Change {
    pub fn of(fact: Fact) -> Option<Self> {
        match fact {
            Fact::Finished(finished) if !finished.lineup.is_empty() => {
                let lineup = Lineup::decode(&finished.lineup[..]).ok()?;
                Some(Self::Result(finished, lineup))
            }
            Fact::Voided(voided) if !voided.penalised.is_empty() => {
                Some(Self::Offence(voided.penalised))
            }
            Fact::RatingSet(RatingSet { rating, elo }) => Some(Self::Set(rating?, model(elo))),
            Fact::Pardoned(pardoned) => Some(Self::Pardon(pardoned.player)),
            Fact::Erased(erased) => Some(Self::Erasure(erased.player)),
            _ => None,
        }
    }

    /// Those whose profiles it reads and writes.
    pub fn players(&self) -> SmallVec<[&String; 10]> {
        match self {
            Self::Result(_, lineup) => {
                lineup.seats.iter().filter(|seat| seat.stored).map(|seat| &seat.player).collect()
            }
            Self::Offence(players) => players.iter().collect(),
            Self::Set(NewRating { player, .. }, _)
            | Self::Pardon(player)
            | Self::Erasure(player) => [player].into_iter().collect(),
        }
    }

    pub fn apply<S: Shelf>(
        self,
        date: Date,
        rules: &PlayerRules,
        shelf: &mut S,
    ) -> Result<(), S::Error> {
        match self {
            Self::Result(finished, lineup) => rate(&finished, lineup, date, rules, shelf),
            Self::Set(new, model) => edit(shelf, new.player, |profile| {
                let old = profile.skill(&new.queue, model, date);
                let uncertainty = new.uncertainty.unwrap_or(old.uncertainty);
                let to = Skill { rating: new.rating, uncertainty };
                let cause = Cause::Set { games: new.games };
                profile.take_step(&new.queue, Step { date, from: old.rating, to, cause }, rules);
            }),
            Self::Offence(players) => players.into_iter().try_for_each(|player| {
                edit(shelf, player, |profile| profile.penalise(date, rules))
            }),
            Self::Pardon(player) => edit(shelf, player, Profile::pardon),
            Self::Erasure(player) => {
                shelf.remove(player);
                Ok(())
            }
        }
    }
}

fn model(elo: bool) -> Model {
    if elo { Model::Elo } else { Model::WengLin }
}

fn edit<S: Shelf>(
    shelf: &mut S,
    player: String,
    change: impl FnOnce(&mut Profile),
) -> Result<(), S::Error> {
    let mut profile = shelf.get(&player)?;
    change(&mut profile);
    shelf.put(player, profile);
    Ok(())
}

fn rate<S: Shelf>(
    Finished { match_id, ranks, leavers, .. }: &Finished,
    Lineup { queue, elo, mut seats }: Lineup,
    date: Date,
    rules: &PlayerRules,
    shelf: &mut S,
) -> Result<(), S::Error> {
    seats.sort_by_key(|seat| seat.team);
    let (mut profiles, mut players) =
        (Vec::with_capacity(seats.len()), Vec::with_capacity(seats.len()));
    for seat in &seats {
        let profile = seat.stored.then(|| shelf.get(&seat.player)).transpose()?;
        let given = Skill { rating: seat.rating, uncertainty: seat.uncertainty };
        players.push(Participant {
            skill: profile.as_ref().map_or(given, |known| known.skill(&queue, model(elo), date)),
            party: seat.party,
            left: leavers.contains(&seat.player),
        });
        profiles.push(profile);
    }

    let mut rest = &players[..];
    let teams = seats.chunk_by(|a, b| a.team == b.team).map(|team| Placing {
        rank: ranks[team[0].team as usize],
        players: rest.split_off(..team.len()).expect("each seat has a player"),
    });
    let skills = model(elo).rate(&teams.collect::<SmallVec<[_; 4]>>());

    for ((seat, profile), (player, to)) in
        seats.into_iter().zip(profiles).zip(players.iter().zip(skills))
    {
        let Some(mut profile) = profile else { continue };
        let ahead = ranks.iter().filter(|&&rank| rank < ranks[seat.team as usize]).count();
        let cause = Cause::Played { id: *match_id, place: ahead as u8 + 1, left: player.left };
        profile.take_step(&queue, Step { date, from: player.skill.rating, to, cause }, rules);
        shelf.put(seat.player, profile);
    }
    Ok(())
}
