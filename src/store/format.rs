//! The bytes of a journal file: a header, then frames. Numbers are little-endian.
//!
//! | Part | Bytes |
//! | --- | --- |
//! | Header | `MUSTERJL`, then the version (4) |
//! | Frame | CRC-32 of the rest (4), payload length (4), record count (4), position (8), payload |
//! | Payload | Records, each a varint length and a protobuf `Record` |
//!
//! A frame's position is that of its first record, counted from the start of the log. Each sync
//! writes one frame, so a crash can tear only the last. One with a count and no payload is a *gap*:
//! it stands for positions that have no records.

use std::io::{self, Read};
use std::path::Path;

use bytes::{Buf, BufMut, Bytes};
use prost::Message;

use super::error::{At, StoreError};
use crate::wire::journal::Record;

pub const VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"MUSTERJL";
pub const HEADER: usize = 12;
const FRAME_HEADER: usize = 20;

pub fn header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// Records on their way into one frame.
pub struct Batch {
    /// Starts with room for the frame's header.
    bytes: Vec<u8>,
    count: u32,
}

impl Default for Batch {
    fn default() -> Self {
        Self { bytes: vec![0; FRAME_HEADER], count: 0 }
    }
}

impl Batch {
    pub(super) fn gap(positions: u32) -> Self {
        Self { count: positions, ..Self::default() }
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Bytes> + use<> {
        split_records(Bytes::copy_from_slice(&self.bytes[FRAME_HEADER..]))
    }

    pub fn push(&mut self, record: &Record) {
        record.encode_length_delimited(&mut self.bytes).expect("the buffer grows");
        self.count += 1;
    }

    pub fn push_encoded(&mut self, record: &[u8]) {
        prost::encode_length_delimiter(record.len(), &mut self.bytes).expect("the buffer grows");
        self.bytes.extend_from_slice(record);
        self.count += 1;
    }

    /// Moves all of `other`'s records to the end of this batch.
    pub fn append(&mut self, other: &mut Self) {
        self.bytes.extend_from_slice(&other.bytes[FRAME_HEADER..]);
        self.count += other.count;
        other.clear();
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.truncate(FRAME_HEADER);
        self.count = 0;
    }

    /// The finished frame, for a first record at `position`.
    pub fn frame(&mut self, position: u64) -> &[u8] {
        let length =
            u32::try_from(self.bytes.len() - FRAME_HEADER).expect("a batch is far below 4 GiB");
        let mut fields = &mut self.bytes[4..FRAME_HEADER];
        fields.put_u32_le(length);
        fields.put_u32_le(self.count);
        fields.put_u64_le(position);
        let checksum = crc32fast::hash(&self.bytes[4..]);
        self.bytes[..4].copy_from_slice(&checksum.to_le_bytes());
        &self.bytes
    }
}

pub struct Frame {
    pub position: u64,
    pub count: u32,
    payload: Bytes,
}

impl Frame {
    /// Each record, still encoded. It stops early at a length that does not fit.
    pub fn records(&self) -> impl Iterator<Item = Bytes> + use<> {
        split_records(self.payload.clone())
    }

    pub fn is_gap(&self) -> bool {
        self.payload.is_empty()
    }
}

fn split_records(mut payload: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        let length =
            payload.has_remaining().then(|| prost::decode_length_delimiter(&mut payload))?;
        length.ok().filter(|&length| length <= payload.len()).map(|length| payload.split_to(length))
    })
}

struct FrameHeader {
    checksum: u32,
    length: u32,
    count: u32,
    position: u64,
}

impl FrameHeader {
    fn parse(mut bytes: &[u8]) -> Option<Self> {
        Some(Self {
            checksum: bytes.try_get_u32_le().ok()?,
            length: bytes.try_get_u32_le().ok()?,
            count: bytes.try_get_u32_le().ok()?,
            position: bytes.try_get_u64_le().ok()?,
        })
    }
}

/// What follows the frames read so far.
pub enum Next {
    Frame(Frame),
    /// The end of the file, or the zeros that it was made with.
    End,
    /// Bytes that are not a whole frame.
    Broken,
}

pub struct Reader<'a, R> {
    source: R,
    path: &'a Path,
    /// Where the next frame starts.
    offset: u64,
}

impl<'a, R: Read> Reader<'a, R> {
    /// Checks the header. `path` is only for messages.
    pub fn new(mut source: R, path: &'a Path) -> Result<Self, StoreError> {
        let header = read_up_to(&mut source, HEADER as u64, Vec::new()).at(path)?;
        match header.strip_prefix(MAGIC).and_then(|mut rest| rest.try_get_u32_le().ok()) {
            Some(VERSION) => Ok(Self { source, path, offset: HEADER as u64 }),
            Some(found) => Err(StoreError::Version { path: path.into(), found }),
            None => Err(StoreError::Damaged {
                path: path.into(),
                offset: 0,
                what: "it is not a journal file",
            }),
        }
    }

    /// `source` starts at `offset`, where a frame does.
    pub fn resume(source: R, path: &'a Path, offset: u64) -> Self {
        Self { source, path, offset }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn read(&mut self) -> Result<Next, StoreError> {
        let bytes = read_up_to(&mut self.source, FRAME_HEADER as u64, Vec::new()).at(self.path)?;
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(Next::End);
        }
        let Some(header) = FrameHeader::parse(&bytes) else { return Ok(Next::Broken) };
        let bytes = read_up_to(&mut self.source, header.length.into(), bytes).at(self.path)?;
        if !is_frame(&bytes) {
            return Ok(Next::Broken);
        }
        self.offset += bytes.len() as u64;
        let payload = Bytes::from(bytes).slice(FRAME_HEADER..);
        Ok(Next::Frame(Frame { position: header.position, count: header.count, payload }))
    }

    pub fn damaged(&self, what: &'static str) -> StoreError {
        StoreError::Damaged { path: self.path.into(), offset: self.offset, what }
    }
}

/// The length of the whole frames in the last segment of a log. What follows them is a torn write,
/// unless a whole frame comes after it: that was synced, so the bytes before it are damage.
pub fn intact_length(segment: &[u8], path: &Path) -> Result<usize, StoreError> {
    let mut reader = Reader::new(segment, path)?;
    while let Next::Frame(_) = reader.read()? {}
    let length = reader.offset as usize;
    let written = segment.iter().rposition(|&byte| byte != 0).unwrap_or(0);
    if (length + 1..written).any(|start| is_frame(&segment[start..])) {
        return Err(reader.damaged("a frame fails its checksum, and later ones are whole"));
    }
    Ok(length)
}

/// Whether `bytes` start with a whole frame.
fn is_frame(bytes: &[u8]) -> bool {
    // No log reaches this position. Testing it first spares most noise a checksum.
    const UNREACHABLE: u64 = 1 << 48;
    FrameHeader::parse(bytes).is_some_and(|header| {
        let covered = bytes.get(4..FRAME_HEADER + header.length as usize);
        header.position < UNREACHABLE
            && (header.count <= header.length || header.length == 0)
            && covered.is_some_and(|covered| crc32fast::hash(covered) == header.checksum)
    })
}

/// Appends to `bytes`. It allocates as it reads, so a damaged length cannot ask for gigabytes.
fn read_up_to(source: &mut impl Read, length: u64, mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    bytes.reserve_exact(length.min(1 << 21) as usize);
    source.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}
