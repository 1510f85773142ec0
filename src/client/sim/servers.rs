//! Simulated game servers: one in each data centre, which takes every match at once.

use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;

use super::{Plan, Target};
use crate::client::{Event, GameServer, Order, Orders, Slots};
use crate::model::{Role, limits};
use crate::wire::Command;

/// Slots for this many seconds of arrivals beyond the play time, to last through a stall.
const SPARE_SECONDS: f64 = 5.0;
/// Enough for the largest round of a slow run.
const FEWEST_SLOTS: u32 = 1000;

pub(super) struct Simulated<T> {
    pub id: String,
    server: GameServer,
    events: UnboundedSender<Event<T>>,
    /// Stops when this is dropped.
    _obeying: JoinSet<()>,
}

impl<T: Send + 'static> Simulated<T> {
    /// Registers a server wherever a match of the plan could play.
    pub async fn fleet(
        target: &Target,
        plan: &Plan,
        events: &UnboundedSender<Event<T>>,
    ) -> anyhow::Result<Vec<Self>> {
        let wanted = (plan.rate * (plan.play_time.as_secs_f64() + SPARE_SECONDS)) as u32;
        let count = wanted.clamp(FEWEST_SLOTS, limits::SERVER_SLOTS).min(target.rules.rooms);
        let run: u32 = rand::random();
        let mut fleet = Vec::new();
        for site in target.rules.server_sites() {
            let id = format!("load-{run:08x}-{}", fleet.len());
            let client = target.connect(Role::Server, &id).await?;
            let (datacenter, address) =
                (target.rules.datacenter_name(site), format!("{id}.invalid"));
            let slots = Slots { datacenter, address, count };
            let (server, orders) = GameServer::register(client, slots).await?;
            let mut obeying = JoinSet::new();
            obeying.spawn(obey(server.clone(), orders));
            fleet.push(Self { id, server, events: events.clone(), _obeying: obeying });
        }
        Ok(fleet)
    }

    pub fn send(&self, command: Command, tag: T) {
        let (server, events) = (self.server.clone(), self.events.clone());
        tokio::spawn(async move {
            events.send(Event::Answer(tag, server.client().request(command).await)).ok();
        });
    }

    /// If this fails, the node gives the server up when its heartbeats stop.
    pub async fn close(&self) {
        self.server.unregister().await.ok();
        self.server.client().clone().close().await;
    }
}

/// An answer that fails needs no count here: its tickets are queued again, or lost.
async fn obey(server: GameServer, mut orders: Orders) {
    while let Ok(order) = orders.next().await {
        let server = server.clone();
        tokio::spawn(async move {
            match order {
                Order::Start(attempt, _) => server.ready(&attempt).await,
                Order::Stop(attempt) => server.decline(&attempt).await,
                Order::StopAll => Ok(()),
            }
        });
    }
}
