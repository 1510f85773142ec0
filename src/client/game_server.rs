//! A registered game server's side of its talk with a node.
//!
//! A task polls for as long as [`Orders`] is kept, so a busy game misses no heartbeat. The node
//! repeats an allocation until it is answered, but [`Orders`] gives each only once.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::UNIX_EPOCH;

use arc_swap::ArcSwap;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use super::{Client, Error};
use crate::model::{Pass, PassChecker};
use crate::wire::{self, AllocationAnswer, Arrivals, Attempt, Body, Code, Command, Match};
use crate::wire::{MatchResult, MeasuredLatency, Registration, ServerInstance, ServerPoll};

/// What a server offers.
#[derive(Clone, Debug)]
pub struct Slots {
    /// `None` serves the regions that have no data centres.
    pub datacenter: Option<String>,
    /// What players connect to.
    pub address: String,
    /// Matches that it can run at once.
    pub count: u32,
}

/// What the node wants of a server.
#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// Prepare the match, then call [`GameServer::ready`] or [`GameServer::decline`].
    Start(Attempt, Box<Match>),
    /// End this attempt if it runs, then call [`GameServer::decline`]. It may come twice.
    Stop(Attempt),
    /// The node gave the server up for lost, and ended its matches. End them here too. The server
    /// has registered again.
    StopAll,
}

/// A registration. Clones share it.
#[derive(Clone)]
pub struct GameServer(Arc<Shared>);

struct Shared {
    client: Client,
    slots: Slots,
    lease: ArcSwap<Lease>,
    /// It is draining or has unregistered, and so must not register again.
    leaving: AtomicBool,
    news: UnboundedSender<Result<News, Error>>,
}

struct Lease {
    instance: u64,
    checker: PassChecker,
}

enum News {
    Orders(wire::Orders),
    Forgotten,
}

/// A server's orders. Dropping it ends the heartbeats.
pub struct Orders {
    news: UnboundedReceiver<Result<News, Error>>,
    unread: VecDeque<Order>,
    /// The last attempt that was started in each room, so there is at most one for each slot.
    started: HashMap<u32, Attempt>,
    _poller: JoinSet<()>,
}

impl GameServer {
    /// Offers `slots` under the subject of the client's token, in place of any earlier server of
    /// that name.
    pub async fn register(client: Client, slots: Slots) -> Result<(Self, Orders), Error> {
        let lease = ArcSwap::from_pointee(Lease::take(&client, &slots, 0).await?);
        let (sender, news) = unbounded_channel();
        let leaving = AtomicBool::new(false);
        let server = Self(Arc::new(Shared { client, slots, lease, leaving, news: sender }));
        let mut poller = JoinSet::new();
        poller.spawn(server.clone().keep_polling());
        let (unread, started) = Default::default();
        Ok((server, Orders { news, unread, started, _poller: poller }))
    }

    /// The connection, for any other command.
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// Sends the players here. If this fails with `stale`, they are not coming: end the match.
    pub async fn ready(&self, attempt: &Attempt) -> Result<(), Error> {
        self.answer(attempt, true).await
    }

    /// Promises that the attempt does not run here, and never will.
    pub async fn decline(&self, attempt: &Attempt) -> Result<(), Error> {
        match self.answer(attempt, false).await {
            // The node has already let go of it.
            Err(error) if matches!(error.code(), Some(Code::Stale | Code::UnknownServer)) => Ok(()),
            answer => answer,
        }
    }

    /// Checks, offline, that the node sent a player to this server. The caller must still see
    /// that it is running the pass's match.
    pub fn check(&self, join_token: &str) -> Result<Pass, Error> {
        let checked = self.0.lease.load().checker.check(join_token);
        checked.map_err(|error| Error::JoinToken(error.to_string()))
    }

    /// Says who came. The rest are free to queue again.
    pub async fn confirm_arrivals(&self, game: &str, players: Vec<String>) -> Result<(), Error> {
        let arrivals = Arrivals { match_id: game.into(), players };
        self.client().request(Command::ConfirmArrivals(arrivals)).await.map(drop)
    }

