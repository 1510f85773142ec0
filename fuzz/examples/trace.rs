//! A trace that is accepted has its arrivals in order, and no cancel before its join.
#![no_main]

use muster::replay::Trace;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    let Ok(trace) = Trace::read(lines, drop) else { return };
    let arrivals = || trace.arrivals().map(|(_, arrival)| arrival);
    assert!(arrivals().is_sorted_by_key(|arrival| arrival.at));
    assert!(arrivals().all(|arrival| arrival.cancel_at.is_none_or(|at| at >= arrival.at)));
});
