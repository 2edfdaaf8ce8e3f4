//! `/mesh`, for hosts outside the fleet. Enrolling takes an invite, and a link takes a member's key.

use axum::extract::State;
use axum::extract::ws::WebSocketUpgrade;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use mesh::{Mesh, Welcome};

use super::Bounded;
use super::listener::{Place, TERMS};
use crate::error::ApiError;
use crate::listener::Connections;
use crate::routes::accept_link;

pub(super) fn routes(mesh: Mesh) -> Router {
    Router::new()
        .route("/mesh/enrol", post(enrol))
        .route("/mesh/link", get(link))
        .with_state(mesh)
}

async fn enrol(
    State(mesh): State<Mesh>,
    Bounded(body): Bounded,
) -> Result<Json<Welcome>, ApiError> {
    let application = serde_json::from_slice(&body).map_err(ApiError::bad_request)?;
    Ok(Json(mesh.admit_invited(application).await?))
}

async fn link(
    State(mesh): State<Mesh>,
    Extension(connections): Extension<Connections>,
    Extension(place): Extension<Place>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, ApiError> {
    let accepted = accept_link(mesh, upgrade, connections.clone())?;
    // It counts for as long as it could last without showing a member's key.
    connections.spawn(async move {
        tokio::time::sleep(TERMS.patience).await;
        drop(place);
    });
    Ok(accepted)
}
