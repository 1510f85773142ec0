//! A trace is refused at a line that it has, or replays to its end with events in order of time.
#![no_main]

use std::sync::LazyLock;

use muster::config::Config;
use muster::replay::{Trace, replay};

static CONFIG: LazyLock<Config> =
    LazyLock::new(|| Config::parse(include_str!("../seeds/config.toml")).unwrap());

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    match Trace::read(lines, drop) {
        Err(fault) => assert!((1..=lines.len()).contains(&fault.line), "{fault}"),
        Ok(trace) => {
            let mut latest = 0.0;
            let outcomes = replay(&CONFIG.rules, &trace, |event, _| {
                assert!(event.at >= std::mem::replace(&mut latest, event.at));
                Ok(())
            });
            outcomes.unwrap();
        }
    }
});
