//! A shard's past, for the operator's plots: its running totals as they stood at regular times.
//!
//! Nothing changes between steps, so a step first notes the times that have passed since the last.
//! That takes no timer, and an idle shard does no work.

use std::collections::VecDeque;
use std::ops::AddAssign;
use std::sync::Arc;
use std::time::Duration;

use crate::model::Time;
use crate::wire::Figures;

/// Five minutes, an hour and a day, each with about as many points as a small plot can show.
pub(super) const SCALES: [Scale; 3] = [
    Scale { step: Duration::from_secs(2), points: 150 },
    Scale { step: Duration::from_secs(30), points: 120 },
    Scale { step: Duration::from_mins(15), points: 96 },
];
/// Waits are counted in grades that each reach a fifth further, from about 10 ms to nearly an hour.
const GRADES: usize = 64;
const GRADES_PER_DOUBLING: f32 = 4.0;
const WAIT_UNIT: f32 = 0.05;

#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    pub step: Duration,
    pub points: u64,
}

/// Those of several shards add up.
#[derive(Clone, Debug, Default)]
pub(super) struct Totals {
    pub waiting: u64,
    pub running: u64,
    pub joined: u64,
    pub matched: u64,
    pub timeouts: u64,
    pub matches: u64,
    pub quality: Quality,
}

/// How long tickets waited, and what they got for it.
#[derive(Clone, Debug)]
pub(super) struct Quality {
    /// They wrap. The difference of two is still right.
    waits: [u32; GRADES],
    spreads: f64,
    team_gaps: f64,
}

#[derive(Default)]
pub(super) struct History {
    /// When the shard first stepped.
    pub started: Time,
    /// When a step next has something to note.
    due: Time,
    series: [Series; SCALES.len()],
}

#[derive(Default)]
struct Series {
    /// One for each multiple of the step, oldest first. Those of an idle spell are shared.
    marks: VecDeque<Arc<Totals>>,
    /// The multiple after the newest.
    end: u64,
}

impl Scale {
    /// How many whole steps have passed at a time.
    pub fn steps(self, time: Time) -> u64 {
        time.0 / self.step.as_micros() as u64
    }

    pub fn time(self, steps: u64) -> Time {
        Time(steps * self.step.as_micros() as u64)
    }
}

impl History {
    pub fn is_due(&self, now: Time) -> bool {
        self.due <= now
    }

    /// `totals` have held since the last step.
    pub fn note(&mut self, now: Time, totals: Totals) {
        let totals = Arc::new(totals);
        if self.due == Time::default() {
            self.started = now;
        }
        for (series, scale) in self.series.iter_mut().zip(SCALES) {
            // A point takes two marks. One more serves a shard whose clock is a moment behind.
            let (end, kept) = (scale.steps(now) + 1, scale.points + 2);
            let missed = if series.marks.is_empty() { 1 } else { (end - series.end).min(kept) };
            series.marks.extend(std::iter::repeat_n(&totals, missed as usize).cloned());
            series.marks.drain(..series.marks.len().saturating_sub(kept as usize));
            series.end = end;
        }
        self.due = now.next_multiple(SCALES[0].step);
    }

    /// The totals after this many steps of a scale, or the oldest that are kept. None if that time
    /// has yet to come.
    pub fn after(&self, scale: usize, steps: u64) -> Option<&Totals> {
        let Series { marks, end } = &self.series[scale];
        marks.get((steps + marks.len() as u64).saturating_sub(*end) as usize).map(|mark| &**mark)
    }
}

impl Totals {
    /// What happened in the `span` since `earlier`.
    pub fn since(&self, earlier: &Self, span: Duration) -> Figures {
        // A rate over a moment says nothing.
        let rate = |count: u64| count as f32 / span.as_secs_f32().max(1.0);
        let matches = self.matches - earlier.matches;
        let mean = |sum: f64| (matches > 0).then(|| (sum / matches as f64) as f32);
        let (now, then) = (&self.quality, &earlier.quality);
        let waits = std::array::from_fn(|grade| now.waits[grade].wrapping_sub(then.waits[grade]));
        Figures {
            date_ms: 0,
            waiting: self.waiting,
            running: self.running,
            joins_per_second: rate(self.joined - earlier.joined),
            matched_per_second: rate(self.matched - earlier.matched),
            timeouts_per_second: rate(self.timeouts - earlier.timeouts),
            wait_p50: quantile(&waits, 0.5),
            wait_p90: quantile(&waits, 0.9),
            spread: mean(now.spreads - then.spreads),
            team_gap: mean(now.team_gaps - then.team_gaps),
        }
    }
}

impl AddAssign<&Self> for Totals {
    fn add_assign(&mut self, other: &Self) {
        self.waiting += other.waiting;
        self.running += other.running;
        self.joined += other.joined;
        self.matched += other.matched;
        self.timeouts += other.timeouts;
        self.matches += other.matches;
        self.quality.spreads += other.quality.spreads;
        self.quality.team_gaps += other.quality.team_gaps;
        for (count, more) in self.quality.waits.iter_mut().zip(other.quality.waits) {
            *count = count.wrapping_add(more);
        }
    }
}

impl Default for Quality {
    fn default() -> Self {
        Self { waits: [0; GRADES], spreads: 0.0, team_gaps: 0.0 }
    }
}

impl Quality {
    pub fn count_wait(&mut self, wait: Duration) {
        let grade = (1.0 + wait.as_secs_f32() / WAIT_UNIT).log2() * GRADES_PER_DOUBLING;
        let count = &mut self.waits[(grade as usize).min(GRADES - 1)];
        *count = count.wrapping_add(1);
    }

    pub fn count_match(&mut self, spread: f64, team_gap: f64) {
        self.spreads += spread;
        self.team_gaps += team_gap;
    }
}

/// In seconds, as if the waits of a grade were spread evenly over it.
fn quantile(waits: &[u32; GRADES], share: f32) -> Option<f32> {
    let mut rank = share * waits.iter().map(|&count| count as f32).sum::<f32>();
    for (grade, count) in waits.iter().map(|&count| count as f32).enumerate() {
        if count > 0.0 && rank <= count {
            let doublings = (grade as f32 + rank / count) / GRADES_PER_DOUBLING;
            return Some((doublings.exp2() - 1.0) * WAIT_UNIT);
        }
        rank -= count;
    }
    None
}
