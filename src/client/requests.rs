//! The client that gives a future for each request.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep};

use super::party::Known;
use super::session::is_last;
use super::{Connector, Error, Event, Link, Options, TicketHandle, measure_latency};
use crate::wire::{Body, Catalog, Command, Empty, LatencyReport, MatchResult, Notice, Player};
use crate::wire::{Code, EventPage, EventQuery, NewRating, NewRatings, PlayerId, PlayerRecord};
use crate::wire::{Party, PlayerOnTicket, ReadyAnswer, Status, Ticket, TicketId};

/// How long a request is sent again while the node says that it is overloaded or stopping.
const OVERLOAD_PATIENCE: Duration = Duration::from_secs(30);

/// The latest that is known of a ticket.
pub(super) type News = Result<Status, Error>;

/// A connection to a node. Clones share it, and dropping the last one closes it.
#[derive(Clone)]
pub struct Client {
    link: Link<Asker>,
    connector: Connector,
    pub(super) party: watch::Receiver<Known>,
}

enum Asker {
    Once(oneshot::Sender<Result<Body, Error>>),
    /// Wants the ticket's status now, and as it changes.
    Follower(oneshot::Sender<Result<(String, watch::Receiver<News>), Error>>),
}

struct Followers {
    /// Those that have been answered as waiting.
    tickets: HashMap<String, watch::Sender<News>>,
    party: watch::Sender<Known>,
}

/// A ticket for one player in one queue, with a random id.
pub fn solo(player: impl Into<String>, queue: impl Into<String>) -> Ticket {
    Ticket {
        id: random_id(),
        queues: vec![queue.into()],
        players: vec![Player { id: player.into(), ..Player::default() }],
        ..Ticket::default()
    }
}

pub(super) fn random_id() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}

impl Client {
    /// Connects, and returns once the node has accepted `token`.
    pub async fn connect(options: Options, token: impl Into<String>) -> Result<Self, Error> {
        let connector = Connector::new(options)?;
        let (sender, party) = watch::channel(Known { party: Ok(Party::default()), ticket: None });
        let mut followers = Followers { tickets: HashMap::new(), party: sender };
        let link = Link::open(&connector, token.into(), move |event| followers.hear(event)).await?;
        Ok(Self { link, connector, party })
    }

    /// Joins from a player's own machine, and reports its latencies for as long as it waits.
    pub async fn play(&self, ticket: Ticket) -> Result<TicketHandle, Error> {
        // Started before the join, so that the two take one wait.
        let mut first = tokio::task::JoinSet::new();
        let client = self.clone();
        first.spawn(async move { client.measure_latency().await });
        let mut handle = self.join(ticket).await?;
        handle.keep_reporting_latency(async move { first.join_next().await?.ok()?.ok() });
        Ok(handle)
    }

    /// Joins with the ticket as it is. Returns once the join is durable.
    pub async fn join(&self, ticket: Ticket) -> Result<TicketHandle, Error> {
        self.follow(Command::Join(ticket)).await
    }

    /// Takes over a ticket from an earlier connection. A player may pass `""` for their own.
    pub async fn resume(&self, ticket: &str) -> Result<TicketHandle, Error> {
        self.follow(Command::Resume(TicketId { ticket: ticket.into() })).await
    }

    pub async fn status(&self, ticket: &str) -> Result<Status, Error> {
        status_in(self.request(Command::Status(TicketId { ticket: ticket.into() })).await?)
    }

    /// Fails with `too_late`, and the match, if the ticket already has one.
    pub async fn cancel(&self, ticket: &str) -> Result<Status, Error> {
        status_in(self.request(Command::Cancel(TicketId { ticket: ticket.into() })).await?)
    }

    /// Answers a ready check for one player. A player's own client has [`TicketHandle::accept`].
    pub async fn accept(&self, answer: ReadyAnswer) -> Result<(), Error> {
        self.request(Command::Accept(answer)).await.map(drop)
    }

    /// Closes the player's ticket, and earns them a penalty.
    pub async fn decline(&self, answer: ReadyAnswer) -> Result<Status, Error> {
        status_in(self.request(Command::Decline(answer)).await?)
    }

    /// Frees one player from a running match.
    pub async fn leave(&self, ticket: &str, player: &str) -> Result<(), Error> {
        let leaver = PlayerOnTicket { ticket: ticket.into(), player: player.into() };
        self.request(Command::Leave(leaver)).await.map(drop)
    }

    pub async fn report_latency(&self, report: LatencyReport) -> Result<(), Error> {
        self.request(Command::ReportLatency(report)).await.map(drop)
    }

    pub async fn report_result(&self, result: MatchResult) -> Result<(), Error> {
        self.request(Command::ReportResult(result)).await.map(drop)
    }

    /// A player's ratings, history and penalty. A player may pass `""` for their own.
    pub async fn player(&self, player: &str) -> Result<PlayerRecord, Error> {
        match self.request(Command::ReadPlayer(PlayerId { player: player.into() })).await? {
            Body::Player(record) => Ok(record),
            _ => Err(Error::protocol("the answer is not a player")),
        }
    }

