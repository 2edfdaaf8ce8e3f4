//! Talking to an app worker: replies, approvals, interrupts, and its thread's events.

use axum::extract::State;
use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use axum::{Extension, Json};
use dispatch::{AppError, Approval, Conversation, Decision, Error, Event, Sent, Turn};
use lifecycle::{Activity, Phase};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::stream::{KEEP_ALIVE, accept, send};
use super::workers::classify;
use crate::Api;
use crate::error::ApiError;
use crate::listener::Connections;
use crate::request::{Body, Params};

/// How many turns a snapshot has.
const TURNS: u32 = 20;

fn explain(error: Error) -> ApiError {
    let (status, code) = match &error {
        Error::NoThread(_) | Error::App(AppError::Gone(_)) => (StatusCode::CONFLICT, "no_thread"),
        Error::Unanswerable(_) => (StatusCode::UNPROCESSABLE_ENTITY, "unanswerable"),
        Error::App(AppError::Refused(_)) => (StatusCode::BAD_GATEWAY, "app_server_refused"),
        _ => classify(&error),
    };
    ApiError::new(status, code, error)
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ThreadRequest {
    /// A ULID or an exact path id.
    fiber_id: String,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct ReplyRequest {
    fiber_id: String,
    text: String,
    /// Comes back as the `clientId` of the message's item. One is made if absent.
    message_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Replied {
    message_id: String,
    turn_id: String,
    /// It joined a running turn, which takes it after the tool call in hand.
    is_steering: bool,
}

/// Gives an app worker a message, which starts a turn or steers the running one.
#[utoipa::path(post, path = "/thread/reply", request_body = ReplyRequest, responses(
    (status = OK, body = Replied),
    (status = "4XX", body = ApiError),
    (status = "5XX", description = "The message may have been taken all the same", body = ApiError),
))]
pub(super) async fn reply(
    State(api): Shared,
    Body(ReplyRequest {
        fiber_id,
        text,
        message_id,
    }): Body<ReplyRequest>,
) -> Result<Json<Replied>, ApiError> {
    if api.mesh.is_paused() {
        let reason = "delivery is paused on this host; `shuttle mesh resume` lets messages through";
        return Err(ApiError::new(StatusCode::CONFLICT, "paused", reason));
    }
    let sent = api.control.request(&fiber_id, move |site, location| {
        site.reply(&location.read()?, &text, message_id.as_deref())
    });
    let Sent {
        message_id,
        turn_id,
        is_steering,
    } = sent.await.map_err(explain)?;
    Ok(Json(Replied {
        message_id,
        turn_id,
        is_steering,
    }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct AnswerRequest {
    fiber_id: String,
    /// The `id` of one of the thread's `approvals`.
    approval_id: String,
    /// `accept`, `acceptForSession` or `decline`.
    #[schema(value_type = String)]
    decision: Decision,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Answered {
    /// What was asked.
    summary: String,
}

/// Answers one thing that an app worker asks permission for.
#[utoipa::path(post, path = "/thread/approve", request_body = AnswerRequest, responses(
    (status = OK, body = Answered),
    (status = "4XX", body = ApiError),
    (status = "5XX", body = ApiError),
))]
pub(super) async fn approve(
    State(api): Shared,
    Body(AnswerRequest {
        fiber_id,
        approval_id,
        decision,
    }): Body<AnswerRequest>,
) -> Result<Json<Answered>, ApiError> {
    let answered = api.control.request(&fiber_id, move |site, location| {
        site.answer(&location.read()?, &approval_id, decision)
    });
    let summary = answered.await.map_err(explain)?.summary;
    Ok(Json(Answered { summary }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Interrupted {
    /// False if no turn was running.
    interrupted: bool,
    turn_id: Option<String>,
}

/// Ends an app worker's turn and its commands. It keeps its task.
#[utoipa::path(post, path = "/thread/interrupt", request_body = ThreadRequest, responses(
    (status = OK, body = Interrupted),
    (status = "4XX", body = ApiError),
    (status = "5XX", body = ApiError),
))]
pub(super) async fn interrupt(
    State(api): Shared,
    Body(ThreadRequest { fiber_id }): Body<ThreadRequest>,
) -> Result<Json<Interrupted>, ApiError> {
    let turn_id = api.control.request(&fiber_id, |site, location| {
        site.interrupt(&location.read()?)
    });
    let turn_id = turn_id.await.map_err(explain)?;
    Ok(Json(Interrupted {
        interrupted: turn_id.is_some(),
        turn_id,
    }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct WorkerOutput {
    /// Null if no worker of the task has left any on this host.
    output: Option<String>,
}

/// A worker's conversation or screen as text, or what the last one left there.
#[utoipa::path(get, path = "/output", params(ThreadRequest), responses(
    (status = OK, body = WorkerOutput),
    (status = "4XX", body = ApiError),
    (status = "5XX", body = ApiError),
))]
pub(super) async fn output(
    State(api): Shared,
    query: Params<ThreadRequest>,
) -> Result<Json<WorkerOutput>, ApiError> {
    let fiber_id = query?.0.fiber_id;
    let output =
        (api.control).on_site(move |site, index| site.output(&index.locate(&fiber_id)?.read()?));
    let output = output.await.flatten().map_err(explain)?;
    Ok(Json(WorkerOutput { output }))
}

/// Where a thread stands.
#[derive(Serialize, ToSchema)]
struct ThreadStanding {
    /// `working`, `waiting`, `attention` or `limited`.
    #[schema(value_type = String)]
    phase: Phase,
    /// Why it needs the user, or what limits it.
    detail: Option<String>,
    /// Each has an `id`, a `summary` and the App Server's own `request`.
    #[schema(value_type = Vec<Object>)]
    approvals: Vec<Approval>,
}

impl ThreadStanding {
    fn of(conversation: &Conversation) -> Self {
        let Activity { phase, detail, .. } = conversation.activity();
        Self {
            phase,
            detail,
            approvals: conversation.approvals().to_vec(),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct ThreadSnapshot {
    thread_id: String,
    #[serde(flatten)]
    standing: ThreadStanding,
    /// The last 20 turns, oldest first, with the App Server's own items.
    #[schema(value_type = Vec<Object>)]
    turns: Vec<Turn>,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ThreadMessage {
    /// First of all. The events that follow may repeat its last items, which have ids.
    Snapshot(ThreadSnapshot),
    /// A notification or request of the App Server, and where it leaves the thread.
    Event {
        #[schema(value_type = Object)]
        event: Event,
        #[serde(flatten)]
        standing: ThreadStanding,
    },
    /// Sent after 20 s of silence.
    Alive,
}

async fn open(api: &Api, fiber_id: &str) -> Result<(Conversation, ThreadSnapshot), Error> {
    let task = api
        .control
        .request(fiber_id, |_, location| Ok(location.read()?));
    let mut conversation = api.control.site().conversation(&task.await?).await?;
    let snapshot = ThreadSnapshot {
        turns: conversation.history(TURNS).await?,
        thread_id: conversation.thread_id().to_owned(),
        standing: ThreadStanding::of(&conversation),
    };
    Ok((conversation, snapshot))
}

/// An app worker's conversation, and what it is waiting for.
#[utoipa::path(get, path = "/thread", params(ThreadRequest), responses(
    (status = OK, body = ThreadSnapshot),
    (status = "4XX", body = ApiError),
    (status = "5XX", body = ApiError),
))]
pub(super) async fn thread(
    State(api): Shared,
    query: Params<ThreadRequest>,
) -> Result<Json<ThreadSnapshot>, ApiError> {
    let (_, snapshot) = open(&api, &query?.fiber_id).await.map_err(explain)?;
    Ok(Json(snapshot))
}

/// A WebSocket of an app worker's events. It closes when the run ends or the server is lost.
#[utoipa::path(get, path = "/thread/stream", params(ThreadRequest), responses(
    (status = SWITCHING_PROTOCOLS, description = "Each text frame is one message", body = ThreadMessage),
    (status = "4XX", body = ApiError),
    (status = "5XX", body = ApiError),
))]
pub(super) async fn thread_stream(
    State(api): Shared,
    Extension(connections): Extension<Connections>,
    query: Params<ThreadRequest>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, ApiError> {
    let (conversation, snapshot) = open(&api, &query?.fiber_id).await.map_err(explain)?;
    Ok(accept(upgrade, connections, async move |socket| {
        relay(socket, &api, conversation, snapshot).await
    }))
}

async fn relay(
    mut socket: WebSocket,
    api: &Api,
    mut conversation: Conversation,
    snapshot: ThreadSnapshot,
) -> Option<()> {
    let (mut overviews, thread_id) = (api.control.subscribe(), snapshot.thread_id.clone());
    let is_released = |overview: &std::sync::Arc<dispatch::Overview>| {
        let mut workers = overview.workers.values();
        workers.all(|worker| worker.run.thread_id() != Some(&thread_id))
    };
    let mut message = Some(ThreadMessage::Snapshot(snapshot));
    loop {
        if let Some(message) = message {
            send(&mut socket, serde_json::to_string(&message).ok()?).await?;
        }
        message = tokio::select! {
            biased;
            event = conversation.next_event() => Some(ThreadMessage::Event {
                event: event.ok()?,
                standing: ThreadStanding::of(&conversation),
            }),
            () = async { drop(overviews.wait_for(is_released).await) } => return None,
            () = tokio::time::sleep(KEEP_ALIVE) => Some(ThreadMessage::Alive),
            incoming = socket.recv() => incoming?.map(|_| None).ok()?,
        };
    }
}
