//! The log: one line a record, on standard error. No value can end its line or start another.

use std::fmt;
use std::io::{self, IsTerminal};

use tracing::Level;
use tracing::field::Field;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    /// For people
    Text,
    /// One object a line
    Json,
}

impl LogFormat {
    /// Starts the process's log.
    pub fn install(self) {
        let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
        // A node whose log has no reader goes on.
        let lines = lines.log_internal_errors(false);
        let lines = match self {
            Self::Text => {
                let lines = lines.with_ansi(io::stderr().is_terminal());
                lines.fmt_fields(debug_fn(write_field).delimited(" ")).boxed()
            }
            Self::Json => lines.json().flatten_event(true).boxed(),
        };
        // Libraries narrate their housekeeping.
        let levels = Targets::new().with_default(Level::WARN).with_target("muster", Level::INFO);
        tracing_subscriber::registry().with(lines).with(levels).init();
    }

    /// Says why the command failed.
    pub fn report(self, error: &anyhow::Error) {
        match self {
            Self::Text => eprintln!("error: {error:#}"),
            Self::Json => tracing::error!(cause = format!("{error:#}"), "failed"),
        }
    }
}

fn write_field(line: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    if field.name() != "message" {
        write!(line, "{}=", field.name().trim_start_matches("r#"))?;
    }
    format!("{value:?}").chars().try_for_each(|letter| match letter {
        _ if letter.is_control() => write!(line, "{}", letter.escape_default()),
        _ => line.write_char(letter),
    })
}
