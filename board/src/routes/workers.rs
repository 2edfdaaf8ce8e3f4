//! Moving cards, and starting and stopping workers.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use dispatch::Error;
use jiff::civil::Date;
use lifecycle::{Action, Launch, RefusalCode, ResumeMode, Run, Surface, Undo};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stores::LocateError;
use utoipa::ToSchema;

use super::Shared;
use crate::Api;
use crate::error::ApiError;
use crate::request::{Body, unless_empty};
use crate::row::{TargetSchema, ThreadFacts};

type Answer<T> = (StatusCode, Json<T>);

/// The status, and the name for programs to match on.
pub(crate) fn classify(error: &Error) -> (StatusCode, &'static str) {
    use RefusalCode::*;
    match (error, error.to_refusal().code) {
        (Error::Locate(LocateError::NotFound(_)), _) => (StatusCode::NOT_FOUND, "not_found"),
        (Error::Locate(_), _) => (StatusCode::UNPROCESSABLE_ENTITY, "ambiguous"),
        (Error::Review(_), _) => (StatusCode::UNPROCESSABLE_ENTITY, "review_refused"),
        (Error::Unavailable(_), _) => (StatusCode::SERVICE_UNAVAILABLE, "poller_unavailable"),
        (_, code @ AlreadyRunning) => (StatusCode::CONFLICT, code.as_str()),
        (_, code @ RenameFailed) => (StatusCode::INTERNAL_SERVER_ERROR, code.as_str()),
        (_, code @ AppServerUnavailable) => (StatusCode::SERVICE_UNAVAILABLE, code.as_str()),
        (_, code @ AppLaunchFailed) => (StatusCode::BAD_GATEWAY, code.as_str()),
        (
            _,
            NoShuttleBlock | HomedElsewhere | ProjectDirMissing | Closed | Disabled
            | NotDueOrBlocked,
        ) => (StatusCode::UNPROCESSABLE_ENTITY, "not_eligible"),
        (_, code) => (StatusCode::UNPROCESSABLE_ENTITY, code.as_str()),
    }
}

#[derive(Deserialize, ToSchema)]
pub(super) struct TransitionRequest {
    /// A ULID or an exact path id.
    fiber_id: String,
    #[schema(value_type = TargetSchema)]
    target: String,
    /// With `resting`, the day on which it is back, as `YYYY-MM-DD`.
    #[schema(value_type = Option<String>)]
    until: Option<Date>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Transitioned {
    fiber_id: String,
    target: String,
    origin: String,
    /// What the move came to, such as `pause` or `close-tempered`.
    #[schema(value_type = Option<String>)]
    action: Option<Action>,
    invoked: bool,
    /// What to send to `/undo`, if the fiber was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    undo: Option<Undo>,
    /// `unknown_target`, `not_found`, `already_running`, or a refusal's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// The cause and the next step, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

/// Moves a card to a column, as a drag on the board does.
#[utoipa::path(post, path = "/transition", request_body = TransitionRequest, responses(
    (status = OK, body = Transitioned),
    (status = "4XX", body = Transitioned),
))]
pub(super) async fn transition(
    State(api): Shared,
    Body(TransitionRequest {
        fiber_id,
        target,
        until,
    }): Body<TransitionRequest>,
) -> Answer<Transitioned> {
    let explain = |error: Error| match classify(&error) {
        (status @ StatusCode::UNPROCESSABLE_ENTITY, _) => {
            (status, error.to_string(), error.to_string())
        }
        (status, code) => (status, code.to_owned(), error.to_string()),
    };
    let mut undo = None;
    let (action, failure) = match target.parse() {
        Err(message) => (
            None,
            Some((
                StatusCode::BAD_REQUEST,
                "unknown_target".to_owned(),
                message,
            )),
        ),
        Ok(target) => match api.control.transition(&fiber_id, target, until).await {
            Ok((action, done)) => (Some(action), done.map(|way| undo = way).err().map(explain)),
            Err(error) => (None, Some(explain(error))),
        },
    };
    let status = failure
        .as_ref()
        .map_or(StatusCode::OK, |(status, ..)| *status);
    let (error, message) = failure.map(|(_, error, message)| (error, message)).unzip();
    let origin = api.control.overview().settings.host_id.clone();
    (
        status,
        Json(Transitioned {
            fiber_id,
            target,
            origin,
            action,
            undo,
            invoked: error.is_none(),
            error,
            message,
        }),
    )
}

