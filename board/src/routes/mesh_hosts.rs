//! The mesh's hosts: who is in it, how each is reached, and the link between two of them.

use std::future::ready;

use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use axum::{Extension, Json};
use futures_util::{SinkExt, StreamExt};
use mesh::{
    Application, Departure, HostsStatus, Invitation, Invite, Joined, LINK_MESSAGE_LIMIT, Mesh,
    Revocation, Trace, Welcome,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::stream::accept_up_to;
use crate::error::ApiError;
use crate::listener::Connections;
use crate::request::{Body, Params, given};

type Answer<T> = Result<Json<T>, ApiError>;

/// The members, each one's route and queues, the carriers' health, and what was dropped.
#[utoipa::path(get, path = "/mesh/hosts", operation_id = "mesh_hosts", responses((status = OK, body = HostsStatus)))]
pub(super) async fn hosts(State(api): Shared) -> Answer<HostsStatus> {
    Ok(Json(api.mesh.hosts_status().await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct TraceQuery {
    id: String,
}

/// The way that a message went, as far as this host knows it.
#[utoipa::path(get, path = "/mesh/trace", params(TraceQuery), responses(
    (status = OK, body = Trace),
    (status = NOT_FOUND, body = ApiError),
))]
pub(super) async fn trace(State(api): Shared, query: Params<TraceQuery>) -> Answer<Trace> {
    Ok(Json(api.mesh.trace(query?.id.trim().parse()?).await?))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Reconciled {
    /// How many items were waiting.
    retried: usize,
}

/// Tries all that is in the outbox again, at once and from the top of the ladder.
#[utoipa::path(post, path = "/mesh/reconcile", responses((status = OK, body = Reconciled)))]
pub(super) async fn reconcile(State(api): Shared) -> Answer<Reconciled> {
    let retried = api.mesh.reconcile().await?;
    Ok(Json(Reconciled { retried }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct InviteRequest {
    /// Where the other host reaches this one's ingress, if not at the address that it listens on.
    url: Option<String>,
}

/// Makes a code that lets one host in through the ingress, for 15 minutes.
#[utoipa::path(post, path = "/mesh/invite", request_body = InviteRequest, responses(
    (status = OK, body = Invite),
    (status = BAD_REQUEST, description = "The ingress is off, or its URL is needed", body = ApiError),
))]
pub(super) async fn invite(
    State(api): Shared,
    Body(request): Body<InviteRequest>,
) -> Answer<Invite> {
    Ok(Json(api.mesh.invite(given(request.url)).await?))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct JoinMeshRequest {
    /// A fleet peer's name or, with a code, the URL of a member's ingress.
    host: String,
    code: Option<String>,
    fingerprint: Option<String>,
    /// Where the other members can reach this host's ingress.
    url: Option<String>,
}

/// Joins another host's mesh.
#[utoipa::path(post, path = "/mesh/join", operation_id = "join_mesh", request_body = JoinMeshRequest, responses(
    (status = OK, body = Joined),
    (status = FORBIDDEN, description = "The other host refused", body = ApiError),
))]
pub(super) async fn join(
    State(api): Shared,
    Body(request): Body<JoinMeshRequest>,
) -> Answer<Joined> {
    let invitation = match (given(request.code), given(request.fingerprint)) {
        (Some(code), Some(fingerprint)) => Some(Invitation { code, fingerprint }),
        (None, None) => None,
        _ => {
            return Err(ApiError::bad_request(
                "an invite has both a code and a fingerprint",
            ));
        }
    };
    let (host, url) = (request.host.trim(), given(request.url));
    Ok(Json(
        api.mesh.join(&api.fleet, host, invitation, url).await?,
    ))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct RevokeRequest {
    host: String,
}

/// Cuts a host off on every carrier. Only a new invite lets it back in.
#[utoipa::path(post, path = "/mesh/revoke", operation_id = "revoke_host", request_body = RevokeRequest, responses(
    (status = OK, body = Revocation),
    (status = NOT_FOUND, body = ApiError),
))]
pub(super) async fn revoke(
    State(api): Shared,
    Body(request): Body<RevokeRequest>,
) -> Answer<Revocation> {
    Ok(Json(
        api.mesh.revoke(&api.fleet, request.host.trim()).await?,
    ))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct LeaveMeshRequest {
    /// Gives up what the outbox holds.
    #[serde(default)]
    force: bool,
}

/// Leaves the mesh. This host keeps its messages.
#[utoipa::path(post, path = "/mesh/leave", operation_id = "leave_mesh", request_body = LeaveMeshRequest, responses(
    (status = OK, body = Departure),
    (status = CONFLICT, description = "The outbox is not empty", body = ApiError),
))]
pub(super) async fn leave(
    State(api): Shared,
    Body(request): Body<LeaveMeshRequest>,
) -> Answer<Departure> {
    Ok(Json(api.mesh.leave(request.force).await?))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct MoveHomeRequest {
    host: String,
    /// Takes the home without the old one's word. Ask the host that takes it.
    #[serde(default)]
    force: bool,
}

/// Moves the home, which decides rooms and claims.
#[utoipa::path(post, path = "/mesh/home", request_body = MoveHomeRequest, responses(
    (status = OK, body = HostsStatus),
    (status = SERVICE_UNAVAILABLE, description = "The old home or the new is out of reach", body = ApiError),
))]
pub(super) async fn move_home(
    State(api): Shared,
    Body(request): Body<MoveHomeRequest>,
) -> Answer<HostsStatus> {
    api.mesh
        .move_home(request.host.trim(), request.force)
        .await?;
    Ok(Json(api.mesh.hosts_status().await?))
}

/// Where another daemon of the fleet asks to join this one's mesh.
#[utoipa::path(post, path = "/mesh/enrol", request_body = Object, responses(
    (status = OK, description = "The roster, sealed to the joiner", body = Object),
))]
pub(super) async fn enrol(
    State(api): Shared,
    Body(application): Body<Application>,
) -> Answer<Welcome> {
    Ok(Json(api.mesh.admit_peer(application).await?))
}

/// A WebSocket on which another member and this host exchange sealed parcels.
#[utoipa::path(get, path = "/mesh/link", operation_id = "mesh_link", responses(
    (status = SWITCHING_PROTOCOLS, description = "Each end proves its key first"),
    (status = NOT_FOUND, description = "This host is in no mesh", body = ApiError),
))]
pub(super) async fn link(
    State(api): Shared,
    Extension(connections): Extension<Connections>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, ApiError> {
    accept_link(api.mesh.clone(), upgrade, connections)
}

pub(crate) fn accept_link(
    mesh: Mesh,
    upgrade: WebSocketUpgrade,
    connections: Connections,
) -> Result<Response, ApiError> {
    if mesh.membership().is_none() {
        return Err(mesh::Code::NotFound
            .because("this host is in no mesh")
            .into());
    }
    let serve = async move |socket: WebSocket| {
        let (to, from) = socket.split();
        let to = to.with(|bytes: Vec<u8>| ready(Ok::<_, axum::Error>(Message::binary(bytes))));
        let from = from.scan((), |(), message| {
            ready(message.ok().map(|it| Vec::from(it.into_data())))
        });
        mesh.serve_link(to, from).await;
        None
    };
    Ok(accept_up_to(
        LINK_MESSAGE_LIMIT,
        upgrade,
        connections,
        serve,
    ))
}
