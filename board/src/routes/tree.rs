//! The supervision tree.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use runtime::{KillError, Snapshot};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::error::ApiError;
use crate::request::Body;

/// Every actor, with its state, restarts and last failure.
#[utoipa::path(get, path = "/tree", responses((
    status = OK,
    description = "`{name, path, strategy, state, restarts, last_failure, children}`, where each child has the same form",
    body = Object,
)))]
pub(super) async fn tree(State(api): Shared) -> Json<Option<Snapshot>> {
    Json(api.tree.snapshot())
}

#[derive(Deserialize, ToSchema)]
pub(super) struct KillActorRequest {
    /// As `/tree` gives it, such as `dispatch/dispatcher`.
    path: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ActorKilled {
    path: String,
    killed: bool,
}

/// Kills one actor, for its supervisor to restart. No worker is touched.
///
/// Killing `api` or one of its actors may close this connection before the answer.
#[utoipa::path(post, path = "/tree/kill", request_body = KillActorRequest, responses(
    (status = OK, body = ActorKilled),
    (status = NOT_FOUND, body = ApiError),
    (status = CONFLICT, description = "It is not running", body = ApiError),
))]
pub(super) async fn kill_actor(
    State(api): Shared,
    Body(KillActorRequest { path }): Body<KillActorRequest>,
) -> Result<Json<ActorKilled>, ApiError> {
    match api.tree.kill(&path) {
        Ok(()) => Ok(Json(ActorKilled { path, killed: true })),
        Err(error @ KillError::Unknown(_)) => {
            Err(ApiError::new(StatusCode::NOT_FOUND, "not_found", error))
        }
        Err(error @ KillError::NotRunning(_)) => {
            Err(ApiError::new(StatusCode::CONFLICT, "not_running", error))
        }
    }
}
