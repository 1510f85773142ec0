//! A crowd's tickets at random times, for a trace.

use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use super::crowd::Crowd;
use crate::model::{Rules, Time};
use crate::wire::Ticket;

/// Endless arrivals in one queue, `rate` a second on average, shared evenly among the regions.
pub fn arrivals(
    rules: &Arc<Rules>,
    queue: usize,
    rate: f64,
    seed: u64,
) -> anyhow::Result<impl Iterator<Item = (Time, Ticket)> + use<>> {
    let (crowd, regions) = (Crowd::new(Arc::clone(rules), queue, 0, seed)?, rules.regions.len());
    let (mut rng, mut seconds) = (SmallRng::seed_from_u64(!seed), 0.0);
    Ok((0..).map(move |number| {
        seconds += rng.sample::<f64, _>(Exp1) / rate;
        (Time::from_seconds(seconds), crowd.party(number, rng.random_range(0..regions)))
    }))
}
