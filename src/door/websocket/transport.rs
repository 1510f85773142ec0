//! A non-blocking TCP socket, with or without TLS, that makes no system call it can foresee failing.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::Shutdown;

use bytes::{Buf, Bytes};
use mio::event::Event;
use mio::net::TcpStream;
use rustls::ServerConnection;
use tokio_util::either::Either;

use crate::door::tcp::Stream;

/// Bytes read from one socket in a pass, so that a flood cannot hold up other clients.
const BYTES_PER_PASS: usize = 64 << 10;

pub(super) struct Transport {
    pub socket: Socket,
    tls: Option<ServerConnection>,
    /// Without TLS, what the socket had no room for. TLS keeps its own.
    unsent: Bytes,
}

pub(super) struct Socket {
    pub stream: TcpStream,
    /// It may hold bytes, or the news that there will be no more.
    pub readable: bool,
    /// The peer has finished sending, and no later event will say so.
    finished: bool,
    /// Bytes read in this pass.
    pub taken: usize,
}

impl Transport {
    /// Takes a stream away from tokio.
    pub fn new(stream: Stream) -> io::Result<Self> {
        let (stream, tls) = match stream {
            Either::Left(plain) => (plain, None),
            Either::Right(encrypted) => {
                let (plain, mut tls) = encrypted.into_inner();
                tls.set_buffer_limit(None);
                (plain, Some(tls))
            }
        };
        let stream = TcpStream::from_std(stream.into_std()?);
        let socket = Socket { stream, readable: true, finished: false, taken: 0 };
        Ok(Self { socket, tls, unsent: Bytes::new() })
    }

    /// Says that nothing more will be sent.
    pub fn finish(&mut self) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
        }
        self.flush()?;
        self.socket.stream.shutdown(Shutdown::Write)
    }
}

impl Socket {
    pub fn note(&mut self, event: &Event) {
        self.finished |= event.is_read_closed() || event.is_error();
        self.readable |= event.is_readable() || self.finished;
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.readable || self.taken >= BYTES_PER_PASS {
            return Err(ErrorKind::WouldBlock.into());
        }
        let outcome = self.stream.read(buffer);
        let count = *outcome.as_ref().unwrap_or(&0);
        self.taken += count;
        // On Linux, a short read shows that the socket is empty, and the next byte raises an event.
        let emptied = cfg!(target_os = "linux") && count < buffer.len() && !self.finished;
        self.readable = count > 0 && !emptied;
        outcome
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        match slices {
            // This is `send`, which skips the file layer that `writev` goes through.
            [only] => self.stream.write(only),
            _ => self.stream.write_vectored(slices),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.socket.read(buffer) };
        rustls::Stream::new(tls, &mut self.socket).read(buffer)
    }
}

impl Write for Transport {
    /// Takes all of the bytes or none, so that no two frames mix. It holds at most one write's worth.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        if let Some(tls) = &mut self.tls {
            tls.writer().write_all(bytes)?;
        } else {
            let sent = match self.socket.write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                sent => sent?,
            };
            self.unsent = Bytes::copy_from_slice(&bytes[sent..]);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            return rustls::Stream::new(tls, &mut self.socket).flush();
        }
        while !self.unsent.is_empty() {
            self.unsent.advance(self.socket.write(&self.unsent)?);
        }
        Ok(())
    }
}
