//! Framing on a stream: a 32-bit big-endian length, then one protobuf message.

use bytes::{Buf, BufMut, BytesMut};
use prost::Message;
use tokio_util::codec::LengthDelimitedCodec;

/// The largest frame in either direction. A party of 200 with long ids and lists fits.
pub const MAX_FRAME: usize = 1 << 20;

/// Splits a stream into frames, and fails on one longer than `limit`.
pub fn splitter(limit: usize) -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(limit).new_codec()
}

/// Takes the first frame from bytes that this process framed itself, and which are therefore whole.
pub fn take(stream: &mut BytesMut) -> Option<BytesMut> {
    let length = stream.try_get_u32().ok()?;
    Some(stream.split_to(length as usize))
}

/// Appends `message` to `stream` as one frame.
pub fn put(message: &impl Message, stream: &mut BytesMut) {
    let length = message.encoded_len();
    stream.reserve(size_of::<u32>() + length);
    stream.put_u32(length as u32);
    message.encode(stream).expect("the buffer grows");
}
