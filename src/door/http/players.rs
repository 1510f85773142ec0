//! The routes of the player store and the event stream.

use axum::Router;
use axum::routing::{delete, get, post};
use serde::Deserialize;

use super::Context;
use super::extract::{Bearer, Id, Options, Sent};
use crate::wire::{Body, Command, EventQuery, NewRating, NewRatings, PlayerId, Problem};

pub(super) fn routes() -> Router<Context> {
    Router::new()
        .route("/v1/players/{id}", get(read_player))
        .route("/v1/players/{id}/rating", post(set_rating))
        .route("/v1/players/{id}/penalty", delete(lift_penalty))
        .route("/v1/ratings", post(set_ratings))
        .route("/v1/events", get(read_events))
}

async fn read_player(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::ReadPlayer(PlayerId { player })).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RatingBody {
    queue: String,
    rating: f64,
    uncertainty: Option<f64>,
    games: Option<u32>,
}

async fn set_rating(
    bearer: Bearer,
    Id(player): Id,
    Sent(RatingBody { queue, rating, uncertainty, games }): Sent<RatingBody>,
) -> Result<Body, Problem> {
    let ratings = vec![NewRating { player, queue, rating, uncertainty, games }];
    set_ratings(bearer, Sent(NewRatings { ratings })).await
}

async fn set_ratings(bearer: Bearer, Sent(ratings): Sent<NewRatings>) -> Result<Body, Problem> {
    bearer.ask(Command::SetRatings(ratings)).await
}

async fn lift_penalty(bearer: Bearer, Id(player): Id) -> Result<Body, Problem> {
    bearer.ask(Command::LiftPenalty(PlayerId { player })).await
}

async fn read_events(bearer: Bearer, Options(query): Options<EventQuery>) -> Result<Body, Problem> {
    bearer.ask(Command::ReadEvents(query)).await
}