#[derive(Deserialize, ToSchema)]
pub(super) struct DispatchRequest {
    fiber_id: String,
    /// Arm it first, whatever its state.
    force: Option<bool>,
    /// A run outside a standing role's schedule.
    ad_hoc: Option<bool>,
    /// `previous` or `fresh`. With `force`, `fresh` replaces a live worker.
    #[schema(value_type = Option<String>)]
    #[serde(default, deserialize_with = "unless_empty")]
    resume_mode: Option<ResumeMode>,
    user_message: Option<String>,
    /// Saved in the fiber, with `force`.
    #[serde(default, deserialize_with = "unless_empty")]
    project_dir: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Dispatched {
    dispatched: bool,
    fiber_id: String,
    #[serde(flatten)]
    whereabouts: Whereabouts,
}

impl Dispatched {
    pub(super) fn new(fiber_id: String, run: &Run) -> Self {
        Self {
            dispatched: true,
            fiber_id,
            whereabouts: Whereabouts::of(run),
        }
    }
}

/// Where a session is.
#[derive(Serialize, ToSchema)]
pub(super) struct Whereabouts {
    #[schema(value_type = String)]
    surface: Surface,
    tmux_session: Option<String>,
    session_uuid: Option<String>,
    #[serde(flatten)]
    thread: Option<ThreadFacts>,
}

impl Whereabouts {
    pub(super) fn of(run: &Run) -> Self {
        Self {
            surface: run.surface(),
            tmux_session: run.tmux_session().map(str::to_owned),
            session_uuid: run.session_uuid.clone(),
            thread: ThreadFacts::of(run, None),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct NotDispatched {
    dispatched: bool,
    fiber_id: String,
    reason: &'static str,
    message: String,
    /// Further facts, which depend on the reason.
    #[serde(flatten)]
    #[schema(value_type = std::collections::HashMap<String, Value>)]
    pub(super) facts: Map<String, Value>,
}

/// Starts a worker now, past the queue and the boot quarantine.
#[utoipa::path(post, path = "/dispatch", request_body = DispatchRequest, responses(
    (status = OK, body = Dispatched),
    (status = "4XX", body = NotDispatched),
    (status = "5XX", body = NotDispatched),
))]
pub(super) async fn dispatch(
    State(api): Shared,
    Body(request): Body<DispatchRequest>,
) -> Result<Json<Dispatched>, Answer<NotDispatched>> {
    let DispatchRequest {
        fiber_id,
        force,
        ad_hoc,
        resume_mode,
        user_message,
        project_dir,
    } = request;
    let launch = Launch {
        force: force.unwrap_or_default(),
        ad_hoc: ad_hoc.unwrap_or_default(),
        resume_mode: resume_mode.unwrap_or_default(),
        user_message,
        project_dir,
    };
    match api.control.dispatch(&fiber_id, launch).await {
        Ok(run) => Ok(Json(Dispatched::new(fiber_id, &run))),
        Err(error) => Err(not_dispatched(&api, fiber_id, &error)),
    }
}

pub(super) fn not_dispatched(api: &Api, fiber_id: String, error: &Error) -> Answer<NotDispatched> {
    let (status, reason) = classify(error);
    let refused = NotDispatched {
        dispatched: false,
        facts: refusal_facts(api, &fiber_id, error, reason),
        fiber_id,
        reason,
        message: error.to_string(),
    };
    (status, Json(refused))
}

fn refusal_facts(api: &Api, fiber_id: &str, error: &Error, reason: &str) -> Map<String, Value> {
    let overview = api.control.overview();
    let host = &overview.settings.host_id;
    let is_named = |task: &&lifecycle::Task| {
        task.id == fiber_id || task.key.as_str().eq_ignore_ascii_case(fiber_id)
    };
    let block = || {
        overview
            .cards
            .iter()
            .map(dispatch::Card::task)
            .find(is_named)?
            .block
            .as_ref()
    };
    let code = error.to_refusal().code;
    let facts = match (error, code) {
        (Error::AlreadyRunning(run), _) => {
            let worker = overview
                .workers
                .values()
                .find(|worker| worker.run.token == run.token);
            let active_at = worker
                .and_then(|worker| worker.activity.at)
                .unwrap_or(run.dispatched_at);
            json!({
                "tmux_session": run.tmux_session(),
                "thread_id": run.thread_id(),
                "agent": run.agent,
                "started_at": run.dispatched_at.as_millisecond(),
                "last_activity_at": active_at.as_millisecond(),
            })
        }
        (Error::Unconfirmed { thread, .. }, _) => json!({"session_uuid": thread}),
        (_, RefusalCode::HomedElsewhere) => {
            json!({"fiber_host": block().map(|block| &block.host), "daemon_host": host})
        }
        (_, RefusalCode::ProjectDirMissing) => {
            json!({"project_dir": block().map(|block| &block.project_dir)})
        }
        (_, RefusalCode::NeedsProjectDir) => json!({"host": host, "needs": "project_dir"}),
        (_, RefusalCode::ArmRefused) => json!({"host": host}),
        _ => Value::Null,
    };
    let mut facts = facts.as_object().cloned().unwrap_or_default();
    if reason == "not_eligible" {
        facts.insert("detail".to_owned(), code.as_str().into());
    }
    facts
}

#[derive(Deserialize, ToSchema)]
pub(super) struct KillRequest {
    fiber_id: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Killed {
    fiber_id: String,
    killed: bool,
    /// The tmux session that was ended, or the thread that was released.
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// Ends a fiber's worker and leaves its file alone. The fiber is held until its next verb.
#[utoipa::path(post, path = "/kill", request_body = KillRequest, responses(
    (status = OK, description = "`killed` is false if there was no worker", body = Killed),
    (status = NOT_FOUND, body = Killed),
    (status = INTERNAL_SERVER_ERROR, body = Killed),
))]
pub(super) async fn kill(
    State(api): Shared,
    Body(KillRequest { fiber_id }): Body<KillRequest>,
) -> Answer<Killed> {
    let (status, session, error) = match api.control.kill(&fiber_id).await {
        Ok(run) => (
            StatusCode::OK,
            run.map(|run| run.place_name().to_owned()),
            None,
        ),
        Err(error @ Error::Locate(_)) => (classify(&error).0, None, Some(error.to_string())),
        Err(error) => (
            StatusCode::INTERNAL_SERVER_ERROR,
            None,
            Some(error.to_string()),
        ),
    };
    (
        status,
        Json(Killed {
            fiber_id,
            killed: session.is_some(),
            session,
            error,
        }),
    )
}

#[derive(Serialize, ToSchema)]
pub(super) struct Released {
    ok: bool,
    boot_quarantine: bool,
}

/// Lets what the boot quarantine holds run. It succeeds when nothing is held, too.
#[utoipa::path(post, path = "/quarantine/release", responses(
    (status = OK, body = Released),
    (status = BAD_REQUEST, body = ApiError),
    (status = SERVICE_UNAVAILABLE, body = ApiError),
))]
pub(super) async fn release(State(api): Shared) -> Result<Json<Released>, ApiError> {
    api.control.release().await?;
    Ok(Json(Released {
        ok: true,
        boot_quarantine: false,
    }))
}
