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
    pub inbox: Inbox,
}

/// Bytes from the node.
pub(super) struct Inbox {
    bytes: BytesMut,
    splitter: LengthDelimitedCodec,
}

impl Stream {
    /// Opens the stream, and waits until the node has accepted `token`.
    pub async fn greet(connection: Connection, token: &str) -> Result<Self, Error> {
        let (mut send, stream) = connection.open_bi().await.map_err(Error::unreachable)?;
        send.write_all(&hello(token)).await.map_err(Error::unreachable)?;
        let mut reader = Reader { stream, inbox: Inbox::default() };
        loop {
            if let Some(response) = reader.inbox.next()? {
                let (peer, max_frame) = (connection.remote_address(), read_welcome(response)?);
                return Ok(Self { peer, writer: Writer(send), reader, max_frame });
            }
            reader.fill().await?;
        }
    }
}

/// The first frame on a stream.
pub(super) fn hello(token: &str) -> BytesMut {
    let (command, mut hello) = (Command::Hello(Hello { token: token.to_owned() }), BytesMut::new());
    frame::put(&Request { id: HELLO_ID, command: Some(command) }, &mut hello);
    hello
}

/// Takes the answer to `hello`, and returns the longest request that the node allows.
pub(super) fn read_welcome(response: Response) -> Result<usize, Error> {
    match response.body {
        Some(Body::Done(done)) => Ok(done.max_frame as usize),
        Some(Body::Problem(problem)) => Err(problem.into()),
        _ => Err(Error::protocol("it did not answer `hello` first")),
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
        chunks[..count].iter().for_each(|chunk| self.inbox.extend(chunk));
        Ok(count == CHUNKS)
    }
}

impl Default for Inbox {
    fn default() -> Self {
        Self { bytes: BytesMut::new(), splitter: frame::splitter(frame::MAX_FRAME) }
    }
}

impl Inbox {
    pub fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// The next response that has arrived whole.
    pub fn next(&mut self) -> Result<Option<Response>, Error> {
        let frame = self.splitter.decode(&mut self.bytes).map_err(Error::protocol)?;
        frame.map(|frame| Response::decode(&frame[..]).map_err(Error::protocol)).transpose()
    }
}
