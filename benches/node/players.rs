//! Stored ratings in a real PostgreSQL that syncs, on the same cores as the node and the load.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/node/postgres.rs"]
mod postgres;

use postgres::Postgres;

use crate::process::{Process, cpu_seconds};
use crate::site::{FIVES, Site, queues, seconds};
use crate::table::{Measured, Table, number};

pub fn on_postgres(table: &mut Table, rate: u32) {
    let mut postgres = Postgres::start();
    postgres.kill();
    postgres.set("fsync = on\nshared_buffers = 1GB\nmax_wal_size = 4GB\nmin_wal_size = 1GB");
    assert!(postgres.launch());
    let site =
        Site::new(&format!("{}[players]\npostgres = {:?}", queues(1, FIVES), postgres.url()));
    let (flags, seconds) = (format!("--rate {rate} --returning 200000"), seconds(20.0));
    let (node, mut load) = (site.start(), site.load(&flags, seconds));
    load.until_it_says("running");

    let processes = postgres.processes();
    let cpu = |load: &Process| {
        let database = processes.iter().copied().filter_map(cpu_seconds);
        [node.cpu_seconds(), database.sum(), load.cpu_seconds()]
    };
    let before = cpu(&load);
    load.until_it_says("finishing");
    let after = cpu(&load);
    let [node_cpu, database_cpu, load_cpu] = [0, 1, 2].map(|place| after[place] - before[place]);
    let saved = postgres.ask("SELECT sum(games) FROM muster.ratings").parse::<f64>().unwrap();

    let report = load.report();
    let [results, matched] = ["results", "matched"].map(|name| number(&report, name));
    let [in_node, in_database] = [node_cpu, database_cpu].map(|cpu| 1e6 * cpu / matched);
    let remarks = vec![
        format!("{:.0} results a second", results / seconds),
        format!("{:.1}% saved when the load ended", 100.0 * saved / (10.0 * results)),
        format!("{in_node:.1} µs in the node and {in_database:.1} in PostgreSQL"),
    ];
    table.row(Measured {
        report,
        cpu: node_cpu + database_cpu,
        load_cpu,
        remarks,
        ..Measured::default()
    });
}
