//! Reading a request: its body, within limits of size and time, and its fields.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Query, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::error::ApiError;
use crate::listener::TERMS;

pub(crate) const BODY_LIMIT: usize = 8_000_000;

/// A query. `?` turns one that cannot be read into an [`ApiError`].
pub(crate) type Params<T> = Result<Query<T>, QueryRejection>;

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
        return Err(too_large(in_words));
    }
    let late = |_| {
        let reason = format!("a request body must arrive within {} s", patience.as_secs());
        ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", reason)
    };
    tokio::time::timeout(patience, Bytes::from_request(request, &()))
        .await
        .map_err(late)?
        .map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(in_words),
            _ => ApiError::bad_request(rejection.body_text()),
        })
}

fn too_large(limit: &str) -> ApiError {
    let reason = format!("a request body may be {limit} at most");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", reason)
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
