//! Sends one player's commands over a WebSocket, as protobuf, and reports as a link would.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use prost::Message as _;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use tokio_util::either::Either;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{ClientRequestBuilder, Message};

use super::Target;
use crate::client::session::Session;
use crate::client::stream::{hello, read_welcome};
use crate::client::{Error, Event, Trust};
use crate::model::ShardId;
use crate::wire::{Command, Encoding, Response, frame};

/// For one attempt to connect.
const PATIENCE: Duration = Duration::from_secs(10);
/// The longest pause between attempts.
const RETRY: Duration = Duration::from_secs(1);
/// Holds the notice of a match. The library's default, times 10,000 players, is over a gigabyte.
const READ_BUFFER: usize = 2 << 10;

type Socket = WebSocketStream<Either<TcpStream, TlsStream<TcpStream>>>;

/// The way to one shard's worker.
pub(super) struct Dialler {
    address: SocketAddr,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    request: ClientRequestBuilder,
}

/// The player has one ticket at a time, which bounds the channel.
pub(super) struct WebSocket<T>(UnboundedSender<(Command, T)>);

impl Dialler {
    pub fn new(target: &Target, shard: ShardId) -> anyhow::Result<Arc<Self>> {
        let (queue, region) = (target.rules.queue_of(shard), target.rules.region_of(shard));
        let hint = [("queue", &queue.name), ("region", &region.name)];
        let url =
            reqwest::Url::parse_with_params(&format!("ws://{}/v1/socket", target.http), hint)?;
        let request = ClientRequestBuilder::new(url.as_str().parse()?)
            .with_sub_protocol(Encoding::Protobuf.subprotocol());
        let connector = Arc::new(Trust::Pem(target.certificate.clone()).to_tls()?).into();
        let tls = target.https.then_some((connector, target.server_name.clone().try_into()?));
        Ok(Arc::new(Self { address: target.http, tls, request }))
    }

    async fn connect(&self, token: &str) -> Result<Socket, Error> {
        // Boxed, so that an open connection does not carry room for a handshake.
        timeout(PATIENCE, Box::pin(self.greet(token))).await.map_err(Error::unreachable)?
    }

    async fn greet(&self, token: &str) -> Result<Socket, Error> {
        let plain = TcpStream::connect(self.address).await.map_err(Error::unreachable)?;
        plain.set_nodelay(true).map_err(Error::unreachable)?;
        let stream = match &self.tls {
            Some((tls, name)) => {
                Either::Right(tls.connect(name.clone(), plain).await.map_err(Error::tls)?)
            }
            None => Either::Left(plain),
        };
        let config = Some(WebSocketConfig::default().read_buffer_size(READ_BUFFER));
        let handshake = client_async_with_config(self.request.clone(), stream, config);
        let (mut socket, _) = handshake.await.map_err(Error::unreachable)?;
        let hello = frame::take(&mut hello(token)).expect("it is one frame");
        socket.send(Message::Binary(hello.freeze())).await.map_err(Error::unreachable)?;
        read_welcome(next(&mut socket).await?)?;
        Ok(socket)
    }
}

impl<T: Send + 'static> WebSocket<T> {
    /// Returns once the node has accepted `token`. It reconnects until it is dropped.
    pub async fn open(
        dialler: Arc<Dialler>,
        token: String,
        report: impl FnMut(Event<T>) + Send + 'static,
    ) -> Result<Self, Error> {
        let mut socket = dialler.connect(&token).await?;
        let (sender, mut requests) = unbounded_channel();
        let mut session = Session::new(1, report);
        tokio::spawn(async move {
            loop {
                let Err(error) = exchange(&mut socket, &mut session, &mut requests).await;
                if !error.is_passing() {
                    return session.end(std::iter::empty(), error);
                }
                socket = loop {
                    sleep(RETRY.mul_f64(rand::random())).await;
                    match dialler.connect(&token).await {
                        Ok(socket) => break socket,
                        Err(_) if requests.is_closed() => return,
                        Err(_) => {}
                    }
                };
                session.reconnected();
            }
        });
        Ok(Self(sender))
    }

    pub fn send(&self, command: Command, tag: T) -> Result<(), Error> {
        self.0.send((command, tag)).map_err(|_| Error::Stopped)
    }
}

async fn exchange<T>(
    socket: &mut Socket,
    session: &mut Session<T, impl FnMut(Event<T>)>,
    requests: &mut UnboundedReceiver<(Command, T)>,
) -> Result<Infallible, Error> {
    loop {
        while let Some(frame) = frame::take(&mut session.outbox) {
            socket.send(Message::Binary(frame.freeze())).await.map_err(Error::unreachable)?;
        }
        tokio::select! {
            biased;
            request = requests.recv() => {
                let (command, tag) = request.ok_or(Error::Stopped)?;
                session.ask(command, tag);
            }
            response = next(socket) => session.receive(response?)?,
        }
    }
}

/// The library answers the node's pings on the way.
async fn next(socket: &mut Socket) -> Result<Response, Error> {
    while let Some(message) = socket.next().await {
        if let Message::Binary(frame) = message.map_err(Error::unreachable)? {
            return Response::decode(frame).map_err(Error::protocol);
        }
    }
    Err(Error::unreachable("the node closed the connection"))
}
