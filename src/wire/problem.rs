//! A refusal as a Rust error.

use std::fmt;

use super::{Code, Problem};

impl Code {
    /// A problem with this code, and a sentence that names the cause.
    pub fn because(self, detail: impl Into<String>) -> Problem {
        Problem { code: self.into(), detail: detail.into(), ..Problem::default() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.code(), self.detail)
    }
}

impl std::error::Error for Problem {}
