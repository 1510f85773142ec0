//! What a studio asks of a queue, in its own words.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, ensure};

use super::summary::Figures;

const FORMS: &str = "a target reads like \"p90 wait under 90 s\" or \"timeouts under 1%\"";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Wait { percentile: f32, seconds: f32 },
    Timeouts { percent: f32 },
}

impl Target {
    pub(super) fn is_met(self, figures: &Figures) -> bool {
        match self {
            Self::Wait { percentile, seconds } => {
                figures.waits.quantile(percentile / 100.0, 0.0).is_some_and(|wait| wait < seconds)
            }
            Self::Timeouts { percent } => 100.0 * figures.timeouts < percent,
        }
    }
}

impl FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let text = text.to_lowercase().replace("under", "<").replace("median", "p50");
        let (figure, limit) = text.split_once('<').context(FORMS)?;
        let (figure, limit) = (figure.replace("wait", ""), limit.trim());
        let percent = |number: Option<&str>| {
            let number: f32 = number.and_then(|n| n.trim().parse().ok()).context(FORMS)?;
            ensure!(number > 0.0 && number < 100.0, "{number} is not between 0 and 100");
            Ok(number)
        };
        if figure.trim() == "timeouts" {
            return Ok(Self::Timeouts { percent: percent(limit.strip_suffix('%'))? });
        }
        Ok(Self::Wait {
            percentile: percent(figure.trim().strip_prefix('p'))?,
            seconds: humantime::parse_duration(limit).context(FORMS)?.as_secs_f32(),
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wait { percentile, seconds } => {
                write!(out, "p{percentile} wait under {seconds} s")
            }
            Self::Timeouts { percent } => write!(out, "timeouts under {percent}%"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_may_be_spelled_in_several_ways() {
        for text in ["p50 wait under 90 s", "P50<1m 30s", " median wait under 90 seconds "] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), "p50 wait under 90 s");
        }
        assert_eq!(
            "timeouts < 0.5 %".parse::<Target>().unwrap(),
            Target::Timeouts { percent: 0.5 }
        );
    }

    #[test]
    fn a_target_with_no_unit_or_no_sense_is_refused() {
        for text in ["p90 under 90", "timeouts under 1", "p100 under 5s", "pnan<1s", "fast"] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
