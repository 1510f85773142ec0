//! Turns the outcomes of a replay into figures, and those into a table.

use std::collections::BTreeMap;
use std::fmt;

use super::Outcomes;
use super::outcomes::{End, Outcome};
use super::plot::round_step;
use crate::model::{RuleSet, Survival};

/// About this many brackets cover the middle nine tenths of a queue's ratings.
const BRACKETS: f64 = 6.0;

pub struct Summary {
    /// Each queue's outcomes are in order of wait.
    pub(super) outcomes: Outcomes,
}

/// What a set of tickets went through.
pub(super) struct Figures {
    pub tickets: usize,
    /// Shares of the tickets.
    pub timeouts: f32,
    pub cancels: f32,
    pub waits: Survival,
    pub longest: f32,
    /// Means over the tickets that played, if any did.
    pub spread: Option<f32>,
    pub gap: Option<f32>,
    pub win_chance: Option<f32>,
}

/// A column of the table, in the summary and in the report.
pub(super) struct Column {
    pub title: &'static str,
    pub cell: fn(&Figures) -> String,
}

pub(super) const COLUMNS: [Column; 9] = [
    Column { title: "tickets", cell: |f| f.tickets.to_string() },
    Column { title: "timeouts", cell: |f| percent(Some(f.timeouts)) },
    Column { title: "cancels", cell: |f| percent(Some(f.cancels)) },
    Column { title: "wait p50", cell: |f| f.wait(0.5) },
    Column { title: "wait p90", cell: |f| f.wait(0.9) },
    Column { title: "wait p99", cell: |f| f.wait(0.99) },
    Column { title: "spread", cell: |f| points(f.spread) },
    Column { title: "team gap", cell: |f| points(f.gap) },
    Column { title: "win chance", cell: |f| percent(f.win_chance) },
];

/// The tickets of one row of the table. They sort in the table's order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Group {
    All,
    RuleSet(RuleSet),
    Region(String),
    Bracket(usize),
    Party(u8),
}

/// The ratings at which one bracket ends and the next begins.
pub(super) struct Brackets(Vec<f32>);

impl Summary {
    pub fn of(mut outcomes: Outcomes) -> Self {
        for queue in &mut outcomes.queues {
            queue.sort_by_key(|outcome| (outcome.wait.to_bits(), outcome.end));
        }
        Self { outcomes }
    }

    /// The queues that had tickets.
    pub(super) fn queues(&self) -> impl Iterator<Item = (&str, &[Outcome])> {
        let queues = self.outcomes.rules.queues.iter().zip(&self.outcomes.queues);
        queues.map(|(queue, rows)| (&*queue.name, &rows[..])).filter(|(_, rows)| !rows.is_empty())
    }

    pub(super) fn queue(&self, name: &str) -> &[Outcome] {
        self.outcomes.rules.queue_named(name).map_or(&[], |queue| &self.outcomes.queues[queue])
    }

    pub(super) fn groups(&self, queue: &str, brackets: &Brackets) -> BTreeMap<Group, Figures> {
        let rows = self.queue(queue);
        let region = |at| Group::Region(self.outcomes.rules.regions[at as usize].name.clone());
        let mut groups = BTreeMap::from([(Group::All, Figures::of(rows.iter()))]);
        for set in RuleSet::BOTH {
            let own: Vec<_> = rows.iter().filter(|row| row.rule_set == Some(set)).collect();
            groups.extend(
                (!own.is_empty()).then(|| (Group::RuleSet(set), Figures::of(own.into_iter()))),
            );
        }
        let mut add = |parts: BTreeMap<i64, Figures>, group: &dyn Fn(i64) -> Group| {
            groups.extend(parts.into_iter().map(|(key, figures)| (group(key), figures)));
        };
        add(split(rows, |row| row.region.into()), &region);
        add(split(rows, |row| brackets.find(row.rating)), &|at| Group::Bracket(at as usize));
        add(split(rows, |row| row.size.into()), &|size| Group::Party(size as u8));
        groups
    }

    /// Each cause, with its first few lines.
    pub fn refusals(&self) -> impl fmt::Display {
        fmt::from_fn(|out| {
            for (code, refusals) in &self.outcomes.refusals {
                writeln!(out, "\n{} refused as {code}", refusals.count)?;
                for (line, detail) in &refusals.examples {
                    writeln!(out, "  line {line}: {detail}")?;
                }
                if refusals.count > refusals.examples.len() {
                    writeln!(out, "  and {} more", refusals.count - refusals.examples.len())?;
                }
            }
            Ok(())
        })
    }

    pub fn headline(&self) -> String {
        let Outcomes { arrived, matches, ends, refusals, .. } = &self.outcomes;
        let [matched, timed_out, cancelled] = [End::Matched, End::TimedOut, End::Cancelled]
            .map(|end| ends.get(&end).copied().unwrap_or(0));
        let refused: usize = refusals.values().map(|refusals| refusals.count).sum();
        format!(
            "{arrived} tickets: {matched} played in {matches} matches, {timed_out} timed out, \
             {cancelled} cancelled, {refused} refused"
        )
    }
}

