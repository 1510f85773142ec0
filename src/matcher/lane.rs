//! A set of places in the pool that finds a place's neighbours quickly, however sparse it is.

use smallvec::{SmallVec, smallvec};

const WORD: usize = u64::BITS as usize;

#[derive(Default)]
pub struct Lane {
    places: SmallVec<[u64; 4]>,
    /// A bit for each word of `places` that is not empty.
    summary: SmallVec<[u64; 2]>,
}

impl Lane {
    /// An empty lane for places up to `last`.
    pub fn new(last: usize) -> Self {
        Self {
            places: smallvec![0; last / WORD + 1],
            summary: smallvec![0; last / WORD / WORD + 1],
        }
    }

    pub fn insert(&mut self, at: usize) {
        self.places[at / WORD] |= bit(at);
        self.summary[at / WORD / WORD] |= bit(at / WORD);
    }

    pub fn remove(&mut self, at: usize) {
        self.places[at / WORD] &= !bit(at);
        if self.places[at / WORD] == 0 {
            self.summary[at / WORD / WORD] &= !bit(at / WORD);
        }
    }

    pub fn contains(&self, at: usize) -> bool {
        self.places[at / WORD] & bit(at) != 0
    }

    /// The lowest member above `at`.
    pub fn above(&self, at: usize) -> Option<usize> {
        let beyond =
            |words: &[u64], at: usize| lowest(at / WORD, words[at / WORD] & !1 << (at % WORD));
        beyond(&self.places, at).or_else(|| {
            let mut rest = at / WORD / WORD + 1..self.summary.len();
            let word = beyond(&self.summary, at / WORD)
                .or_else(|| rest.find_map(|word| lowest(word, self.summary[word])))?;
            lowest(word, self.places[word])
        })
    }

    /// The highest member below `at`.
    pub fn below(&self, at: usize) -> Option<usize> {
        let beyond =
            |words: &[u64], at: usize| highest(at / WORD, words[at / WORD] & (bit(at) - 1));
        beyond(&self.places, at).or_else(|| {
            let mut rest = (0..at / WORD / WORD).rev();
            let word = beyond(&self.summary, at / WORD)
                .or_else(|| rest.find_map(|word| highest(word, self.summary[word])))?;
            highest(word, self.places[word])
        })
    }
}

fn bit(at: usize) -> u64 {
    1 << (at % WORD)
}

fn lowest(word: usize, bits: u64) -> Option<usize> {
    (bits != 0).then(|| word * WORD + bits.trailing_zeros() as usize)
}

fn highest(word: usize, bits: u64) -> Option<usize> {
    bits.checked_ilog2().map(|place| word * WORD + place as usize)
}
