//! Sessions' transcripts.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dispatch::history::{Availability, Link, Receipt};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::history::{read, read_failed};
use crate::Api;
use crate::error::ApiError;
use crate::request::Params;

const MOST_LINKS: usize = 50;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct OneSession {
    session: String,
    /// By default, the host that ran it.
    host: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct SomeSessions {
    /// Up to 50 ids, with commas between.
    sessions: String,
    host: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Links {
    host: String,
    links: Vec<Link>,
}

async fn receipt(api: &Api, asked: Params<OneSession>) -> Result<Receipt, ApiError> {
    let OneSession { session, host } = asked?.0;
    if session.is_empty() {
        return Err(ApiError::bad_request(
            "session is empty; give a session's id",
        ));
    }
    read(api, move |history| {
        history.transcript(&session, host.as_deref())
    })
    .await?
    .map_err(read_failed)
}

/// Where a session's transcript is, with its size and digest.
#[utoipa::path(get, path = "/transcript", params(OneSession), responses((status = OK, body = Receipt), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn transcript(
    State(api): Shared,
    asked: Params<OneSession>,
) -> Result<Json<Receipt>, ApiError> {
    receipt(&api, asked).await.map(Json)
}

/// A session's transcript, byte for byte.
#[utoipa::path(get, path = "/transcript/raw", params(OneSession), responses(
    (status = OK, body = String, content_type = "application/x-ndjson", headers(("x-transcript-byte-count" = u64), ("x-transcript-sha256" = String))),
    (status = NOT_FOUND, body = Receipt),
    (status = SERVICE_UNAVAILABLE, body = Receipt, description = "It is on a host that cannot be reached"),
))]
pub(super) async fn raw_transcript(
    State(api): Shared,
    asked: Params<OneSession>,
) -> Result<Response, ApiError> {
    let receipt = receipt(&api, asked).await?;
    let (Some(path), Some(length), Some(digest)) =
        (&receipt.source_path, receipt.byte_count, &receipt.sha256)
    else {
        let status = match receipt.availability {
            Availability::HostUnreachable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::NOT_FOUND,
        };
        return Ok((status, Json(receipt)).into_response());
    };
    let file = tokio::fs::File::open(path).await.map_err(read_failed)?;
    let headers = [
        ("content-type", "application/x-ndjson".to_owned()),
        ("content-length", length.to_string()),
        ("x-transcript-byte-count", length.to_string()),
        ("x-transcript-sha256", digest.clone()),
    ];
    let bytes = ReaderStream::with_capacity(file.take(length), 1 << 16);
    Ok((headers, Body::from_stream(bytes)).into_response())
}

/// Where the vendors' own sites show these sessions.
#[utoipa::path(get, path = "/sessions/links", params(SomeSessions), responses((status = OK, body = Links), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn links(
    State(api): Shared,
    asked: Params<SomeSessions>,
) -> Result<Json<Links>, ApiError> {
    let SomeSessions { sessions, host } = asked?.0;
    let ids: Vec<_> = sessions
        .split(',')
        .map(str::trim)
        .filter(|id| !id.is_empty())
        .map(str::to_owned)
        .collect();
    if ids.len() > MOST_LINKS {
        return Err(ApiError::bad_request(format!(
            "ask for {MOST_LINKS} sessions at most"
        )));
    }
    read(&api, move |history| {
        let links = ids
            .iter()
            .map(|id| history.link(id, host.as_deref()))
            .collect();
        Json(Links {
            host: history.host(),
            links,
        })
    })
    .await
}
