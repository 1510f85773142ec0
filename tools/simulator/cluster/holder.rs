//! The active node's steps. The journal waits for each, so all that others do between two of its
//! sendings happens here, in one instant of the world's clock.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use muster::model::Key;
use muster::store::{Head, Heard};
use parking_lot::Mutex;
use rand::RngExt;

use super::Cluster;
use super::link::Tenure;
use super::model::Change;

#[derive(Clone)]
pub struct Holder {
    pub cluster: Arc<Mutex<Cluster>>,
    pub tenure: Arc<Mutex<Tenure>>,
}

impl Holder {
    pub fn new_file(&self) -> u64 {
        self.cluster.lock().link.dice.random()
    }

    /// Returns the players for whom it was refused. Any error ends the node's run.
    pub fn step(&self, change: Change, alter: impl FnOnce(&mut Head)) -> io::Result<Vec<Key>> {
        let (cluster, tenure) = (&mut *self.cluster.lock(), &mut *self.tenure.lock());
        let wanted = change.holds.taken.first().map(|hold| hold.player);
        let mut after = tenure.chain.head();
        alter(&mut after);
        tenure.chain.push(change, 0, after);
        if let Some(fuse) = &mut cluster.fuse {
            let Some(left) = fuse.checked_sub(1) else {
                cluster.link.abandon(tenure);
                return Err(ErrorKind::BrokenPipe.into());
            };
            *fuse = left;
        }
        // Trouble seldom comes singly, so the second sending meets the most.
        let mut odds = [0.25, 8.0].into_iter().chain(std::iter::repeat(0.25));
        while let (Some(_), Some(odds)) = (tenure.chain.next(), odds.next()) {
            // Only the node that is still the holder can repair a rewind.
            if cluster.link.store.lock().own.head.tenure == after.tenure {
                cluster.meanwhile(wanted, odds);
            }
            match cluster.link.exchange(tenure) {
                Ok(Heard::Barred(players)) => return Ok(players),
                Ok(_) => {}
                Err(why) => return Err(io::Error::new(ErrorKind::BrokenPipe, why)),
            }
        }
        Ok(Vec::new())
    }
}
