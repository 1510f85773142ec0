//! Stored ratings in a real PostgreSQL that syncs, on the same cores as the node and the load.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/node/postgres.rs"]
mod postgres;

use postgres::Postgres;

use crate::process::{Site, cpu_seconds};
use crate::{FIVES, REGION, prepare};

pub fn on_postgres(arguments: &str) {
    let mut postgres = Postgres::start();
    postgres.kill();
    postgres.set("fsync = on\nshared_buffers = 1GB\nmax_wal_size = 4GB\nmin_wal_size = 1GB");
    assert!(postgres.launch());
    let site = Site::new(&format!("{REGION}{FIVES}[players]\npostgres = {:?}", postgres.url()));
    let (node, mut load) = (site.start(), site.load(arguments));
    prepare(&node, &mut load, arguments);

    let processes = postgres.processes();
    let cpu = || {
        let database = processes.iter().filter_map(|process| cpu_seconds(process));
        [node.cpu_seconds(), database.sum()]
    };
    let (before, started) = (cpu(), std::time::Instant::now());
    load.until_it_says("finishing");
    let (after, seconds) = (cpu(), started.elapsed().as_secs_f64());
    let games = || postgres.ask("SELECT sum(games) FROM muster.ratings").parse::<f64>().unwrap();
    let saved = games();

    let report: serde_json::Value = serde_json::from_str(&load.output()).unwrap();
    let figure = |key: &str| report[key].as_f64().unwrap();
    for key in ["joins_per_second", "ack_p50_ms", "ack_p99_ms", "errors", "lost", "double_matched"]
    {
        println!("  {key}: {:.1}", figure(key));
    }
    println!("  {:.0} results a second", figure("results") / seconds);
    println!("  {:.1}% saved when the load ended", 100.0 * saved / (10.0 * figure("results")));
    for (place, name) in ["the node", "PostgreSQL"].iter().enumerate() {
        let micros = 1e6 * (after[place] - before[place]) / figure("matched");
        println!("  {micros:.1} µs of CPU a life cycle in {name}");
    }
}
