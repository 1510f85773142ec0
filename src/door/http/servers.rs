//! The routes of game servers. A server's id is its token's subject.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Context;
use super::extract::{Bearer, Id, Options, Sent};
use crate::wire::{
    AllocationAnswer, Arrivals, Backfill, Body, Command, Empty, MeasuredLatency, Problem,
    RosterQuery,
};

pub(super) fn routes() -> Router<Context> {
    Router::new()
        .route(
            "/v1/server/register",
            post(async |bearer: Bearer, Sent(body)| bearer.ask(Command::Register(body)).await),
        )
        .route(
            "/v1/server/poll",
            post(async |bearer: Bearer, Sent(body)| bearer.ask(Command::Poll(body)).await),
        )
        .route(
            "/v1/server/unregister",
            post(async |bearer: Bearer, Sent(body)| bearer.ask(Command::Unregister(body)).await),
        )
        .route("/v1/matches/{id}/allocation", post(answer_allocation))
        .route("/v1/matches/{id}/arrivals", post(confirm_arrivals))
        .route("/v1/matches/{id}/latency", post(report_measured))
        .route("/v1/matches/{id}/backfill", put(start_backfill).delete(stop_backfill))
        .route("/v1/matches/{id}/roster", get(read_roster))
        .route("/v1/fleet", get(async |bearer: Bearer| bearer.ask(Command::Fleet(Empty {})).await))
        .route("/.well-known/jwks.json", get(join_keys))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AllocationBody {
    attempt: u32,
    ready: bool,
}

async fn answer_allocation(
    bearer: Bearer,
    Id(match_id): Id,
    Sent(body): Sent<AllocationBody>,
) -> Result<Body, Problem> {
    bearer
        .ask(Command::AnswerAllocation(AllocationAnswer {
            match_id,
            attempt: body.attempt,
            ready: body.ready,
        }))
        .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArrivalsBody {
    players: Vec<String>,
}

async fn confirm_arrivals(
    bearer: Bearer,
    Id(match_id): Id,
    Sent(body): Sent<ArrivalsBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::ConfirmArrivals(Arrivals { match_id, players: body.players })).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MeasuredBody {
    latency: BTreeMap<String, f32>,
}

async fn report_measured(
    bearer: Bearer,
    Id(match_id): Id,
    Sent(body): Sent<MeasuredBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::ReportMeasured(MeasuredLatency { match_id, latency: body.latency })).await
}

async fn start_backfill(bearer: Bearer, Id(match_id): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Backfill(Backfill { match_id, wanted: true })).await
}

async fn stop_backfill(bearer: Bearer, Id(match_id): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Backfill(Backfill { match_id, wanted: false })).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RosterOptions {
    after: Option<u32>,
}

async fn read_roster(
    bearer: Bearer,
    Id(match_id): Id,
    Options(RosterOptions { after }): Options<RosterOptions>,
) -> Result<Body, Problem> {
    bearer.ask(Command::Roster(RosterQuery { match_id, after })).await
}

/// The public key that checks join tokens, as RFC 8037 writes it.
async fn join_keys(State(context): State<Context>) -> Json<Value> {
    let key = &context.reception.catalog.join_key;
    Json(
        json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "x": key}]}),
    )
}
