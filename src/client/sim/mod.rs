//! Simulated players, for `muster load`.
//!
//! A [`Run`] sends the tickets of a crowd through one door at a fixed rate, whatever the node does,
//! takes each through its whole life, and keeps a ledger that checks the node's promises.

mod arrivals;
mod crowd;
mod doors;
mod http;
mod ledger;
mod player;
mod regulars;
mod report;
mod run;
mod servers;
mod swarm;
mod websocket;

pub use arrivals::arrivals;
pub use doors::{Target, Via};
pub use report::{Progress, Report};
pub use run::{Plan, Run};
