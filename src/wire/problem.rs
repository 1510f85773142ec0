//! A refusal as a Rust error.

use std::fmt;
use std::time::Duration;

use super::{Body, Code, Problem};

impl Code {
    /// A problem with this code, and a sentence that names the cause.
    pub fn because(self, detail: impl Into<String>) -> Problem {
        Problem { code: self.into(), detail: detail.into(), ..Problem::default() }
    }
}

impl Body {
    pub fn into_result(self) -> Result<Self, Problem> {
        match self {
            Self::Problem(problem) => Err(problem),
            body => Ok(body),
        }
    }
}

impl Problem {
    /// The same problem, with the advice to try again after `pause`.
    pub fn retry_after(self, pause: Duration) -> Self {
        let ms = pause.as_micros().div_ceil(1000).try_into().unwrap_or(u32::MAX);
        Self { retry_after_ms: Some(ms), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.code(), self.detail)
    }
}

impl std::error::Error for Problem {}
