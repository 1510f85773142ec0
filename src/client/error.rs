//! What can go wrong for a client.

use crate::wire::{Code, Problem, Reason};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The node understood, and said no.
    #[error(transparent)]
    Refused(#[from] Problem),
    /// The ticket ended with no match to play.
    #[error("the ticket closed: {0}")]
    TicketClosed(Reason),
    #[error("a newer connection resumed the ticket")]
    Superseded,
    /// No node answered before the deadline. Holds the last cause.
    #[error("cannot reach the node: {0}")]
    Unreachable(String),
    /// The certificates to trust are unusable, or the node's is not among them.
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("{0:?} is not a node's address: write \"host:port\"")]
    Address(String),
    #[error("the node broke the protocol: {0}")]
    Protocol(String),
    #[error("the join token is not for this server: {0}")]
    JoinToken(String),
    /// The request was not sent.
    #[error("too many requests are waiting to be sent")]
    Backlog,
    #[error("the client has stopped")]
    Stopped,
}

impl Error {
    /// The node's code, if it refused.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Refused(problem) => Some(problem.code()),
            _ => None,
        }
    }

    /// Whether another connection might do better.
    pub(super) fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_) | Self::Refused(Problem { retry_after_ms: Some(_), .. })
        )
    }

    pub(super) fn unreachable(cause: impl ToString) -> Self {
        Self::Unreachable(cause.to_string())
    }

    pub(super) fn tls(cause: impl ToString) -> Self {
        Self::Tls(cause.to_string())
    }

    pub(super) fn protocol(cause: impl ToString) -> Self {
        Self::Protocol(cause.to_string())
    }
}
