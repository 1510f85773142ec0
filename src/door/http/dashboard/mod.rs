//! The operator's dashboard: a page and its modules, compiled in as they are written.
//!
//! They hold no data, so they need no token. The page gets all that it shows by sending commands
//! with an operator's.

use axum::Router;
use axum::http::{HeaderName, header};
use axum::response::Redirect;
use axum::routing::get;

use super::Context;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each with its path under `/dashboard/`, and its type.
const FILES: [(&str, &str, &str); 12] = [
    ("", "text/html; charset=utf-8", include_str!("index.html")),
    ("style.css", "text/css; charset=utf-8", include_str!("style.css")),
    ("icon.svg", "image/svg+xml", include_str!("icon.svg")),
    ("actions.js", SCRIPT, include_str!("actions.js")),
    ("api.js", SCRIPT, include_str!("api.js")),
    ("dom.js", SCRIPT, include_str!("dom.js")),
    ("format.js", SCRIPT, include_str!("format.js")),
    ("main.js", SCRIPT, include_str!("main.js")),
    ("place.js", SCRIPT, include_str!("place.js")),
    ("player.js", SCRIPT, include_str!("player.js")),
    ("plots.js", SCRIPT, include_str!("plots.js")),
    ("tables.js", SCRIPT, include_str!("tables.js")),
];

/// Only these files load, only the node is called, no page frames this one, and no string can be
/// made into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    // After an upgrade, the page must be that of the new binary.
    (header::CACHE_CONTROL, "no-cache"),
];

pub(super) fn routes() -> Router<Context> {
    // Every address is relative, so that a proxy may put the node under a path.
    let router = Router::new().route("/dashboard", get(async || Redirect::to("dashboard/")));
    FILES.into_iter().fold(router, |router, (name, kind, text)| {
        let serve = async move || (HEADERS, [(header::CONTENT_TYPE, kind)], text);
        router.route(&format!("/dashboard/{name}"), get(serve))
    })
}
