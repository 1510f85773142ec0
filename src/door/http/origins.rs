//! Which web pages may call the node.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, Method, header};
use tower_http::cors::{AllowOrigin, CorsLayer};

/// How long a browser may remember a preflight. Chromium allows no longer.
const PREFLIGHT_LIFE: Duration = Duration::from_hours(2);

#[derive(Clone)]
pub struct Origins(Arc<[String]>);

impl Origins {
    pub fn new(allowed: &[String]) -> Self {
        Self(allowed.into())
    }

    /// A browser enforces this for HTTP. Tokens travel in a header, so cookies are never allowed.
    pub(super) fn cors(&self) -> CorsLayer {
        let origins = self.clone();
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| origins.lists(origin)))
            .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
            .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE])
            .expose_headers([header::RETRY_AFTER])
            .max_age(PREFLIGHT_LIFE)
    }

    /// A browser lets any page open a WebSocket, so there the node must refuse. A client that is
    /// not a browser sends no origin, or the node's own.
    pub(super) fn admit(&self, headers: &HeaderMap) -> bool {
        headers.get(header::ORIGIN).is_none_or(|origin| {
            let site = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            let own =
                site.zip(headers.get(header::HOST)).is_some_and(|((_, site), host)| host == site);
            own || self.lists(origin)
        })
    }

    fn lists(&self, origin: &HeaderValue) -> bool {
        self.0.iter().any(|allowed| allowed == "*" || origin == allowed)
    }
}
