//! Stubs pack back into the bytes that they came from.
#![no_main]

use muster::model::Stub;

libfuzzer_sys::fuzz_target!(|packed: &[u8]| {
    let mut again = Vec::new();
    Stub::unpack(packed).for_each(|stub| stub.pack(&mut again));
    assert!(packed.starts_with(&again));
});
