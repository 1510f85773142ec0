//! The one table that a run prints, a row at a time.

use std::process::ExitCode;

use serde_json::Value;

use crate::yardstick;

/// Counts in a load's report that a row mentions unless they are zero. The first two are faults.
const MISHAPS: [&str; 4] = ["lost", "double_matched", "errors", "no_free_connection"];

pub struct Table {
    pub case: String,
    /// Each that has been taken, in life cycles per CPU-second.
    yardsticks: Vec<f64>,
    faulty: bool,
}

/// A load's report, and the CPU-seconds spent while its players arrived.
#[derive(Default)]
pub struct Measured {
    pub report: Value,
    /// The node's, and that of any server it keeps data in.
    pub cpu: f64,
    /// The part of that after the first quarter of the run, in which the queues fill.
    pub settled_cpu: f64,
    pub load_cpu: f64,
    pub remarks: Vec<String>,
}

pub fn number(figures: &Value, name: &str) -> f64 {
    figures[name].as_f64().unwrap_or_else(|| panic!("no {name} in {figures}"))
}

impl Table {
    pub fn start() -> Self {
        println!(
            "{:<20}{:>8}{:>8}{:>8}{:>13}{:>11}{:>9}",
            "case", "joins/s", "p50 ms", "p99 ms", "cycles/CPU-s", "yardsticks", "load µs"
        );
        Self { case: String::new(), yardsticks: vec![yardstick::measure()], faulty: false }
    }

    /// The machine's speed drifts, so a row is divided by the mean of the yardsticks either side.
    pub fn row(&mut self, mut measured: Measured) {
        let after = yardstick::measure();
        let yardstick = self.yardsticks.last().map_or(after, |before| before.midpoint(after));
        self.yardsticks.push(after);
        measured.remarks.extend(self.audit(&measured.report));
        let [joins, rate, p50, p99] = ["joins", "joins_per_second", "ack_p50_ms", "ack_p99_ms"]
            .map(|name| number(&measured.report, name));
        let cycles = number(&measured.report, "matched") / measured.cpu;
        println!(
            "{:<20}{rate:>8.0}{p50:>8.1}{p99:>8.1}{cycles:>13.0}{:>11.2}{:>9.1}  {}",
            self.case,
            cycles / yardstick,
            measured.load_cpu / joins * 1e6,
            measured.remarks.join(", ")
        );
    }

    /// A row for figures that do not fit the columns.
    pub fn note(&self, text: &str) {
        println!("{:<20}{text}", self.case);
    }

    /// The same, followed by the outcome of a load's audit.
    pub fn note_audited(&mut self, text: &str, report: &Value) {
        let mishaps = self.audit(report);
        let verdict = if mishaps.is_empty() { "none lost".to_owned() } else { mishaps.join(", ") };
        self.note(&format!("{text}; {verdict}"));
    }

    pub fn finish(mut self) -> ExitCode {
        self.yardsticks.sort_by(f64::total_cmp);
        let (least, most) = (self.yardsticks[0], self.yardsticks[self.yardsticks.len() - 1]);
        println!("one yardstick was {least:.0} to {most:.0} life cycles per CPU-second");
        ExitCode::from(u8::from(self.faulty))
    }

    fn audit(&mut self, report: &Value) -> Vec<String> {
        let counts = MISHAPS.map(|name| (name, number(report, name)));
        self.faulty |= counts[..2].iter().any(|&(_, count)| count > 0.0);
        let mishaps = counts.into_iter().filter(|&(_, count)| count > 0.0);
        let describe = |(name, count)| match name {
            "errors" => format!("errors {}", report["errors_by_cause"]),
            _ => format!("{name} {count}"),
        };
        mishaps.map(describe).collect()
    }
}
