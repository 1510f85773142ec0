//! The router, and the routes that are about the node itself.

use axum::extract::{DefaultBodyLimit, State};
use axum::http::header;
use axum::middleware::from_extractor_with_state;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use utoipa_axum::routes;

use super::extract::{Bearer, Stranger};
use super::{
    Context, Routes, batch, dashboard, matches, openapi, operator, parties, players, servers,
    tickets, upgrade,
};
use crate::door::Reloaded;
use crate::engine::Service;
use crate::model::Role;
use crate::runtime::{Stopped, cut_off, metrics};
use crate::wire::frame::MAX_FRAME;
use crate::wire::{Body, Catalog, Code, Command, Empty, Problem};

pub(super) fn router(context: Context) -> Router {
    let routes = Routes::new()
        .merge(tickets::routes())
        .merge(batch::routes())
        .merge(matches::routes())
        .merge(parties::routes())
        .merge(players::routes())
        .merge(servers::routes())
        .merge(operator::routes())
        .routes(routes!(list_queues))
        .routes(routes!(check_health))
        .routes(routes!(check_readiness))
        .routes(routes!(reload))
        .routes(routes!(read_metrics));
    let strangers = from_extractor_with_state::<Stranger, _>(context.clone());
    openapi::with_document(routes)
        .merge(dashboard::routes().merge(upgrade::probe_router()).route_layer(strangers))
        .merge(upgrade::routes())
        .fallback(async || {
            Code::UnknownRoute.because("there is no such route: `/openapi.json` lists them")
        })
        .method_not_allowed_fallback(async || {
            Code::WrongMethod.because("the route does not take this method")
        })
        .layer(DefaultBodyLimit::max(MAX_FRAME))
        .layer(context.origins.cors())
        .with_state(context)
}

impl IntoResponse for Body {
    fn into_response(self) -> Response {
        match self {
            Self::Status(status) => Json(status).into_response(),
            Self::Player(record) => Json(record).into_response(),
            Self::Events(page) => Json(page).into_response(),
            Self::Problem(problem) => problem.into_response(),
            Self::Done(done) => Json(done).into_response(),
            Self::Party(party) => Json(party).into_response(),
            Self::Registered(registered) => Json(registered).into_response(),
            Self::Orders(orders) => Json(orders).into_response(),
            Self::Roster(roster) => Json(roster).into_response(),
            Self::Fleet(fleet) => Json(fleet).into_response(),
            Self::Overview(overview) => Json(overview).into_response(),
            Self::Explanation(explanation) => Json(explanation).into_response(),
            Self::Notice(notice) => Json(notice).into_response(),
            Self::Catalog(catalog) => Json(catalog).into_response(),
        }
    }
}

/// List the queues, regions and data centres
#[utoipa::path(get, path = "/v1/queues", responses((status = 200, body = Catalog)))]
async fn list_queues(bearer: Bearer) -> Result<Body, Problem> {
    bearer.ask(Command::Catalog(Empty {})).await
}

/// Check that the node is making progress
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, body = String)))]
async fn check_health(State(context): State<Context>) -> Result<&'static str, Problem> {
    let stalled = || Code::Unavailable.because("a worker, the matcher or the journal has stalled");
    context.hub.is_healthy().await.then_some("ok\n").ok_or_else(stalled)
}

/// Check that the node takes joins
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200, body = String)))]
async fn check_readiness(context: State<Context>) -> Result<&'static str, Problem> {
    if context.hub.service() != Service::Open {
        return Err(Stopped.into());
    }
    if context.hub.clock.stopped_for().is_some() {
        return Err(cut_off());
    }
    check_health(context).await
}

/// Read the configuration file again, and follow it
#[utoipa::path(post, path = "/v1/reload", responses((status = 200, body = Reloaded)))]
async fn reload(State(context): State<Context>, bearer: Bearer) -> Result<Json<Reloaded>, Problem> {
    if bearer.caller.role != Role::Operator {
        return Err(Code::Forbidden.because("a reload is for an operator"));
    }
    context.reloader.reload(&bearer.caller.subject).await.map(Json)
}

/// Read the Prometheus metrics
#[utoipa::path(get, path = "/metrics",
    responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
async fn read_metrics(bearer: Bearer) -> Result<impl IntoResponse, Problem> {
    if bearer.caller.role != Role::Operator {
        return Err(Code::Forbidden.because("metrics are for an operator"));
    }
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, content_type)], metrics::render(&bearer.hub).await?))
}
