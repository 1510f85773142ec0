//! Short ways to write commands, and to read what comes back.

use muster::wire::{
    self, Body, Command, LatencyReport, MatchResult, Need, Notice, Player, PlayerOnTicket, State,
    Status, TicketId,
};

/// A join. Unless told otherwise, it is for the queue named `q`.
#[derive(Clone)]
pub struct Join(pub wire::Ticket);

/// One player, on a ticket of the same name.
pub fn solo(name: &str, rating: impl Into<f64>) -> Join {
    party(name, &[name], rating)
}

pub fn party(id: &str, members: &[&str], rating: impl Into<f64>) -> Join {
    let rating = Some(rating.into());
    let players = members.iter().map(|&id| Player { id: id.into(), rating, ..Player::default() });
    Join(wire::Ticket { players: players.collect(), ..Default::default() }).id(id).queues(&["q"])
}

impl Join {
    pub fn id(mut self, id: &str) -> Self {
        self.0.id = id.into();
        self
    }

    pub fn queues(mut self, queues: &[&str]) -> Self {
        self.0.queues = queues.iter().map(|&queue| queue.into()).collect();
        self
    }

    pub fn region(mut self, region: &str) -> Self {
        self.0.region = Some(region.into());
        self
    }

    pub fn latency(self, latency: &[(&str, f32)]) -> Self {
        self.each(|player| player.latency = by_name(latency))
    }

    pub fn each(mut self, change: impl FnMut(&mut Player)) -> Self {
        self.0.players.iter_mut().for_each(change);
        self
    }
}

impl From<Join> for Command {
    fn from(join: Join) -> Self {
        Self::Join(join.0)
    }
}

pub fn status(ticket: &str) -> Command {
    Command::Status(TicketId { ticket: ticket.into() })
}

pub fn resume(ticket: &str) -> Command {
    Command::Resume(TicketId { ticket: ticket.into() })
}

pub fn cancel(ticket: &str) -> Command {
    Command::Cancel(TicketId { ticket: ticket.into() })
}

pub fn leave(ticket: &str, player: &str) -> Command {
    Command::Leave(PlayerOnTicket { ticket: ticket.into(), player: player.into() })
}

/// An empty `check` means the ticket's present one.
pub fn accept(ticket: &str, player: &str, check: &str) -> Command {
    Command::Accept(ready_answer(ticket, player, check))
}

pub fn decline(ticket: &str, player: &str, check: &str) -> Command {
    Command::Decline(ready_answer(ticket, player, check))
}

fn ready_answer(ticket: &str, player: &str, check: &str) -> wire::ReadyAnswer {
    wire::ReadyAnswer { ticket: ticket.into(), player: player.into(), match_id: check.into() }
}

pub fn probe(ticket: &str, player: &str, latency: &[(&str, f32)]) -> Command {
    let (ticket, player) = (ticket.into(), player.into());
    Command::ReportLatency(LatencyReport { ticket, player, latency: by_name(latency) })
}

pub fn result(game: &wire::Match, ranks: &[u32]) -> Command {
    result_with_leavers(game, ranks, &[])
}

pub fn result_with_leavers(game: &wire::Match, ranks: &[u32], leavers: &[&str]) -> Command {
    let leavers = leavers.iter().map(|&leaver| leaver.into()).collect();
    Command::ReportResult(MatchResult { match_id: game.id.clone(), ranks: ranks.into(), leavers })
}

fn by_name<C: FromIterator<(String, f32)>>(latency: &[(&str, f32)]) -> C {
    latency.iter().map(|&(name, ms)| (name.to_owned(), ms)).collect()
}

/// A response in a few words: `done`, a problem's code, or a state with its reason or unusual need.
pub fn gist(body: &Body) -> String {
    match body {
        Body::Done(done) => if done.repeat { "done before" } else { "done" }.into(),
        Body::Registered(_) => "registered".into(),
        Body::Party(party) => format!("party: {}", party.members.join(" ")),
        Body::Problem(problem) => problem.code().to_string(),
        Body::Status(status) if status.repeat => format!("{} again", state(status)),
        Body::Status(status) => state(status),
        Body::Notice(Notice { superseded: true, .. }) => "superseded".into(),
        Body::Notice(notice) => state(&notice.status_of(String::new())),
        other => format!("{other:?}"),
    }
}

fn state(status: &Status) -> String {
    let need = status.waiting.as_ref().map(|waiting| waiting.need());
    match (status.state(), need) {
        (State::Closed, _) => format!("closed: {}", status.reason()),
        (
            State::Queued,
            Some(need @ (Need::Capacity | Need::Latency | Need::Connection | Need::OpenQueue)),
        ) => {
            format!("queued: {need}")
        }
        (state, _) => state.to_string(),
    }
}

/// Who plays whom, as `a b | c d`, in alphabetical order.
pub fn line_up(game: &wire::Match) -> String {
    let team = |team: &wire::Team| {
        let mut players: Vec<_> = team.players.iter().map(|seat| &seat.id[..]).collect();
        players.sort_unstable();
        players.join(" ")
    };
    let mut teams: Vec<_> = game.teams.iter().map(team).collect();
    teams.sort_unstable();
    teams.join(" | ")
}
