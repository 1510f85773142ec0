//! Measures a real node, with its journal syncing, under `muster load` in another process.
//!
//! `tools/bench` builds and runs this. The status is 1 if a ticket was lost or matched twice.

mod dashboard;
mod doors;
mod failover;
#[path = "../../tests/node/lossy.rs"]
mod lossy;
mod others;
mod players;
mod process;
#[path = "../../tests/node/signal.rs"]
mod signal;
mod site;
mod stress;
mod table;
mod yardstick;

use std::process::ExitCode;

use table::Table;

/// Too long to run unless it is named in full.
const ENDURANCE: &str = "endurance";

type Run = fn(&mut Table);
type Case = (String, Box<dyn Fn(&mut Table)>);

fn cases() -> Vec<Case> {
    let single: [(&str, Run); _] = [
        ("flood", doors::flood),
        ("direct-flood", doors::direct_flood),
        ("whole-life", doors::whole_life),
        ("postgres", |table| players::on_postgres(table, 10_000)),
        ("postgres-full", |table| players::on_postgres(table, 20_000)),
        ("typescript", |table| others::typescript(table, 2000)),
        ("typescript-small", |table| others::typescript(table, 200)),
        ("replay", |table| others::replay(table, site::FIVES, 2000.0, 60.0)),
        ("replay-small", |table| others::replay(table, site::FIVES, 3.0, 10_000.0)),
        ("replay-large", |table| others::replay(table, site::FIVES, 20_000.0, 60.0)),
        ("replay-duel", |table| others::replay(table, site::DUEL, 2000.0, 60.0)),
        ("replay-roles", |table| others::replay(table, doors::ROLES, 2000.0, 60.0)),
        ("dashboard", dashboard::dashboard),
        ("beacon", others::beacon),
        ("playing", others::playing),
        ("waiting", |table| others::restart(table, "--rate 0 --waiting 600000", 1.0)),
        ("five-minutes", |table| others::restart(table, "--rate 20000", 300.0)),
        ("failover", failover::failover),
        ("sizing", failover::sizing),
        ("overload", stress::overload),
        ("pause", stress::pause),
        ("crowd", stress::crowd),
        ("loss", stress::loss),
        (ENDURANCE, stress::endurance),
    ];
    let single = single.map(|(name, run)| -> Case { (name.to_owned(), Box::new(run)) });
    doors::cases().chain(single).collect()
}

fn selects(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name != ENDURANCE && name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    }
}

fn main() -> ExitCode {
    let (cases, mut patterns) = (cases(), std::env::args().skip(1).collect::<Vec<_>>());
    if patterns.is_empty() {
        patterns.push("*".to_owned());
    }
    let is_unknown = |pattern: &&String| !cases.iter().any(|(name, _)| selects(pattern, name));
    if let Some(unknown) = patterns.iter().find(is_unknown) {
        let names: Vec<_> = cases.iter().map(|(name, _)| name.as_str()).collect();
        eprintln!("there is no case {unknown:?}, only: {}", names.join(" "));
        return ExitCode::from(2);
    }
    let mut table = Table::start();
    for (name, run) in &cases {
        if patterns.iter().any(|pattern| selects(pattern, name)) {
            table.case.clone_from(name);
            run(&mut table);
        }
    }
    table.finish()
}
