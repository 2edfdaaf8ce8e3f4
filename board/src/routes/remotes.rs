//! Hosts off the tailnet: their entries, their tunnels, and the breaker of their recovery.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use config::{NewRemote, RemoteSource};
use fleet::tunnels::{Install, Mode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use super::settings::change;
use crate::error::ApiError;
use crate::request::{Body, given, require};

#[derive(Deserialize, ToSchema)]
pub(super) struct RemoteEdit {
    /// That host's id.
    name: String,
    /// Remove the entry, or hide a discovered host. The other fields are then ignored.
    remove: Option<bool>,
    url: Option<String>,
    port: Option<u16>,
    local_socket: Option<String>,
    ssh: Option<String>,
    remote_port: Option<u16>,
    remote_socket: Option<String>,
    display: Option<String>,
    checkout: Option<String>,
    multiplex: Option<bool>,
    tunnel_manager: Option<String>,
}

impl From<RemoteEdit> for NewRemote {
    fn from(edit: RemoteEdit) -> Self {
        Self {
            name: edit.name,
            display: given(edit.display),
            url: given(edit.url),
            port: edit.port.filter(|&port| port != 0),
            local_socket: given(edit.local_socket),
            ssh: given(edit.ssh),
            remote_port: edit.remote_port.filter(|&port| port != 0),
            remote_socket: given(edit.remote_socket),
            checkout: given(edit.checkout),
            multiplex: edit.multiplex == Some(true),
            tunnel_manager: given(edit.tunnel_manager),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct FleetChange {
    ok: bool,
    host: String,
    /// What the command would have printed.
    output: String,
}

impl FleetChange {
    fn new(host: &str, output: String) -> Self {
        Self {
            ok: true,
            host: host.to_owned(),
            output,
        }
    }
}

/// Adds, replaces or removes an entry of `remotes.json`.
#[utoipa::path(post, path = "/fleet/remotes", request_body = RemoteEdit, responses(
    (status = OK, body = FleetChange),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn edit_remote(
    State(api): Shared,
    Body(edit): Body<RemoteEdit>,
) -> Result<Json<FleetChange>, ApiError> {
    require("name", &edit.name)?;
    let member = api.fleet.member(edit.name.trim());
    let is_discovered = member.is_some_and(|member| member.source == RemoteSource::Discovered);
    let changed = change(&api, move |settings| {
        let output = match edit.remove {
            Some(true) => fleet::remotes::remove(&settings.env, &edit.name, is_discovered),
            _ => fleet::remotes::add(&settings.env, edit.into()),
        };
        Ok(FleetChange::new(&settings.host_id, output?))
    })
    .await?;
    api.fleet.refresh();
    Ok(changed)
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum TunnelAction {
    Preview,
    Install,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct TunnelRequest {
    action: TunnelAction,
    /// Only this remote's tunnel.
    name: Option<String>,
}

/// Shows or installs the jobs that keep the tunnels open.
#[utoipa::path(post, path = "/tunnels", request_body = TunnelRequest, responses(
    (status = OK, body = FleetChange),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn tunnels(
    State(api): Shared,
    Body(request): Body<TunnelRequest>,
) -> Result<Json<FleetChange>, ApiError> {
    let install = Install {
        names: given(request.name).into_iter().collect(),
        mode: match request.action {
            TunnelAction::Preview => Mode::DryRun,
            TunnelAction::Install => Mode::Start,
        },
        ..Install::default()
    };
    change(&api, move |settings| {
        let done = install.run(&settings.env).map_err(|error| {
            ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "tunnels_failed", error)
        })?;
        let lines = [vec![done.output], done.warnings].concat();
        Ok(FleetChange::new(&settings.host_id, lines.join("\n")))
    })
    .await
}

#[derive(Serialize, ToSchema)]
pub(super) struct BreakerReset {
    ok: bool,
    remote: String,
}

/// Tries once more to revive a host that recovery has given up on.
#[utoipa::path(post, path = "/remotes/{name}/reset", params(("name" = String, Path)), responses(
    (status = OK, body = BreakerReset),
    (status = NOT_FOUND, description = "`unknown_remote`", body = ApiError),
    (status = CONFLICT, description = "`not_tripped`", body = ApiError),
))]
pub(super) async fn reset(
    State(api): Shared,
    Path(remote): Path<String>,
) -> Result<Json<BreakerReset>, ApiError> {
    if api.fleet.member(&remote).is_none() {
        let reason = format!("there is no remote {remote:?}; see `shuttle remotes list`");
        return Err(ApiError::new(
            StatusCode::NOT_FOUND,
            "unknown_remote",
            reason,
        ));
    }
    if !api.fleet.recovery().reset(&remote) {
        let reason = format!("recovery has not given up on {remote}, so there is nothing to reset");
        return Err(ApiError::new(StatusCode::CONFLICT, "not_tripped", reason));
    }
    Ok(Json(BreakerReset { ok: true, remote }))
}
