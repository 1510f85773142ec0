//! One QUIC connection, and the session on its one stream.

use std::time::Instant;

use bytes::{Buf, Bytes, BytesMut};
use quinn_proto::{
    Connection, ConnectionHandle, Dir, Event, ReadError, StreamEvent, StreamId, VarInt, WriteError,
};

use super::settings::SERVICE_WINDOW;
use crate::door::{Reception, Session};
use crate::model::{Role, ShardId};
use crate::runtime::Worker;

/// Bytes taken from the stream at a time, so that little is read beyond the session's allowance.
const READ_BYTES: usize = 16 << 10;

pub(super) struct Link {
    pub connection: Connection,
    pub handle: ConnectionHandle,
    pub session: Session,
    stream: Option<StreamId>,
    /// The stream may hold bytes that the session has not taken.
    readable: bool,
    /// Reading stopped at the session's allowance.
    paused: bool,
    /// Its windows have been opened to a gateway's.
    widened: bool,
}

impl Link {
    pub fn new(connection: Connection, handle: ConnectionHandle, session: Session) -> Self {
        Self {
            connection,
            handle,
            session,
            stream: None,
            readable: false,
            paused: false,
            widened: false,
        }
    }

    pub fn close(&mut self, why: &'static str, now: Instant) {
        self.connection.close(now, VarInt::from_u32(0), Bytes::from_static(why.as_bytes()));
        self.session.end();
    }

    /// Gives `shard` the requests that have arrived, as far as the session's allowance goes.
    pub fn read(
        &mut self,
        reception: &Reception,
        worker: &mut Worker,
        shard: ShardId,
        now: Instant,
    ) {
        while let Some(event) = self.connection.poll() {
            match event {
                Event::Stream(StreamEvent::Opened { .. }) if self.stream.is_none() => {
                    self.stream = self.connection.streams().accept(Dir::Bi);
                    self.readable = true;
                }
                Event::Stream(StreamEvent::Readable { .. }) => self.readable = true,
                Event::Stream(StreamEvent::Finished { .. } | StreamEvent::Stopped { .. }) => {
                    self.close("done", now)
                }
                Event::ConnectionLost { .. } => self.session.end(),
                _ => {}
            }
        }
        loop {
            while let Some(frame) = self.session.next_frame() {
                self.session.serve(&frame, reception, worker, shard);
            }
            if !(self.readable && self.session.wants_bytes()) {
                break;
            }
            self.fill_inbox();
        }
        self.paused = !self.session.wants_bytes();
        release_if_empty(&mut self.session.inbox);
        if !self.widened && self.session.role().is_some_and(|role| role != Role::Player) {
            self.widened = true;
            self.connection.set_receive_window(SERVICE_WINDOW.into());
            self.connection.set_send_window(SERVICE_WINDOW.into());
        }
    }

    /// Whether [`Self::read`] stopped at the session's allowance, and could now go on.
    pub fn can_read_on(&self) -> bool {
        self.paused && self.session.wants_bytes()
    }

    /// Moves responses to the stream, as far as flow control allows.
    pub fn write(&mut self, now: Instant) {
        let Some(id) = self.stream.filter(|_| !self.connection.is_closed()) else {
            self.session.outbox = BytesMut::new();
            return;
        };
        let (mut stream, outbox) = (self.connection.send_stream(id), &mut self.session.outbox);
        if !outbox.is_empty() {
            match stream.write(outbox) {
                Ok(written) => outbox.advance(written),
                Err(WriteError::Blocked) => {}
                Err(WriteError::Stopped(_) | WriteError::ClosedStream) => outbox.clear(),
            }
            release_if_empty(outbox);
        }
        if self.session.is_over() && self.session.outbox.is_empty() {
            // The connection closes when the client has acknowledged this.
            stream.finish().ok();
        } else if self.session.is_clogged() {
            self.close("responses were not read", now);
        }
    }

    fn fill_inbox(&mut self) {
        let Some(id) = self.stream else { return };
        let mut stream = self.connection.recv_stream(id);
        let Ok(mut chunks) = stream.read(true) else { return self.session.end() };
        let before = self.session.inbox.len();
        while self.readable && self.session.inbox.len() < before + READ_BYTES {
            match chunks.next(READ_BYTES) {
                Ok(Some(chunk)) => self.session.inbox.extend_from_slice(&chunk.bytes),
                Err(ReadError::Blocked) => self.readable = false,
                // The bytes before the end are served first. The next call comes back here.
                Ok(None) if self.session.inbox.len() > before => break,
                Ok(None) | Err(ReadError::Reset(_)) => {
                    self.readable = false;
                    self.session.end();
                }
            }
        }
        // The door polls for packets to send in any case.
        let _ = chunks.finalize();
    }
}

/// An idle connection holds no buffer.
fn release_if_empty(buffer: &mut BytesMut) {
    if buffer.is_empty() {
        *buffer = BytesMut::new();
    }
}
