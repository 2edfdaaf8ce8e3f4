//! The connectors: their health, and what each has delivered. No route takes or gives a secret.

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use connectors::{ConnectorDelivery, ConnectorStatus};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::Api;
use crate::error::ApiError;
use crate::ingress::IngressStatus;
use crate::request::{Body, Params};

#[derive(Serialize, ToSchema)]
pub(super) struct ConnectorList {
    ingress: IngressStatus,
    connectors: Vec<ConnectorStatus>,
}

fn listing(api: &Api) -> Json<ConnectorList> {
    let ingress = api.ingress.status();
    let has_ingress = ingress.listen.is_some() || ingress.error.is_some();
    let statuses = api.ingress.connectors.statuses().into_iter();
    Json(ConnectorList {
        connectors: statuses.map(|it| it.with_remedy(has_ingress)).collect(),
        ingress,
    })
}

impl From<connectors::Error> for ApiError {
    fn from(error: connectors::Error) -> Self {
        let (status, code) = match error {
            connectors::Error::Unknown(_) => (StatusCode::NOT_FOUND, "not_found"),
            connectors::Error::Invalid(_) => (StatusCode::BAD_REQUEST, "bad_request"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "connector_failed"),
        };
        Self::new(status, code, error)
    }
}

/// Every connector in `connectors.json`, with its health, and the state of the ingress.
#[utoipa::path(get, path = "/connectors", responses((status = OK, body = ConnectorList)))]
pub(super) async fn list_connectors(State(api): Shared) -> Json<ConnectorList> {
    listing(&api)
}

/// Puts `connectors.json` in force now, and not a moment later.
#[utoipa::path(post, path = "/connectors/reload", responses((status = OK, body = ConnectorList)))]
pub(super) async fn reload_connectors(State(api): Shared) -> Result<Json<ConnectorList>, ApiError> {
    api.control.reload_settings().await?;
    Ok(listing(&api))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct PauseConnectorRequest {
    name: String,
    /// False also restarts a connector that has stopped.
    paused: bool,
}

/// Pauses or resumes a connector.
#[utoipa::path(post, path = "/connectors/pause", request_body = PauseConnectorRequest, responses(
    (status = OK, body = ConnectorList),
    (status = NOT_FOUND, body = ApiError),
))]
pub(super) async fn pause_connector(
    State(api): Shared,
    Body(PauseConnectorRequest { name, paused }): Body<PauseConnectorRequest>,
) -> Result<Json<ConnectorList>, ApiError> {
    let pausing = api
        .control
        .on_site(move |site, _| connectors::setup::pause(&site.settings().env, &name, paused));
    pausing.await??;
    reload_connectors(State(api)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct DeliveriesQuery {
    /// The connector.
    name: String,
    /// 50 unless given, and 500 at most.
    limit: Option<u32>,
}

/// A connector's newest events, newest first, each with how far it has come and its reply.
#[utoipa::path(get, path = "/connectors/deliveries", params(DeliveriesQuery), responses(
    (status = OK, body = Vec<ConnectorDelivery>),
    (status = NOT_FOUND, body = ApiError),
))]
pub(super) async fn connector_deliveries(
    State(api): Shared,
    query: Params<DeliveriesQuery>,
) -> Result<Json<Vec<ConnectorDelivery>>, ApiError> {
    let Query(DeliveriesQuery { name, limit }) = query?;
    let limit = limit.unwrap_or(50).min(500);
    Ok(Json(api.ingress.connectors.deliveries(&name, limit).await?))
}

#[derive(Deserialize, Serialize, ToSchema)]
pub(super) struct RetryReply {
    /// The event's id.
    id: String,
}

/// Posts again a reply that was given up on.
#[utoipa::path(post, path = "/connectors/retry", request_body = RetryReply, responses(
    (status = OK, body = RetryReply),
    (status = BAD_REQUEST, description = "It has no such reply", body = ApiError),
))]
pub(super) async fn retry_reply(
    State(api): Shared,
    Body(request): Body<RetryReply>,
) -> Result<Json<RetryReply>, ApiError> {
    api.ingress.connectors.retry(&request.id).await?;
    Ok(Json(request))
}
