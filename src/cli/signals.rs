//! What an operator asks of a node by signal.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

pub(super) enum Wish {
    Stop,
    #[cfg_attr(not(unix), expect(dead_code))]
    Reload,
}

/// From its making on, a signal waits to be taken, and no longer kills the process.
pub(super) struct Signals {
    #[cfg(unix)]
    streams: [Signal; 3],
}

#[cfg(unix)]
impl Signals {
    /// It needs a runtime to have been entered.
    pub fn listen() -> io::Result<Self> {
        let [terminate, interrupt, hangup] =
            [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()].map(signal);
        Ok(Self { streams: [terminate?, interrupt?, hangup?] })
    }

    pub async fn next(&mut self) -> Wish {
        let [terminate, interrupt, hangup] = &mut self.streams;
        tokio::select! {
            _ = terminate.recv() => Wish::Stop,
            _ = interrupt.recv() => Wish::Stop,
            _ = hangup.recv() => Wish::Reload,
        }
    }
}

#[cfg(not(unix))]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {})
    }

    pub async fn next(&mut self) -> Wish {
        tokio::signal::ctrl_c().await.ok();
        Wish::Stop
    }
}
