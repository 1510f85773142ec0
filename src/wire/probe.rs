//! The latency probe: one 16-byte datagram each way.
//!
//! | Bytes | Holds |
//! | --- | --- |
//! | 0 | Zero, which no QUIC packet to a shard starts with |
//! | 1 to 5 | `MUSTR` |
//! | 6 | The version, 1 |
//! | 7 | 0 in a request, 1 in a reply |
//! | 8 to 15 | Anything. The reply repeats it |
//!
//! A reply is as large as its request and is not a request, so a forged sender gains no
//! amplification and cannot set two beacons answering each other.

/// The size of both packets.
pub const SIZE: usize = 16;

const PREFIX: &[u8; 7] = b"\0MUSTR\x01";

/// A probe packet, with the number that pairs a reply with its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Request(u64),
    Reply(u64),
}

impl Probe {
    pub fn parse(datagram: &[u8]) -> Option<Self> {
        let (kind, nonce) = datagram.strip_prefix(PREFIX)?.split_first()?;
        let nonce = u64::from_be_bytes(nonce.try_into().ok()?);
        match kind {
            0 => Some(Self::Request(nonce)),
            1 => Some(Self::Reply(nonce)),
            _ => None,
        }
    }

    pub fn to_bytes(self) -> [u8; SIZE] {
        let (kind, nonce) = match self {
            Self::Request(nonce) => (0, nonce),
            Self::Reply(nonce) => (1, nonce),
        };
        let mut bytes = [kind; SIZE];
        bytes[..PREFIX.len()].copy_from_slice(PREFIX);
        bytes[PREFIX.len() + 1..].copy_from_slice(&nonce.to_be_bytes());
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REQUEST: &[u8] = b"\0MUSTR\x01\0\0\0\0\0\0\0\x01\x02";

    #[test]
    fn packets_have_the_documented_bytes() {
        assert_eq!(Probe::parse(REQUEST), Some(Probe::Request(258)));
        assert_eq!(Probe::Request(258).to_bytes(), REQUEST);
        assert_eq!(&Probe::Reply(258).to_bytes(), b"\0MUSTR\x01\x01\0\0\0\0\0\0\x01\x02");
    }

    #[test]
    fn any_other_length_or_version_is_not_a_probe() {
        assert_eq!(Probe::parse(&REQUEST[..15]), None);
        assert_eq!(Probe::parse(&[REQUEST, &[0]].concat()), None);
        assert_eq!(Probe::parse(b"\0MUSTR\x02\0\0\0\0\0\0\0\x01\x02"), None);
    }
}
