//! Routes that open something for the user: a past session, a terminal tab, a folder dialog.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Request, StatusCode};
use config::Member;
use dispatch::FolderDialog;
use fleet::{Limits, Ssh};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Shared;
use crate::Api;
use crate::error::ApiError;
use crate::origin::unknown_host;
use crate::request::{Body, given, require};

#[derive(Deserialize, ToSchema)]
pub(super) struct ResumeRequest {
    /// The harness's id for the conversation.
    #[serde(alias = "session_uuid")]
    session: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Resumed {
    session: String,
    tmux_session: String,
}

async fn reopen(api: &Api, id: String) -> Result<String, ApiError> {
    let opening = api.control.on_site(move |site, _| site.reopen_session(&id));
    Ok(opening.await??)
}

/// Starts or finds the tmux session `resume-<session>`, in which a past conversation is open.
#[utoipa::path(post, path = "/sessions/resume", request_body = ResumeRequest, responses(
    (status = OK, body = Resumed),
    (status = CONFLICT, description = "It is a live worker's", body = ApiError),
    (status = UNPROCESSABLE_ENTITY, description = "Its transcript or directory is not here", body = ApiError),
))]
pub(super) async fn resume(
    State(api): Shared,
    Body(ResumeRequest { session }): Body<ResumeRequest>,
) -> Result<Json<Resumed>, ApiError> {
    require("session", &session)?;
    Ok(Json(Resumed {
        tmux_session: reopen(&api, session.clone()).await?,
        session,
    }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct AttachRequest {
    tmux_session: Option<String>,
    /// In place of that, a past conversation to open.
    session: Option<String>,
    /// The host that it is on. Another than this one is reached through ssh.
    shuttle_host: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Attached {
    attached: bool,
    /// The tmux session.
    session: String,
}

fn attach_failed(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::BAD_GATEWAY, "attach_failed", cause)
}

/// Has another host open a past conversation, and returns the tmux session that it is in.
async fn reopen_on(api: &Api, member: &Member, id: &str) -> Result<String, ApiError> {
    let failed = |cause: &dyn std::fmt::Display| attach_failed(format!("{}: {cause}", member.name));
    let request = Request::post("/api/v1/sessions/resume")
        .header(CONTENT_TYPE, "application/json")
        .body(json!({"session": id}).to_string().into())
        .map_err(|error| failed(&error))?;
    let limits = Limits {
        time: Duration::from_secs(30),
        reply_bytes: 1 << 16,
    };
    let reply = api
        .fleet
        .dialer()
        .request(&member.url, request, limits)
        .await;
    let reply = reply.map_err(|error| failed(&error))?;
    let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    let text = |key: &str| body[key].as_str();
    match text("tmux_session").filter(|_| reply.status().is_success()) {
        Some(session) => Ok(session.to_owned()),
        None => Err(failed(
            &text("reason")
                .or(text("error"))
                .unwrap_or("it opened no session"),
        )),
    }
}

/// Opens a tab of kitty on a session.
#[utoipa::path(post, path = "/attach", request_body = AttachRequest, responses(
    (status = OK, body = Attached),
    (status = "4XX", body = ApiError),
    (status = BAD_GATEWAY, description = "`reason` has the command to run by hand", body = ApiError),
))]
pub(super) async fn attach(
    State(api): Shared,
    Body(request): Body<AttachRequest>,
) -> Result<Json<Attached>, ApiError> {
    let host = request.shuttle_host.filter(|host| !api.is_here(host));
    let member = |host: String| {
        api.fleet
            .member(&host)
            .ok_or_else(|| unknown_host(&api, &host))
    };
    let member = host.map(member).transpose()?;
    let session = match (given(request.tmux_session), given(request.session), &member) {
        (Some(name), ..) => name,
        (None, Some(id), None) => reopen(&api, id).await?,
        (None, Some(id), Some(member)) => reopen_on(&api, member, &id).await?,
        (None, None, _) => return Err(ApiError::bad_request("give tmux_session or session")),
    };
    let attach = ["tmux", "attach-session", "-t", &format!("={session}")];
    let over_ssh = member.map(|member| Ssh::in_terminal(&member, &attach));
    let over_ssh = over_ssh.transpose().map_err(attach_failed)?;
    let name = session.clone();
    let attaching = api.control.on_site(move |site, _| match &over_ssh {
        Some(words) => site.run_in_kitty(&name, &Vec::from_iter(words.iter().map(String::as_str))),
        None => site.attach_in_kitty(&name),
    });
    attaching.await?.map_err(attach_failed)?;
    Ok(Json(Attached {
        attached: true,
        session,
    }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct ChosenFolder {
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cancelled: bool,
}

/// Shows the system's dialog for picking a folder, and waits up to five minutes.
#[utoipa::path(post, path = "/choose-folder", responses(
    (status = OK, body = ChosenFolder),
    (status = NOT_IMPLEMENTED, description = "This host has no such dialog", body = ApiError),
))]
pub(super) async fn choose_folder(State(api): Shared) -> Result<Json<ChosenFolder>, ApiError> {
    let asking = api.control.on_site(|site, _| {
        let env = &site.settings().env;
        FolderDialog::find(env).map(|dialog| dialog.ask(env))
    });
    let Some(answer) = asking.await? else {
        let reason = "this host has no display with zenity or kdialog; type the path";
        return Err(ApiError::new(
            StatusCode::NOT_IMPLEMENTED,
            "no_dialog",
            reason,
        ));
    };
    let path = answer?.map(|path| path.to_string_lossy().into_owned());
    Ok(Json(ChosenFolder {
        ok: path.is_some(),
        cancelled: path.is_none(),
        path,
    }))
}