    /// Reports round trips in milliseconds, by player. They override the players' own claims.
    pub async fn report_measured(
        &self,
        game: &str,
        latency: BTreeMap<String, f32>,
    ) -> Result<(), Error> {
        let measured = MeasuredLatency { match_id: game.into(), latency };
        self.client().request(Command::ReportMeasured(measured)).await.map(drop)
    }

    /// Ends a match, and frees its players and its slot.
    pub async fn report_result(&self, result: MatchResult) -> Result<(), Error> {
        self.client().report_result(result).await
    }

    /// Takes no more matches. Those that were already found for it still come.
    pub async fn drain(&self) -> Result<(), Error> {
        self.0.leaving.store(true, Ordering::Relaxed);
        self.poll(ServerPoll { instance: self.instance(), wait: false, drain: true }).await
    }

    /// Leaves the fleet. A match that still runs here ends with no result.
    pub async fn unregister(&self) -> Result<(), Error> {
        self.0.leaving.store(true, Ordering::Relaxed);
        let instance = ServerInstance { instance: self.instance() };
        self.client().request(Command::Unregister(instance)).await.map(drop)
    }

    fn instance(&self) -> u64 {
        self.0.lease.load().instance
    }

    async fn answer(&self, attempt: &Attempt, ready: bool) -> Result<(), Error> {
        let Attempt { match_id, attempt } = attempt.clone();
        let answer = AllocationAnswer { match_id, attempt, ready };
        self.client().request(Command::AnswerAllocation(answer)).await.map(drop)
    }

    async fn poll(&self, poll: ServerPoll) -> Result<(), Error> {
        let Body::Orders(orders) = self.client().request(Command::Poll(poll)).await? else {
            return Err(Error::protocol("the answer is not a server's orders"));
        };
        self.0.news.send(Ok(News::Orders(orders))).map_err(|_| Error::Stopped)
    }

    async fn keep_polling(self) {
        let Shared { client, slots, lease, leaving, news } = &*self.0;
        let error = loop {
            let instance = self.instance();
            let Err(error) = self.poll(ServerPoll { instance, wait: true, drain: false }).await
            else {
                continue;
            };
            if error.code() != Some(Code::UnknownServer) || leaving.load(Ordering::Relaxed) {
                break error;
            }
            match Lease::take(client, slots, instance).await {
                Ok(next) => lease.store(Arc::new(next)),
                Err(error) => break error,
            }
            news.send(Ok(News::Forgotten)).ok();
        };
        news.send(Err(error)).ok();
    }
}

impl Lease {
    async fn take(client: &Client, slots: &Slots, earlier: u64) -> Result<Self, Error> {
        // In milliseconds, so that it outranks this server's earlier processes.
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let instance = now.max(earlier + 1);
        let Slots { datacenter, address, count } = slots.clone();
        let registration = Registration { instance, datacenter, address, slots: count };
        let Body::Registered(terms) = client.request(Command::Register(registration)).await? else {
            return Err(Error::protocol("the answer is not a registration's"));
        };
        let checker = PassChecker::new(&terms.join_key, &terms.id).map_err(Error::protocol)?;
        Ok(Self { instance, checker })
    }
}

impl Orders {
    /// Waits for the next order. After an error there are no more. Nothing is lost if the future
    /// is dropped.
    pub async fn next(&mut self) -> Result<Order, Error> {
        loop {
            if let Some(order) = self.unread.pop_front() {
                return Ok(order);
            }
            match self.news.recv().await.ok_or(Error::Stopped)? {
                Ok(News::Orders(orders)) => self.take(orders),
                Ok(News::Forgotten) => {
                    self.started.clear();
                    return Ok(Order::StopAll);
                }
                Err(error) => {
                    self.news.close();
                    return Err(error);
                }
            }
        }
    }

    fn take(&mut self, orders: wire::Orders) {
        self.unread.extend(orders.revoke.into_iter().map(Order::Stop));
        for allocation in orders.allocate {
            let game = Box::new(allocation.r#match.unwrap_or_default());
            let attempt = Attempt { match_id: game.id.clone(), attempt: allocation.attempt };
            if self.started.insert(game.room, attempt.clone()).as_ref() != Some(&attempt) {
                self.unread.push_back(Order::Start(attempt, game));
            }
        }
    }
}
