//! One client's conversation, whatever carries it: frames in, requests out, and responses back.
//!
//! Every buffer has a bound. A client that sends faster than it is answered stops being read, and
//! one that does not read is dropped.

use std::sync::Arc;

use bytes::BytesMut;
use prost::Message;
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use super::Secret;
use crate::engine::{Input, Origin, Request};
use crate::model::{Caller, Role, SessionId, Time};
use crate::wire::{self, Body, Catalog, Code, Command, Problem, Response, frame};

/// What a session needs from its node.
pub struct Reception {
    pub secret: Secret,
    pub catalog: Catalog,
}

struct Allowance {
    frame: usize,
    unanswered: u32,
    /// Bytes of responses that the client has not taken.
    backlog: usize,
}

const STRANGER: Allowance = Allowance { frame: 8 << 10, unanswered: 1, backlog: 1 << 10 };
const PLAYER: Allowance = Allowance { frame: 192 << 10, unanswered: 16, backlog: 2 << 20 };
const SERVICE: Allowance =
    Allowance { frame: frame::MAX_FRAME, unanswered: 2048, backlog: 256 << 20 };

/// Reading pauses at this fraction of the backlog, which leaves the rest for what is already owed.
const PAUSE_DIVISOR: usize = 64;

pub struct Session {
    id: SessionId,
    caller: Option<Arc<Caller>>,
    splitter: LengthDelimitedCodec,
    unanswered: u32,
    /// Nothing more will be read.
    ending: bool,
    /// Bytes from the client.
    pub inbox: BytesMut,
    /// Bytes for the client.
    pub outbox: BytesMut,
}

impl Session {
    pub fn new(id: SessionId) -> Self {
        let (inbox, outbox) = Default::default();
        Self {
            id,
            caller: None,
            splitter: frame::splitter(STRANGER.frame),
            unanswered: 0,
            ending: false,
            inbox,
            outbox,
        }
    }

    pub fn id(&self) -> SessionId {
        self.id
    }

    pub fn role(&self) -> Option<Role> {
        self.caller.as_ref().map(|caller| caller.role)
    }

    pub fn wants_bytes(&self) -> bool {
        let allowance = self.allowance();
        !self.ending
            && self.unanswered < allowance.unanswered
            && self.outbox.len() <= allowance.backlog / PAUSE_DIVISOR
    }

    /// Whether the client has left so much unread that it must be dropped.
    pub fn is_clogged(&self) -> bool {
        self.outbox.len() > self.allowance().backlog
    }

    /// Reads no more. What has been asked is still answered.
    pub fn end(&mut self) {
        self.ending = true;
    }

    /// Whether it has ended, and nothing is owed to it.
    pub fn is_over(&self) -> bool {
        self.ending && self.unanswered == 0
    }

    /// What to tell the engine, once, when the session is over. Coming after every answer, it
    /// cannot overtake the session's own join.
    pub fn farewell(&mut self) -> Option<Input> {
        let player = self.is_over() && self.role() == Some(Role::Player);
        self.caller.take_if(|_| player).map(|caller| Input::Gone { session: self.id, caller })
    }

    /// The next request for the engine. Those for the session itself are answered on the way.
    pub fn next_request(&mut self, reception: &Reception, now: Time) -> Option<Request> {
        while self.wants_bytes() {
            let Ok(frame) = self.splitter.decode(&mut self.inbox) else {
                let limit = self.allowance().frame;
                self.refuse_all(
                    0,
                    Code::TooLarge.because(format!("a frame may have at most {limit} bytes here")),
                );
                break;
            };
            match wire::Request::decode(&frame?[..]) {
                Ok(request) => {
                    if let Some(request) = self.receive(request, reception, now) {
                        return Some(request);
                    }
                }
                Err(error) => {
                    self.put(0, Body::Problem(Code::Malformed.because(error.to_string())))
                }
            }
        }
        None
    }

    /// Takes an answer or a notice from the engine.
    pub fn deliver(&mut self, response: &Response) {
        self.unanswered -= u32::from(response.id != 0);
        frame::put(response, &mut self.outbox);
    }

    fn receive(
        &mut self,
        wire::Request { id, command }: wire::Request,
        reception: &Reception,
        now: Time,
    ) -> Option<Request> {
        let malformed = |detail| Body::Problem(Code::Malformed.because(detail));
        match (command, self.caller.clone()) {
            _ if id == 0 => self.put(id, malformed("a request needs an id above zero")),
            (None, _) => self.put(id, malformed("the request has no command that this node knows")),
            (Some(Command::Hello(hello)), None) => match reception.secret.verify(&hello.token) {
                Ok(caller) => {
                    self.caller = Some(Arc::new(caller));
                    self.splitter.set_max_frame_length(self.allowance().frame);
                    let max_frame = self.allowance().frame as u32;
                    self.put(id, Body::Done(wire::Done { repeat: false, max_frame }));
                }
                Err(problem) => self.refuse_all(id, problem),
            },
            (Some(_), None) => {
                self.refuse_all(id, Code::BadToken.because("`hello` must come first"))
            }
            (Some(Command::Hello(_)), _) => {
                self.put(id, Body::Problem(Code::WrongState.because("`hello` comes once")))
            }
            (Some(Command::Heartbeat(_)), _) => self.put(id, Body::DONE),
            (Some(Command::Catalog(_)), _) => {
                self.put(id, Body::Catalog(reception.catalog.clone()))
            }
            (Some(command), Some(caller)) => {
                self.unanswered += 1;
                let origin =
                    Origin { session: self.id, request: id, received: now, connected: true };
                return Some(Request { origin, caller, command });
            }
        }
        None
    }

    fn refuse_all(&mut self, id: u64, problem: Problem) {
        self.put(id, Body::Problem(problem));
        self.end();
    }

    fn put(&mut self, id: u64, body: Body) {
        frame::put(&Response { id, body: Some(body) }, &mut self.outbox);
    }

    fn allowance(&self) -> &'static Allowance {
        match self.role() {
            None => &STRANGER,
            Some(Role::Player) => &PLAYER,
            Some(Role::Backend | Role::Server | Role::Operator) => &SERVICE,
        }
    }
}
