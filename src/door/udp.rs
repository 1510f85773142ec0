//! A UDP socket that reads in batches, and answers from the address that it was reached at.

use std::io::{self, IoSliceMut};
use std::net::SocketAddr;

use mio::net::UdpSocket;
use mio::{Interest, Poll, Token};
use quinn::udp::{BATCH_SIZE, RecvMeta, Transmit, UdpSockRef, UdpSocketState};

/// With less, a stall of 200 ms at full load drops packets, and their retransmission drops more.
const BUFFER_BYTES: usize = 4 << 20;
/// The kernel may coalesce datagrams from one sender up to this size.
const READ_BYTES: usize = 1 << 16;

pub struct Socket<S = UdpSocket> {
    socket: S,
    state: UdpSocketState,
}

/// Space for one batch. Sockets on one thread share it.
pub struct ReadBuffer(Box<[u8]>);

impl Default for ReadBuffer {
    fn default() -> Self {
        Self(vec![0; BATCH_SIZE * READ_BYTES].into())
    }
}

impl Socket {
    /// The poll gets `token` whenever a datagram arrives at an emptied socket.
    pub fn bind(address: SocketAddr, poll: &Poll, token: Token) -> io::Result<Self> {
        let mut socket = UdpSocket::bind(address)?;
        poll.registry().register(&mut socket, token, Interest::READABLE)?;
        Self::over(socket)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

impl<S> Socket<S>
where
    for<'a> &'a S: Into<UdpSockRef<'a>>,
{
    pub fn over(socket: S) -> io::Result<Self> {
        let state = UdpSocketState::new((&socket).into())?;
        // A system may refuse, or grant less in silence. What counts is what it reports.
        state.set_send_buffer_size((&socket).into(), BUFFER_BYTES).ok();
        state.set_recv_buffer_size((&socket).into(), BUFFER_BYTES).ok();
        let granted = state.recv_buffer_size((&socket).into())?;
        if granted < BUFFER_BYTES {
            static WARNING: std::sync::Once = std::sync::Once::new();
            WARNING.call_once(|| {
                tracing::warn!(
                    granted,
                    "small UDP buffers drop bursts: raise net.core.rmem_max to {BUFFER_BYTES}"
                );
            });
        }
        Ok(Self { socket, state })
    }

    pub fn inner(&self) -> &S {
        &self.socket
    }

    /// How many packets one [`Self::send`] may carry.
    pub fn max_segments(&self) -> usize {
        self.state.max_gso_segments()
    }

    /// Reads one batch, and says whether more may be waiting.
    pub fn receive(&self, buffer: &mut ReadBuffer, mut each: impl FnMut(&RecvMeta, &[u8])) -> bool {
        let mut chunks = buffer.0.chunks_mut(READ_BYTES);
        let mut slices: [_; BATCH_SIZE] =
            std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
        let mut metas = [RecvMeta::default(); BATCH_SIZE];
        match self.state.recv((&self.socket).into(), &mut slices, &mut metas) {
            Ok(count) => {
                for (meta, slice) in metas.iter().zip(&slices).take(count) {
                    slice[..meta.len]
                        .chunks(meta.stride.max(1))
                        .for_each(|datagram| each(meta, datagram));
                }
                true
            }
            // Any other error is about one earlier datagram, and reading has cleared it.
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        }
    }

    /// A datagram that the system cannot take is lost, as it might be anywhere on its way.
    pub fn send(&self, transmit: &Transmit<'_>) {
        self.state.send((&self.socket).into(), transmit).ok();
    }
}
