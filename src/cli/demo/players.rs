//! The demo's players. Each has a connection of their own, and does what a game's client would.

use std::time::Duration;

use anyhow::Context;
use futures_util::future::try_join_all;
use rand::RngExt;
use rand_distr::StandardNormal;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::client::sim::Target;
use crate::client::{Client, Error, PartyEvent, PartyHandle, TicketHandle};
use crate::model::{Datacenter, Queue, Role};
use crate::wire::{Code, Match, NewRating, Player};

/// Party sizes, taken in turn.
const SIZES: [usize; 8] = [1, 1, 2, 1, 1, 1, 3, 1];
/// The deviation of ratings around 1500, of friends around each other, and of one game's luck.
const DEVIATIONS: (f64, f64, f64) = (180.0, 40.0, 200.0);
/// A decline locks a player out for minutes, so more of them would empty the queues.
const DECLINES: f64 = 0.01;
/// The longest that a player takes to answer a ready check.
const REACTION: Duration = Duration::from_millis(1500);
/// The longest that a party rests before it queues.
const REST: Duration = Duration::from_secs(6);

/// Forms a party, which then plays for ever.
pub(super) async fn live(
    target: &Target,
    backend: &Client,
    queue: &Queue,
    number: usize,
) -> anyhow::Result<()> {
    let centre = normal(1500.0, DEVIATIONS.0);
    let distance = |site: &Datacenter| (site.name.clone(), rand::random_range(8.0..60.0));
    let player = Player {
        latency: target.rules.datacenters.iter().map(distance).collect(),
        ..Player::default()
    };
    let mut members: Vec<(PartyHandle, f64)> = Vec::new();
    for member in 0..SIZES[number % SIZES.len()].min(queue.max_party) {
        let (id, skill) =
            (format!("{}-{number}-{member}", queue.name), normal(centre, DEVIATIONS.1));
        let client = target.connect(Role::Player, &id).await?;
        let rating = NewRating {
            player: id,
            queue: queue.name.clone(),
            rating: skill.round(),
            uncertainty: Some(100.0),
            games: None,
        };
        backend.set_ratings(vec![rating]).await?;
        let party = match members.first() {
            None => client.create_party(player.clone()).await?,
            Some((leader, _)) => client.join_party(leader.code(), player.clone()).await?,
        };
        members.push((party, skill));
    }

    loop {
        pause(REST).await;
        let mut tickets = match members[0].0.queue(&[&queue.name]).await {
            // The dashboard can end either at any time.
            Err(error) if matches!(error.code(), Some(Code::PlayerLocked | Code::QueuePaused)) => {
                continue;
            }
            ticket => vec![ticket?],
        };
        for (party, _) in &mut members[1..] {
            tickets.push(next_ticket(party).await?);
        }
        let turns =
            tickets.into_iter().zip(&members).map(|(ticket, (_, skill))| wait(ticket, *skill));
        try_join_all(turns).await?;
    }
}

async fn next_ticket(party: &mut PartyHandle) -> Result<TicketHandle, Error> {
    loop {
        if let PartyEvent::Queued(ticket) = party.next().await? {
            return Ok(ticket);
        }
    }
}

/// Answers ready checks until the ticket has a match, and plays it.
async fn wait(mut ticket: TicketHandle, skill: f64) -> anyhow::Result<()> {
    while let Some(check) = ticket.proposed().await {
        pause(REACTION).await;
        let answer = if rand::random_bool(DECLINES) {
            ticket.decline(&check).await.map(drop)
        } else {
            ticket.accept(&check).await
        };
        // Somebody else may have declined first.
        answer
            .or_else(|error| if error.code() == Some(Code::Stale) { Ok(()) } else { Err(error) })?;
    }
    match ticket.matched().await {
        Err(Error::TicketClosed(_)) => Ok(()),
        game => play(&game?, skill).await,
    }
}

async fn play(game: &Match, skill: f64) -> anyhow::Result<()> {
    let server = game.server.as_ref().context("the match has no server")?;
    let token = game.seats().find_map(|seat| seat.token.as_ref()).context("no join token came")?;
    let (reader, mut writer) = TcpStream::connect(&server.address).await?.into_split();
    writer.write_all(format!("{token}\n").as_bytes()).await?;
    let mut lines = BufReader::new(reader).lines();
    while lines.next_line().await?.is_some_and(|line| line == "roll") {
        writer.write_all(format!("{}\n", normal(skill, DEVIATIONS.2) as u16).as_bytes()).await?;
    }
    Ok(())
}

fn normal(mean: f64, deviation: f64) -> f64 {
    mean + deviation * rand::rng().sample::<f64, _>(StandardNormal)
}

async fn pause(longest: Duration) {
    sleep(longest.mul_f64(rand::random())).await;
}
