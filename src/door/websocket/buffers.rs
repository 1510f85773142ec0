//! The buffers that a door's connections write through. They are shared, so that they stay in the
//! cache and an idle connection holds none.

use bytes::BytesMut;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::wire::Encoding;

/// Responses are written in pieces of about a TLS record, so that the rest stay in the session's
/// outbox, which has a bound.
const PIECE: usize = 16 << 10;
/// More than a busy worker answers in one pass.
const SPARES: usize = 256;

#[derive(Default)]
pub(super) struct Buffers {
    piece: Vec<u8>,
    outboxes: Vec<BytesMut>,
}

impl Buffers {
    /// Gives a spare to a session that has no outbox.
    pub fn lend(&mut self, outbox: &mut BytesMut) {
        if outbox.capacity() == 0 {
            *outbox = self.outboxes.pop().unwrap_or_default();
        }
    }

    /// Takes an outbox away, and keeps it unless it has grown large.
    pub fn take_back(&mut self, outbox: &mut BytesMut) {
        let mut spare = std::mem::take(outbox);
        spare.clear();
        if self.outboxes.len() < SPARES && !spare.try_reclaim(PIECE) && spare.try_reclaim(1) {
            self.outboxes.push(spare);
        }
    }

    /// An outbox's first frames as WebSocket messages, and how many of its bytes those are.
    pub fn next_piece(&mut self, outbox: &[u8], encoding: Encoding) -> (&[u8], usize) {
        let kind = if encoding == Encoding::Json { Data::Text } else { Data::Binary };
        let header = FrameHeader { opcode: OpCode::Data(kind), ..FrameHeader::default() };
        let mut rest = outbox;
        self.piece.clear();
        while self.piece.len() < PIECE
            && let Some((length, after)) = rest.split_first_chunk()
        {
            let frame;
            (frame, rest) = after.split_at(u32::from_be_bytes(*length) as usize);
            header.format(frame.len() as u64, &mut self.piece).expect("the buffer grows");
            self.piece.extend_from_slice(frame);
        }
        (&self.piece, outbox.len() - rest.len())
    }
}
