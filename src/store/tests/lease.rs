use std::time::Duration;

use crate::model::Key;
use crate::store::{Chain, Head, Heard, Reply};

/// The heads of a step that is refused for a player, and of the step that takes its place.
fn replaced(unanswered: bool) -> [Head; 3] {
    let reply = |head, busy| Reply { head, raided: false, busy };
    let mut chain = Chain::take_over(Head::default(), 7, Duration::from_secs(1), (), 100);
    let before = chain.head();
    chain.hear(reply(before, Vec::new())).unwrap();
    chain.push((), 1, Head { position: 1, ..before });
    let (refused, busy) = (chain.head(), vec![Key::of("ada")]);
    if unanswered {
        chain.hear_nothing();
    }
    assert_eq!(chain.hear(reply(before, busy.clone())), Ok(Heard::Barred(busy)));
    chain.push((), 1, Head { position: 1, ..before });
    [before, refused, chain.head()]
}

#[test]
fn a_standby_starts_over_if_it_may_have_read_a_step_that_was_rewound_and_then_refused() {
    let [_, refused, replacement] = replaced(true);
    assert!(!replacement.continues(&refused, 1));
    let [before, _, replacement] = replaced(false);
    assert!(replacement.continues(&before, 0));
}
