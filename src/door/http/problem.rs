//! A refusal as an RFC 9457 problem.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::runtime::Stopped;
use crate::wire::{Code, Match, Problem};

#[derive(Serialize)]
struct Document<'a> {
    title: &'static str,
    status: u16,
    code: Code,
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#match: Option<&'a Match>,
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
        | Code::IdTaken
        | Code::TooLate
        | Code::WrongState
        | Code::ResultConflict => StatusCode::CONFLICT,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::InvalidId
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
        Code::Overloaded => StatusCode::TOO_MANY_REQUESTS,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (code, status) = (self.code(), status_of(self.code()));
        let document = Document {
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code,
            detail: &self.detail,
            retry_after_ms: self.retry_after_ms,
            r#match: self.r#match.as_deref(),
        };
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(document))
                .into_response();
        if let Some(ms) = self.retry_after_ms {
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
        Code::Unavailable.because(stopped.to_string())
    }
}
