//! One client's conversation, whatever carries it: frames in, requests out, and responses back.
//!
//! Every buffer has a bound. A client that sends faster than it is answered stops being read, and
//! one that does not read is dropped.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use super::{Address, Reception};
use crate::engine::{Input, Origin, Request};
use crate::model::{Caller, Role, SessionId, ShardId, Time};
use crate::runtime::Worker;
use crate::wire::{self, Body, Code, Command, Encoding, Problem, Response, frame};

/// A client is heard from every five seconds, so this is three missed heartbeats.
pub(super) const SILENCE: Duration = Duration::from_secs(15);
/// For the handshake and the `hello` together.
pub(super) const HELLO_DEADLINE: Duration = Duration::from_secs(10);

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
    encoding: Encoding,
    address: Option<Address>,
    caller: Option<Arc<Caller>>,
    splitter: LengthDelimitedCodec,
    unanswered: u32,
    /// Nothing more will be read.
    ending: bool,
    /// Bytes from the client, if they come as a stream.
    pub inbox: BytesMut,
    /// Frames for the client.
    pub outbox: BytesMut,
}

impl Session {
    pub fn new(id: SessionId, encoding: Encoding, address: Option<Address>) -> Self {
        let (inbox, outbox) = Default::default();
        Self {
            id,
            encoding,
            address,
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

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The most bytes that the next request may have.
    pub fn frame_limit(&self) -> usize {
        self.allowance().frame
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

    /// The next whole frame in the inbox, if the allowance has room for it.
    pub fn next_frame(&mut self) -> Option<BytesMut> {
        let frame = self.wants_bytes().then(|| self.splitter.decode(&mut self.inbox))?;
        frame.inspect_err(|_| self.refuse_large_frame()).ok()?
    }

    /// Answers a frame, or gives its request to `shard`. Decoding a join costs more than refusing it.
    pub fn serve(
        &mut self,
        frame: &[u8],
        reception: &Reception,
        worker: &mut Worker,
        shard: ShardId,
    ) {
        if worker.is_full()
            && self.caller.is_some()
            && let Some((id @ 1.., ticket)) = self.encoding.glance_at_join(frame)
            && let Some(problem) = worker.shed(&ticket)
        {
            self.put(id, Body::Problem(problem));
        } else if let Some(request) = self.take_frame(frame, reception, worker.now()) {
            worker.ask(shard, request);
        }
    }

    /// Returns the frame's request if it is for the engine, and answers it if not.
    pub fn take_frame(
        &mut self,
        frame: &[u8],
        reception: &Reception,
        now: Time,
    ) -> Option<Request> {
        match self.encoding.read(frame) {
            Ok(request) => return self.receive(request, reception, now),
            Err((id, problem)) => self.put(id, Body::Problem(problem)),
        }
        None
    }

    pub fn refuse_large_frame(&mut self) {
        let detail = format!("a frame may have at most {} bytes here", self.frame_limit());
        self.refuse_all(0, Code::TooLarge.because(detail));
    }

    /// Takes an answer or a notice from the engine.
    pub fn deliver(&mut self, response: &Response) {
        self.unanswered -= u32::from(response.id != 0);
        self.encoding.put(response, &mut self.outbox);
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
            (Some(Command::Hello(hello)), None) => {
                match reception.greet(&hello.token, self.address) {
                    Ok(caller) => {
                        self.caller = Some(Arc::new(caller));
                        self.splitter.set_max_frame_length(self.frame_limit());
                        let max_frame = self.frame_limit() as u32;
                        self.put(id, Body::Done(wire::Done { repeat: false, max_frame }));
                    }
                    Err(problem) => self.refuse_all(id, problem),
                }
            }
            (Some(_), None) => {
                let problem = Code::BadToken.because("`hello` must come first");
                self.refuse_all(id, reception.turn_away(self.address, problem))
            }
            (Some(command), Some(caller)) => match reception.screen(&caller, &command) {
                // The connection is about to close, and a client then sends again what is unanswered.
                Some(_) if reception.is_closed() => {}
                Some(answer) => self.put(id, answer),
                None => {
                    self.unanswered += 1;
                    let origin =
                        Origin { session: self.id, request: id, received: now, connected: true };
                    return Some(Request { origin, caller, command });
                }
            },
        }
        None
    }

    fn refuse_all(&mut self, id: u64, problem: Problem) {
        self.put(id, Body::Problem(problem));
        self.end();
    }

    fn put(&mut self, id: u64, body: Body) {
        self.encoding.put(&Response { id, body: Some(body) }, &mut self.outbox);
    }

    fn allowance(&self) -> &'static Allowance {
        match self.role() {
            None => &STRANGER,
            Some(Role::Player) => &PLAYER,
            Some(Role::Backend | Role::Server | Role::Operator) => &SERVICE,
        }
    }
}
