//! A whole game, in lines over TCP. The team with the highest total wins.
//!
//! ```text
//! player: JOIN-TOKEN
//! server: roll
//! player: 17
//! server: place 1
//! ```

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::join_all;
use muster::client::{GameServer, Order, Orders};
use muster::model::Pass;
use muster::wire::{Attempt, Match, MatchResult, Team};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How long players have to connect, and then to answer. Someone can type within it.
const PATIENCE: Duration = Duration::from_secs(30);
/// Stands for the time that a real game takes.
const PLAY_TIME: Duration = Duration::from_secs(3);
/// Holds a join token with the longest ids.
const LINE_BYTES: u64 = 4096;

type Connection = BufReader<TcpStream>;

struct Room {
    attempt: Attempt,
    door: UnboundedSender<(String, Connection)>,
    task: AbortHandle,
}

/// Hosts matches until `stop`, then finishes those that it has and leaves the fleet.
pub async fn serve(
    (server, mut orders): (GameServer, Orders),
    listener: TcpListener,
    stop: impl Future,
) -> anyhow::Result<()> {
    let (mut rooms, mut games) = (HashMap::<String, Room>::new(), JoinSet::new());
    let (mut strangers, mut stop, mut draining) = (JoinSet::new(), pin!(stop), false);
    while !draining || !games.is_empty() {
        tokio::select! {
            order = orders.next() => match order? {
                Order::Start(attempt, game) => {
                    let (door, arrivals) = unbounded_channel();
                    let task = games.spawn(host(server.clone(), attempt.clone(), game, arrivals));
                    rooms.insert(attempt.match_id.clone(), Room { attempt, door, task });
                }
                Order::Stop(attempt) => {
                    let room = rooms.get(&attempt.match_id).filter(|room| room.attempt == attempt);
                    room.inspect(|room| room.task.abort());
                    server.decline(&attempt).await?;
                }
                Order::StopAll => games.abort_all(),
            },
            Ok((stream, _)) = listener.accept() => {
                strangers.spawn(greet(server.clone(), stream));
            }
            Some(Ok(greeted)) = strangers.join_next() => {
                // Anyone else is hung up on.
                if let Ok((pass, connection)) = greeted && let Some(room) = rooms.get(&pass.match_id) {
                    room.door.send((pass.player, connection)).ok();
                }
            }
            Some(ended) = games.join_next() => {
                rooms.retain(|_, room| !room.task.is_finished());
                if let Ok(Err(error)) = ended {
                    eprintln!("a match was abandoned: {error}");
                }
            }
            _ = &mut stop, if !draining => {
                draining = true;
                server.drain().await?;
            }
        }
    }
    Ok(server.unregister().await?)
}

/// Learns who has connected, without asking the node.
async fn greet(server: GameServer, stream: TcpStream) -> anyhow::Result<(Pass, Connection)> {
    stream.set_nodelay(true)?;
    let mut connection = BufReader::new(stream);
    let pass = server.check(&read(&mut connection).await?)?;
    Ok((pass, connection))
}

async fn host(
    server: GameServer,
    attempt: Attempt,
    game: Box<Match>,
    mut arrivals: UnboundedReceiver<(String, Connection)>,
) -> anyhow::Result<()> {
    // A real server loads its map first.
    server.ready(&attempt).await?;

    let (mut players, deadline) = (BTreeMap::new(), Instant::now() + PATIENCE);
    while players.len() < game.seats().count()
        && let Ok(Some((player, connection))) = timeout_at(deadline, arrivals.recv()).await
    {
        players.insert(player, connection);
    }
    server.confirm_arrivals(&game.id, players.keys().cloned().collect()).await?;

    let turns =
        players.iter_mut().map(async |(player, line)| Some((player, roll(line).await.ok()?)));
    let (mut rolls, mut latency) = (HashMap::new(), BTreeMap::new());
    for (player, (roll, round_trip)) in join_all(turns).await.into_iter().flatten() {
        rolls.insert(player.clone(), u32::from(roll));
        latency.insert(player.clone(), round_trip.as_secs_f32() * 1000.0);
    }
    if game.datacenter.is_some() {
        server.report_measured(&game.id, latency).await?;
    }
    sleep(PLAY_TIME).await;

    let total = |team: &Team| team.players.iter().filter_map(|s| rolls.get(&s.id)).sum::<u32>();
    let rank =
        |team| 1 + game.teams.iter().filter(|rival| total(rival) > total(team)).count() as u32;
    let leavers = game.seats().map(|seat| seat.id.clone()).filter(|id| !rolls.contains_key(id));
    let (ranks, leavers) = (game.teams.iter().map(rank).collect(), leavers.collect());
    server.report_result(MatchResult { match_id: game.id.clone(), ranks, leavers }).await?;

    // Only now are the players free to queue again.
    for team in &game.teams {
        for mut connection in team.players.iter().filter_map(|seat| players.remove(&seat.id)) {
            connection.write_all(format!("place {}\n", rank(team)).as_bytes()).await.ok();
        }
    }
    Ok(())
}

/// A player's roll, and how long it took to come.
async fn roll(connection: &mut Connection) -> anyhow::Result<(u16, Duration)> {
    let asked = Instant::now();
    connection.write_all(b"roll\n").await?;
    Ok((read(connection).await?.parse()?, asked.elapsed()))
}

async fn read(connection: &mut Connection) -> anyhow::Result<String> {
    let mut lines = connection.take(LINE_BYTES).lines();
    let line = timeout(PATIENCE, lines.next_line()).await??.context("the player hung up")?;
    Ok(line.trim().to_owned())
}
