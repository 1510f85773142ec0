//! Hints to the processor's cache. They change no state, and cannot fail.
//!
//! A node holds far more than a cache does, so most of its time goes on waiting for memory. Reads
//! that are asked for together are waited for once.

const LINE: usize = 64;

/// Starts to fetch the whole of a value, but nothing that it points to.
pub fn prefetch<T: ?Sized>(value: &T) {
    prefetch_bytes(std::ptr::from_ref(value).cast(), size_of_val(value));
}

/// The same for any address. One that holds nothing is ignored.
pub fn prefetch_bytes(start: *const u8, length: usize) {
    let into_line = start.addr() % LINE;
    for offset in (0..into_line + length).step_by(LINE) {
        branches::prefetch_read_data::<_, 0>(start.wrapping_add(offset));
    }
}