/// The figures of the rows with each key. The rows must be in order of wait.
pub(super) fn split(rows: &[Outcome], key: impl Fn(&Outcome) -> i64) -> BTreeMap<i64, Figures> {
    let mut parts: BTreeMap<i64, Vec<&Outcome>> = BTreeMap::new();
    for row in rows {
        parts.entry(key(row)).or_default().push(row);
    }
    parts.into_iter().map(|(key, rows)| (key, Figures::of(rows.into_iter()))).collect()
}

impl Figures {
    /// The rows must be in order of wait.
    pub fn of<'a>(rows: impl ExactSizeIterator<Item = &'a Outcome>) -> Self {
        let (tickets, mut ends, mut sums, mut longest) = (rows.len(), [0; 3], [0.0; 3], 0.0);
        let mut judged = 0;
        let waits = rows.map(|row| {
            ends[row.end as usize] += 1;
            (longest, judged) = (row.wait, judged + usize::from(row.quality.is_some()));
            let parts = row.quality.map_or([0.0; 3], |q| [q.spread, q.gap, q.win_chance]);
            sums = std::array::from_fn(|at| sums[at] + f64::from(parts[at]));
            (row.wait, row.end == End::Matched)
        });
        let waits = Survival::of(tickets, waits);
        let [spread, gap, win_chance] =
            sums.map(|sum| (judged > 0).then(|| (sum / judged as f64) as f32));
        let [timeouts, cancels] = [End::TimedOut, End::Cancelled]
            .map(|end| ends[end as usize] as f32 / tickets.max(1) as f32);
        Self { tickets, timeouts, cancels, waits, longest, spread, gap, win_chance }
    }

    /// A percentile that too few tickets matched to reach is longer than any wait seen.
    pub fn wait(&self, share: f32) -> String {
        let beyond = || format!(">{:.0} s", self.longest.floor());
        self.waits.quantile(share, 0.0).map_or_else(beyond, |seconds| format!("{seconds:.1} s"))
    }
}

fn percent(share: Option<f32>) -> String {
    share.map_or_else(|| "-".to_owned(), |share| format!("{:.1}%", 100.0 * share))
}

fn points(points: Option<f32>) -> String {
    points.map_or_else(|| "-".to_owned(), |p| format!("{p:.*}", if p < 10.0 { 2 } else { 1 }))
}

/// The ratings that all but a `tail` of the rows are above, and below. There must be rows.
pub(super) fn rating_range(rows: &[Outcome], tail: f64) -> (f64, f64) {
    let mut ratings: Vec<f32> = rows.iter().map(|row| row.rating).collect();
    let mut at = |place| f64::from(*ratings.select_nth_unstable_by(place, f32::total_cmp).1);
    let outside = (rows.len() as f64 * tail) as usize;
    (at(outside), at(rows.len() - 1 - outside))
}

impl Brackets {
    /// Round numbers on whatever scale the ratings have.
    pub fn of(rows: &[Outcome]) -> Self {
        let (low, high) = rating_range(rows, 0.05);
        let step = round_step((high - low) / BRACKETS);
        let edges = (low / step).floor() as i64 + 1..=(high / step).floor() as i64;
        Self(edges.map(|edge| (edge as f64 * step) as f32).collect())
    }

    fn find(&self, rating: f32) -> i64 {
        self.0.partition_point(|&edge| edge <= rating) as i64
    }
}

impl Group {
    pub fn label(&self, Brackets(edges): &Brackets) -> String {
        match *self {
            Self::All => "all".to_owned(),
            Self::RuleSet(set) => format!("rule set {}", set.name()),
            Self::Region(ref name) => format!("region {name}"),
            Self::Bracket(at) => match (edges[..at].last(), edges.get(at)) {
                (None, None) => "any rating".to_owned(),
                (None, Some(high)) => format!("rated under {high}"),
                (Some(low), Some(high)) => format!("rated {low} to {high}"),
                (Some(low), None) => format!("rated {low} and up"),
            },
            Self::Party(1) => "solo".to_owned(),
            Self::Party(size) => format!("party of {size}"),
        }
    }
}

/// A line for each set of figures, under a line of titles.
pub(super) fn write_table<'a>(
    out: &mut fmt::Formatter<'_>,
    corner: &str,
    rows: impl Iterator<Item = (String, &'a Figures)>,
) -> fmt::Result {
    let titles = (corner.to_owned(), COLUMNS.map(|column| column.title.to_owned()));
    let rows = rows.map(|(label, figures)| (label, COLUMNS.map(|column| (column.cell)(figures))));
    let lines: Vec<_> = [titles].into_iter().chain(rows).collect();
    let width = lines.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    for (label, cells) in lines {
        write!(out, "{label:width$}")?;
        for (cell, column) in cells.iter().zip(&COLUMNS) {
            write!(out, "  {cell:>0$}", column.title.len())?;
        }
        writeln!(out)?;
    }
    Ok(())
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.headline())?;
        for (queue, rows) in self.queues() {
            let brackets = Brackets::of(rows);
            let groups = self.groups(queue, &brackets);
            writeln!(out)?;
            let rows = groups.iter().map(|(group, f)| (format!("  {}", group.label(&brackets)), f));
            write_table(out, &format!("queue {queue}"), rows)?;
        }
        write!(out, "{}", self.refusals())
    }
}
