//! Carries packets between a socket and quinn's protocol core.

use std::time::Instant;

use quinn::udp::{self, RecvMeta, UdpSockRef};
use quinn_proto::{Connection, ConnectionHandle, DatagramEvent, EcnCodepoint, Endpoint, Transmit};

use crate::door::Socket;

/// Packets in one send. A burst of more would only overflow the receiver.
const MAX_SEGMENTS: usize = 32;

impl<S> Socket<S>
where
    for<'a> &'a S: Into<UdpSockRef<'a>>,
{
    /// Gives the endpoint a datagram, and returns what it made of it, unless that was a reply.
    pub fn route(
        &self,
        endpoint: &mut Endpoint,
        (from, datagram): (&RecvMeta, &[u8]),
        now: Instant,
        buffer: &mut Vec<u8>,
    ) -> Option<DatagramEvent> {
        let ecn = from.ecn.and_then(|ecn| EcnCodepoint::from_bits(ecn as u8));
        let event = endpoint.handle(now, from.addr, from.dst_ip, ecn, datagram.into(), buffer)?;
        let DatagramEvent::Response(reply) = event else { return Some(event) };
        self.transmit(&reply, buffer);
        None
    }

    /// Sends all that a connection has ready, and says whether there was anything.
    pub fn flush(
        &self,
        endpoint: &mut Endpoint,
        (handle, connection): (ConnectionHandle, &mut Connection),
        now: Instant,
        buffer: &mut Vec<u8>,
    ) -> bool {
        while let Some(event) = connection.poll_endpoint_events() {
            if let Some(reply) = endpoint.handle_event(handle, event) {
                connection.handle_event(reply);
            }
        }
        let (segments, mut sent) = (self.max_segments().min(MAX_SEGMENTS), false);
        while let Some(transmit) = connection.poll_transmit(now, segments, buffer) {
            self.transmit(&transmit, buffer);
            sent = true;
        }
        sent
    }

    /// Empties `buffer`.
    pub(super) fn transmit(&self, transmit: &Transmit, buffer: &mut Vec<u8>) {
        self.send(&udp::Transmit {
            destination: transmit.destination,
            ecn: transmit.ecn.and_then(|ecn| udp::EcnCodepoint::from_bits(ecn as u8)),
            contents: &buffer[..transmit.size],
            segment_size: transmit.segment_size,
            src_ip: transmit.src_ip,
        });
        buffer.clear();
    }
}
