//! `muster replay`

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::ConfigFile;
use super::progress::Progress;
use crate::config::Config;
use crate::model::Rules;
use crate::replay::{Summary, Trace, replay, report};

#[derive(clap::Args)]
pub struct Replay {
    #[command(flatten)]
    config: ConfigFile,
    /// Also run this configuration, and set its figures beside the first's. Its events are not printed
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    #[command(flatten)]
    files: Files,
}

/// What `replay` and `tune` both read and write.
#[derive(clap::Args)]
pub(super) struct Files {
    /// Write a page with plots, which needs no other file
    #[arg(long, value_name = "FILE.html", value_parser = html_file)]
    report: Option<PathBuf>,
    /// JSON Lines: one ticket a line, with `at` in seconds from the start
    trace: PathBuf,
}

impl Replay {
    pub fn run(self) -> anyhow::Result<()> {
        let rules = self.config.load()?.rules;
        let other = self.compare.as_deref().map(Config::load).transpose()?;
        let name = self.config.config.as_deref().map_or("the defaults".to_owned(), name_of);
        let mut progress = Progress::start();
        let trace = self.files.read_trace(&mut progress)?;

        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let summary = Summary::of(replay(&rules, &trace, |event, done| {
            progress.step(format_args!("replayed {:.0}% under {name}", 100.0 * done));
            serde_json::to_writer(&mut out, event)?;
            out.write_all(b"\n")
        })?);
        out.flush()?;

        let Some((other_name, other)) = self.compare.as_deref().map(name_of).zip(other) else {
            write!(io::stderr(), "{summary}")?;
            return self
                .files
                .write_report(|trace| report(("Replay", trace), (&name, &summary), None));
        };
        let other = summarise(&other.rules, &other_name, &trace, &mut progress)?;
        write!(io::stderr(), "Under {name}, {summary}\nUnder {other_name}, {other}")?;
        self.files.write_report(|trace| {
            report(("Replay", trace), (&name, &summary), Some((&other_name, &other)))
        })
    }
}

/// A replay whose events nobody wants.
pub(super) fn summarise(
    rules: &Rules,
    name: &str,
    trace: &Trace,
    progress: &mut Progress,
) -> io::Result<Summary> {
    let outcomes = replay(rules, trace, |_, done| {
        progress.step(format_args!("replayed {:.0}% under {name}", 100.0 * done));
        Ok(())
    });
    outcomes.map(Summary::of)
}

impl Files {
    pub fn read_trace(&self, progress: &mut Progress) -> anyhow::Result<Trace> {
        let name = || name_of(&self.trace);
        let file = File::open(&self.trace).with_context(name)?;
        Trace::read(file, |lines| progress.step(format_args!("read {lines} lines")))
            .with_context(name)
    }

    /// `page` is given the trace's name.
    pub fn write_report(&self, page: impl FnOnce(&str) -> String) -> anyhow::Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        std::fs::write(path, page(&name_of(&self.trace))).with_context(|| name_of(path))
    }
}

/// Checked before a long run, and so that a slip cannot overwrite a trace or a configuration.
pub(super) fn html_file(text: &str) -> anyhow::Result<PathBuf> {
    let path = PathBuf::from(text);
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ensure!(extension == "html" || extension == "htm", "a report's name ends in .html");
    ensure!(path.with_file_name(".").is_dir(), "its folder does not exist");
    Ok(path)
}

pub(super) fn name_of(path: &Path) -> String {
    path.display().to_string()
}
