//! The parts of a request, each of which fails with a problem.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;

use super::Context;
use crate::door::tcp::READ_DEADLINE;
use crate::door::{Address, Reception};
use crate::model::Caller;
use crate::model::limits::ID_BYTES;
use crate::runtime::Hub;
use crate::wire::frame::MAX_FRAME;
use crate::wire::{self, Body, Code, Command, Problem};

/// A caller whose token has been checked.
pub(super) struct Bearer {
    pub caller: Arc<Caller>,
    pub hub: Arc<Hub>,
    pub reception: Arc<Reception>,
}

/// Where the request came from, unless a proxy keeps that to itself.
pub(super) struct Sender(pub Option<Address>);

/// A caller who needs no token, and whose address is within its rate.
pub(super) struct Stranger;

/// The id in the path.
pub(super) struct Id(pub String);

/// The query string.
pub(super) struct Options<T>(pub T);

/// A JSON body, whatever its stated type. An empty one is an object with no keys.
pub(super) struct Sent<T>(pub T);

impl Bearer {
    pub async fn ask(self, command: Command) -> Result<Body, Problem> {
        match self.reception.screen(&self.caller, &command) {
            Some(body) => body.into_result(),
            None => self.hub.call(self.caller, command).await?.into_result(),
        }
    }
}

impl FromRequestParts<Context> for Bearer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, context: &Context) -> Result<Self, Problem> {
        let value = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let token = value
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (reception, Sender(address)) = (&context.reception, Sender::of(parts, context));
        let (_, token) = token.ok_or_else(|| {
            reception
                .turn_away(address, Code::BadToken.because("send `Authorization: Bearer TOKEN`"))
        })?;
        Ok(Self {
            caller: Arc::new(reception.identify_patiently(token.trim(), address).await?),
            hub: Arc::clone(&context.hub),
            reception: Arc::clone(reception),
        })
    }
}

impl Sender {
    fn of(parts: &Parts, context: &Context) -> Self {
        let address =
            if context.proxied { forwarded(parts) } else { parts.extensions.get().copied() };
        Self(address.map(Address::from))
    }
}

/// The proxy adds the last entry. Those before it are the client's own word.
fn forwarded(parts: &Parts) -> Option<IpAddr> {
    let list = parts.headers.get_all("x-forwarded-for").into_iter().next_back()?;
    let last = str::from_utf8(list.as_bytes().rsplit(|&byte| byte == b',').next()?).ok()?.trim();
    last.parse().or_else(|_| last.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
}

impl FromRequestParts<Context> for Sender {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, context: &Context) -> Result<Self, Problem> {
        Ok(Self::of(parts, context))
    }
}

impl FromRequestParts<Context> for Stranger {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, context: &Context) -> Result<Self, Problem> {
        context.reception.admit_stranger(Sender::of(parts, context).0).map(|()| Self)
    }
}

impl FromRequestParts<Context> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, context: &Context) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, context).await;
        match path {
            Ok(Path(id)) if String::len(&id) <= ID_BYTES => Ok(Self(id)),
            Ok(_) => Err(Code::InvalidId.because(format!("an id has at most {ID_BYTES} bytes"))),
            Err(rejection) => Err(Code::InvalidId.because(rejection.body_text())),
        }
    }
}

impl<T: DeserializeOwned> FromRequestParts<Context> for Options<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Context) -> Result<Self, Problem> {
        let query = Query::try_from_uri(&parts.uri).map(|Query(options)| Self(options));
        query
            .map_err(|rejection| Code::Malformed.because(format!("{:.400}", rejection.body_text())))
    }
}

impl<T: DeserializeOwned> FromRequest<Context> for Sent<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, context: &Context) -> Result<Self, Problem> {
        let too_large =
            || Code::TooLarge.because(format!("a body may have at most {MAX_FRAME} bytes"));
        // One that is only a little too long is read: closing on unread bytes can lose the answer.
        if request.body().size_hint().lower() > 2 * MAX_FRAME as u64 {
            return Err(too_large());
        }
        if request.headers().get(header::CONTENT_ENCODING).is_some_and(|name| name != "identity") {
            return Err(Code::Malformed.because("the body must not be compressed"));
        }
        match tokio::time::timeout(READ_DEADLINE, Bytes::from_request(request, context)).await {
            // Serde would take a list for an object's values in order.
            Ok(Ok(bytes)) if bytes.trim_ascii_start().starts_with(b"[") => {
                Err(Code::Malformed.because("invalid type: the body must be an object, not a list"))
            }
            Ok(Ok(bytes)) if bytes.is_empty() => wire::from_json(b"{}").map(Self),
            Ok(Ok(bytes)) => wire::from_json(&bytes).map(Self),
            Ok(Err(rejection)) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                Err(too_large())
            }
            Ok(Err(rejection)) => Err(Code::Malformed.because(rejection.body_text())),
            Err(_) => Err(Code::Malformed.because("the body did not arrive in time")),
        }
    }
}
