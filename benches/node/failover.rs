//! A group whose active node is killed.

use std::thread::sleep;
use std::time::{Duration, Instant};

use muster::model::{Caller, Role};
use serde_json::json;

use crate::doors::READY_CHECK;
use crate::site::{FIVES, Site, queues, seconds};
use crate::table::{Table, number};

/// Long enough for the load to reconnect, and have ready checks open at the next kill.
const REIGN: Duration = Duration::from_millis(1500);
/// Seconds from one kill to the next, roughly.
const CYCLE: f64 = 4.0;

/// Kills it under load, again and again. Times each kill until the standby has acknowledged a join.
pub fn failover(table: &mut Table) {
    let first = Site::on_valkey(&queues(1, &[FIVES, READY_CHECK, "max_wait = '1h'\n"].concat()));
    let second = first.beside();
    let (mut active, mut standby) = ((&first, first.start()), (&second, second.stand_by()));
    let flags = format!("--rate 2000 --waiting 200000 --standby {}", second.address);
    let mut load = first.load(&flags, 3600.0);
    load.until_it_says("running");
    let token = first.secret().sign(&Caller::new(Role::Backend, "bench"), Duration::from_hours(1));

    let mut gaps = Vec::new();
    for kill in 0..(seconds(50.0 * CYCLE) / CYCLE).ceil() as u32 {
        sleep(REIGN);
        let (site, killed) = (active.0, Instant::now());
        drop(active);
        let players =
            [json!({"id": format!("probe-{kill}"), "rating": -1e6 * f64::from(kill + 1)})];
        let join = json!({"id": format!("probe-{kill}"), "queues": ["q0"], "players": players});
        while !matches!(
            standby.0.call("POST /v1/tickets", &token, &join.to_string()),
            Some(200 | 201)
        ) {
            sleep(Duration::from_millis(5));
        }
        gaps.push(killed.elapsed());
        (active, standby) = (standby, (site, site.stand_by()));
    }
    sleep(REIGN);
    load.signal("INT");
    let report = load.report();
    gaps.sort();
    let (kills, median, longest) = (gaps.len(), gaps[gaps.len() / 2], gaps[gaps.len() - 1]);
    let [joins, expired] = ["joins", "expired"].map(|name| number(&report, name));
    let text = format!(
        "{kills} kills: joins taken after {median:.2?}, and {longest:.2?} at worst; of {joins} joins, {expired} closed unasked"
    );
    table.note_audited(&text, &report);
}

/// What a group needs for five million players in matches, and how long its takeover then takes.
pub fn sizing(table: &mut Table) {
    let first = Site::on_valkey(&queues(1, FIVES));
    let second = first.beside();
    let (active, mut standby) = (first.start(), second.stand_by());
    let mut load = first.load("--rate 30000 --play 1h --progress 1s", seconds(118.0));
    load.until_it_says("running");
    let last = std::iter::from_fn(|| load.progress()).last().unwrap();
    drop(load);
    let peaks = [&active, &standby, first.valkey.as_ref().unwrap()];
    let [on_active, on_standby, on_valkey] = peaks.map(|process| process.peak_bytes() / 1e6);
    let killed = Instant::now();
    drop(active);
    standby.until_it_says(" serving ");
    let (took, after) = (killed.elapsed(), standby.peak_bytes() / 1e6);
    table.note(&format!(
        "{} tickets. Peak MB: active {on_active:.0}, standby {on_standby:.0}, Valkey {on_valkey:.0}",
        last["joins"]
    ));
    table.note(&format!("the standby served {took:.1?} after a kill, and peaked at {after:.0} MB"));
}
