//! The one stream of one connection, as frames.

use std::net::SocketAddr;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use quinn::{Connection, RecvStream, SendStream};
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use super::Error;
use crate::wire::{Body, Command, Hello, Request, Response, frame};

/// The id of the first request on every connection.
pub(super) const HELLO_ID: u64 = 1;
/// Packets taken in at once. Other tasks then get a turn, so a burst of notices delays no send.
const CHUNKS: usize = 32;

/// Dropping it closes the connection.
pub(super) struct Stream {
    pub peer: SocketAddr,
    pub writer: Writer,
    pub reader: Reader,
    /// The longest request that the node takes on it.
    pub max_frame: usize,
}

pub(super) struct Writer(SendStream);

pub(super) struct Reader {
    stream: RecvStream,
    splitter: LengthDelimitedCodec,
    inbox: BytesMut,
}

impl Stream {
    /// Opens the stream, and waits until the node has accepted `token`.
    pub async fn greet(connection: Connection, token: &str) -> Result<Self, Error> {
        let (mut send, stream) = connection.open_bi().await.map_err(Error::unreachable)?;
        let command = Some(Command::Hello(Hello { token: token.to_owned() }));
        let mut hello = BytesMut::new();
        frame::put(&Request { id: HELLO_ID, command }, &mut hello);
        send.write_all(&hello).await.map_err(Error::unreachable)?;
        let splitter = frame::splitter(frame::MAX_FRAME);
        let mut reader = Reader { stream, splitter, inbox: BytesMut::new() };
        loop {
            match reader.next()?.and_then(|response| response.body) {
                Some(Body::Done(done)) => {
                    let max_frame = done.max_frame as usize;
                    let peer = connection.remote_address();
                    return Ok(Self { peer, writer: Writer(send), reader, max_frame });
                }
                Some(Body::Problem(problem)) => return Err(problem.into()),
                Some(_) => return Err(Error::protocol("it did not answer `hello` first")),
                None => reader.fill().await?,
            };
        }
    }
}

impl Writer {
    /// Moves some of `outbox` into the stream. Nothing is lost if the future is dropped.
    pub async fn drain(&mut self, outbox: &mut BytesMut) -> Result<(), Error> {
        let written = self.0.write(outbox).await.map_err(Error::unreachable)?;
        outbox.advance(written);
        Ok(())
    }
}

impl Reader {
    /// Waits for bytes, and says whether more may be ready. Nothing is lost if the future is
    /// dropped.
    pub async fn fill(&mut self) -> Result<bool, Error> {
        let mut chunks = [const { Bytes::new() }; CHUNKS];
        let count = self.stream.read_chunks(&mut chunks).await.map_err(Error::unreachable)?;
        let count = count.ok_or_else(|| Error::unreachable("the node ended the stream"))?;
        chunks[..count].iter().for_each(|chunk| self.inbox.extend_from_slice(chunk));
        Ok(count == CHUNKS)
    }

    /// The next response that has arrived whole.
    pub fn next(&mut self) -> Result<Option<Response>, Error> {
        let frame = self.splitter.decode(&mut self.inbox).map_err(Error::protocol)?;
        frame.map(|frame| Response::decode(&frame[..]).map_err(Error::protocol)).transpose()
    }
}
