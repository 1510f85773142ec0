//! A configuration is accepted, or its fault names a line that it has.
#![no_main]

use muster::config::Config;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(fault) = Config::parse(text) {
        assert!((1..=text.lines().count() + 1).contains(&fault.line), "{fault}");
    }
});
