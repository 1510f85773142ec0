//! `muster report`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;

use super::ConfigFile;
use super::journal::read_journal;
use super::replay::{html_file, name_of};
use crate::model::Rules;
use crate::replay::{Outcomes, Summary, report};

#[derive(clap::Args)]
pub struct Report {
    #[command(flatten)]
    config: ConfigFile,
    /// Also write a page with plots, which needs no other file
    #[arg(value_name = "FILE.html", value_parser = html_file)]
    page: Option<PathBuf>,
}

impl Report {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load()?;
        let mut outcomes = Outcomes::new(Rules::clone(&config.rules));
        read_journal(&config, |position, record| {
            outcomes.observe(position, record);
            Ok(())
        })?;
        let summary = Summary::of(outcomes);
        write!(io::stdout(), "{summary}")?;
        let Some(path) = &self.page else { return Ok(()) };
        let page = report(("Matches", "the node's journal"), ("as played", &summary), None);
        std::fs::write(path, page).with_context(|| name_of(path))
    }
}
