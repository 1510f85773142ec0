//! A histogram of listed tickets' ratings. It is exact, and reads little more than two listings of
//! each bucket.

use crate::matcher::{Bucket, Listing};
use crate::wire::Histogram;

/// The most bars over the sampled range. A round width gives at least two fifths as many.
const BARS: f64 = 40.0;
/// Listings that are read to choose the range.
const SAMPLES: usize = 400;
/// One sample in this many, at each end, is left out of the range, so that outliers flatten nothing.
const TRIM: usize = 50;

pub(super) fn histogram_of(buckets: &[Bucket]) -> Option<Histogram> {
    let total: usize = buckets.iter().map(|bucket| bucket.len()).sum();
    let listings = buckets.iter().flat_map(|bucket| bucket.iter());
    let samples = listings.step_by(total / SAMPLES + 1).map(|listing| listing.rating);
    let mut samples: Vec<_> = samples.collect();
    samples.sort_by(f64::total_cmp);
    let trim = samples.len() / TRIM;
    let (low, high) = (*samples.get(trim)?, samples[samples.len() - 1 - trim]);

    let width = round_up(if high > low { ((high - low) / BARS).max(1e-3) } else { 1.0 });
    let start = (low / width).floor() * width;
    let mut counts = vec![0; ((high - start) / width) as usize + 1];
    let last = counts.len() - 1;
    let bar = |listing: &Listing| (((listing.rating - start) / width) as usize).min(last);
    for bucket in buckets {
        match bar(&bucket[0]) {
            only if only == bar(&bucket[bucket.len() - 1]) => counts[only] += bucket.len() as u32,
            _ => bucket.iter().for_each(|listing| counts[bar(listing)] += 1),
        }
    }
    Some(Histogram { start, width, counts })
}

/// To one, two or five times a power of ten.
fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= value).unwrap_or(10.0)
}
