use rand::RngExt;

use super::*;

fn ids(buckets: &[Bucket]) -> Vec<&str> {
    buckets.iter().flat_map(|bucket| bucket.iter()).map(|listing| listing.ticket.id()).collect()
}

#[test]
fn the_index_agrees_with_a_sorted_list_and_ends_empty() {
    for_seeds(6, |rng| {
        let (mut lobby, mut listed) = (Lobby::new(&[DUEL]), Vec::new());
        // Few ratings and times, so that ties run across buckets.
        let ratings = [1, 4, 1000][rng.random_range(0..3)];
        for number in 0..2000 {
            let (at, rating) = (rng.random_range(0..3), rng.random_range(0..ratings));
            listed.push(lobby.join(&format!("t{number}"), at.into(), &[rating.into()]));
            if rng.random_bool(0.01) {
                lobby.index.snapshot();
            } else if rng.random_bool(0.3) {
                lobby.index.remove(&listed.swap_remove(rng.random_range(0..listed.len())));
            }
        }
        assert!(listed.iter().all(|listing| lobby.index.contains(listing)));
        let middling = listed.iter().filter(|listing| (2.0..=500.0).contains(&listing.rating));
        assert_eq!(lobby.index.within(2.0..=500.0).count(), middling.count());
        listed.sort_by_key(|listing| (listing.rating as u32, listing.joined, listing.ticket.key));
        assert_eq!(ids(&lobby.index.snapshot()), ids(&[Arc::new(listed.clone())]));
        assert_eq!(lobby.index.len(), listed.len());
        listed.iter().for_each(|listing| lobby.index.remove(listing));
        assert!(lobby.index.is_empty() && lobby.index.snapshot().is_empty());
    });
}

#[test]
fn a_repeated_removal_changes_nothing() {
    let mut lobby = Lobby::new(&[DUEL]);
    let (_, b) = (lobby.join("a", 0.0, &[1.0]), lobby.join("b", 0.0, &[1.0]));
    lobby.index.remove(&b);
    lobby.index.remove(&b);
    assert_eq!((ids(&lobby.index.snapshot()), lobby.index.len()), (vec!["a"], 1));
}

#[test]
fn a_snapshot_does_not_see_later_changes() {
    let mut lobby = Lobby::new(&[DUEL]);
    let a = lobby.join("a", 0.0, &[1.0]);
    let snapshot = lobby.index.snapshot();
    lobby.join("b", 0.0, &[2.0]);
    lobby.index.remove(&a);
    assert_eq!(ids(&snapshot), ["a"]);
}
