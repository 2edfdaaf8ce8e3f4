//! Sessions that come before their task.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use dispatch::{Claimant, Error};
use lifecycle::{Axes, Surface};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::Shared;
use super::workers::{Whereabouts, classify};
use crate::error::ApiError;
use crate::request::{Body, given, require, unless_empty};

/// The body of a refusal: `fields`, with the reason for programs and the message for people.
fn refusal(error: &Error, mut fields: serde_json::Value) -> Response {
    let (status, reason) = match classify(error) {
        (status, "not_eligible") => (status, error.to_refusal().code.as_str()),
        other => other,
    };
    (fields["reason"], fields["message"]) = (reason.into(), error.to_string().into());
    (status, Json(fields)).into_response()
}

#[derive(Deserialize, ToSchema)]
pub(super) struct CaptureRequest {
    /// What the user wants done, in their own words.
    prompt: String,
    project_dir: String,
    agent: Option<String>,
    effort: Option<String>,
    chrome: Option<bool>,
    #[schema(value_type = Option<String>)]
    #[serde(default, deserialize_with = "unless_empty")]
    surface: Option<Surface>,
}

#[derive(Serialize, ToSchema)]
struct Captured {
    spawned: bool,
    agent: String,
    #[serde(flatten)]
    whereabouts: Whereabouts,
}

/// Starts an agent that writes a task from a request, claims it, and works on it.
#[utoipa::path(post, path = "/capture", request_body = CaptureRequest, responses(
    (status = OK, body = Captured),
    (status = BAD_REQUEST, body = ApiError),
    (status = "4XX", description = "`{spawned: false, reason, message}`"),
    (status = "5XX", description = "The same, if the App Server is away or fails"),
))]
pub(super) async fn capture(
    State(api): Shared,
    Body(request): Body<CaptureRequest>,
) -> Result<Response, ApiError> {
    require("prompt", &request.prompt)?;
    require("project_dir", &request.project_dir)?;
    let axes = Axes {
        project_dir: Some(request.project_dir),
        agent: given(request.agent),
        effort: given(request.effort),
        chrome: request.chrome,
        surface: request.surface,
    };
    let started = api
        .control
        .on_site(move |site, index| site.capture(index, axes, &request.prompt));
    Ok(match started.await.flatten() {
        Ok(run) => Json(Captured {
            spawned: true,
            whereabouts: Whereabouts::of(&run),
            agent: run.agent,
        })
        .into_response(),
        Err(error) => refusal(&error, json!({"spawned": false})),
    })
}

#[derive(Deserialize, ToSchema)]
pub(super) struct ClaimRequest {
    fiber_id: String,
    #[schema(value_type = Option<String>)]
    #[serde(default, deserialize_with = "unless_empty")]
    surface: Option<Surface>,
    /// Needed unless the surface is `app`.
    tmux_session: Option<String>,
    /// The first process of the agent's pane, if the session has several.
    pane_pid: Option<i32>,
    /// The conversation to resume after a crash. On the app surface it is needed, as the thread's id.
    session_uuid: Option<String>,
    agent: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Claimed {
    claimed: bool,
    fiber_id: String,
    agent: String,
    #[serde(flatten)]
    whereabouts: Whereabouts,
}

/// Makes a running session a task's worker, and leaves its status alone. It is safe to repeat.
#[utoipa::path(post, path = "/claim", request_body = ClaimRequest, responses(
    (status = OK, body = Claimed),
    (status = BAD_REQUEST, body = ApiError),
    (status = "4XX", description = "`{claimed: false, fiber_id, reason, message}`"),
    (status = "5XX", description = "The same"),
))]
pub(super) async fn claim(
    State(api): Shared,
    Body(request): Body<ClaimRequest>,
) -> Result<Response, ApiError> {
    let (fiber_id, surface) = (request.fiber_id, request.surface.unwrap_or_default());
    let session_uuid = given(request.session_uuid);
    let (field, name) = match surface {
        Surface::Cli => ("tmux_session", request.tmux_session.unwrap_or_default()),
        Surface::App => ("session_uuid", session_uuid.clone().unwrap_or_default()),
    };
    require(field, &name)?;
    let claimant = Claimant {
        surface,
        name,
        pane_pid: request.pane_pid,
        session_uuid,
        agent: given(request.agent),
    };
    let claimed = api.control.request(&fiber_id, move |site, location| {
        site.claim(location, &claimant)
    });
    Ok(match claimed.await {
        Ok(run) => Json(Claimed {
            claimed: true,
            fiber_id,
            whereabouts: Whereabouts::of(&run),
            agent: run.agent,
        })
        .into_response(),
        Err(error) => refusal(&error, json!({"claimed": false, "fiber_id": fiber_id})),
    })
}
