//! What every player store promises, and what every shared one does.

use std::any::Any;
use std::sync::atomic::Ordering;

use muster::wire::NewRating;
use muster::wire::journal::{Erased, Fact, Pardoned, RatingSet, Voided};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::desk::{Desk, read, result, until};
use super::relay::Relay;
use crate::postgres::Postgres;
use crate::valkey::Valkey;

struct Site {
    settings: String,
    port: u16,
    /// What a request to write has in it.
    commit: &'static str,
    _server: Box<dyn Any>,
}

fn embedded() -> Site {
    Site { settings: String::new(), port: 0, commit: "", _server: Box::new(()) }
}

fn postgres() -> Site {
    let server = Postgres::start();
    Site {
        settings: server.players(),
        port: server.port,
        commit: "COMMIT",
        _server: Box::new(server),
    }
}

fn valkey() -> Site {
    let server = Valkey::start();
    let settings = format!("players.timeout = '30s'\n{}", server.cluster("west"));
    Site { settings, port: server.port, commit: "EVALSHA", _server: Box::new(server) }
}

/// Makes a module of tests for one store.
macro_rules! suite {
    ($site:ident: $($test:ident),*) => {
        mod $site {
            $(#[test]
            fn $test() {
                super::$test(&super::$site());
            })*
        }
    };
    (shared $site:ident) => {
        suite!($site: every_answer_counts_the_whole_log_through_restarts,
            a_deposed_node_that_goes_on_saving_applies_nothing_twice,
            groups_that_share_players_lose_none_of_each_others_results,
            a_write_whose_reply_is_lost_applies_once,
            a_store_that_is_ahead_of_a_rewound_log_says_how_far);
    };
}

suite!(embedded: every_answer_counts_the_whole_log_through_restarts);
suite!(shared postgres);
suite!(shared valkey);

fn every_answer_counts_the_whole_log_through_restarts(site: &Site) {
    let seed = rand::random();
    println!("seed {seed}");
    let (mut rng, mut desk) = (SmallRng::seed_from_u64(seed), Desk::new(&site.settings));
    let long = "é".repeat(64);
    let mut players = [
        "a", "A", "a ", "\0", "\u{1}", "\u{1}0", "\u{1}1\0", "'; --", "\\x", "{\"}", "NULL",
        "玩家", &long,
    ];
    let mut store = desk.open();
    for step in 1..=240 {
        players.shuffle(&mut rng);
        let (player, queue) =
            (players[0].to_owned(), *["duel", "ranked"].choose(&mut rng).unwrap());
        let fact = match rng.random_range(0..11) {
            0 | 1 => Fact::Voided(Voided { penalised: vec![player], ..Voided::default() }),
            2 => Fact::Pardoned(Pardoned { player }),
            3 => {
                let (rating, games) = (rng.random_range(-1e9..1e9), Some(u32::MAX - 1));
                let new =
                    NewRating { player, queue: queue.into(), rating, games, uncertainty: None };
                Fact::RatingSet(RatingSet { rating: Some(new), elo: false })
            }
            4 => Fact::Erased(Erased { player }),
            _ => result(queue, &players[..rng.random_range(2..5)]),
        };
        if step % 60 == 0 {
            // The record is journaled, and the store never hears of it.
            drop(store);
            desk.write([fact], &mut []);
            store = desk.open();
        } else {
            desk.write([fact], &mut [&mut store]);
        }
        desk.assert_knows(&mut store, players[step % 3]);
        store.work().unwrap();
    }
    players.iter().for_each(|player| desk.assert_knows(&mut store, player));
}

fn a_deposed_node_that_goes_on_saving_applies_nothing_twice(site: &Site) {
    let mut desk = Desk::new(&site.settings);
    let (mut deposed, mut successor) = (desk.open(), desk.open());
    for _ in 0..10 {
        desk.write(
            (0..50).map(|_| result("duel", &["a", "b"])),
            &mut [&mut deposed, &mut successor],
        );
        desk.assert_knows(&mut successor, "a");
    }
    desk.until_saved(&mut deposed);
    desk.until_saved(&mut successor);
    assert_eq!(read(&mut successor, "b").ratings["duel"].games, 500);
}

fn groups_that_share_players_lose_none_of_each_others_results(site: &Site) {
    let mut groups = [(); 3].map(|()| Desk::new(&site.settings)).map(|desk| (desk.open(), desk));
    for round in 0..10 {
        // New players each round, so that groups meet both when they insert and when they update.
        let players = ["veteran".to_owned(), format!("newcomer {round}")];
        for (store, desk) in &mut groups {
            read(store, "veteran");
            desk.write((0..300).map(|_| result("duel", &players)), &mut [store]);
        }
        groups.iter_mut().for_each(|(store, desk)| desk.until_saved(store));
        for (store, _) in &mut groups {
            let games = players.each_ref().map(|player| read(store, player).ratings["duel"].games);
            assert_eq!(games, [900 * (round + 1), 900]);
        }
    }
}

fn a_write_whose_reply_is_lost_applies_once(site: &Site) {
    let relay = Relay::to(site.port, site.commit);
    let relayed = site.settings.replace(&format!(":{}", site.port), &format!(":{}", relay.port));
    let mut desk = Desk::new(&relayed);
    let mut store = desk.open();
    relay.left.store(3, Ordering::SeqCst);
    while relay.left.load(Ordering::SeqCst) > 0 {
        desk.write([result("duel", &["a", "b"])], &mut [&mut store]);
        desk.assert_knows(&mut store, "a");
        desk.until_saved(&mut store);
    }
    desk.assert_knows(&mut store, "b");
}

fn a_store_that_is_ahead_of_a_rewound_log_says_how_far(site: &Site) {
    let (mut before, mut after) = (Desk::new(&site.settings), Desk::new(&site.settings));
    let mut store = before.open();
    before.write((0..7).map(|_| result("duel", &["a", "b"])), &mut [&mut store]);
    before.until_saved(&mut store);
    assert_eq!(after.open().position(), 0, "another log has a position of its own");

    after.journal.log().write_note("identity", &before.journal.log().identity().unwrap()).unwrap();
    // A takeover waits only a moment for the store, which a busy machine may miss.
    until(|| {
        store = after.open();
        store.position() == 7
    });
    after.journal.appender.skip_to(7).unwrap();
    after.write([result("duel", &["a", "b"])], &mut [&mut store]);
    after.until_saved(&mut store);
    assert_eq!(read(&mut store, "a").ratings["duel"].games, 8);
}
