//! A replay as one page with no script and no outside asset, for one configuration or two.
//!
//! Names come from users. `maud` escapes everything but the style sheet.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Summary;
use super::outcomes::Outcome;
use super::plot::{Line, Plot, Point, round_step};
use super::summary::{Brackets, COLUMNS, Figures, Group, rating_range, split};
use crate::model::RuleSet;

/// The class of each configuration in the style sheet.
const STYLES: [&str; 2] = ["a", "b"];
/// About this many points make a line over ratings or time.
const BINS: f64 = 20.0;
/// A plot stops short of this share of tickets, whose extremes would squeeze the rest.
const TAIL: f64 = 0.002;

/// A configuration's name, and what came of it.
type Run<'a> = (&'a str, &'a Summary);

/// `kind` says what the page is, and `trace` what it is of.
pub fn report((kind, trace): (&str, &str), first: Run<'_>, second: Option<Run<'_>>) -> String {
    let runs: Vec<_> = [first].into_iter().chain(second).collect();
    let mut seen = BTreeSet::new();
    let queues = runs.iter().flat_map(|run| run.1.queues()).filter(|queue| seen.insert(queue.0));
    // With no other configuration to set beside it, a queue's two rule sets are compared.
    let sets = RuleSet::BOTH.map(|set| Summary::of(first.1.outcomes.under(set)));
    let sets = [("rule set a", &sets[0]), ("rule set b", &sets[1])];
    let alternates =
        |queue| second.is_none() && sets.iter().all(|set| !set.1.queue(queue).is_empty());
    let body = html! {
        .cards {
            @for ((name, summary), style) in runs.iter().zip(STYLES) {
                .card.(style) { h3 { (name) } p { (summary.headline()) } }
            }
        }
        @for (queue, rows) in queues { (section(queue, rows, if alternates(queue) { &sets } else { &runs })) }
        @if runs.iter().any(|run| !run.1.outcomes.refusals.is_empty()) {
            h2 { "Refusals" }
            .cards { @for (run, style) in runs.iter().zip(STYLES) { (refusals(run, style)) } }
        }
    };
    page(kind, trace, &body)
}

pub(super) fn page(kind: &str, trace: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (kind) " of " (trace) " · Muster" }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                h1 { span { (kind) " of " } (trace) }
                (body)
                footer {
                    "Waits run from join to match. A ticket that timed out or was cancelled counts as \
                     one that would have waited longer, so “>120 s” means that too few matched to say. \
                     Spread is a match's highest ticket less its lowest. Team gap is the strongest \
                     team's mean rating less the weakest's, and win chance is that of the strongest \
                     against the weakest. All three are means over the tickets that played."
                }
            }
        }
    };
    page.into_string()
}

/// `scale` sets the brackets and bins, which must be the same for both runs.
fn section(queue: &str, scale: &[Outcome], runs: &[Run<'_>]) -> Markup {
    let brackets = Brackets::of(scale);
    let groups: Vec<_> = runs.iter().map(|run| run.1.groups(queue, &brackets)).collect();
    let rows: Vec<_> = runs.iter().map(|run| run.1.queue(queue)).collect();
    let wholes: Vec<_> = groups.iter().map(|groups| &groups[&Group::All]).collect();
    let mut keys = Vec::from_iter(BTreeSet::from_iter(groups.iter().flat_map(BTreeMap::keys)));
    // Where the runs are the rule sets, these rows would repeat the first.
    keys.retain(|key| !matches!(key, Group::RuleSet(_)) || rows[0].len() == scale.len());
    let row = |&key: &&Group| (key.label(&brackets), groups.iter().map(|g| g.get(key)).collect());
    let parts = keys.chunk_by(|a, b| discriminant(*a) == discriminant(*b));
    html! {
        h2 { span { "Queue " } (queue) }
        @for ((name, summary), style) in runs.iter().zip(STYLES) {
            @let rules = &summary.outcomes.rules;
            p.(style) {
                (name) ": "
                @match rules.queue_named(queue) {
                    Some(at) => code { "rating_band = " (rules.queues[at].rating_band) },
                    None => "no such queue",
                }
            }
        }
        dl.tiles {
            @for column in &COLUMNS[1..] {
                div {
                    dt { (column.title) }
                    @for (whole, style) in wholes.iter().zip(STYLES) { dd.(style) { (cell(column.cell, Some(whole))) } }
                }
            }
        }
        .cards { @for plot in plots(scale, &rows, &wholes) { (plot.figure()) } }
        (table(runs.len(), parts.map(|part| part.iter().map(row).collect())))
    }
}

fn cell(format: fn(&Figures) -> String, figures: Option<&Figures>) -> String {
    figures.filter(|figures| figures.tickets > 0).map_or_else(|| "-".to_owned(), format)
}

/// A label, and the figures of each run.
pub(super) type Row<'a> = (String, Vec<Option<&'a Figures>>);

/// A rule is drawn between `parts`.
pub(super) fn table<'a>(runs: usize, parts: impl Iterator<Item = Vec<Row<'a>>>) -> Markup {
    html! {
        .table.single[runs == 1] { table {
            thead { tr { th {} @for column in &COLUMNS { th colspan=(runs) { (column.title) } } } }
            @for part in parts {
                tbody {
                    @for (label, figures) in part {
                        tr {
                            th { (label) }
                            @for column in &COLUMNS {
                                @for (&figures, style) in figures.iter().zip(STYLES) {
                                    td.(style) { (cell(column.cell, figures)) }
                                }
                            }
                        }
                    }
                }
            }
        } }
    }
}

