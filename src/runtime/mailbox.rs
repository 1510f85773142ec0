//! A worker's inbox, and its two ways of sleeping.
//!
//! An idle worker *polls*: it wakes for mail and for its sockets. A busy one *naps* between beats,
//! and wakes for mail alone.

use std::io;
use std::time::Duration;

use mio::{Events, Poll, Token, Waker};
use parking_lot::{Condvar, Mutex};

/// The token of the poll event that only says there is mail.
const WAKER: Token = Token(usize::MAX);

pub struct Mailbox<M> {
    inner: Mutex<Inner<M>>,
    napping: Condvar,
    waker: Waker,
}

struct Inner<M> {
    mail: Vec<M>,
    polling: bool,
}

impl<M> Mailbox<M> {
    pub fn new(poll: &Poll) -> io::Result<Self> {
        let inner = Mutex::new(Inner { mail: Vec::new(), polling: false });
        Ok(Self { inner, napping: Condvar::new(), waker: Waker::new(poll.registry(), WAKER)? })
    }

    pub fn post(&self, mail: impl IntoIterator<Item = M>) {
        let polling = {
            let mut inner = self.inner.lock();
            inner.mail.extend(mail);
            std::mem::take(&mut inner.polling)
        };
        if polling {
            self.waker.wake().expect("the waker lives as long as its poll");
        } else {
            self.napping.notify_one();
        }
    }

    /// Exchanges the mail for an empty `spare`.
    pub fn collect(&self, spare: &mut Vec<M>) {
        let mut inner = self.inner.lock();
        inner.polling = false;
        std::mem::swap(&mut inner.mail, spare);
    }

    pub fn nap(&self, longest: Duration) {
        let mut inner = self.inner.lock();
        if inner.mail.is_empty() && !longest.is_zero() {
            self.napping.wait_for(&mut inner, longest);
        }
    }

    /// Fills `events`, waiting up to `timeout` unless there is mail.
    pub fn poll(&self, poll: &mut Poll, events: &mut Events, timeout: Duration) -> io::Result<()> {
        let sleeps = !timeout.is_zero() && {
            let mut inner = self.inner.lock();
            inner.polling = inner.mail.is_empty();
            inner.polling
        };
        match poll.poll(events, Some(if sleeps { timeout } else { Duration::ZERO })) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
            other => other,
        }
    }
}
