//! Shows a [`Tuning`]: as settings to paste, as text with a plot, and as a page.

use std::fmt;

use maud::html;

use super::plot::{Line, Plot, Point};
use super::report::{page, table};
use super::summary::write_table;
use super::tune::Trial;
use super::{Target, Tuning};
use crate::model::Band;

/// Characters in the text plot.
const COLUMNS: usize = 64;
const ROWS: usize = 14;
const MISMATCH: &str = "mean of spread and team gap";

impl Tuning {
    /// TOML for the queue, unless nothing that was tried meets the targets.
    pub fn settings(&self) -> Option<String> {
        let Trial { band, .. } = &self.trials[self.best()?];
        let plain = self.queue.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let key =
            if plain { self.queue.clone() } else { toml::Value::from(&*self.queue).to_string() };
        Some(format!("[queue.{key}]\nrating_band = {band}"))
    }

    fn verdict(&self) -> String {
        let targets: Vec<_> = self.targets.iter().map(Target::to_string).collect();
        let targets = targets.join(" and ");
        match self.best() {
            Some(0) => format!("The configured band meets {targets}, and no other does better."),
            Some(_) => format!("These settings make the closest matches with {targets}."),
            None => format!(
                "No setting that was tried meets {targets}. A higher ceiling may (try --max), \
                 unless there are too few players."
            ),
        }
    }

    /// The percentile on the plots' wait axis, and its limit: those of the first such target.
    fn axis(&self) -> (f32, Option<f32>) {
        let wait = self.targets.iter().find_map(|&target| match target {
            Target::Wait { percentile, seconds } => Some((percentile, Some(seconds))),
            Target::Timeouts { .. } => None,
        });
        wait.unwrap_or((90.0, None))
    }

    /// Wait and mismatch, unless too few tickets matched.
    fn place(&self, trial: &Trial) -> Option<(f32, f32)> {
        trial.figures.waits.quantile(self.axis().0 / 100.0, 0.0).zip(trial.mismatch())
    }

    fn mark(&self, at: usize) -> char {
        match self.best() {
            Some(best) if best == at => '*',
            _ if self.accepts(&self.trials[at]) => 'o',
            _ => 'x',
        }
    }

    fn label(&self, at: usize) -> String {
        let mark = self.mark(at);
        match self.trials[at].band {
            Band::Adaptive { wait_price, max } if at > 0 => {
                format!("{mark} price {wait_price}, max {max}")
            }
            _ => format!("{mark} as configured"),
        }
    }

    fn draw(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = || self.trials.iter().map(|trial| self.place(trial));
        let (percentile, limit) = self.axis();
        let (right, top) =
            places().flatten().fold((0f32, 0f32), |a, b| (a.0.max(b.0), a.1.max(b.1)));
        let cell = |value: f32, most: f32, cells: usize| {
            (value / most * (cells - 1) as f32).round() as usize
        };
        let mut grid = [[' '; COLUMNS]; ROWS];
        if let Some(limit) = limit.filter(|&limit| limit <= right) {
            grid.iter_mut().for_each(|row| row[cell(limit, right, COLUMNS)] = ':');
        }
        // The best is drawn again, over any neighbour.
        for at in (0..self.trials.len()).chain(self.best()) {
            if let Some((wait, mismatch)) = self.place(&self.trials[at]) {
                grid[cell(mismatch, top, ROWS)][cell(wait, right, COLUMNS)] = self.mark(at);
            }
        }
        writeln!(out, "{MISMATCH} (* best, o meets the targets, x does not)")?;
        for (height, row) in grid.iter().enumerate().rev() {
            let value = top * height as f32 / (ROWS - 1) as f32;
            writeln!(out, "{value:7.1} |{}", String::from_iter(row).trim_end())?;
        }
        writeln!(out, "        +{}", "-".repeat(COLUMNS))?;
        let title = format!("p{percentile} wait");
        writeln!(out, "         0{title:^0$}{right:5.1} s", COLUMNS - 8)
    }

    fn plot(&self, title: &str, y: &'static str, height: fn(&Trial) -> Option<f32>) -> Plot {
        let point = |trial: &Trial| Some(Point::at(self.place(trial)?.0, height(trial)?));
        let line = |style: &str, points| Line { style: style.to_owned(), points };
        let configured =
            point(&self.trials[0]).map(|p| Point { label: Some("as configured"), ..p });
        let sweeps = self.trials[1..].chunk_by(|a, b| a.band.max() == b.band.max());
        let mut lines: Vec<_> =
            sweeps.map(|sweep| line("a", sweep.iter().map(point).collect())).collect();
        lines.push(line("b", vec![configured]));
        lines.extend(self.best().map(|at| line("a chosen", vec![point(&self.trials[at])])));
        let (percentile, limit) = self.axis();
        let top = self.trials.iter().filter_map(point).map(|point| point.y).reduce(f64::max);
        let goal = |(limit, top)| [0.0, top].map(|y| Some(Point::at(limit, y))).into();
        lines.extend(limit.zip(top).map(|corner| line("goal", goal(corner))));
        Plot {
            title: format!("{title} against p{percentile} wait"),
            note: "Each dot is a replay at one price. The best is ringed, and the target is dashed.",
            x: "seconds",
            y,
            x_from_zero: true,
            lines,
        }
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows =
            self.trials.iter().enumerate().map(|(at, trial)| (self.label(at), &trial.figures));
        write_table(out, &format!("queue {}", self.queue), rows)?;
        writeln!(out)?;
        self.draw(out)?;
        writeln!(out, "\n{}", self.verdict())
    }
}

/// A page about the trace with this name.
pub fn advice(trace: &str, tunings: &[Tuning]) -> String {
    let body = html! {
        @for tuning in tunings {
            h2 { span { "Queue " } (tuning.queue) }
            .card.a {
                p { (tuning.verdict()) }
                @if let Some(settings) = tuning.settings() { pre { (settings) } }
            }
            .cards {
                (tuning.plot("Quality", MISMATCH, Trial::mismatch).figure())
                (tuning.plot("Timeouts", "% of tickets", |t| Some(100.0 * t.figures.timeouts)).figure())
            }
            @let trials = tuning.trials.iter().enumerate();
            @let rows = trials.map(|(at, trial)| (tuning.label(at), vec![Some(&trial.figures)]));
            (table(1, [rows.collect()].into_iter()))
            p.empty { "* is the best, o meets the targets, and x does not." }
        }
    };
    page("Tuning", trace, &body)
}
