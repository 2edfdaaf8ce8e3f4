//! Failures that any route can meet, told in one form.

use std::collections::BTreeMap;
use std::fmt::Display;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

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
