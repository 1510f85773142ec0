//! Only the exact bytes of a probe parse as one.
#![no_main]

use muster::wire::probe::Probe;

libfuzzer_sys::fuzz_target!(|datagram: &[u8]| {
    if let Some(probe) = Probe::parse(datagram) {
        assert_eq!(probe.to_bytes(), datagram);
    }
});
