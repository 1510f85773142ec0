//! The group's standby: the real `Watch` and `Shadow`, put together as `muster::standby` does.

use muster::engine::Recovery;
use muster::model::Time;
use muster::store::{Folder, Head, Shadow, StoreError, Watch};

use crate::audit::Promise;
use crate::plan::Plan;

pub struct Standby {
    /// The rules that it was started with.
    pub plan: Plan,
    pub watch: Watch,
    /// The log as far as it has been read, and the head that it was read under.
    pub shadow: Option<(Shadow, Head)>,
}

impl Standby {
    pub fn new(plan: Plan) -> Self {
        Self { plan, watch: Watch::default(), shadow: None }
    }

    /// Takes the head that it has just read, and returns whether it may take over.
    pub fn look(
        &mut self,
        head: Head,
        now: Time,
        afresh: impl FnOnce(&Plan) -> (Folder, Recovery),
    ) -> bool {
        self.shadow.take_if(|(shadow, followed)| !head.continues(followed, shadow.position()));
        let lapsed = self.watch.see(head, now);
        let (shadow, followed) = self.shadow.get_or_insert_with(|| {
            let (folder, recovery) = afresh(&self.plan);
            let shadow = Shadow::load(folder, recovery);
            (shadow.unwrap_or_else(|error| Promise::Durability.broken(error)), head)
        });
        *followed = head;
        match shadow.follow(head.position) {
            Ok(()) => return lapsed,
            Err(StoreError::Trimmed) => self.shadow = None,
            Err(error) => Promise::Durability.broken(error),
        }
        false
    }
}
