use std::sync::mpsc::{Receiver, channel};

use tokio_util::codec::Decoder;

use super::*;
use crate::wire::{PartyMember, Ticket};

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
    while let Some(&id) = session.unanswered.keys().min() {
        feed(&mut session, id, Body::Problem(Code::UnknownTicket.because("")));
    }
    let forgotten = events.try_iter().filter(|event| matches!(event, Event::Forgotten(..)));
    assert_eq!(forgotten.count(), count);
}

#[test]
fn a_ticket_that_the_party_got_while_the_link_was_down_is_given_once() {
    let (mut session, events) = session();
    let ask = Command::Party(PartyMember::default());
    let idle = Party { code: "c".into(), members: vec!["ada".into()], ticket: None };
    let queued = Party { ticket: Some("t".into()), ..idle.clone() };
    session.ask(ask.clone(), "party");
    feed(&mut session, 2, Body::Party(idle));
    session.reconnected();
    feed(&mut session, 3, Body::Party(queued.clone()));
    assert_eq!(sent(&mut session), [ask.clone(), resume("t")]);
    feed(&mut session, 4, Body::Status(status("t", State::Assigned)));
    session.reconnected();
    feed(&mut session, 5, Body::Party(queued));
    assert_eq!(sent(&mut session), [ask]);
    let given = events.try_iter().filter(|event| matches!(event, Event::PartyTicket(_)));
    assert_eq!(given.collect::<Vec<_>>(), [Event::PartyTicket(status("t", State::Assigned))]);
}

#[test]
fn an_oversized_request_fails_alone() {
    let (mut session, events) = session();
    session.ask(join(&"x".repeat(frame::MAX_FRAME)), "large");
    let Ok(Event::Answer("large", Err(error))) = events.try_recv() else { panic!() };
    assert_eq!(error.code(), Some(Code::TooLarge));
    assert!(session.outbox.is_empty() && session.tickets.is_empty());
}
