//! One WebSocket connection, and the session on it. Each message is one frame of the session.

use std::io::{self, ErrorKind, Write};

use bytes::{Buf, Bytes};
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tungstenite::{Error, Message, WebSocket};

use super::Arrival;
use super::buffers::Buffers;
use super::transport::{Socket, Transport};
use crate::door::tcp::Permit;
use crate::door::{Reception, Session};
use crate::model::{SessionId, ShardId};
use crate::runtime::Worker;

/// Holds a usual request. The library's default would be most of a connection's memory.
const READ_BUFFER: usize = 1 << 10;

pub(super) struct Link {
    websocket: WebSocket<Transport>,
    pub session: Session,
    /// The shard that is given its requests.
    pub shard: ShardId,
    phase: Phase,
    /// The socket is full. Nothing is read until it has room, or pongs would pile up.
    blocked: bool,
    /// Reading stopped before the input ran out.
    paused: bool,
    _permit: Permit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// All is sent. Closing with input unread would reset the connection and lose the last
    /// responses, so input is thrown away until the client hangs up.
    Lingering,
    Dead,
}

impl Link {
    pub fn new(arrival: Arrival, id: SessionId) -> Self {
        let Arrival { transport, early, encoding, shard, address, permit } = arrival;
        let config = Some(WebSocketConfig::default().read_buffer_size(READ_BUFFER));
        Self {
            websocket: WebSocket::from_partially_read(transport, early, Role::Server, config),
            session: Session::new(id, encoding, address),
            shard,
            phase: Phase::Open,
            blocked: false,
            paused: true,
            _permit: permit,
        }
    }

    pub fn socket(&mut self) -> &mut Socket {
        &mut self.websocket.get_mut().socket
    }

    /// Gives the worker the requests that have arrived, as far as the session's allowance goes.
    /// Returns how many bytes it read.
    pub fn read(&mut self, reception: &Reception, worker: &mut Worker) -> usize {
        self.socket().taken = 0;
        if self.phase == Phase::Lingering {
            let discarded = io::copy(self.socket(), &mut io::sink());
            if !discarded.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
                self.phase = Phase::Dead;
            }
            return 0;
        }
        self.paused |= self.socket().readable;
        while self.paused && !self.blocked && self.session.wants_bytes() {
            let limit = Some(self.session.frame_limit());
            self.websocket.set_config(|config| {
                (config.max_message_size, config.max_frame_size) = (limit, limit)
            });
            match self.websocket.read() {
                Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
                    self.session.serve(&message.into_data(), reception, worker, self.shard);
                }
                Ok(Message::Close(_)) => self.session.end(),
                Ok(_) => {}
                Err(Error::Capacity(_)) => self.session.refuse_large_frame(),
                Err(error) if would_block(&error) => {
                    self.paused = self.socket().readable;
                    break;
                }
                Err(_) => self.abort(),
            }
        }
        self.socket().taken
    }

    /// Whether [`Self::read`] stopped early, and could now go on.
    pub fn can_read_on(&mut self) -> bool {
        match self.phase {
            Phase::Open => self.paused && !self.blocked && self.session.wants_bytes(),
            Phase::Lingering => self.socket().readable,
            Phase::Dead => false,
        }
    }

    /// Sends responses as far as the socket takes them, and closes after the last.
    pub fn write(&mut self, buffers: &mut Buffers) {
        if self.phase == Phase::Open {
            let outcome = self.try_write(buffers);
            self.blocked = outcome.as_ref().is_err_and(would_block);
            if (outcome.is_err() && !self.blocked) || self.session.is_clogged() {
                self.abort();
            }
        }
        if self.phase != Phase::Open || self.session.outbox.is_empty() {
            buffers.take_back(&mut self.session.outbox);
        }
    }

    /// A browser answers this by itself, even in a tab whose timers have been stopped.
    pub fn ping(&mut self) {
        if !self.blocked {
            // The next write meets any failure again.
            self.websocket.write(Message::Ping(Bytes::new())).ok();
        }
    }

    /// Ends at once, and tells the client why if the socket has room.
    pub fn close(&mut self, code: CloseCode, why: &'static str) {
        self.websocket.close(Some(CloseFrame { code, reason: why.into() })).ok();
        self.abort();
    }

    /// Whether the connection has ended, and the engine owes it nothing.
    pub fn is_spent(&self) -> bool {
        self.phase == Phase::Dead && self.session.is_over()
    }

    fn abort(&mut self) {
        self.phase = Phase::Dead;
        self.session.end();
    }

    fn try_write(&mut self, buffers: &mut Buffers) -> Result<(), Error> {
        if self.blocked {
            self.websocket.flush()?;
        }
        while self.websocket.can_write() && !self.session.outbox.is_empty() {
            let (piece, taken) = buffers.next_piece(&self.session.outbox, self.session.encoding());
            self.websocket.get_mut().write_all(piece)?;
            self.session.outbox.advance(taken);
        }
        if self.session.is_over() {
            self.websocket
                .close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() }))?;
            self.websocket.get_mut().finish()?;
            self.phase = Phase::Lingering;
            return Ok(());
        }
        self.websocket.flush()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // The library's answer to a client's close may still be waiting in TLS.
        self.websocket.get_mut().finish().ok();
    }
}

fn would_block(error: &Error) -> bool {
    matches!(error, Error::Io(error) if error.kind() == ErrorKind::WouldBlock)
}
