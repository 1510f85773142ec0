//! Each route, and the command that it stands for.

use std::collections::BTreeMap;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;

use super::Context;
use super::extract::{Bearer, Id, Sent};
use crate::model::Role;
use crate::runtime::metrics;
use crate::wire::frame::MAX_FRAME;
use crate::wire::{
    Body, Code, Command, EventPage, LatencyReport, MatchResult, PlayerOnTicket, Problem,
    ReadyAnswer, Ticket, TicketId,
};

pub(super) fn router(context: Context) -> Router {
    Router::new()
        .route("/v1/tickets", post(join))
        .route("/v1/tickets/{id}", get(status).delete(cancel))
        .route("/v1/tickets/{id}/latency", post(report_latency))
        .route("/v1/tickets/{id}/leave", post(leave))
        .route("/v1/matches/{id}/result", post(report_result))
        .route("/v1/tickets/{id}/accept", post(accept))
        .route("/v1/tickets/{id}/decline", post(decline))
        .merge(super::parties::routes())
        .merge(super::servers::routes())
        .merge(super::players::routes())
        .route("/healthz", get(health))
        .route("/readyz", get(health))
        .route("/metrics", get(read_metrics))
        .fallback(async || Code::UnknownRoute.because("there is no such route"))
        .method_not_allowed_fallback(async || {
            Code::WrongMethod.because("the route does not take this method")
        })
        .layer(DefaultBodyLimit::max(MAX_FRAME))
        .with_state(context)
}

impl IntoResponse for Body {
    fn into_response(self) -> Response {
        match self {
            Self::Status(status) => Json(status).into_response(),
            Self::Player(record) => Json(record).into_response(),
            Self::Events(EventPage { events, next, end }) => {
                let json =
                    format!(r#"{{"events":[{}],"next":{next},"end":{end}}}"#, events.join(","));
                ([(header::CONTENT_TYPE, "application/json")], json).into_response()
            }
            Self::Problem(problem) => problem.into_response(),
            Self::Done(done) => Json(done).into_response(),
            Self::Party(party) => Json(party).into_response(),
            Self::Registered(registered) => Json(registered).into_response(),
            Self::Orders(orders) => Json(orders).into_response(),
            Self::Roster(roster) => Json(roster).into_response(),
            Self::Fleet(fleet) => Json(fleet).into_response(),
            Self::Notice(_) | Self::Catalog(_) => Json(serde_json::Map::new()).into_response(),
        }
    }
}

async fn join(bearer: Bearer, Sent(ticket): Sent<Ticket>) -> Result<(StatusCode, Body), Problem> {
    bearer.ask(Command::Join(ticket)).await.map(created)
}

/// The answer to a join.
pub(super) fn created(body: Body) -> (StatusCode, Body) {
    let repeat = matches!(&body, Body::Status(status) if status.repeat);
    (if repeat { StatusCode::OK } else { StatusCode::CREATED }, body)
}

async fn status(bearer: Bearer, Id(ticket): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Status(TicketId { ticket })).await
}

async fn cancel(bearer: Bearer, Id(ticket): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Cancel(TicketId { ticket })).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LatencyBody {
    #[serde(default)]
    player: String,
    latency: BTreeMap<String, f32>,
}

async fn report_latency(
    bearer: Bearer,
    Id(ticket): Id,
    Sent(body): Sent<LatencyBody>,
) -> Result<Body, Problem> {
    bearer
        .ask(Command::ReportLatency(LatencyReport {
            ticket,
            player: body.player,
            latency: body.latency,
        }))
        .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlayerBody {
    #[serde(default)]
    player: String,
}

async fn leave(
    bearer: Bearer,
    Id(ticket): Id,
    Sent(body): Sent<PlayerBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::Leave(PlayerOnTicket { ticket, player: body.player })).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AnswerBody {
    #[serde(default)]
    player: String,
    #[serde(default)]
    r#match: String,
}

async fn accept(
    bearer: Bearer,
    Id(ticket): Id,
    Sent(body): Sent<AnswerBody>,
) -> Result<Body, Problem> {
    bearer
        .ask(Command::Accept(ReadyAnswer { ticket, player: body.player, match_id: body.r#match }))
        .await
}

async fn decline(
    bearer: Bearer,
    Id(ticket): Id,
    Sent(body): Sent<AnswerBody>,
) -> Result<Body, Problem> {
    bearer
        .ask(Command::Decline(ReadyAnswer { ticket, player: body.player, match_id: body.r#match }))
        .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ResultBody {
    ranks: Vec<u32>,
    #[serde(default)]
    leavers: Vec<String>,
}

async fn report_result(
    bearer: Bearer,
    Id(match_id): Id,
    Sent(body): Sent<ResultBody>,
) -> Result<Body, Problem> {
    bearer
        .ask(Command::ReportResult(MatchResult {
            match_id,
            ranks: body.ranks,
            leavers: body.leavers,
        }))
        .await
}

/// A node answers only after recovery, and takes joins whenever it is healthy, so ready is healthy.
async fn health(State(context): State<Context>) -> Result<&'static str, Problem> {
    let stalled = || Code::Unavailable.because("a worker, the matcher or the journal has stalled");
    context.hub.is_healthy().await.then_some("ok\n").ok_or_else(stalled)
}

async fn read_metrics(bearer: Bearer) -> Result<impl IntoResponse, Problem> {
    if bearer.caller.role != Role::Operator {
        return Err(Code::Forbidden.because("metrics are for an operator"));
    }
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, content_type)], metrics::render(&bearer.hub).await?))
}
