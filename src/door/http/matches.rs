//! The routes of one match, for its game server or a backend.

use std::collections::BTreeMap;

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use super::extract::{Bearer, Id, Options, Sent};
use crate::wire::{
    AllocationAnswer, Arrivals, Backfill, Body, Command, Done, MatchResult, MatchRoster,
    MeasuredLatency, Problem, RosterQuery,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(answer_allocation))
        .routes(routes!(confirm_arrivals))
        .routes(routes!(report_measured))
        .routes(routes!(start_backfill, stop_backfill))
        .routes(routes!(read_roster))
        .routes(routes!(report_result))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AllocationBody {
    attempt: u32,
    /// True: players may connect. False: this attempt is not running here, and never will.
    ready: bool,
}

/// Answer an order to run or revoke a match
#[utoipa::path(post, path = "/v1/matches/{id}/allocation", request_body = AllocationBody,
    responses((status = 200, body = Done)))]
async fn answer_allocation(
    bearer: Bearer,
    Id(match_id): Id,
    Sent(AllocationBody { attempt, ready }): Sent<AllocationBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::AnswerAllocation(AllocationAnswer { match_id, attempt, ready })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ArrivalsBody {
    players: Vec<String>,
}

/// Say who arrived, which frees everyone else
#[utoipa::path(post, path = "/v1/matches/{id}/arrivals", request_body = ArrivalsBody,
    responses((status = 200, body = Done)))]
async fn confirm_arrivals(
    bearer: Bearer,
    Id(match_id): Id,
    Sent(ArrivalsBody { players }): Sent<ArrivalsBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::ConfirmArrivals(Arrivals { match_id, players })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MeasuredBody {
    /// Round trips to the match's data centre in milliseconds, by player.
    latency: BTreeMap<String, f32>,
}

/// Report the latencies that the game server measured
#[utoipa::path(post, path = "/v1/matches/{id}/latency", request_body = MeasuredBody,
    responses((status = 200, body = Done)))]
async fn report_measured(
    bearer: Bearer,
    Id(match_id): Id,
    Sent(MeasuredBody { latency }): Sent<MeasuredBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::ReportMeasured(MeasuredLatency { match_id, latency })).await
}

/// Ask for players to fill a running match's empty seats
#[utoipa::path(put, path = "/v1/matches/{id}/backfill",
    responses((status = 200, body = MatchRoster)))]
async fn start_backfill(bearer: Bearer, Id(match_id): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Backfill(Backfill { match_id, wanted: true })).await
}

/// Stop asking for players
#[utoipa::path(delete, path = "/v1/matches/{id}/backfill",
    responses((status = 200, body = MatchRoster)))]
async fn stop_backfill(bearer: Bearer, Id(match_id): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Backfill(Backfill { match_id, wanted: false })).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct RosterOptions {
    /// While the match asks for players and has this revision, hold the answer for a few seconds.
    after: Option<u32>,
}

/// Read who is in a match, or wait for backfill to change that
#[utoipa::path(get, path = "/v1/matches/{id}/roster", params(RosterOptions),
    responses((status = 200, body = MatchRoster)))]
async fn read_roster(
    bearer: Bearer,
    Id(match_id): Id,
    Options(RosterOptions { after }): Options<RosterOptions>,
) -> Result<Body, Problem> {
    bearer.ask(Command::Roster(RosterQuery { match_id, after })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ResultBody {
    /// One a team, in team order. The lowest wins, and equal ranks are a draw.
    ranks: Vec<u32>,
    #[serde(default)]
    leavers: Vec<String>,
}

/// End a match with its result
#[utoipa::path(post, path = "/v1/matches/{id}/result", request_body = ResultBody,
    responses((status = 200, body = Done)))]
async fn report_result(
    bearer: Bearer,
    Id(match_id): Id,
    Sent(ResultBody { ranks, leavers }): Sent<ResultBody>,
) -> Result<Body, Problem> {
    bearer.ask(Command::ReportResult(MatchResult { match_id, ranks, leavers })).await
}
