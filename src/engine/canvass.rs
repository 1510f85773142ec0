//! A question that several shards answer together. Each adds its part, and the last gives the answer.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Origin, Peer, Shard};
use crate::model::ShardId;

#[derive(Debug)]
pub struct Canvass<T> {
    pub(super) origin: Origin,
    /// How many shards have yet to add their parts, and the parts so far.
    progress: Mutex<(usize, Option<T>)>,
}

impl<T> Canvass<T> {
    /// Returns the whole, if this part was the last.
    pub(super) fn contribute(&self, add: impl FnOnce(&mut T)) -> Option<T> {
        let (left, draft) = &mut *self.progress.lock();
        add(draft.as_mut().expect("each shard adds one part"));
        *left -= 1;
        draft.take_if(|_| *left == 0)
    }
}

impl Shard {
    /// `shards` must not be empty.
    pub(super) fn canvass<T>(
        &mut self,
        origin: Origin,
        shards: &[ShardId],
        draft: T,
        message: impl Fn(Arc<Canvass<T>>) -> Peer,
    ) {
        let progress = Mutex::new((shards.len(), Some(draft)));
        let canvass = Arc::new(Canvass { origin, progress });
        shards.iter().for_each(|&shard| self.tell(shard, message(Arc::clone(&canvass))));
    }
}
