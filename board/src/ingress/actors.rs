//! `/actor`, for consumers that are not local processes. Each request bears an actor's token.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Path, Request, State};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, WWW_AUTHENTICATE,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use mesh::{Code, Mesh};
use serde::Serialize;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::io::ReaderStream;

use super::BODY_LIMIT;
use crate::error::ApiError;
use crate::request::read_at_most;

/// Room for the attachments in base64, and time to send them.
const SEND_LIMIT: usize = 32_000_000;
const SEND_TIME: Duration = Duration::from_secs(120);
/// A send is held in memory, so only this many may be past the ingress's usual limit.
const LARGE_SENDS: usize = 2;

pub(super) fn routes(mesh: Mesh) -> Router {
    Router::new()
        .route("/actor/messages", get(list).post(send))
        .route("/actor/messages/{id}/attachments/{sha256}", get(attachment))
        .route("/actor/messages/{id}/claim", post(claim))
        .route("/actor/messages/{id}/acknowledge", post(acknowledge))
        .layer(Extension(Arc::new(Semaphore::new(LARGE_SENDS))))
        .with_state(mesh)
}

async fn list(State(mesh): State<Mesh>, headers: HeaderMap) -> Response {
    answer(mesh.actor_mail(token(&headers)).await)
}

async fn claim(State(mesh): State<Mesh>, Path(id): Path<String>, headers: HeaderMap) -> Response {
    answer(mesh.claim_message(token(&headers), id).await)
}

async fn acknowledge(
    State(mesh): State<Mesh>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Response {
    let settled = mesh.acknowledge_claim(token(&headers), id).await;
    answer(settled.map(|is_repeat| json!({"is_repeat": is_repeat})))
}

async fn attachment(
    State(mesh): State<Mesh>,
    Path((id, sha256)): Path<(String, String)>,
    headers: HeaderMap,
) -> Response {
    let plain = [
        (CACHE_CONTROL, "no-store"),
        (CONTENT_TYPE, "application/octet-stream"),
    ];
    let opened = mesh.actor_attachment(token(&headers), id, sha256).await;
    opened.map_or_else(refusal, |(file, length)| {
        let bytes = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 1 << 16);
        (plain, [(CONTENT_LENGTH, length)], Body::from_stream(bytes)).into_response()
    })
}

async fn send(
    State(mesh): State<Mesh>,
    Extension(large_sends): Extension<Arc<Semaphore>>,
    request: Request,
) -> Result<Response, ApiError> {
    let token = token(request.headers());
    // A stranger's body is never read.
    if let Err(error) = mesh.bearer(token.clone()).await {
        return Ok(refusal(error));
    }
    let length = request.body().size_hint().upper();
    let is_large = length.is_none_or(|length| length > BODY_LIMIT as u64);
    let Ok(_place) = large_sends.try_acquire_many(is_large.into()) else {
        return Ok(refusal(Code::RateLimited.because(format!(
            "actors may have {LARGE_SENDS} sends under way that are over 256 KiB or give no length; try again when one has ended"
        ))));
    };
    let body = read_at_most(request, SEND_LIMIT, "32 MB", SEND_TIME).await?;
    let draft = serde_json::from_slice(&body).map_err(ApiError::bad_request)?;
    drop(body);
    Ok(answer(mesh.send_as_actor(token, draft).await))
}

/// Empty if there is none, which is nobody's.
fn token(headers: &HeaderMap) -> String {
    let header = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
    match header.and_then(|it| it.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim().to_owned(),
        _ => String::new(),
    }
}

fn answer(outcome: mesh::Result<impl Serialize>) -> Response {
    outcome.map_or_else(refusal, |value| {
        ([(CACHE_CONTROL, "no-store")], Json(value)).into_response()
    })
}

fn refusal(error: mesh::Error) -> Response {
    let status = match error.code {
        Code::NotAdmitted => {
            let refusal = ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", error.message);
            return ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response();
        }
        Code::ClaimLost => StatusCode::CONFLICT,
        Code::NotOwner => StatusCode::FORBIDDEN,
        _ => return ApiError::from(error).into_response(),
    };
    ApiError::new(status, error.code.as_str(), error.message).into_response()
}
