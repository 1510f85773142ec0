//! How long tickets wait for a match, worked out from waits that did not all end in one.
//!
//! This is the Kaplan-Meier estimate. A ticket that gave up or timed out after 30 seconds counts
//! as one that would have waited longer than that, so neither makes a queue look quick.

/// The share of tickets that would still be waiting, after each wait that ended in a match.
#[derive(Clone, Debug, Default)]
pub struct Survival(Vec<Step>);

#[derive(Clone, Copy, Debug)]
struct Step {
    seconds: f32,
    waiting: f32,
}

impl Survival {
    /// `ends` are seconds waited, shortest first, and whether a match came. Any of the `tickets`
    /// that are not among them wait for ever.
    pub fn of(tickets: usize, ends: impl Iterator<Item = (f32, bool)>) -> Self {
        let mut waiting = 1.0;
        let matches = ends.enumerate().filter(|(_, (_, matched))| *matched);
        let steps = matches.map(|(ended, (seconds, _))| {
            waiting *= 1.0 - 1.0 / (tickets - ended) as f64;
            Step { seconds, waiting: waiting as f32 }
        });
        Self(steps.collect())
    }

    /// How many of the matches took at least `seconds`.
    pub fn matches_from(&self, seconds: f32) -> usize {
        self.0.len() - self.0.partition_point(|step| step.seconds < seconds)
    }

    /// The share of tickets that match within `seconds`.
    pub fn matched_within(&self, seconds: f32) -> f32 {
        let passed = self.0.partition_point(|step| step.seconds <= seconds);
        self.0[..passed].last().map_or(0.0, |step| 1.0 - step.waiting)
    }

    /// The whole wait within which `share` of the tickets match, among those that have already
    /// `waited`. None if so many never do.
    pub fn quantile(&self, share: f32, waited: f32) -> Option<f32> {
        let (behind, ahead) = self.0.split_at(self.0.len() - self.matches_from(waited));
        let goal = behind.last().map_or(1.0, |step| step.waiting) * (1.0 - share);
        let at = ahead.partition_point(|step| step.waiting > goal);
        let after = ahead.get(at)?;
        let Some(before) = ahead[..at].last() else { return Some(after.seconds) };
        let part = (before.waiting - goal) / (before.waiting - after.waiting);
        Some(before.seconds + part * (after.seconds - before.seconds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Waits of 1 to 100 seconds.
    fn hundred(matched: impl Fn(u8) -> bool) -> Survival {
        Survival::of(100, (1..=100).map(|seconds| (f32::from(seconds), matched(seconds))))
    }

    fn rounded(seconds: Option<f32>) -> Option<f32> {
        seconds.map(f32::round)
    }

    #[test]
    fn waits_that_all_matched_give_plain_percentiles() {
        let survival = hundred(|_| true);
        assert_eq!(rounded(survival.quantile(0.8, 0.0)), Some(80.0));
        assert_eq!(rounded(survival.quantile(0.5, 60.5)), Some(80.0));
        assert!((survival.matched_within(25.0) - 0.25).abs() < 1e-6);
    }

    #[test]
    fn tickets_that_gave_up_early_would_have_waited_as_the_others_did() {
        assert_eq!(rounded(hundred(|seconds| seconds > 40).quantile(0.5, 0.0)), Some(70.0));
    }

    #[test]
    fn a_percentile_among_the_timeouts_does_not_exist() {
        let survival = hundred(|seconds| seconds <= 70);
        assert_eq!(rounded(survival.quantile(0.5, 0.0)), Some(50.0));
        assert_eq!(survival.quantile(0.8, 0.0), None);
    }
}
