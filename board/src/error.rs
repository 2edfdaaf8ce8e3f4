//! Failures that any route can meet, and reading a request so that they are told one way.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::listener::TERMS;

pub(crate) const BODY_LIMIT: usize = 8_000_000;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    /// A name for programs to match on.
    error: &'static str,
    /// The cause and the next step, for people.
    reason: String,
    #[serde(flatten)]
    #[schema(ignore)]
    flags: BTreeMap<&'static str, bool>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, error: &'static str, reason: impl Display) -> Self {
        Self {
            status,
            error,
            reason: reason.to_string(),
            flags: BTreeMap::new(),
        }
    }

    /// Also sets the error's name as a key, which is what upstream's clients look for.
    pub(crate) fn flagged(mut self) -> Self {
        self.flags.insert(self.error, true);
        self
    }

    pub(crate) fn bad_request(reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", reason)
    }

    fn too_large(limit: &str) -> Self {
        let reason = format!("a request body may be {limit} at most");
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", reason)
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl From<dispatch::Error> for ApiError {
    fn from(error: dispatch::Error) -> Self {
        let (status, code) = crate::routes::classify(&error);
        Self::new(status, code, error)
    }
}

impl From<mesh::Error> for ApiError {
    fn from(error: mesh::Error) -> Self {
        use mesh::Code;
        let status = match error.code {
            Code::NoRoute | Code::NotFound => StatusCode::NOT_FOUND,
            Code::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Code::MessageIdConflict | Code::RoomExists | Code::OutboxNotEmpty => {
                StatusCode::CONFLICT
            }
            Code::NotAdmitted => StatusCode::FORBIDDEN,
            Code::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            Code::Storage => StatusCode::INTERNAL_SERVER_ERROR,
            Code::Unavailable | Code::Undecided => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error.code.as_str(), error.message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

/// A JSON body. An empty one counts as `{}`.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        Self::parse(&read_body(request).await?)
    }
}

impl<T: DeserializeOwned> Body<T> {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, ApiError> {
        let json = Json::from_bytes(if bytes.is_empty() { b"{}" } else { bytes });
        json.map(|Json(body)| Self(body))
            .map_err(|rejection| ApiError::bad_request(rejection.body_text()))
    }
}

pub(crate) async fn read_body(request: Request) -> Result<Bytes, ApiError> {
    read_at_most(request, BODY_LIMIT, "8 MB", TERMS.patience).await
}

/// `limit` is said `in_words`.
pub(crate) async fn read_at_most(
    mut request: Request,
    limit: usize,
    in_words: &str,
    patience: Duration,
) -> Result<Bytes, ApiError> {
    DefaultBodyLimit::max(limit).apply(&mut request);
    let declared = request
        .headers()
        .get(CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse().ok());
    if declared.is_some_and(|length: u64| length > limit as u64) {
        return Err(ApiError::too_large(in_words));
    }
    let late = |_| {
        let reason = format!("a request body must arrive within {} s", patience.as_secs());
        ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", reason)
    };
    tokio::time::timeout(patience, Bytes::from_request(request, &()))
        .await
        .map_err(late)?
        .map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => ApiError::too_large(in_words),
            _ => ApiError::bad_request(rejection.body_text()),
        })
}

/// For a field where null is not the same as absent. It goes with `#[serde(default)]`.
pub(crate) fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    field: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(field).map(Some)
}

/// Forms send an empty text for a field that they have nothing to put in.
pub(crate) fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

/// As [`given`], for a field of any type. It goes with `#[serde(default)]`.
pub(crate) fn unless_empty<'de, T: DeserializeOwned, D: Deserializer<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    match serde_json::Value::deserialize(field)? {
        empty if empty == "" => Ok(None),
        value => serde_json::from_value(value).map_err(serde::de::Error::custom),
    }
}

pub(crate) fn require(field: &str, text: &str) -> Result<(), ApiError> {
    match text.trim().is_empty() {
        true => Err(ApiError::bad_request(format_args!(
            "{field} is needed, and may not be empty"
        ))),
        false => Ok(()),
    }
}
