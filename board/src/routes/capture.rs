//! Sessions that come before their task, and words for a task's worker.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use dispatch::{Claimant, Delivery, Error};
use lifecycle::{Axes, Run, Surface};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::Shared;
use super::workers::{Dispatched, NotDispatched, Whereabouts, classify, not_dispatched};
use crate::error::{ApiError, Body, given, require, unless_empty};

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

#[derive(Deserialize, ToSchema)]
pub(super) struct DeliverRequest {
    fiber_id: String,
    text: String,
    /// Shown to the worker as an unverified label.
    from: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Delivered {
    delivered: bool,
    /// `message` for a live worker. Otherwise `resume` or `dispatch`, with the fields of `/dispatch`.
    delivery: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<DeliveryReceipt>,
    #[serde(flatten)]
    launch: Option<Dispatched>,
}

#[derive(Serialize, ToSchema)]
struct DeliveryReceipt {
    /// Null if nothing was sent.
    message_id: Option<String>,
    /// Null while the worker's session is not known.
    address: Option<String>,
    /// `accepted` if it began a turn, `submitted` if it joined one, or `rejected`.
    status: &'static str,
    transport: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
}

/// Gives words to a task's worker. With none, it arms the task and starts one on them.
#[utoipa::path(post, path = "/deliver", request_body = DeliverRequest, responses(
    (status = OK, description = "`delivered` is false for a worker in tmux", body = Delivered),
    (status = "4XX", body = NotDispatched),
    (status = "5XX", body = NotDispatched),
))]
pub(super) async fn deliver(
    State(api): Shared,
    Body(DeliverRequest {
        fiber_id,
        text,
        from,
    }): Body<DeliverRequest>,
) -> Result<Response, ApiError> {
    require("text", &text)?;
    let delivery = api.control.request(&fiber_id, move |site, location| {
        site.deliver(location, &text, given(from).as_deref())
    });
    let host = api.control.overview().settings.host_id.to_lowercase();
    let address = |run: &Run| {
        let session = run.session_uuid.as_ref()?;
        Some(format!("shuttle://{host}/{}/{session}", run.harness))
    };
    let receipt = match delivery.await {
        Ok(Delivery::Started(run)) => {
            let started = Delivered {
                delivered: true,
                delivery: if run.is_resumed { "resume" } else { "dispatch" },
                receipt: None,
                launch: Some(Dispatched::new(fiber_id, &run)),
            };
            return Ok(Json(started).into_response());
        }
        Ok(Delivery::Replied(run, sent)) => DeliveryReceipt {
            message_id: Some(sent.message_id),
            address: address(&run),
            status: if sent.is_steering {
                "submitted"
            } else {
                "accepted"
            },
            transport: "codex-app-server",
            detail: None,
        },
        Ok(Delivery::Undelivered(run)) => DeliveryReceipt {
            message_id: None,
            address: address(&run),
            status: "rejected",
            transport: "none",
            detail: Some(format!(
                "a worker in tmux cannot be sent a message; talk to it with `shuttle attach {}`",
                run.fiber_id
            )),
        },
        Err(error) => {
            let (status, mut refused) = not_dispatched(&api, fiber_id, &error);
            refused.facts.insert("delivered".to_owned(), false.into());
            return Ok((status, refused).into_response());
        }
    };
    Ok(Json(Delivered {
        delivered: receipt.message_id.is_some(),
        delivery: "message",
        receipt: Some(receipt),
        launch: None,
    })
    .into_response())
}
