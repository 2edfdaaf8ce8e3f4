//! Failures that any route can meet, and reading a request so that they are told one way.

use std::fmt::Display;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

pub(crate) const BODY_LIMIT: usize = 8_000_000;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    /// A name for programs to match on.
    error: &'static str,
    /// The cause and the next step, for people.
    reason: String,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, error: &'static str, reason: impl Display) -> Self {
        Self {
            status,
            error,
            reason: reason.to_string(),
        }
    }

    pub(crate) fn bad_request(reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", reason)
    }

    fn too_large() -> Self {
        let reason = format!(
            "a request body may be {} MB at most",
            BODY_LIMIT / 1_000_000
        );
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", reason)
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(rejection.body_text())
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

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let declared = request
            .headers()
            .get(CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        if declared.is_some_and(|length: u64| length > BODY_LIMIT as u64) {
            return Err(ApiError::too_large());
        }
        let bytes =
            Bytes::from_request(request, state)
                .await
                .map_err(|rejection| match rejection.status() {
                    StatusCode::PAYLOAD_TOO_LARGE => ApiError::too_large(),
                    _ => ApiError::bad_request(rejection.body_text()),
                })?;
        let json = Json::from_bytes(if bytes.is_empty() { b"{}" } else { &bytes });
        json.map(|Json(body)| Self(body))
            .map_err(|rejection| ApiError::bad_request(rejection.body_text()))
    }
}
