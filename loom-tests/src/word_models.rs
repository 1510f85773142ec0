//! Shards and cancels contesting the same tickets.

use loom::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::Arc;

use crate::race;
use crate::word::{GiveBack, Leave, Word, claim_all};

fn open_word() -> Word {
    let word = Word::held();
    assert_eq!(word.give_back(), GiveBack::Opened);
    word
}

fn open_words() -> Arc<[Word; 3]> {
    Arc::new([open_word(), open_word(), open_word()])
}

/// Claims some of the words, and counts those that a retreat closed.
fn claim(words: &[Word; 3], wanted: &[usize]) -> (bool, usize) {
    let wanted: Vec<_> = wanted.iter().map(|&index| &words[index]).collect();
    let mut closed = 0;
    (claim_all(&wanted, |word| word, |_| closed += 1), closed)
}

#[test]
fn overlapping_claims_have_exactly_one_winner() {
    let contests: [(&[usize], &[usize]); 3] =
        [(&[0, 1], &[1, 2]), (&[0, 1], &[0, 1]), (&[0, 1, 2], &[1, 2])];
    for (left, right) in contests {
        loom::model(move || {
            let ((left, _), (right, _)) =
                race(&open_words(), |words| claim(words, left), |words| claim(words, right));
            assert!(!(left && right), "both won");
            assert!(left || right, "both lost");
        });
    }
}

#[test]
fn a_failed_claim_holds_nothing() {
    loom::model(|| {
        let words = open_words();
        let ((left, _), (right, _)) =
            race(&words, |words| claim(words, &[0, 2]), |words| claim(words, &[1, 2]));
        assert_eq!([words[0].claim(), words[1].claim()], [!left, !right]);
    });
}

#[test]
fn a_cancel_that_meets_a_retreat_closes_the_ticket_once() {
    loom::model(|| {
        let words = open_words();
        assert!(words[1].claim());
        let ((won, by_retreat), cancel) =
            race(&words, |words| claim(words, &[0, 1]), |words| words[0].leave());
        assert!(!won);
        assert_eq!(by_retreat + usize::from(cancel == Leave::Closed), 1);
        assert!(!words[0].claim(), "a cancelled ticket was claimed");
    });
}

#[test]
fn a_ticket_that_was_told_cancelled_is_not_seated() {
    loom::model(|| {
        let (seated, cancel) = race(&Arc::new(open_word()), Word::claim, Word::leave);
        assert_eq!(cancel, if seated { Leave::UpToHolder } else { Leave::Closed });
    });
}

#[test]
fn two_cancels_and_a_holder_close_the_ticket_once() {
    loom::model(|| {
        let word = Arc::new(Word::held());
        let holder = Arc::clone(&word);
        let holder = loom::thread::spawn(move || holder.give_back());
        let cancels = <[Leave; 2]>::from(race(&word, Word::leave, Word::leave));
        let count = |outcome| cancels.iter().filter(|&&cancel| cancel == outcome).count();
        let by_holder = usize::from(holder.join().unwrap() == GiveBack::Closed);
        assert_eq!((by_holder + count(Leave::Closed), count(Leave::Repeated)), (1, 1));
    });
}

#[test]
fn one_holders_writes_reach_the_next() {
    // Relaxed, and in two steps: only the word's own ordering can keep the count right.
    fn hold((word, holds): &(Word, AtomicU32)) -> u32 {
        if !word.claim() {
            return 0;
        }
        holds.store(holds.load(Relaxed) + 1, Relaxed);
        assert_eq!(word.give_back(), GiveBack::Opened);
        1
    }
    loom::model(|| {
        let ticket = Arc::new((open_word(), AtomicU32::new(0)));
        let (left, right) = race(&ticket, hold, hold);
        assert_eq!(ticket.1.load(Relaxed), left + right);
    });
}
