//! The routes with which an operator sees the node and steps in.

use utoipa_axum::routes;

use super::Routes;
use super::extract::{Bearer, Id, Options};
use crate::wire::{
    Body, Command, Done, Explanation, Overview, OverviewQuery, PlayerId, Problem, QueuePause,
    Status, TicketId,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(read_overview))
        .routes(routes!(find_player))
        .routes(routes!(explain))
        .routes(routes!(pause_queue, resume_queue))
}

/// Read the node's queues, history, fleet and recent matches
#[utoipa::path(get, path = "/v1/overview", params(OverviewQuery),
    responses((status = 200, body = Overview)))]
async fn read_overview(
    bearer: Bearer,
    Options(query): Options<OverviewQuery>,
) -> Result<Body, Problem> {
    bearer.ask(Command::Overview(query)).await
}

/// Read the status of the ticket that a player is on
#[utoipa::path(get, path = "/v1/players/{id}/ticket", responses((status = 200, body = Status)))]
async fn find_player(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::FindPlayer(PlayerId { player })).await
}

/// Say why a ticket is waiting
#[utoipa::path(get, path = "/v1/tickets/{id}/explanation",
    responses((status = 200, body = Explanation)))]
async fn explain(bearer: Bearer, Id(ticket): Id) -> Result<Body, Problem> {
    bearer.ask(Command::Explain(TicketId { ticket })).await
}

/// Stop a queue from forming matches and taking joins
#[utoipa::path(put, path = "/v1/queues/{id}/pause", responses((status = 200, body = Done)))]
async fn pause_queue(bearer: Bearer, Id(queue): Id) -> Result<Body, Problem> {
    bearer.ask(Command::SetPause(QueuePause { queue, paused: true })).await
}

/// Let a paused queue go on
#[utoipa::path(delete, path = "/v1/queues/{id}/pause", responses((status = 200, body = Done)))]
async fn resume_queue(bearer: Bearer, Id(queue): Id) -> Result<Body, Problem> {
    bearer.ask(Command::SetPause(QueuePause { queue, paused: false })).await
}
