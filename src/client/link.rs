//! A connection that mends itself, and the one task that drives it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::future::{BoxFuture, OptionFuture};
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::time::{Instant, sleep, timeout};

use super::session::Session;
use super::stream::Stream;
use super::{Connector, Error, Event};
use crate::wire::Command;

/// Requests that may wait to be sent: ten seconds of a gateway's 100,000 a second.
const BACKLOG: usize = 1 << 20;
/// A node that owes answers and says nothing for this long is taken for dead. It outlasts a pause
/// of a few seconds, and is a third of the idle timeout.
pub(super) const SILENCE: Duration = Duration::from_secs(5);
/// After this much of that silence, its lease has run out by default, so the others are tried.
const QUIET: Duration = Duration::from_secs(1);

/// Sends requests to a node, and reports all that comes back to one function.
///
/// Requests sent before the link's task next runs leave in one write. Dropping the last clone
/// closes the connection.
pub struct Link<T> {
    requests: mpsc::Sender<(Command, T)>,
    token: Arc<ArcSwap<String>>,
}

impl<T: Send + 'static> Link<T> {
    /// Connects, and returns once the node has accepted `token`.
    ///
    /// `report` runs on the link's task, so it must not block.
    pub async fn open(
        connector: &Connector,
        token: String,
        report: impl FnMut(Event<T>) + Send + 'static,
    ) -> Result<Self, Error> {
        let stream = connector.open(&token, connector.options().connect_timeout).await?;
        let session = Session::new(connector.options().expected_tickets, report);
        let (sender, requests) = mpsc::channel(BACKLOG);
        let token = Arc::new(ArcSwap::from_pointee(token));
        tokio::spawn(Driver { session, requests }.run(stream, connector.clone(), token.clone()));
        Ok(Self { requests: sender, token })
    }

    /// Queues a request. Unless this fails, one [`Event::Answer`] with `tag` will follow.
    pub fn send(&self, command: Command, tag: T) -> Result<(), Error> {
        self.requests.try_send((command, tag)).map_err(|error| match error {
            TrySendError::Full(_) => Error::Backlog,
            TrySendError::Closed(_) => Error::Stopped,
        })
    }

    /// Replaces the token that later connections present. Call it before the old one expires.
    pub fn renew_token(&self, token: String) {
        self.token.store(Arc::new(token));
    }
}

impl<T> Clone for Link<T> {
    fn clone(&self) -> Self {
        Self { requests: self.requests.clone(), token: self.token.clone() }
    }
}

struct Driver<T, F> {
    session: Session<T, F>,
    requests: mpsc::Receiver<(Command, T)>,
}

impl<T, F: FnMut(Event<T>)> Driver<T, F> {
    async fn run(mut self, mut stream: Stream, connector: Connector, token: Arc<ArcSwap<String>>) {
        let error = loop {
            // Boxed, so that a link which never reconnects does not carry room for it.
            let next = match self.exchange(stream, &connector, &token).await {
                Err(error) if error.is_passing() && !self.requests.is_closed() => {
                    tracing::debug!(%error, "reconnecting");
                    Box::pin(connector.reopen(&token.load_full())).await
                }
                settled => settled,
            };
            match next {
                Ok(next) => stream = next,
                Err(error) => break error,
            }
            self.session.reconnected();
        };
        self.requests.close();
        let unsent = std::iter::from_fn(|| self.requests.try_recv().ok());
        self.session.end(unsent.map(|(_, tag)| tag), error);
    }

    /// Uses one connection until it fails, the link is dropped, or another node has taken over.
    async fn exchange(
        &mut self,
        stream: Stream,
        connector: &Connector,
        token: &ArcSwap<String>,
    ) -> Result<Stream, Error> {
        let Stream { peer, mut writer, mut reader, max_frame } = stream;
        let Self { session, requests } = self;
        session.max_frame = max_frame;
        let mut silence = pin!(sleep(QUIET));
        let mut search: Option<BoxFuture<_>> = None;
        loop {
            tokio::select! {
                biased;
                written = writer.drain(&mut session.outbox), if !session.outbox.is_empty() => {
                    written?;
                }
                request = requests.recv(), if session.has_room() => {
                    if !session.awaits_answers() {
                        silence.as_mut().reset(Instant::now() + QUIET);
                    }
                    let (command, tag) = request.ok_or(Error::Stopped)?;
                    session.ask(command, tag);
                    while session.has_room() && let Ok((command, tag)) = requests.try_recv() {
                        session.ask(command, tag);
                    }
                }
                more = reader.fill() => {
                    let more = more?;
                    search = None;
                    while let Some(response) = reader.inbox.next()? {
                        session.receive(response)?;
                    }
                    silence.as_mut().reset(Instant::now() + QUIET);
                    if more {
                        tokio::task::yield_now().await;
                    }
                }
                () = &mut silence, if session.awaits_answers() && search.is_none() => {
                    let token = token.load_full();
                    let successor = async move { connector.find_successor(&token, peer).await };
                    search = Some(Box::pin(timeout(SILENCE - QUIET, successor)));
                }
                Some(found) = OptionFuture::from(search.as_mut()) => {
                    return found.map_err(|_| Error::unreachable("the node stopped answering"));
                }
            }
        }
    }
}
