//! The HTTP door: the same commands as JSON, and the routes that an operator watches.
//!
//! A route's `utoipa::path` is both its place in the router and its entry in the OpenAPI document.

mod batch;
mod dashboard;
mod extract;
mod matches;
mod openapi;
mod operator;
mod origins;
mod parties;
mod players;
mod problem;
mod routes;
mod servers;
mod standby;
mod tickets;
mod upgrade;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;

pub use origins::Origins;
pub use standby::StandbyDoor;
pub use upgrade::probe_router;

use super::websocket::Gate;
use super::{Reception, Reloader, tcp};
use crate::runtime::Hub;

type Routes = OpenApiRouter<Context>;

#[derive(Clone)]
pub struct Context {
    pub hub: Arc<Hub>,
    pub reception: Arc<Reception>,
    pub reloader: Arc<Reloader>,
    pub gate: Arc<Gate>,
    pub origins: Origins,
    /// Whether connections come from a proxy, and not from the callers themselves.
    pub proxied: bool,
}

/// Serves until the node stops.
pub async fn serve(port: tcp::Port, context: Context) -> std::io::Result<()> {
    let Context { hub, reception, .. } = context.clone();
    tokio::spawn(async move { reception.keep_up().await });
    port.serve(routes::router(context), hub.stopped()).await
}
