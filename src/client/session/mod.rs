//! What outlives a connection: unanswered requests, the tickets to resume, and the player's party.
//! It does no I/O.
//!
//! - Every request gets exactly one [`Event::Answer`].
//! - A join's answer comes before any notice of its ticket.
//! - A ticket that was answered as waiting gets a last notice or [`Event::Forgotten`], unless the
//!   link ends first. After a reconnection, a notice may repeat an earlier one.

mod party;
#[cfg(test)]
mod tests;

use bytes::BytesMut;
use foldhash::{HashMap, HashMapExt};
use prost::Message;

use super::Error;
use super::stream::HELLO_ID;
use crate::wire::{Body, Code, Command, Notice, Problem, Request, Response, State};
use crate::wire::{Party, Status, TicketId, frame};
use party::{Membership, concerns_own_party};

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
    /// The player's own party as it now is. It has no members once they are out of it.
    Party(Party),
    /// That party has a ticket which this link did not make. Its notices follow.
    PartyTicket(Status),
    /// A lost connection was replaced.
    Reconnected,
    /// The link gave up. Nothing follows.
    Ended(Error),
}

pub(super) struct Session<T, F> {
    /// Frames that the current connection has yet to take.
    pub outbox: BytesMut,
    pub report: F,
    /// The longest request that the node takes from this caller.
    pub max_frame: usize,
    last_id: u64,
    unanswered: HashMap<u64, Asked<T>>,
    tickets: HashMap<String, Following>,
    to_resume: Vec<String>,
    membership: Membership,
}

struct Asked<T> {
    /// To send again. A join's players are kept only here, which frees them while they are in the cache.
    frame: Box<[u8]>,
    command: Command,
    /// A request with no tag is the session's own.
    tag: Option<T>,
}

enum Following {
    /// The join is unanswered. Holds the latest notice that overtook the answer.
    Joining(Option<Box<Notice>>),
    /// It is the party's, and the caller has yet to be told of it.
    Adopted,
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
            max_frame: frame::MAX_FRAME,
            last_id: HELLO_ID,
            unanswered: HashMap::new(),
            tickets: HashMap::with_capacity(expected_tickets),
            to_resume: Vec::new(),
            membership: Membership::default(),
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
            > self.max_frame
        {
            let detail = format!("a request has at most {} bytes", self.max_frame);
            return (self.report)(Event::Answer(tag, Err(Code::TooLarge.because(detail).into())));
        }
        if let Some(ticket) = joins(&command) {
            self.tickets.entry(ticket.clone()).or_insert(Following::Joining(None));
        }
        self.membership.followed |= concerns_own_party(&command);
        self.put(command, Some(tag));
    }

    /// Starts over on a new connection.
    pub fn reconnected(&mut self) {
        self.outbox.clear();
        for (id, asked) in self.take_callers_requests() {
            self.outbox.extend_from_slice(&asked.frame);
            self.unanswered.insert(id, asked);
        }
        self.reattach();
        let waiting =
            self.tickets.iter().filter(|(_, state)| !matches!(state, Following::Joining(_)));
        self.to_resume = waiting.map(|(id, _)| id.clone()).collect();
        self.resume_some();
        (self.report)(Event::Reconnected);
    }

    pub fn receive(&mut self, response: Response) -> Result<(), Error> {
        match (self.unanswered.remove(&response.id), response.body) {
            (Some(asked), body) => self.answered(asked, body),
            (None, Some(Body::Notice(notice))) => self.noticed(notice),
            (None, Some(Body::Party(party))) => self.regrouped(party),
            (None, Some(Body::Problem(problem))) => return Err(problem.into()),
            // A newer node may push more than this client knows.
            (None, _) => {}
        }
        self.resume_some();
        Ok(())
    }

    /// Fails every unanswered request, and those that were never sent.
    pub fn end(mut self, unsent: impl Iterator<Item = T>, error: Error) {
        for tag in self.take_callers_requests().filter_map(|(_, asked)| asked.tag).chain(unsent) {
            (self.report)(Event::Answer(tag, Err(error.clone())));
        }
        (self.report)(Event::Ended(error));
    }

    fn put(&mut self, command: Command, tag: Option<T>) {
        self.last_id += 1;
        let request = Request { id: self.last_id, command: Some(command) };
        let start = self.outbox.len();
        frame::put(&request, &mut self.outbox);
        let mut command = request.command.expect("it was made with one");
        if let Command::Join(ticket) = &mut command {
            (ticket.players, ticket.queues) = Default::default();
        }
        let frame = self.outbox[start..].into();
        self.unanswered.insert(self.last_id, Asked { frame, command, tag });
    }

    /// Empties `unanswered`, and gives those that have tags, in the order they were made.
    fn take_callers_requests(&mut self) -> std::vec::IntoIter<(u64, Asked<T>)> {
        let mut requests: Vec<_> =
            self.unanswered.drain().filter(|(_, asked)| asked.tag.is_some()).collect();
        requests.sort_unstable_by_key(|&(id, _)| id);
        requests.into_iter()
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

    fn answered(&mut self, Asked { command, tag, .. }: Asked<T>, body: Option<Body>) {
        let answer = match body {
            Some(Body::Problem(problem)) => Err(Error::Refused(problem)),
            Some(body) => Ok(body),
            None => Err(Error::protocol("an answer had no body")),
        };
        if concerns_own_party(&command) {
            self.party_answered(&answer, tag.is_none());
        }
        let Some(tag) = tag else { return self.resumed(command, answer) };
        let joined = joins(&command);
        let follows = joined.is_some() || matches!(command, Command::Resume(_));
        let news = match (&answer, joined) {
            (Ok(Body::Status(status)), _) => self.learn(status, follows),
            (_, Some(ticket)) => {
                if let Some(Following::Joining(_)) = self.tickets.get(ticket) {
                    self.tickets.remove(ticket);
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
        if follows && self.membership.followed {
            self.membership.ticket.clone_from(&status.id);
        }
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

    fn resumed(&mut self, command: Command, answer: Result<Body, Error>) {
        let Command::Resume(TicketId { ticket }) = command else { return };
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
        if self.membership.followed && self.adopt(&notice) {
            return;
        }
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

/// The id of the ticket that a command makes.
fn joins(command: &Command) -> Option<&String> {
    match command {
        Command::Join(ticket) => Some(&ticket.id),
        Command::QueueParty(ticket) => Some(&ticket.id),
        _ => None,
    }
}

fn notice_of(status: Status) -> Notice {
    let Status { id, state, reason, r#match, waiting, ready_check, .. } = status;
    Notice { tickets: vec![id], state, reason, r#match, waiting, ready_check, superseded: false }
}
