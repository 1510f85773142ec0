//! The active node of a group is killed under load, again and again.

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

/// Times each kill until the standby has acknowledged a join.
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
