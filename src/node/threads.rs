//! A node's threads. It needs them all, so the end of one stops the rest.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::runtime::{self, Hub};
use crate::store::{Opened, PlayerStore};

/// A thread that takes longer to end is stuck on a disk, or deep in a checkpoint. Leaving it is as
/// safe as a kill: it keeps its locks until it or the process ends.
const PATIENCE: Duration = Duration::from_secs(5);
/// A standby's takeover waits for the stop, so it is noticed at once.
const LOOK_INTERVAL: Duration = Duration::from_millis(1);

/// Dropping it stops them.
pub(super) struct Threads {
    pub hub: Arc<Hub>,
    running: Vec<JoinHandle<anyhow::Result<()>>>,
}

impl Threads {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, running: Vec::new() }
    }

    pub fn spawn(
        &mut self,
        name: &str,
        run: impl FnOnce(&Arc<Hub>) -> anyhow::Result<()> + Send + 'static,
    ) -> anyhow::Result<()> {
        struct StopOnExit(Arc<Hub>);
        impl Drop for StopOnExit {
            fn drop(&mut self) {
                self.0.stop();
            }
        }
        let guard = StopOnExit(Arc::clone(&self.hub));
        self.running
            .push(std::thread::Builder::new().name(name.into()).spawn(move || run(&guard.0))?);
        Ok(())
    }

    /// Those that serve the workers.
    pub fn spawn_services(&mut self, opened: Opened, players: PlayerStore) -> anyhow::Result<()> {
        let log = opened.log();
        self.spawn("events", move |hub| {
            runtime::serve_events(hub, log);
            Ok(())
        })?;
        self.spawn("players", move |hub| Ok(runtime::follow_players(hub, players)?))?;
        let Opened { appender, spares, checkpointer, last_complete, .. } = opened;
        let (spare_made, spare_segments) = mpsc::sync_channel(0);
        let (segment_completed, complete_segments) = mpsc::channel();
        segment_completed.send(last_complete)?;
        self.spawn("journal", move |hub| {
            Ok(runtime::write_journal(hub, appender, &spare_segments, &segment_completed)?)
        })?;
        self.spawn("spares", move |_| Ok(runtime::make_spares(spares, &spare_made)?))?;
        self.spawn("housekeeper", move |hub| {
            Ok(runtime::keep_house(hub, &checkpointer, &complete_segments)?)
        })?;
        self.spawn("matcher", |hub| {
            runtime::run_matcher(hub);
            Ok(())
        })
    }

    /// Ends them, hands over the lease if there is one, and returns the first failure among them.
    pub fn join(&mut self) -> anyhow::Result<()> {
        self.hub.stop();
        let deadline = Instant::now() + PATIENCE;
        while !self.running.iter().all(JoinHandle::is_finished) && Instant::now() < deadline {
            std::thread::sleep(LOOK_INTERVAL);
        }
        for stuck in self.running.extract_if(.., |thread| !thread.is_finished()) {
            tracing::warn!(
                thread = stuck.thread().name(),
                "stopping without a thread that is stuck"
            );
        }
        let ends = self
            .running
            .drain(..)
            .map(|thread| thread.join().unwrap_or_else(|_| anyhow::bail!("a thread panicked")));
        let end = ends.fold(Ok(()), Result::and);
        self.hub.holder.as_deref().inspect(|holder| holder.hand_over());
        end
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.join().ok();
    }
}
