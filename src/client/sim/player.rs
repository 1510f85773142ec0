//! One player of a [`super::swarm::Swarm`]: a session, and the QUIC connection that it is on.

use bytes::{Buf, BytesMut};
use quinn_proto::{Connection, ConnectionHandle, Dir, StreamEvent, StreamId, WriteError};
use tokio::sync::oneshot;

use crate::client::connector::explain;
use crate::client::session::Session;
use crate::client::stream::{Inbox, hello, read_welcome};
use crate::client::{Error, Event};

/// Takes the player's seat once their first connection is open, or the reason that it is not.
pub(super) type Welcome = oneshot::Sender<Result<usize, Error>>;

pub(super) struct Player<T, F> {
    pub session: Session<T, F>,
    token: String,
    welcome: Option<(Welcome, usize)>,
    line: Option<Line>,
}

struct Line {
    handle: ConnectionHandle,
    connection: Connection,
    stream: Option<StreamId>,
    /// Whether the node has accepted the token.
    greeted: bool,
    inbox: Inbox,
}

impl<T, F: FnMut(Event<T>)> Player<T, F> {
    pub fn new(token: String, welcome: (Welcome, usize), report: F) -> Self {
        Self { session: Session::new(1, report), token, welcome: Some(welcome), line: None }
    }

    pub fn connect(&mut self, handle: ConnectionHandle, connection: Connection) {
        let inbox = Inbox::default();
        self.line = Some(Line { handle, connection, stream: None, greeted: false, inbox });
    }

    /// Drops the connection, and returns its handle if the endpoint still has that.
    pub fn disconnect(&mut self) -> Option<ConnectionHandle> {
        self.line.take().filter(|line| !line.connection.is_drained()).map(|line| line.handle)
    }

    /// Reports an error that another connection would not mend, or says that one is worth a try.
    pub fn fail(&mut self, error: Error) -> bool {
        if error.is_passing() {
            return true;
        }
        match self.welcome.take() {
            Some((welcome, _)) => drop(welcome.send(Err(error))),
            None => (self.session.report)(Event::Ended(error)),
        }
        false
    }

    pub fn is_greeting(&self) -> bool {
        self.line.as_ref().is_some_and(|line| !line.greeted)
    }

    pub fn line(&mut self) -> Option<(ConnectionHandle, &mut Connection)> {
        self.line.as_mut().map(|line| (line.handle, &mut line.connection))
    }

    pub fn connection(&mut self) -> Option<&mut Connection> {
        Some(self.line()?.1)
    }

    /// Gives the session what has arrived, and the connection what is to be sent.
    pub fn exchange(&mut self) -> Result<(), Error> {
        let Some(line) = &mut self.line else { return Ok(()) };
        while let Some(event) = line.connection.poll() {
            match event {
                quinn_proto::Event::Connected => {
                    line.stream = line.connection.streams().open(Dir::Bi);
                    line.write(&mut hello(&self.token))?;
                }
                quinn_proto::Event::Stream(StreamEvent::Readable { id }) => line.read(id)?,
                quinn_proto::Event::ConnectionLost { reason } => return Err(explain(reason)),
                _ => {}
            }
            while let Some(response) = line.inbox.next()? {
                if line.greeted {
                    self.session.receive(response)?;
                    continue;
                }
                (self.session.max_frame, line.greeted) = (read_welcome(response)?, true);
                match self.welcome.take() {
                    Some((welcome, seat)) => drop(welcome.send(Ok(seat))),
                    None => self.session.reconnected(),
                }
            }
        }
        if line.greeted { line.write(&mut self.session.outbox) } else { Ok(()) }
    }
}

impl Line {
    fn write(&mut self, outbox: &mut BytesMut) -> Result<(), Error> {
        let Some(id) = self.stream.filter(|_| !outbox.is_empty()) else { return Ok(()) };
        match self.connection.send_stream(id).write(outbox) {
            Ok(written) => outbox.advance(written),
            Err(WriteError::Blocked) => {}
            Err(error) => return Err(Error::unreachable(error)),
        }
        Ok(())
    }

    /// If the stream has ended, the node is about to close the connection, which is then reported.
    fn read(&mut self, id: StreamId) -> Result<(), Error> {
        let mut stream = self.connection.recv_stream(id);
        let mut chunks = stream.read(true).map_err(Error::unreachable)?;
        while let Ok(Some(chunk)) = chunks.next(usize::MAX) {
            self.inbox.extend(&chunk.bytes);
        }
        // The swarm polls for packets to send in any case.
        let _ = chunks.finalize();
        Ok(())
    }
}
