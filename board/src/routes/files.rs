//! Files that workers have made. A page among them must never run as the board.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use dispatch::{NotShown, ShownFile};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::fibers::has_etag;
use crate::Api;
use crate::error::ApiError;
use crate::request::Params;

/// A page has an origin of its own, so that its scripts cannot reach the API.
const SANDBOX: &str = "sandbox allow-scripts";
/// Nor can it load anything but what it holds, so that it cannot post what it knows.
const OFFLINE_SANDBOX: &str = "sandbox allow-scripts; default-src data: blob: 'unsafe-inline' 'unsafe-eval'; \
    base-uri 'none'; form-action 'none'";

pub(crate) fn sandbox(api: &Api, mut response: Response) -> Response {
    let is_online = api
        .control
        .settings()
        .current()
        .host
        .admission
        .online_reports;
    let policy = HeaderValue::from_static(if is_online { SANDBOX } else { OFFLINE_SANDBOX });
    response
        .headers_mut()
        .insert(CONTENT_SECURITY_POLICY, policy);
    response
}

impl From<NotShown> for ApiError {
    fn from(error: NotShown) -> Self {
        let (status, code) = match error {
            NotShown::Relative => (StatusCode::BAD_REQUEST, "bad_request"),
            NotShown::Forbidden => (StatusCode::FORBIDDEN, "file_refused"),
            NotShown::Missing => (StatusCode::NOT_FOUND, "not_found"),
            NotShown::Unreadable(_) => (StatusCode::INTERNAL_SERVER_ERROR, "read_failed"),
        };
        Self::new(status, code, error)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FileQuery {
    /// Absolute.
    path: String,
}

fn modified(shown: &ShownFile) -> Timestamp {
    let time = shown.metadata.modified().ok();
    time.and_then(|time| time.try_into().ok())
        .unwrap_or_default()
}

fn content_type(path: &str) -> String {
    let guess = mime_guess::from_path(path).first_or_octet_stream();
    match guess.type_() == mime_guess::mime::TEXT {
        true => format!("{guess}; charset=utf-8"),
        false => guess.to_string(),
    }
}

/// A file in a store or in a task's `project_dir`, or one that an agent has sent.
#[utoipa::path(get, path = "/file", params(FileQuery), responses(
    (status = OK, description = "Its bytes, typed by its extension"),
    (status = NOT_MODIFIED, description = "It still matches `If-None-Match`"),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn file(
    State(api): Shared,
    query: Params<FileQuery>,
    asked: HeaderMap,
) -> Result<Response, ApiError> {
    let path = query?.0.path;
    let content_type = content_type(&path);
    let opening = api.control.on_site(move |site, index| {
        let mut shown = site.open_shown(index, path.as_ref())?;
        Ok::<_, NotShown>((shown.measure()?, shown))
    });
    let ((length, digest), shown) = opening.await??;
    let tag = format!("\"sha256-{digest}\"");
    let date = modified(&shown).strftime("%a, %d %b %Y %H:%M:%S GMT");
    let validators = [
        ("etag", format!("W/{tag}")),
        ("last-modified", date.to_string()),
    ];
    if has_etag(&asked, &tag) {
        return Ok((StatusCode::NOT_MODIFIED, validators).into_response());
    }
    let headers = [
        ("content-type", content_type),
        ("content-length", length.to_string()),
    ];
    let bytes = tokio::fs::File::from_std(shown.file).take(length);
    let body = Body::from_stream(ReaderStream::with_capacity(bytes, 1 << 16));
    Ok((validators, headers, body).into_response())
}

#[derive(Serialize, ToSchema)]
pub(super) struct FileInfo {
    exists: bool,
    size: Option<u64>,
    mtime: Option<i64>,
}

/// Whether `/file` has a file, and when it last changed.
#[utoipa::path(get, path = "/file-info", params(FileQuery), responses(
    (status = OK, body = FileInfo),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn file_info(
    State(api): Shared,
    query: Params<FileQuery>,
) -> Result<Json<FileInfo>, ApiError> {
    let path = query?.0.path;
    let opening = api
        .control
        .on_site(move |site, index| site.open_shown(index, path.as_ref()));
    let shown = match opening.await? {
        Err(NotShown::Missing) => None,
        other => Some(other?),
    };
    Ok(Json(FileInfo {
        exists: shown.is_some(),
        size: shown.as_ref().map(|shown| shown.metadata.len()),
        mtime: shown.map(|shown| modified(&shown).as_millisecond()),
    }))
}