fn refusals((name, summary): &Run<'_>, style: &str) -> Markup {
    html! {
        .card.(style) {
            h3 { (name) }
            @if summary.outcomes.refusals.is_empty() { p { "None." } }
            @for (code, refusals) in &summary.outcomes.refusals {
                p { b { (refusals.count) } " refused as " code { (code) } ", such as:" }
                pre { @for (line, detail) in &refusals.examples { "line " (line) ": " (detail) "\n" } }
            }
        }
    }
}

/// Each run's figures in equal bins of some quantity.
struct Binned {
    x: &'static str,
    step: f64,
    runs: Vec<BTreeMap<i64, Figures>>,
}

/// A dash pattern, and the figure that it draws.
type Measure = (&'static str, fn(&Figures) -> Option<f32>);

impl Binned {
    /// Rows beyond `low` and `high` fall in the outer bins.
    fn new(
        x: &'static str,
        (low, high): (f64, f64),
        runs: &[&[Outcome]],
        value: impl Fn(&Outcome) -> f64,
    ) -> Self {
        let step = round_step((high - low) / BINS);
        let bin = |row: &Outcome| (value(row).clamp(low, high) / step).floor() as i64;
        Self { x, step, runs: runs.iter().map(|rows| split(rows, bin)).collect() }
    }

    fn plot(&self, title: &str, note: &'static str, y: &'static str, measures: &[Measure]) -> Plot {
        let lines = self.runs.iter().zip(STYLES).flat_map(|(bins, style)| {
            measures.iter().map(move |(dashes, measure)| {
                let point = |(&bin, figures)| {
                    Some(Point::at((bin as f64 + 0.5) * self.step, measure(figures)?))
                };
                Line {
                    style: format!("{style} {dashes}"),
                    points: bins.iter().map(point).collect(),
                }
            })
        });
        let (title, lines) = (title.to_owned(), lines.collect());
        Plot { title, note, x: self.x, y, x_from_zero: false, lines }
    }
}

fn plots(scale: &[Outcome], runs: &[&[Outcome]], wholes: &[&Figures]) -> [Plot; 6] {
    const WAITS: [Measure; 2] =
        [("", |f| f.waits.quantile(0.9, 0.0)), ("dashed", |f| f.waits.quantile(0.5, 0.0))];
    const WAIT_NOTE: &str = "90th percentile, and the median dashed. Missing where too few match.";
    let by_rating = Binned::new("rating", rating_range(scale, TAIL), runs, |row| row.rating.into());
    let length = f64::from(scale.iter().map(|row| row.joined).fold(0.0, f32::max));
    let (unit, seconds) = match length {
        ..600.0 => ("seconds into the trace", 1.0),
        ..14_400.0 => ("minutes into the trace", 60.0),
        _ => ("hours into the trace", 3600.0),
    };
    let by_time =
        Binned::new(unit, (0.0, length / seconds), runs, |row| f64::from(row.joined) / seconds);
    [
        matched_by_wait(runs, wholes),
        by_rating.plot("Wait by rating", WAIT_NOTE, "seconds", &WAITS),
        by_time.plot("Wait through the trace", WAIT_NOTE, "seconds", &WAITS),
        win_chances(runs),
        by_rating.plot(
            "Match quality by rating",
            "Mean spread, and mean team gap dashed. Lower is better.",
            "rating points",
            &[("", |f| f.spread), ("dashed", |f| f.gap)],
        ),
        by_rating.plot(
            "Who goes without",
            "Timeouts, and cancels dashed.",
            "% of tickets",
            &[("", |f| Some(100.0 * f.timeouts)), ("dashed", |f| Some(100.0 * f.cancels))],
        ),
    ]
}

/// One smooth line for each run, over the same range.
fn curves<T>(runs: &[T], (from, to): (f32, f32), share: impl Fn(&T, f32) -> f32) -> Vec<Line> {
    let xs = || (0..=100u8).map(|step| from + (to - from) * f32::from(step) / 100.0);
    let points = |run| xs().map(|x| Some(Point::at(x, 100.0 * share(run, x)))).collect();
    runs.iter()
        .zip(STYLES)
        .map(|(run, s)| Line { style: s.to_owned(), points: points(run) })
        .collect()
}

/// The value that all but a [`TAIL`] of `sorted` are within.
fn nearly_last<T>(sorted: &[T]) -> Option<&T> {
    sorted.get((sorted.len() as f64 * (1.0 - TAIL)) as usize)
}

fn matched_by_wait(runs: &[&[Outcome]], wholes: &[&Figures]) -> Plot {
    let longest = runs.iter().filter_map(|rows| nearly_last(rows)).map(|row| row.wait);
    let range = (0.0, longest.fold(0.0, f32::max));
    Plot {
        title: "How soon tickets match".to_owned(),
        note: "The share that has a match after each wait. Higher is better.",
        x: "seconds waited",
        y: "% of tickets",
        x_from_zero: true,
        lines: curves(wholes, range, |whole, wait| whole.waits.matched_within(wait)),
    }
}

fn win_chances(runs: &[&[Outcome]]) -> Plot {
    let sorted = |rows: &&[Outcome]| {
        let mut chances: Vec<_> =
            rows.iter().filter_map(|row| Some(100.0 * row.quality?.win_chance)).collect();
        chances.sort_unstable_by(f32::total_cmp);
        chances
    };
    let runs: Vec<_> = runs.iter().map(sorted).collect();
    let highest = runs.iter().filter_map(|run| nearly_last(run)).copied().fold(51.0, f32::max);
    let share = |chances: &Vec<f32>, limit| {
        chances.partition_point(|&chance| chance <= limit) as f32 / chances.len().max(1) as f32
    };
    Plot {
        title: "How even matches are".to_owned(),
        note: "The share whose favourite has at most this chance. Higher is better.",
        x: "% chance that the favourite wins",
        y: "% of tickets that played",
        x_from_zero: false,
        lines: curves(&runs, (50.0, highest), share),
    }
}
