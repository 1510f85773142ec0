//! A refusal as an RFC 9457 problem.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::runtime::Stopped;
use crate::wire::{Code, Problem};

/// About how long a node takes to start again, or a standby to take over.
const RESTART: Duration = Duration::from_secs(1);

/// An RFC 9457 problem. Programs should read its `code`.
#[derive(Serialize, ToSchema)]
#[schema(as = HttpProblem)]
pub(super) struct Document {
    title: &'static str,
    status: u16,
    #[serde(flatten)]
    problem: Problem,
}

fn status_of(code: Code) -> StatusCode {
    match code {
        Code::Unspecified | Code::Malformed => StatusCode::BAD_REQUEST,
        Code::BadToken => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::UnknownTicket
        | Code::UnknownParty
        | Code::UnknownServer
        | Code::UnknownMatch
        | Code::UnknownRoute => StatusCode::NOT_FOUND,
        Code::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
        Code::EventsExpired => StatusCode::GONE,
        Code::PlayerBusy
        | Code::PartyFull
        | Code::Stale
        | Code::PlayerLocked
        | Code::QueuePaused
        | Code::IdTaken
        | Code::TooLate
        | Code::RestartNeeded
        | Code::WrongState
        | Code::ResultConflict => StatusCode::CONFLICT,
        Code::HeadersTooLarge => StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::InvalidId
        | Code::InvalidConfig
        | Code::InvalidServer
        | Code::InvalidRating
        | Code::InvalidLatency
        | Code::InvalidPlayer
        | Code::InvalidResult
        | Code::ImpossibleParty
        | Code::UnknownQueue
        | Code::UnknownRegion
        | Code::UnknownPlayer
        | Code::UnknownPosition
        | Code::LatencyTooHigh => StatusCode::UNPROCESSABLE_ENTITY,
        Code::Overloaded | Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (code, status) = (self.code(), status_of(self.code()));
        let (title, retry_after_ms) =
            (status.canonical_reason().unwrap_or_default(), self.retry_after_ms);
        let document = Document { title, status: status.as_u16(), problem: self };
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(document))
                .into_response();
        if let Some(ms) = retry_after_ms {
            response.headers_mut().insert(header::RETRY_AFTER, ms.div_ceil(1000).into());
        }
        if code == Code::BadToken {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<Stopped> for Problem {
    fn from(stopped: Stopped) -> Self {
        Code::Unavailable.because(stopped.to_string()).retry_after(RESTART)
    }
}
