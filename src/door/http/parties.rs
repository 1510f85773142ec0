//! The routes of parties. Each is under the player for whom it acts.

use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::extract::{Bearer, Id, Sent};
use super::tickets::created;
use crate::wire::{
    Body, Code, Command, Done, Kick, Party, PartyEntry, PartyMember, PartyTicket, Player, Problem,
    Status,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(read_party, enter_party, leave_party))
        .routes(routes!(kick))
        .routes(routes!(queue_party))
}

/// Read a player's party
#[utoipa::path(get, path = "/v1/players/{id}/party", responses((status = 200, body = Party)))]
async fn read_party(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Party(PartyMember { player })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct EntryBody {
    /// With none, a party is created.
    code: Option<String>,
    player: Option<Player>,
}

/// Create a party, or enter one by its code
#[utoipa::path(put, path = "/v1/players/{id}/party", request_body = EntryBody,
    responses((status = 200, body = Party)))]
async fn enter_party(
    bearer: Bearer,
    Id(id): Id,
    Sent(body): Sent<EntryBody>,
) -> Result<Body, Problem> {
    let player = body.player.unwrap_or_else(|| Player { id: id.clone(), ..Player::default() });
    if player.id != id {
        return Err(Code::InvalidPlayer.because("`player.id` is not the player in the path"));
    }
    let command = if body.code.is_some() { Command::JoinParty } else { Command::CreateParty };
    bearer
        .ask(command(PartyEntry { player: Some(player), code: body.code.unwrap_or_default() }))
        .await
}

/// Leave a party
#[utoipa::path(delete, path = "/v1/players/{id}/party", responses((status = 200, body = Done)))]
async fn leave_party(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::LeaveParty(PartyMember { player })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct KickBody {
    player: String,
}

/// Remove a member, as the party's leader
#[utoipa::path(post, path = "/v1/players/{id}/party/kick", request_body = KickBody,
    responses((status = 200, body = Party)))]
async fn kick(bearer: Bearer, Id(leader): Id, Sent(body): Sent<KickBody>) -> Result<Body, Problem> {
    bearer.ask(Command::Kick(Kick { leader, player: body.player })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PartyTicketBody {
    id: String,
    queues: Vec<String>,
    region: Option<String>,
}

/// Queue a party, as its leader
#[utoipa::path(post, path = "/v1/players/{id}/party/tickets", request_body = PartyTicketBody,
    responses((status = 201, body = Status), (status = 200, body = Status)))]
async fn queue_party(
    bearer: Bearer,
    Id(leader): Id,
    Sent(body): Sent<PartyTicketBody>,
) -> Result<(StatusCode, Body), Problem> {
    let PartyTicketBody { id, queues, region } = body;
    bearer.ask(Command::QueueParty(PartyTicket { leader, id, queues, region })).await.map(created)
}
