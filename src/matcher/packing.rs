//! Keeps a growing group's parties whole: a team for each, such that none overflows.
//!
//! A lone player fits any seat that is left, so has no team until the group is complete.

use std::cmp::Reverse;

use smallvec::SmallVec;

/// Placements that one repacking may try. Two teams of five never need a tenth of this.
const REPACK_STEPS: usize = 512;

#[derive(Default)]
pub struct Packing {
    /// Each team's seats that no party holds.
    room: Vec<usize>,
    /// Each ticket's size, and its team if it is a party.
    tickets: Vec<(usize, usize)>,
    vacant: usize,
    repacked: bool,
}

impl Packing {
    /// Starts again, with this many seats on each team.
    pub fn reset(&mut self, seats: impl Iterator<Item = usize>) {
        self.room.clear();
        self.room.extend(seats);
        self.vacant = self.room.iter().sum();
        self.tickets.clear();
    }

    pub fn vacant(&self) -> usize {
        self.vacant
    }

    /// Adds a ticket of this size if it fits, moving other parties if it must.
    pub fn push(&mut self, size: usize) -> bool {
        if size > self.vacant {
            return false;
        }
        self.repacked = false;
        if size == 1 {
            self.tickets.push((1, 0));
        } else if let Some(team) = roomiest(&self.room).filter(|&team| self.room[team] >= size) {
            self.room[team] -= size;
            self.tickets.push((size, team));
        } else if !self.repack(size) {
            return false;
        }
        self.vacant -= size;
        true
    }

    pub fn pop(&mut self) {
        let (size, team) = self.tickets.pop().expect("a pop follows a push");
        self.vacant += size;
        if size > 1 {
            self.room[team] += size;
        }
    }

    /// Each ticket's team, in the order pushed.
    pub fn teams(&self) -> impl Iterator<Item = usize> {
        let mut room: SmallVec<[usize; 16]> = self.room[..].into();
        self.tickets.iter().map(move |&(size, team)| {
            if size > 1 {
                return team;
            }
            let team = roomiest(&room).expect("a match has a team");
            room[team] -= 1;
            team
        })
    }

    /// The team of the party just pushed.
    pub fn last_team(&self) -> usize {
        self.tickets[self.tickets.len() - 1].1
    }

    /// Whether other parties had to be packed again for the one just pushed.
    pub fn moved_others(&self) -> bool {
        self.repacked
    }

    fn repack(&mut self, size: usize) -> bool {
        let mut room: SmallVec<[usize; 16]> = self.room[..].into();
        let mut parties: SmallVec<[Party; 16]> = SmallVec::new();
        for (ticket, &(size, team)) in self.tickets.iter().enumerate().filter(|(_, t)| t.0 > 1) {
            room[team] += size;
            parties.push(Party { size, ticket, team });
        }
        parties.push(Party { size, ticket: self.tickets.len(), team: 0 });
        parties.sort_unstable_by_key(|party| (Reverse(party.size), party.ticket));
        if !place(&mut parties, &mut room, &mut { REPACK_STEPS }) {
            return false;
        }
        self.repacked = true;
        self.tickets.push((size, 0));
        parties.iter().for_each(|party| self.tickets[party.ticket].1 = party.team);
        self.room.copy_from_slice(&room);
        true
    }
}

fn roomiest(room: &[usize]) -> Option<usize> {
    (0..room.len()).max_by_key(|&team| room[team])
}

struct Party {
    size: usize,
    ticket: usize,
    team: usize,
}

fn place(parties: &mut [Party], room: &mut [usize], steps: &mut usize) -> bool {
    let Some((party, rest)) = parties.split_first_mut() else { return true };
    // Teams with equal room are interchangeable, so each amount is tried once, tightest first.
    let mut least = party.size;
    while let Some(team) = (0..room.len()).filter(|&t| room[t] >= least).min_by_key(|&t| room[t]) {
        if *steps == 0 {
            return false;
        }
        *steps -= 1;
        least = room[team] + 1;
        room[team] -= party.size;
        party.team = team;
        if place(rest, room, steps) {
            return true;
        }
        room[team] += party.size;
        // A party that fills a team exactly can do no better elsewhere.
        if room[team] == party.size {
            break;
        }
    }
    false
}
