//! The two ways to write a request or a response.

use bytes::{BufMut, BytesMut};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::{Code, Problem, Request, frame, from_json};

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
