//! Whatever overwrites part of a segment, the frames that end before it are kept or the segment is
//! refused, and a frame that is kept has all its records.
#![no_main]

use muster::store::format::{Batch, Next, Reader, header, intact_length};

libfuzzer_sys::fuzz_target!(|input: (Vec<Vec<Vec<u8>>>, usize, &[u8])| {
    let (frames, at, noise) = input;
    let (mut segment, mut ends) = (header(), Vec::new());
    for records in &frames {
        let mut batch = Batch::default();
        records.iter().for_each(|record| batch.push_encoded(record));
        segment.extend_from_slice(batch.frame(ends.len() as u64));
        ends.push(segment.len());
    }
    let at = at % (segment.len() + 1);
    segment.splice(at..segment.len().min(at + noise.len()), noise.iter().copied());

    let Ok(length) = intact_length(&segment, "fuzz".as_ref()) else { return };
    let mut reader = Reader::new(&segment[..length], "fuzz".as_ref()).unwrap();
    for (records, _) in frames.iter().zip(ends).filter(|&(_, end)| end <= at) {
        let Ok(Next::Frame(frame)) = reader.read() else { panic!("an untouched frame was lost") };
        assert_eq!(&frame.records().collect::<Vec<_>>(), records);
    }
    while let Next::Frame(frame) = reader.read().unwrap() {
        assert!(frame.records().count() <= length);
    }
});
