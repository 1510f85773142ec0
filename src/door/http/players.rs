//! The routes of the player store and the event stream.

use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::extract::{Bearer, Id, Options, Sent};
use crate::wire::{
    Body, Command, Done, EventPage, EventQuery, NewRating, NewRatings, PlayerId, PlayerRecord,
    Problem,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(read_player, erase_player))
        .routes(routes!(set_rating))
        .routes(routes!(lift_penalty))
        .routes(routes!(set_ratings))
        .routes(routes!(read_events))
}

/// Read a player's ratings, history and penalty
#[utoipa::path(get, path = "/v1/players/{id}", responses((status = 200, body = PlayerRecord)))]
async fn read_player(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::ReadPlayer(PlayerId { player })).await
}

/// Delete a player's ratings, history and penalty
#[utoipa::path(delete, path = "/v1/players/{id}", responses((status = 200, body = Done)))]
async fn erase_player(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::ErasePlayer(PlayerId { player })).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RatingBody {
    queue: String,
    rating: f64,
    uncertainty: Option<f64>,
    games: Option<u32>,
}

/// Set a player's rating in one queue
#[utoipa::path(post, path = "/v1/players/{id}/rating", request_body = RatingBody,
    responses((status = 200, body = Done)))]
async fn set_rating(
    bearer: Bearer,
    Id(player): Id,
    Sent(RatingBody { queue, rating, uncertainty, games }): Sent<RatingBody>,
) -> Result<Body, Problem> {
    let ratings = vec![NewRating { player, queue, rating, uncertainty, games }];
    set_ratings(bearer, Sent(NewRatings { ratings })).await
}

/// Set many ratings, all or none
#[utoipa::path(post, path = "/v1/ratings", request_body = NewRatings,
    responses((status = 200, body = Done)))]
async fn set_ratings(bearer: Bearer, Sent(ratings): Sent<NewRatings>) -> Result<Body, Problem> {
    bearer.ask(Command::SetRatings(ratings)).await
}

/// End a player's lock, and forgive their strikes
#[utoipa::path(delete, path = "/v1/players/{id}/penalty", responses((status = 200, body = Done)))]
async fn lift_penalty(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::LiftPenalty(PlayerId { player })).await
}

/// Read events from a position on, or wait for the next
#[utoipa::path(get, path = "/v1/events", params(EventQuery),
    responses((status = 200, body = EventPage)))]
async fn read_events(bearer: Bearer, Options(query): Options<EventQuery>) -> Result<Body, Problem> {
    bearer.ask(Command::ReadEvents(query)).await
}
