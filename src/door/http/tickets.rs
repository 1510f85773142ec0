//! The routes of tickets.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use super::extract::{Bearer, Id, Options, Sent};
use crate::wire::{
    Body, Command, Done, LatencyReport, PlayerOnTicket, Problem, ReadyAnswer, State, Status,
    Ticket, TicketId, Watch,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(join))
        .routes(routes!(read_status, cancel))
        .routes(routes!(report_latency))
        .routes(routes!(accept))
        .routes(routes!(decline))
        .routes(routes!(leave_match))
}

/// Join a queue
#[utoipa::path(post, path = "/v1/tickets", request_body = Ticket, responses(
    (status = 201, body = Status, description = "The ticket is queued"),
    (status = 200, body = Status, description = "The ticket was known already"),
))]
async fn join(bearer: Bearer, Sent(ticket): Sent<Ticket>) -> Result<(StatusCode, Body), Problem> {
    bearer.ask(Command::Join(ticket)).await.map(created)
}

/// The answer to a join.
pub(super) fn created(body: Body) -> (StatusCode, Body) {
    let repeat = matches!(&body, Body::Status(status) if status.repeat);
    (if repeat { StatusCode::OK } else { StatusCode::CREATED }, body)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct LongPoll {
    /// How long to hold the answer while the ticket stays in `state`, up to 30 seconds.
    #[serde(default)]
    wait_ms: u32,
    /// The state that the caller last saw. Defaults to `queued`.
    #[serde(default)]
    state: State,
}

/// Read a ticket's status, or wait for it to change
#[utoipa::path(get, path = "/v1/tickets/{id}", params(LongPoll),
    responses((status = 200, body = Status)))]
async fn read_status(
    bearer: Bearer,
    Id(ticket): Id,
    Options(LongPoll { wait_ms, state }): Options<LongPoll>,
) -> Result<Body, Problem> {
    bearer.ask(Command::Watch(Watch { ticket, state: state.into(), wait_ms })).await
}

/// Cancel a ticket
#[utoipa::path(delete, path = "/v1/tickets/{id}", responses((status = 200, body = Status)))]
async fn cancel(bearer: Bearer, Id(ticket): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Cancel(TicketId { ticket })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LatencyBody {
    #[serde(default)]
    player: String,
    /// Round trips in milliseconds, by data centre.
    latency: BTreeMap<String, f32>,
}

/// Replace a waiting player's latencies
#[utoipa::path(post, path = "/v1/tickets/{id}/latency", request_body = LatencyBody,
    responses((status = 200, body = Done)))]
async fn report_latency(
    bearer: Bearer,
    Id(ticket): Id,
    Sent(LatencyBody { player, latency }): Sent<LatencyBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::ReportLatency(LatencyReport { ticket, player, latency })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AnswerBody {
    #[serde(default)]
    player: String,
    /// Naming the match keeps a late answer from counting for a later one.
    #[serde(default, rename = "match")]
    match_id: String,
}

/// Accept a ready check
#[utoipa::path(post, path = "/v1/tickets/{id}/accept", request_body = AnswerBody,
    responses((status = 200, body = Done)))]
async fn accept(
    bearer: Bearer,
    Id(ticket): Id,
    Sent(AnswerBody { player, match_id }): Sent<AnswerBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::Accept(ReadyAnswer { ticket, player, match_id })).await
}

/// Decline a ready check, which closes the ticket
#[utoipa::path(post, path = "/v1/tickets/{id}/decline", request_body = AnswerBody,
    responses((status = 200, body = Status)))]
async fn decline(
    bearer: Bearer,
    Id(ticket): Id,
    Sent(AnswerBody { player, match_id }): Sent<AnswerBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::Decline(ReadyAnswer { ticket, player, match_id })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PlayerBody {
    #[serde(default)]
    player: String,
}

/// Free one player from a running match
#[utoipa::path(post, path = "/v1/tickets/{id}/leave", request_body = PlayerBody,
    responses((status = 200, body = Done)))]
async fn leave_match(
    bearer: Bearer,
    Id(ticket): Id,
    Sent(PlayerBody { player }): Sent<PlayerBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::Leave(PlayerOnTicket { ticket, player })).await
}
