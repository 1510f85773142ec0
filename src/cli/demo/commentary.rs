//! Tells each match's story from the node's event stream, as any backend could.

use std::collections::HashMap;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use serde::Deserialize;

use crate::client::Client;
use crate::wire::EventQuery;

pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const STRONG: Style = Style::new().bold();
const SIDES: [Style; 2] = [AnsiColor::Cyan.on_default(), AnsiColor::Magenta.on_default()];
const WARNING: Style = AnsiColor::Yellow.on_default();
/// Well inside the client's patience with a silent node.
const WAIT_MS: u32 = 2000;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Joined {
        at: f64,
        ticket: String,
    },
    Closed {
        ticket: String,
    },
    Proposed {
        at: f64,
        r#match: Match,
    },
    Voided {
        match_id: String,
        penalised: Vec<String>,
    },
    Matched {
        at: f64,
        r#match: Match,
    },
    Finished {
        match_id: String,
        ranks: Vec<u32>,
        tickets: Vec<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Match {
    id: String,
    queue: String,
    room: u32,
    teams: [Team; 2],
    server: Option<Server>,
}

#[derive(Deserialize)]
struct Team {
    players: Vec<Seat>,
}

#[derive(Deserialize)]
struct Seat {
    id: String,
    ticket: String,
}

#[derive(Deserialize)]
struct Server {
    id: String,
    address: String,
}

pub(super) struct Commentary {
    backend: Client,
    /// When each open ticket joined.
    joined: HashMap<String, f64>,
    /// Each open match, and when it was found.
    found: HashMap<String, (f64, Match)>,
    played: usize,
    voided: usize,
}

impl Commentary {
    pub fn new(backend: Client) -> Self {
        Self { backend, joined: HashMap::new(), found: HashMap::new(), played: 0, voided: 0 }
    }

    /// Writes a line for each step of each match, until `out` is closed.
    pub async fn follow(&mut self, out: &mut impl Write) -> anyhow::Result<()> {
        let mut from = None;
        loop {
            let page = self.backend.events(EventQuery { from, limit: 0, wait_ms: WAIT_MS }).await?;
            from = Some(page.next);
            for event in page.events {
                if let Some(line) = self.hear(serde_json::from_str(&event)?).await?
                    && writeln!(out, "{line}").is_err()
                {
                    return Ok(());
                }
            }
        }
    }

    pub fn summary(&self) -> String {
        format!("Matches played and rated: {}. Declined: {}.", self.played, self.voided)
    }

    async fn hear(&mut self, event: Event) -> anyhow::Result<Option<String>> {
        let unknown = "an event came before its match's first";
        Ok(match event {
            Event::Joined { at, ticket } => self.joined.insert(ticket, at).and(None),
            Event::Closed { ticket } => self.joined.remove(&ticket).and(None),
            Event::Proposed { at, r#match: game } => {
                let line = self.introduce(at, &game).await?;
                self.found.insert(game.id.clone(), (at, game));
                Some(line)
            }
            Event::Voided { match_id, penalised } => {
                let (_, game) = self.found.remove(&match_id).context(unknown)?;
                self.voided += 1;
                let locked = penalised.join(", ");
                Some(game.line("void", format!("{WARNING}{locked} declined and is locked out; other parties keep their places{WARNING:#}")))
            }
            Event::Matched { at, r#match: game } => {
                let took = at - self.found.get(&game.id).context(unknown)?.0;
                let Server { id, address } = game.server.as_ref().context("it has no server")?;
                let (players, room) = (game.seats().count(), game.room);
                Some(game.line("ready", format!("{FAINT}{players} of {players} in {took:.1} s, playing on {id} at {address}, room {room}{FAINT:#}")))
            }
            Event::Finished { match_id, ranks, tickets } => {
                let (_, game) = self.found.remove(&match_id).context(unknown)?;
                self.joined.retain(|ticket, _| !tickets.contains(ticket));
                self.played += 1;
                Some(self.conclude(&game, &ranks).await?)
            }
            Event::Other => None,
        })
    }

    async fn introduce(&self, now: f64, game: &Match) -> anyhow::Result<String> {
        let (teams, [left, right]) = self.lineup(game).await?;
        let joined = game.seats().filter_map(|seat| self.joined.get(&seat.ticket));
        let (gap, wait) = ((left.0 - right.0).abs(), now - joined.copied().fold(now, f64::min));
        Ok(game.line("found", format!("{teams}  {FAINT}gap {gap:.0}, waited {wait:.1} s{FAINT:#}")))
    }

    async fn conclude(&self, game: &Match, ranks: &[u32]) -> anyhow::Result<String> {
        let (teams, [(_, left), (_, right)]) = self.lineup(game).await?;
        let verdict = match ranks.first().cmp(&ranks.last()) {
            std::cmp::Ordering::Less => "left won",
            std::cmp::Ordering::Equal => "a draw",
            std::cmp::Ordering::Greater => "right won",
        };
        Ok(game
            .line("rated", format!("{teams}  {STRONG}{verdict}{STRONG:#} {left:+.0} {right:+.0}")))
    }

    /// The players' stored ratings as text, and each team's mean rating and mean last change.
    async fn lineup(&self, game: &Match) -> anyhow::Result<(String, [(f64, f64); 2])> {
        let (mut texts, mut means) = ([String::new(), String::new()], [(0.0, 0.0); 2]);
        for (side, Team { players }) in game.teams.iter().enumerate() {
            for (place, seat) in players.iter().enumerate() {
                let record = self.backend.player(&seat.id).await?;
                let standing = record.ratings.get(&game.queue).context("a player has no rating")?;
                let change = standing.history.first().map_or(0.0, |last| last.change.into());
                means[side].0 += standing.rating / players.len() as f64;
                means[side].1 += change / players.len() as f64;
                if let Some(previous) = players[..place].last() {
                    texts[side].push(if previous.ticket == seat.ticket { '+' } else { ' ' });
                }
                texts[side] += &format!("{:4.0}", standing.rating);
            }
        }
        let ([left, right], [cyan, magenta]) = (texts, SIDES);
        Ok((format!("{cyan}{left:>24}{cyan:#} v {magenta}{right:<24}{magenta:#}"), means))
    }
}

impl Match {
    fn seats(&self) -> impl Iterator<Item = &Seat> {
        self.teams.iter().flat_map(|team| &team.players)
    }

    fn line(&self, step: &str, text: String) -> String {
        // Ids count up, so their ends tell the matches on a screen apart.
        let (queue, id) = (&self.queue, &self.id[self.id.len().saturating_sub(3)..]);
        format!("{STRONG}{queue:<6}{STRONG:#} {FAINT}#{id}{FAINT:#} {step:<5}  {text}")
    }
}
