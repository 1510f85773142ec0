//! A round's vetoes as bits and lists of places, so that a search need not read its tickets.
//!
//! Each platform and each `overlap` value has a bit, and so has "mixed platforms". A ticket's bits
//! are what it accepts, and a group must keep one of each field in common. `same` needs nothing
//! here, since a search stays within a class.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::pool::Entry;
use super::vetoes;
use crate::model::{Format, Label};

const MIXED_PLATFORMS: u64 = 1;

pub struct Sieve {
    /// The bits of the platforms, and of each `overlap` attribute.
    fields: SmallVec<[u64; 4]>,
    /// Each entry's bits.
    accepted: Vec<u64>,
    /// For each entry in turn, those that it blocks or that block it, and where its share ends.
    foes: Vec<u32>,
    ends: Vec<u32>,
}

/// What a group that grows and shrinks at its end still accepts.
#[derive(Default)]
pub struct Welcome {
    /// The bits in common after each ticket was added.
    common: Vec<u64>,
    /// For each entry, how many foes it has in the group.
    shunned: Vec<u32>,
}

impl Sieve {
    /// `None` if there are more platforms and values than bits.
    pub fn new(entries: &[Entry], format: &Format) -> Option<Self> {
        let mut fields: SmallVec<[u64; 4]> = SmallVec::from_elem(0, format.overlap.len() + 1);
        fields[0] = MIXED_PLATFORMS;
        let mut values = Vec::new();
        let mut bit = |field: usize, value: Label| {
            let place = values.iter().position(|&known| known == (field, value));
            let place = place.unwrap_or_else(|| {
                values.push((field, value));
                values.len() - 1
            });
            let bit = (MIXED_PLATFORMS << 1).checked_shl(place as u32).filter(|&bit| bit != 0)?;
            fields[field] |= bit;
            Some(bit)
        };
        let (mut accepted, mut blocking) = (Vec::with_capacity(entries.len()), false);
        for ticket in entries.iter().map(|entry| &*entry.listing.ticket) {
            let (platform, crossplay) = vetoes::platform(ticket);
            let mut bits = platform.map_or(Some(0), |platform| bit(0, platform))?;
            bits |= if crossplay { MIXED_PLATFORMS } else { 0 };
            for (attribute, field) in format.overlap.iter().zip(1..) {
                for &(_, value) in vetoes::values(ticket, attribute.label) {
                    bits |= bit(field, value)?;
                }
            }
            accepted.push(bits);
            blocking |= !vetoes::blocks(ticket).is_empty();
        }
        let (foes, ends) = if blocking { foes(entries) } else { Default::default() };
        Some(Self { fields, accepted, foes, ends })
    }

    fn foes_of(&self, at: usize) -> &[u32] {
        let Some(&end) = self.ends.get(at) else { return &[] };
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.foes[start as usize..end as usize]
    }
}

fn foes(entries: &[Entry]) -> (Vec<u32>, Vec<u32>) {
    let tickets = || entries.iter().map(|entry| &*entry.listing.ticket).zip(0..);
    let players =
        tickets().flat_map(|(ticket, at)| ticket.player_ids().map(move |id| (Label::of(id), at)));
    let places: HashMap<Label, u32> = players.collect::<Vec<_>>().into_iter().collect();
    let (mut pairs, mut ends) = (Vec::new(), vec![0; entries.len()]);
    for (ticket, at) in tickets() {
        pairs.extend(vetoes::blocks(ticket).iter().filter_map(|id| Some([at, *places.get(id)?])));
    }
    // A counting sort. Each count becomes its entry's start, and filling moves that to its end.
    pairs.as_flattened().iter().for_each(|&at| ends[at as usize] += 1);
    let total = ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut foes = vec![0; total as usize];
    for (at, foe) in pairs.into_iter().flat_map(|[one, other]| [(one, other), (other, one)]) {
        foes[ends[at as usize] as usize] = foe;
        ends[at as usize] += 1;
    }
    (foes, ends)
}

impl Welcome {
    /// Starts again, for a pool of this many entries.
    pub fn start_round(&mut self, entries: usize) {
        self.common.clear();
        self.shunned.clear();
        self.shunned.resize(entries, 0);
    }

    pub fn admits(&self, at: usize, sieve: &Sieve) -> bool {
        let Some(common) = self.common.last() else { return true };
        let common = common & sieve.accepted[at];
        self.shunned[at] == 0 && sieve.fields.iter().all(|field| common & field != 0)
    }

    pub fn push(&mut self, at: usize, sieve: &Sieve) {
        self.common.push(self.common.last().unwrap_or(&u64::MAX) & sieve.accepted[at]);
        sieve.foes_of(at).iter().for_each(|&foe| self.shunned[foe as usize] += 1);
    }

    /// Takes back the entry pushed last.
    pub fn pop(&mut self, at: usize, sieve: &Sieve) {
        self.common.pop();
        sieve.foes_of(at).iter().for_each(|&foe| self.shunned[foe as usize] -= 1);
    }
}
