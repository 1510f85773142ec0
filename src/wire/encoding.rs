//! The two ways to write a request or a response.

use bytes::{BufMut, BytesMut};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::{Code, Problem, Request, TicketId, frame, from_json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

impl Encoding {
    pub const ALL: [Self; 2] = [Self::Protobuf, Self::Json];

    /// Its name as a WebSocket subprotocol.
    pub fn subprotocol(self) -> &'static str {
        match self {
            Self::Protobuf => "muster.protobuf",
            Self::Json => "muster.json",
        }
    }

    /// A fault comes with the id of the request, or zero if not even that can be read.
    pub fn read(self, frame: &[u8]) -> Result<Request, (u64, Problem)> {
        #[derive(Deserialize)]
        struct Numbered {
            id: u64,
        }
        match self {
            Self::Protobuf => Request::decode(frame)
                .map_err(|error| (0, Code::Malformed.because(error.to_string()))),
            Self::Json => from_json(frame).map_err(|problem| {
                (serde_json::from_slice(frame).map_or(0, |Numbered { id }| id), problem)
            }),
        }
    }

    /// The ids of the request and of its ticket, if a frame is a join and they can be read cheaply.
    pub fn glance_at_join(self, frame: &[u8]) -> Option<(u64, String)> {
        /// The fields of a [`Request`] that hold them.
        #[derive(Message)]
        struct Glance {
            #[prost(uint64, tag = "1")]
            id: u64,
            #[prost(message, optional, tag = "5")]
            join: Option<TicketId>,
        }
        let Glance { id, join } = (self == Self::Protobuf).then(|| Glance::decode(frame))?.ok()?;
        Some((id, join?.ticket))
    }

    /// Appends `message` to `stream` as one frame.
    pub fn put(self, message: &(impl Message + Serialize), stream: &mut BytesMut) {
        match self {
            Self::Protobuf => frame::put(message, stream),
            Self::Json => {
                let json = serde_json::to_vec(message).expect("every message has a JSON form");
                stream.reserve(size_of::<u32>() + json.len());
                stream.put_u32(json.len() as u32);
                stream.put_slice(&json);
            }
        }
    }
}
