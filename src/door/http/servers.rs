//! The routes of game servers. A server's id is its token's subject.

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::extract::{Bearer, Sent};
use super::{Context, Routes};
use crate::wire::{
    Body, Command, Done, Empty, Fleet, Orders, Problem, Registered, Registration, ServerInstance,
    ServerPoll,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(register))
        .routes(routes!(poll))
        .routes(routes!(unregister))
        .routes(routes!(read_fleet))
        .routes(routes!(read_join_keys))
}

/// Offer a game server's slots
#[utoipa::path(post, path = "/v1/server/register", request_body = Registration,
    responses((status = 200, body = Registered)))]
async fn register(bearer: Bearer, Sent(body): Sent<Registration>) -> Result<Body, Problem> {
    bearer.ask(Command::Register(body)).await
}

/// Send a game server's heartbeat, and fetch its orders
#[utoipa::path(post, path = "/v1/server/poll", request_body = ServerPoll,
    responses((status = 200, body = Orders)))]
async fn poll(bearer: Bearer, Sent(body): Sent<ServerPoll>) -> Result<Body, Problem> {
    bearer.ask(Command::Poll(body)).await
}

/// Withdraw a game server
#[utoipa::path(post, path = "/v1/server/unregister", request_body = ServerInstance,
    responses((status = 200, body = Done)))]
async fn unregister(bearer: Bearer, Sent(body): Sent<ServerInstance>) -> Result<Body, Problem> {
    bearer.ask(Command::Unregister(body)).await
}

/// Read how many servers each data centre has, and should have
#[utoipa::path(get, path = "/v1/fleet", responses((status = 200, body = Fleet)))]
async fn read_fleet(bearer: Bearer) -> Result<Body, Problem> {
    bearer.ask(Command::Fleet(Empty {})).await
}

/// Read the public key that checks join tokens, as RFC 8037 writes it
#[utoipa::path(get, path = "/.well-known/jwks.json", security(()),
    responses((status = 200, body = Object)))]
async fn read_join_keys(State(context): State<Context>) -> Json<Value> {
    let key = &context.reception.catalog.load().join_key;
    Json(
        json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "x": key}]}),
    )
}
