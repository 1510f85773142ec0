//! What outlives a connection: unanswered requests, and the tickets to resume. It does no I/O.
//!
//! - Every request gets exactly one [`Event::Answer`].
//! - A join's answer comes before any notice of its ticket.
//! - A ticket that was answered as waiting gets a last notice or [`Event::Forgotten`], unless the
//!   link ends first. After a reconnection, a notice may repeat an earlier one.

use std::collections::BTreeMap;

use bytes::BytesMut;
use foldhash::{HashMap, HashMapExt};
use prost::Message;

use super::Error;
use super::stream::HELLO_ID;
use crate::wire::{Body, Code, Command, Notice, Problem, Request, Response, State};
use crate::wire::{Status, TicketId, frame};

/// Requests in flight. A node reads no more than this from a backend.
const WINDOW: usize = 8192;
/// Resumes leave most of the window to new requests, which would otherwise wait behind them all.
const RESUME_WINDOW: usize = WINDOW / 8;

/// What a [`super::Link`] reports. `T` is the tag that each request was sent with.
#[derive(Debug, PartialEq)]
pub enum Event<T> {
    /// A [`Problem`] arrives as [`Error::Refused`], never as a body.
    Answer(T, Result<Body, Error>),
    Notice(Notice),
    /// The node refused to resume this ticket, which it usually no longer knows.
    Forgotten(String, Problem),
    /// A lost connection was replaced.
    Reconnected,
    /// The link gave up. Nothing follows.
    Ended(Error),
}

pub(super) struct Session<T, F> {
    /// Frames that the current connection has yet to take.
    pub outbox: BytesMut,
    pub report: F,
    last_id: u64,
    /// A request with no tag is the session's own resume.
    unanswered: BTreeMap<u64, (Request, Option<T>)>,
    tickets: HashMap<String, Following>,
    to_resume: Vec<String>,
}

enum Following {
    /// The join is unanswered. Holds the latest notice that overtook the answer.
    Joining(Option<Box<Notice>>),
    Waiting,
}

/// Whether a ticket in this state will get no more notices.
pub(super) fn is_last(state: State) -> bool {
    matches!(state, State::Assigned | State::Closed)
}

impl<T, F: FnMut(Event<T>)> Session<T, F> {
    pub fn new(expected_tickets: usize, report: F) -> Self {
        Self {
            outbox: BytesMut::new(),
            report,
            last_id: HELLO_ID,
            unanswered: BTreeMap::new(),
            tickets: HashMap::with_capacity(expected_tickets),
            to_resume: Vec::new(),
        }
    }

    pub fn has_room(&self) -> bool {
        self.unanswered.len() < WINDOW
    }

    pub fn awaits_answers(&self) -> bool {
        !self.unanswered.is_empty()
    }

    pub fn ask(&mut self, command: Command, tag: T) {
        // The node would close the connection, and with it every other request.
        if command.encoded_len() + (Request { id: u64::MAX, command: None }).encoded_len()
            > frame::MAX_FRAME
        {
            let detail = format!("a request has at most {} bytes", frame::MAX_FRAME);
            return (self.report)(Event::Answer(tag, Err(Code::TooLarge.because(detail).into())));
        }
        if let Command::Join(ticket) = &command {
            self.tickets.entry(ticket.id.clone()).or_insert(Following::Joining(None));
        }
        self.put(command, Some(tag));
    }

    /// Starts over on a new connection.
    pub fn reconnected(&mut self) {
        self.outbox.clear();
        self.unanswered.retain(|_, (_, tag)| tag.is_some());
        self.unanswered.values().for_each(|(request, _)| frame::put(request, &mut self.outbox));
        let waiting = self.tickets.iter().filter(|(_, state)| matches!(state, Following::Waiting));
        self.to_resume = waiting.map(|(id, _)| id.clone()).collect();
        self.resume_some();
        (self.report)(Event::Reconnected);
    }

