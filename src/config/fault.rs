//! Finds the line and key of a fault in a configuration.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use humantime_serde::Serde;
use reqwest::Url;
use serde::de::DeserializeOwned;
use toml::de::DeTable;

use crate::model::limits;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: `{key}`: {message}")]
pub struct ConfigError {
    pub line: usize,
    /// The dotted key, or the start of the line if the TOML is too broken to have one.
    pub key: String,
    pub message: String,
}

/// A fault whose key is known, outermost table first.
pub(super) struct Fault {
    path: Vec<String>,
    message: String,
}

pub(super) fn deserialize<T: DeserializeOwned>(text: &str) -> Result<T, ConfigError> {
    let at = |error: &toml::de::Error, key: Option<String>| {
        let line = line_of(text, error.span().map_or(0, |span| span.start));
        let source = || {
            let source = text.lines().nth(line - 1).unwrap_or_default();
            // A string or a URL is left out, since it may hold a password.
            let letters = source.split(['"', '\'', ':']).next().unwrap_or_default().trim().chars();
            // A stray carriage return would make a terminal write over the line's number.
            letters.take(80).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
        };
        ConfigError {
            line,
            key: key.unwrap_or_else(source),
            message: with_example(error.message()),
        }
    };
    let document = toml::Deserializer::parse(text).map_err(|error| at(&error, None))?;
    serde_path_to_error::deserialize(document)
        .map_err(|error| at(error.inner(), Some(error.path().to_string())))
}

/// The libraries that read these two say only that a value is not one.
fn with_example(message: &str) -> String {
    message
        .replace("expected a duration", r#"expected a duration in quotes, such as "60s""#)
        .replace(
            "socket address syntax",
            r#"socket address: write numbers, as in "127.0.0.1:7440""#,
        )
}

fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

impl Fault {
    pub fn at(key: &str, message: impl Into<String>) -> Self {
        Self { path: vec![key.to_owned()], message: message.into() }
    }

    /// The same fault, seen from the table that holds `key`.
    pub fn under(mut self, key: &str) -> Self {
        self.path.insert(0, key.to_owned());
        self
    }

    /// Points at the key, or at the nearest table around it if the key was left out.
    pub fn locate(self, text: &str) -> ConfigError {
        let document = DeTable::parse(text).expect("the text has been parsed before");
        let (mut table, mut offset) = (Some(document.get_ref()), 0);
        for key in &self.path {
            let Some((key, value)) = table.and_then(|table| table.get_key_value(key.as_str()))
            else {
                break;
            };
            (table, offset) = (value.get_ref().as_table(), key.span().start);
        }
        ConfigError { line: line_of(text, offset), key: self.path.join("."), message: self.message }
    }
}

pub(super) fn require<M: Into<String>>(
    holds: bool,
    key: &str,
    message: impl FnOnce() -> M,
) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::at(key, message())) }
}

pub(super) fn within<T>(value: T, range: RangeInclusive<T>, key: &str) -> Result<T, Fault>
where
    T: PartialOrd + std::fmt::Display,
{
    require(range.contains(&value), key, || {
        format!("{value} is outside {} to {}", range.start(), range.end())
    })?;
    Ok(value)
}

/// A span of time that is long enough to act on and too short to overflow a clock.
pub(super) fn sensible(span: Duration, key: &str) -> Result<Duration, Fault> {
    let range = Duration::from_millis(1)..=Duration::from_hours(24 * 365);
    require(range.contains(&span), key, || "must be from 1ms to 365 days")?;
    Ok(span)
}

/// The same for a span that may be left out.
pub(super) fn span_or(
    span: Option<Serde<Duration>>,
    default: Duration,
    key: &str,
) -> Result<Duration, Fault> {
    sensible(span.map_or(default, Serde::into_inner), key)
}

pub(super) fn check_name(name: &str, key: &str) -> Result<(), Fault> {
    let plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_.: ".contains(letter));
    require(plain && (1..=limits::ID_BYTES).contains(&name.len()), key, || {
        let most = limits::ID_BYTES;
        format!("the name {name:?} must be 1 to {most} bytes of letters, digits, spaces and -_.:")
    })
}

/// Rosters, tokens and keys must not cross a network in the clear.
pub(super) fn private_url(text: &str, key: &str) -> Result<Url, Fault> {
    let url = Url::parse(text).map_err(|error| Fault::at(key, error.to_string()))?;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let local =
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    require(
        url.scheme() == "https" || (url.scheme() == "http" && local),
        key,
        || "must be https, or http on loopback",
    )?;
    Ok(url)
}
