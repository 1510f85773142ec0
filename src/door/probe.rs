//! Answers latency probes, on a shard's port or as a beacon.

use std::hash::BuildHasher;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token};
use quinn::udp::{RecvMeta, Transmit};

use super::Address;
use super::udp::{ReadBuffer, Socket};
use crate::wire::probe::Probe;

/// A client sends three a minute. The rest is for the many players behind one carrier's address.
pub const DEFAULT_PER_SECOND: u32 = 200;
/// Senders share counters, so that memory does not grow with forged addresses.
const COUNTERS: usize = 1 << 16;

/// Limits the probes that each address gets answered in a second.
pub struct Responder {
    per_second: u32,
    second_ends: Instant,
    hasher: foldhash::quality::RandomState,
    counters: Box<[u32]>,
}

impl Responder {
    pub fn new(per_second: u32, now: Instant) -> Self {
        Self {
            per_second,
            second_ends: now,
            hasher: Default::default(),
            counters: vec![0; COUNTERS].into(),
        }
    }

    /// Answers the datagram, if it is a probe request within its sender's limit.
    pub fn answer(&mut self, socket: &Socket, from: &RecvMeta, datagram: &[u8], now: Instant) {
        if let Some(Probe::Request(nonce)) = Probe::parse(datagram)
            && self.admit(from.addr.ip(), now)
        {
            let contents = &Probe::Reply(nonce).to_bytes();
            socket.send(&Transmit {
                destination: from.addr,
                ecn: None,
                contents,
                segment_size: None,
                src_ip: from.dst_ip,
            });
        }
    }

    fn admit(&mut self, sender: IpAddr, now: Instant) -> bool {
        if now >= self.second_ends {
            self.counters.fill(0);
            self.second_ends = now + Duration::from_secs(1);
        }
        let count =
            &mut self.counters[self.hasher.hash_one(Address::from(sender)) as usize % COUNTERS];
        *count = count.saturating_add(1);
        *count <= self.per_second
    }
}

/// Answers probes and nothing else.
pub struct Beacon {
    poll: Poll,
    socket: Socket,
}

impl Beacon {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Self { socket: Socket::bind(address, &poll, Token(0))?, poll })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.address()
    }

    /// Returns only on an error.
    pub fn run(mut self, per_second: u32) -> io::Error {
        let (mut events, mut buffer) = (Events::with_capacity(1), ReadBuffer::default());
        let mut responder = Responder::new(per_second, Instant::now());
        loop {
            let now = Instant::now();
            if self.socket.receive(&mut buffer, |from, datagram| {
                responder.answer(&self.socket, from, datagram, now)
            }) {
                continue;
            }
            match self.poll.poll(&mut events, None) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return error,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_past_its_limit_waits_for_the_next_second() {
        let start = Instant::now();
        let mut responder = Responder::new(2, start);
        let mut admit = |sender: &str, ms| {
            responder.admit(sender.parse().unwrap(), start + Duration::from_millis(ms))
        };
        assert!(admit("2001:db8::1", 0) && admit("2001:db8::2", 10));
        assert!(!admit("2001:db8::3", 999), "the three share a /64");
        assert!(admit("2001:db8::1", 1000));
    }
}
