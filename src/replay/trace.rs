//! Reads and writes a trace: JSON Lines, each a ticket with the time at which it arrives.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::num::NonZeroUsize;
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::quality::FixedState;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::wire::{self, Player, Ticket};

/// Far more than any door takes for one ticket.
const LINE_BYTES: usize = 4 << 20;
/// Text that is parsed at once. It takes a hundred times longer than starting a thread.
const BATCH_BYTES: usize = 2 << 20;

#[derive(Clone, Debug)]
pub struct Arrival {
    pub at: Time,
    pub cancel_at: Option<Time>,
    pub ticket: Ticket,
}

/// Arrivals in order of time and then content, whatever their order in the file.
#[derive(Default)]
pub struct Trace {
    rows: Vec<Row>,
    /// In protobuf, a ticket takes a tenth of the memory that it does as a value.
    tickets: Vec<u8>,
}

struct Row {
    at: Time,
    cancel_at: Option<Time>,
    source: Source,
    /// A hash of the ticket's id.
    id: u64,
    ticket: Range<usize>,
}

/// Where an arrival stands in its file.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub line: usize,
    /// The line of the first arrival with the same id, if that is another.
    pub repeats: Option<NonZeroUsize>,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct TraceError {
    pub line: usize,
    pub message: String,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Line {
    at: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cancel_at: Option<f64>,
    id: String,
    queues: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    region: Option<String>,
    players: Vec<Player>,
}

impl Trace {
    /// Reads UTF-8, or UTF-16 with a byte-order mark. `progress` is told the lines read so far.
    pub fn read(source: impl Read, mut progress: impl FnMut(usize)) -> Result<Self, TraceError> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let source = decoder.utf8_passthru(true).strip_bom(true).build(source);
        let mut source = BufReader::with_capacity(1 << 16, source);
        let (mut trace, mut done) = (Self::default(), 0);
        loop {
            let (mut lines, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES {
                let (mut text, line) = (Vec::new(), done + lines.len() + 1);
                match read_line(&mut source, &mut text) {
                    Ok(false) => break,
                    Ok(true) => progress(line),
                    Err(error) => return Err(TraceError { line, message: error.to_string() }),
                }
                bytes += text.len() + size_of_val(&text);
                lines.push((line, text));
            }
            if lines.is_empty() {
                break;
            }
            done += lines.len();
            trace.extend(&lines)?;
        }
        let content = |row: &Row| (&trace.tickets[row.ticket.clone()], row.cancel_at);
        trace.rows.sort_by(|a, b| a.at.cmp(&b.at).then_with(|| content(a).cmp(&content(b))));
        trace.find_repeats();
        Ok(trace)
    }

    /// Parses on two threads, as many as the replay itself uses.
    fn extend(&mut self, lines: &[(usize, Vec<u8>)]) -> Result<(), TraceError> {
        let ((early, late), mut rest) = (lines.split_at(lines.len() / 2), Self::default());
        std::thread::scope(|scope| {
            let helper = scope.spawn(|| late.iter().try_for_each(|line| rest.push(line)));
            early.iter().try_for_each(|line| self.push(line))?;
            helper.join().expect("parsing does not panic")
        })?;
        let offset = self.tickets.len();
        self.tickets.append(&mut rest.tickets);
        let moved =
            |row: Row| Row { ticket: offset + row.ticket.start..offset + row.ticket.end, ..row };
        self.rows.extend(rest.rows.into_iter().map(moved));
        Ok(())
    }

    fn push(&mut self, &(line, ref text): &(usize, Vec<u8>)) -> Result<(), TraceError> {
        let arrival = parse(text).map_err(|message| TraceError { line, message })?;
        if let Some(Arrival { at, cancel_at, ticket }) = arrival {
            let (start, source) = (self.tickets.len(), Source { line, repeats: None });
            ticket.encode(&mut self.tickets).expect("a vector grows");
            let id = FixedState::default().hash_one(&ticket.id);
            self.rows.push(Row { at, cancel_at, source, id, ticket: start..self.tickets.len() });
        }
        Ok(())
    }

    fn find_repeats(&mut self) {
        let mut hashes: Vec<_> = self.rows.iter().map(|row| row.id).zip(0..).collect();
        hashes.sort_unstable();
        for suspects in hashes.chunk_by(|a, b| a.0 == b.0).filter(|chunk| chunk.len() > 1) {
            let mut firsts = BTreeMap::new();
            for &(_, at) in suspects {
                let (id, line) = (self.ticket(&self.rows[at]).id, self.rows[at].source.line);
                let first = *firsts.entry(id).or_insert(line);
                self.rows[at].source.repeats = NonZeroUsize::new(first).filter(|_| first != line);
            }
        }
    }

    fn ticket(&self, row: &Row) -> Ticket {
        Ticket::decode(&self.tickets[row.ticket.clone()]).expect("it was encoded here")
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(super) fn arrivals(&self) -> impl Iterator<Item = (Source, Arrival)> {
        self.rows.iter().map(|row| {
            (row.source, Arrival { at: row.at, cancel_at: row.cancel_at, ticket: self.ticket(row) })
        })
    }
}

impl Arrival {
    /// Writes its line of a trace.
    pub fn write(self, out: &mut impl Write) -> io::Result<()> {
        let (at, cancel_at) = (self.at.seconds(), self.cancel_at.map(Time::seconds));
        let Ticket { id, queues, region, players } = self.ticket;
        serde_json::to_writer(&mut *out, &Line { at, cancel_at, id, queues, region, players })?;
        out.write_all(b"\n")
    }
}

/// Reads up to LF, CR LF or a lone CR, which spreadsheets on a Mac write. False at the end.
fn read_line(source: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    while line.len() <= LINE_BYTES {
        let buffer = source.fill_buf()?;
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let (length, ending) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
        line.extend_from_slice(&buffer[..length]);
        source.consume(length + usize::from(end.is_some()));
        if ending == Some(b'\r') && source.fill_buf()?.starts_with(b"\n") {
            source.consume(1);
        }
        if ending.is_some() || length == 0 {
            return Ok(ending.is_some() || !line.is_empty());
        }
    }
    Err(io::Error::other(format!("a line may have at most {} MiB", LINE_BYTES >> 20)))
}

fn parse(text: &[u8]) -> Result<Option<Arrival>, String> {
    // Files that were joined end to end have a byte-order mark on later lines too.
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_end();
    if text.is_empty() {
        return Ok(None);
    }
    if !text.trim_ascii_start().starts_with(b"{") {
        let found = String::from_utf8_lossy(text);
        let found: String = found.chars().take(24).collect();
        return Err(format!("a trace has one JSON object a line, and this starts with {found:?}"));
    }
    // The parser counts from the start of this one line.
    let line = wire::from_json(text).map_err(|problem| {
        let advice = if problem.detail.contains('`') { "" } else { ": a line is one JSON object" };
        problem.detail.replace("at line 1 column", "at column") + advice
    });
    let Line { at, cancel_at, id, queues, region, players } = line?;
    Ok(Some(Arrival {
        at: time("at", at, 0.0)?,
        cancel_at: cancel_at.map(|seconds| time("cancel_at", seconds, at)).transpose()?,
        ticket: Ticket { id, queues, region, players },
    }))
}

fn time(key: &str, seconds: f64, earliest: f64) -> Result<Time, String> {
    let latest = Time::LATEST.seconds();
    if (earliest..=latest).contains(&seconds) {
        return Ok(Time::from_seconds(seconds));
    }
    Err(format!("`{key}`: {seconds} is outside {earliest} to {latest} seconds"))
}