    pub async fn set_ratings(&self, ratings: Vec<NewRating>) -> Result<(), Error> {
        self.request(Command::SetRatings(NewRatings { ratings })).await.map(drop)
    }

    pub async fn lift_penalty(&self, player: &str) -> Result<(), Error> {
        self.request(Command::LiftPenalty(PlayerId { player: player.into() })).await.map(drop)
    }

    pub async fn events(&self, query: EventQuery) -> Result<EventPage, Error> {
        match self.request(Command::ReadEvents(query)).await? {
            Body::Events(page) => Ok(page),
            _ => Err(Error::protocol("the answer is not a page of events")),
        }
    }

    pub async fn catalog(&self) -> Result<Catalog, Error> {
        match self.request(Command::Catalog(Empty {})).await? {
            Body::Catalog(catalog) => Ok(catalog),
            _ => Err(Error::protocol("the answer is not a catalog")),
        }
    }

    /// Probes every beacon in the node's catalog.
    pub async fn measure_latency(&self) -> Result<BTreeMap<String, f32>, Error> {
        Ok(measure_latency(&self.catalog().await?.datacenters).await)
    }

    /// Sends any command.
    pub async fn request(&self, command: Command) -> Result<Body, Error> {
        self.ask(command, Asker::Once).await
    }

    /// Replaces the token that later connections present. Call it before the old one expires.
    pub fn renew_token(&self, token: impl Into<String>) {
        self.link.renew_token(token.into());
    }

    /// Closes the connection of every clone. Call it before the process exits, or the node goes on
    /// matching the player until it notices the silence.
    pub async fn close(self) {
        self.connector.close().await;
    }

    pub(super) async fn follow(&self, command: Command) -> Result<TicketHandle, Error> {
        let (id, news) = self.ask(command, Asker::Follower).await?;
        Ok(TicketHandle::new(self.clone(), id, news))
    }

    async fn ask<A>(
        &self,
        command: Command,
        asker: impl Fn(oneshot::Sender<Result<A, Error>>) -> Asker,
    ) -> Result<A, Error> {
        let deadline = Instant::now() + OVERLOAD_PATIENCE;
        loop {
            let (sender, answer) = oneshot::channel();
            self.link.send(command.clone(), asker(sender))?;
            let answer = answer.await.map_err(|_| Error::Stopped)?;
            let ms = match &answer {
                Err(Error::Refused(problem))
                    if matches!(problem.code(), Code::Overloaded | Code::Unavailable)
                        && problem.retry_after_ms.is_some() =>
                {
                    problem.retry_after_ms()
                }
                _ => return answer,
            };
            // Up to twice the time asked for, so that those refused together return apart.
            let pause = Duration::from_millis(ms.into()).mul_f64(1.0 + rand::random::<f64>());
            if Instant::now() + pause > deadline {
                return answer;
            }
            sleep(pause).await;
        }
    }
}

impl Followers {
    fn hear(&mut self, event: Event<Asker>) {
        match event {
            // An asker that has gone needs no answer.
            Event::Answer(Asker::Once(asker), answer) => drop(asker.send(answer)),
            Event::Answer(Asker::Follower(asker), answer) => {
                drop(asker.send(answer.and_then(status_in).map(|status| self.add(status))));
            }
            Event::Notice(notice) => self.tell(&notice),
            Event::Forgotten(ticket, problem) => self.update(&ticket, Err(problem.into())),
            Event::Party(party) => self.party.send_modify(|known| known.party = Ok(party)),
            Event::PartyTicket(status) => {
                let ticket = self.add(status);
                self.party.send_modify(|known| known.ticket = Some(ticket));
            }
            Event::Reconnected => {}
            Event::Ended(error) => {
                self.tickets.drain().for_each(|(_, news)| drop(news.send(Err(error.clone()))));
                self.party.send_modify(|known| known.party = Err(error));
            }
        }
    }

    fn add(&mut self, status: Status) -> (String, watch::Receiver<News>) {
        let id = status.id.clone();
        let news =
            self.tickets.entry(id.clone()).or_insert(watch::Sender::new(Err(Error::Stopped)));
        let follower = news.subscribe();
        self.update(&id, Ok(status));
        (id, follower)
    }

    fn tell(&mut self, notice: &Notice) {
        for id in &notice.tickets {
            let status = (!notice.superseded).then(|| notice.status_of(id.clone()));
            self.update(id, status.ok_or(Error::Superseded));
        }
    }

    fn update(&mut self, ticket: &str, news: News) {
        let waits = news.as_ref().is_ok_and(|status| !is_last(status.state()));
        if let Some(followers) = self.tickets.get(ticket) {
            drop(followers.send_replace(news));
        }
        if !waits {
            self.tickets.remove(ticket);
        }
    }
}

fn status_in(body: Body) -> Result<Status, Error> {
    match body {
        Body::Status(status) => Ok(status),
        _ => Err(Error::protocol("the answer is not a status")),
    }
}