    pub fn receive(&mut self, response: Response) -> Result<(), Error> {
        match (self.unanswered.remove(&response.id), response.body) {
            (Some((request, tag)), body) => self.answered(request, tag, body),
            (None, Some(Body::Notice(notice))) => self.noticed(notice),
            (None, Some(Body::Problem(problem))) => return Err(problem.into()),
            // A newer node may push more than this client knows.
            (None, _) => {}
        }
        self.resume_some();
        Ok(())
    }

    /// Fails every unanswered request, and those that were never sent.
    pub fn end(mut self, unsent: impl Iterator<Item = T>, error: Error) {
        for tag in self.unanswered.into_values().filter_map(|(_, tag)| tag).chain(unsent) {
            (self.report)(Event::Answer(tag, Err(error.clone())));
        }
        (self.report)(Event::Ended(error));
    }

    fn put(&mut self, command: Command, tag: Option<T>) {
        self.last_id += 1;
        let request = Request { id: self.last_id, command: Some(command) };
        frame::put(&request, &mut self.outbox);
        self.unanswered.insert(self.last_id, (request, tag));
    }

    fn resume_some(&mut self) {
        while self.unanswered.len() < RESUME_WINDOW
            && let Some(ticket) = self.to_resume.pop()
        {
            if self.tickets.contains_key(&ticket) {
                self.put(Command::Resume(TicketId { ticket }), None);
            }
        }
    }

    fn answered(&mut self, request: Request, tag: Option<T>, body: Option<Body>) {
        let answer = match body {
            Some(Body::Problem(problem)) => Err(Error::Refused(problem)),
            Some(body) => Ok(body),
            None => Err(Error::protocol("an answer had no body")),
        };
        let Some(tag) = tag else { return self.resumed(request, answer) };
        let follows = matches!(request.command, Some(Command::Join(_) | Command::Resume(_)));
        let news = match (&answer, &request.command) {
            (Ok(Body::Status(status)), _) => self.learn(status, follows),
            (_, Some(Command::Join(ticket))) => {
                if let Some(Following::Joining(_)) = self.tickets.get(&ticket.id) {
                    self.tickets.remove(&ticket.id);
                }
                None
            }
            _ => None,
        };
        (self.report)(Event::Answer(tag, answer));
        if let Some(notice) = news {
            self.noticed(notice);
        }
    }

    /// Takes in a status that answered a request, and returns the notice that must follow it.
    fn learn(&mut self, status: &Status, follows: bool) -> Option<Notice> {
        match (self.tickets.get_mut(&status.id), is_last(status.state())) {
            (Some(Following::Waiting), true) => return Some(notice_of(status.clone())),
            (Some(Following::Joining(_)), true) if follows => {
                self.tickets.remove(&status.id);
            }
            (Some(following), false) if follows => {
                if let Following::Joining(early) = std::mem::replace(following, Following::Waiting)
                {
                    return early.map(|notice| *notice);
                }
            }
            (None, false) if follows => {
                self.tickets.insert(status.id.clone(), Following::Waiting);
            }
            _ => {}
        }
        None
    }

    fn resumed(&mut self, request: Request, answer: Result<Body, Error>) {
        let Some(Command::Resume(TicketId { ticket })) = request.command else { return };
        match answer {
            // A last notice overtook this answer.
            _ if !self.tickets.contains_key(&ticket) => {}
            Ok(Body::Status(status)) => self.noticed(notice_of(status)),
            Err(Error::Refused(problem)) if problem.code() != Code::Overloaded => {
                self.tickets.remove(&ticket);
                (self.report)(Event::Forgotten(ticket, problem));
            }
            _ => self.to_resume.push(ticket),
        }
    }

    fn noticed(&mut self, mut notice: Notice) {
        let last = notice.superseded || is_last(notice.state());
        let mut tickets = std::mem::take(&mut notice.tickets);
        tickets.retain(|id| match self.tickets.get_mut(id) {
            Some(Following::Joining(early)) => {
                *early = Some(Box::new(Notice { tickets: vec![id.clone()], ..notice.clone() }));
                false
            }
            _ => {
                if last {
                    self.tickets.remove(id);
                }
                true
            }
        });
        if !tickets.is_empty() {
            (self.report)(Event::Notice(Notice { tickets, ..notice }));
        }
    }
}

