//! Stacking cards, and taking a move back.

use axum::Json;
use axum::extract::State;
use lifecycle::Undo;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::error::ApiError;
use crate::request::Body;

#[derive(Deserialize, ToSchema)]
pub(super) struct StackRequest {
    fiber_id: String,
    /// The card that it is dropped on. Without one, it leaves its stack.
    onto: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Rearranged {
    /// What to send to `/undo`.
    #[schema(value_type = Option<Object>)]
    undo: Option<Undo>,
}

/// Sets `depends_on` to the end of another card's chain, or removes it.
#[utoipa::path(post, path = "/stack", request_body = StackRequest, responses((status = OK, body = Rearranged), (status = "4XX", body = ApiError)))]
pub(super) async fn stack(
    State(api): Shared,
    Body(StackRequest { fiber_id, onto }): Body<StackRequest>,
) -> Result<Json<Rearranged>, ApiError> {
    let undo = api.control.stack(&fiber_id, onto).await?;
    Ok(Json(Rearranged { undo }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct UndoRequest {
    fiber_id: String,
    /// As `/transition` or `/stack` gave it.
    #[schema(value_type = Object)]
    undo: Undo,
}

/// Takes back a move, unless the card has moved on since.
#[utoipa::path(post, path = "/undo", request_body = UndoRequest, responses((status = OK, body = Rearranged), (status = "4XX", body = ApiError)))]
pub(super) async fn undo(
    State(api): Shared,
    Body(UndoRequest { fiber_id, undo }): Body<UndoRequest>,
) -> Result<Json<Rearranged>, ApiError> {
    api.control.undo(&fiber_id, undo).await?;
    Ok(Json(Rearranged { undo: None }))
}
