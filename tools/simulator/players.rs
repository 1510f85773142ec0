//! The real follower of the log, over a shelf in memory that is saved now and then. A crash takes
//! it back to its last save, and it catches up from the segments that the journal has kept for it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use muster::engine::Input;
use muster::model::{Rules, ShardId};
use muster::players::{Follower, Memory, Query};
use muster::store::{Opened, Retention};
use muster::wire::journal::Record;
use rand::RngExt;

use crate::audit::Promise;
use crate::node::Part;
use crate::world::World;

#[derive(Default)]
pub struct Save {
    shelf: Memory,
    position: Arc<AtomicU64>,
}

impl Save {
    pub fn resume(&self, rules: Arc<Rules>, journal: &mut Opened) -> Follower<Memory> {
        let (start, end) = (self.position.load(Ordering::Relaxed), journal.appender.position());
        let mut follower = Follower::new(self.shelf.clone(), start, rules);
        let reached = journal.log().read(start..end, |position, record| {
            follower.note(position, record);
            Ok(ControlFlow::Continue(()))
        });
        Promise::Results.demand(matches!(reached, Ok(Some(at)) if at == end), || {
            format!("the player store needs {start} to {end}, and the log gives {reached:?}")
        });
        let unsaved = Arc::clone(&self.position);
        journal.checkpointer.retention = Some(Retention { unsaved, bytes: 0 });
        follower
    }
}

impl World {
    /// Takes durable records, of which the first is at `position`.
    pub fn follow(&mut self, position: u64, records: Vec<Record>) {
        let (effort, saves) = (self.dice.random_range(0..2), self.chance(2));
        let follower = &mut self.node.as_mut().expect("the node is down").players;
        (position..).zip(records).for_each(|(position, record)| follower.note(position, record));
        let Ok(()) = if saves { follower.catch_up() } else { follower.work(effort) };
        if saves {
            self.storage.players.shelf.clone_from(&follower.shelf);
            self.storage.players.position.store(follower.position(), Ordering::Relaxed);
        }
    }

    pub fn fetch(&mut self, shard: ShardId, query: Query) {
        self.pass(Part::Shard(shard), Part::Players, move |world| {
            let Ok(answer) = world.up().players.answer(query);
            world.post(Part::Players, shard, Input::Fetched(answer));
        });
    }
}
