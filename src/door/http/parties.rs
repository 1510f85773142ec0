//! The routes of parties. Each is under the player for whom it acts.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde::Deserialize;

use super::Context;
use super::extract::{Bearer, Id, Sent};
use super::routes::created;
use crate::wire::{
    Body, Code, Command, Kick, PartyEntry, PartyMember, PartyTicket, Player, Problem,
};

pub(super) fn routes() -> Router<Context> {
    Router::new()
        .route("/v1/players/{id}/party", get(show).put(enter).delete(leave))
        .route("/v1/players/{id}/party/kick", post(kick))
        .route("/v1/players/{id}/party/tickets", post(queue))
}

async fn show(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Party(PartyMember { player })).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EntryBody {
    /// With none, a party is created.
    code: Option<String>,
    player: Option<Player>,
}

async fn enter(bearer: Bearer, Id(id): Id, Sent(body): Sent<EntryBody>) -> Result<Body, Problem> {
    let player = body.player.unwrap_or_else(|| Player { id: id.clone(), ..Player::default() });
    if player.id != id {
        return Err(Code::InvalidPlayer.because("`player.id` is not the player in the path"));
    }
    let command = if body.code.is_some() { Command::JoinParty } else { Command::CreateParty };
    bearer
        .ask(command(PartyEntry { player: Some(player), code: body.code.unwrap_or_default() }))
        .await
}

async fn leave(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::LeaveParty(PartyMember { player })).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KickBody {
    player: String,
}

async fn kick(bearer: Bearer, Id(leader): Id, Sent(body): Sent<KickBody>) -> Result<Body, Problem> {
    bearer.ask(Command::Kick(Kick { leader, player: body.player })).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TicketBody {
    id: String,
    queues: Vec<String>,
    region: Option<String>,
}

async fn queue(
    bearer: Bearer,
    Id(leader): Id,
    Sent(body): Sent<TicketBody>,
) -> Result<(StatusCode, Body), Problem> {
    let TicketBody { id, queues, region } = body;
    bearer.ask(Command::QueueParty(PartyTicket { leader, id, queues, region })).await.map(created)
}