fn notice_of(status: Status) -> Notice {
    let Status { id, state, reason, r#match, waiting, ready_check, .. } = status;
    Notice { tickets: vec![id], state, reason, r#match, waiting, ready_check, superseded: false }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, channel};

    use tokio_util::codec::Decoder;

    use super::*;
    use crate::wire::Ticket;

    type Tested = Session<&'static str, Box<dyn FnMut(Event<&'static str>)>>;

    fn session() -> (Tested, Receiver<Event<&'static str>>) {
        let (sender, events) = channel();
        (Session::new(0, Box::new(move |event| sender.send(event).unwrap())), events)
    }

    fn join(id: &str) -> Command {
        Command::Join(Ticket { id: id.into(), ..Ticket::default() })
    }

    fn resume(id: &str) -> Command {
        Command::Resume(TicketId { ticket: id.into() })
    }

    fn status(id: &str, state: State) -> Status {
        Status { id: id.into(), state: state.into(), ..Status::default() }
    }

    fn feed(session: &mut Tested, id: u64, body: Body) {
        session.receive(Response { id, body: Some(body) }).unwrap();
    }

    fn sent(session: &mut Tested) -> Vec<Command> {
        let mut splitter = frame::splitter(frame::MAX_FRAME);
        let frames = std::iter::from_fn(|| splitter.decode(&mut session.outbox).unwrap());
        frames.map(|frame| Request::decode(frame).unwrap().command.unwrap()).collect()
    }

    #[test]
    fn a_new_connection_repeats_what_is_unanswered_and_resumes_what_waits() {
        let (mut session, _events) = session();
        for id in ["waits", "matched", "refused", "unanswered"] {
            session.ask(join(id), id);
        }
        feed(&mut session, 2, Body::Status(status("waits", State::Queued)));
        feed(&mut session, 3, Body::Status(status("matched", State::Queued)));
        feed(&mut session, 4, Body::Problem(Code::PlayerBusy.because("")));
        feed(&mut session, 0, Body::Notice(notice_of(status("matched", State::Assigned))));
        session.reconnected();
        assert_eq!(sent(&mut session), [join("unanswered"), resume("waits")]);
    }

    #[test]
    fn a_notice_that_overtakes_its_join_is_reported_after_it() {
        let (mut session, events) = session();
        let (queued, assigned) = (status("t", State::Queued), status("t", State::Assigned));
        session.ask(join("t"), "join");
        feed(&mut session, 0, Body::Notice(notice_of(assigned.clone())));
        feed(&mut session, 2, Body::Status(queued.clone()));
        assert_eq!(
            events.try_iter().collect::<Vec<_>>(),
            [Event::Answer("join", Ok(Body::Status(queued))), Event::Notice(notice_of(assigned))]
        );
        assert!(session.tickets.is_empty());
    }

    #[test]
    fn every_ticket_is_resumed_though_they_outnumber_the_window() {
        let (mut session, events) = session();
        let count = 3 * RESUME_WINDOW;
        session.tickets.extend((0..count).map(|number| (number.to_string(), Following::Waiting)));
        session.reconnected();
        assert_eq!(sent(&mut session).len(), RESUME_WINDOW);
        while let Some((&id, _)) = session.unanswered.first_key_value() {
            feed(&mut session, id, Body::Problem(Code::UnknownTicket.because("")));
        }
        let forgotten = events.try_iter().filter(|event| matches!(event, Event::Forgotten(..)));
        assert_eq!(forgotten.count(), count);
    }

    #[test]
    fn an_oversized_request_fails_alone() {
        let (mut session, events) = session();
        session.ask(join(&"x".repeat(frame::MAX_FRAME)), "large");
        let Ok(Event::Answer("large", Err(error))) = events.try_recv() else { panic!() };
        assert_eq!(error.code(), Some(Code::TooLarge));
        assert!(session.outbox.is_empty() && session.tickets.is_empty());
    }
}
