//! A shard's UDP port: its socket, its QUIC endpoint, and the handshakes that wait their turn.

use std::collections::VecDeque;
use std::time::Instant;

use quinn::udp::RecvMeta;
use quinn_proto::{
    Connection, ConnectionEvent, ConnectionHandle, DatagramEvent, Endpoint, Incoming,
};

use super::Settings;
use crate::door::Socket;
use crate::model::ShardId;

pub(super) struct Port {
    pub shard: ShardId,
    pub socket: Socket,
    /// The socket may hold datagrams.
    pub readable: bool,
    pub endpoint: Acceptor,
}

pub(super) struct Acceptor {
    pub quic: Endpoint,
    /// The link of each of the endpoint's connection handles.
    pub links: Vec<usize>,
    pub waiting: VecDeque<Incoming>,
    scratch: Vec<u8>,
}

/// How welcome a new connection is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Welcome {
    Anyone,
    /// The client must first show that its address is not forged.
    ProvenAddresses,
    Nobody,
}

impl Port {
    pub fn new(shard: ShardId, socket: Socket, settings: &Settings) -> Self {
        let (links, waiting, scratch) = Default::default();
        Self {
            shard,
            socket,
            readable: true,
            endpoint: Acceptor { quic: settings.endpoint(), links, waiting, scratch },
        }
    }

    /// Starts the handshake that has waited longest. It gives no connection if it turned one away.
    pub fn accept(
        &mut self,
        welcome: Welcome,
        now: Instant,
    ) -> Option<(ConnectionHandle, Connection)> {
        let Acceptor { quic, waiting, scratch, .. } = &mut self.endpoint;
        let incoming = waiting.pop_front()?;
        let response = match welcome {
            Welcome::Nobody => Some(quic.refuse(incoming, scratch)),
            Welcome::ProvenAddresses if !incoming.remote_address_validated() => quic
                .retry(incoming, scratch)
                .map_err(|error| quic.ignore(error.into_incoming()))
                .ok(),
            _ => match quic.accept(incoming, now, scratch, None) {
                Ok(accepted) => return Some(accepted),
                Err(error) => error.response,
            },
        };
        self.socket.transmit(&response?, scratch);
        None
    }
}

impl Acceptor {
    /// Takes a datagram, and returns it with its link if it belongs to a connection.
    pub fn route(
        &mut self,
        socket: &Socket,
        from: &RecvMeta,
        datagram: &[u8],
        now: Instant,
    ) -> Option<(usize, ConnectionEvent)> {
        match socket.route(&mut self.quic, (from, datagram), now, &mut self.scratch)? {
            DatagramEvent::ConnectionEvent(handle, event) => {
                return Some((self.links[handle.0], event));
            }
            DatagramEvent::NewConnection(incoming) => self.waiting.push_back(incoming),
            DatagramEvent::Response(_) => {}
        }
        None
    }
}
