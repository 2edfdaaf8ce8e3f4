//! The board's WebSocket: a snapshot, then changes, and the mesh's events.
//!
//! Nothing is queued for a client. Each is sent the difference between what it last got and the
//! feed as it is now, so a slow one skips ahead and costs the others nothing.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::rejection::QueryRejection;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{Query, State};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::time::{Instant, sleep_until, timeout};
use tungstenite::error::CapacityError;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::Api;
use crate::error::ApiError;
use crate::listener::Connections;
use crate::row::Row;
use crate::summary::DaemonSummary;
use crate::view::{PeerSummary, View};

pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(20);
const SEND_TIMEOUT: Duration = Duration::from_secs(60);
/// A client has nothing to say beyond pings and goodbyes.
const INCOMING_LIMIT: usize = 1024;
/// A page parses this many rows within a frame.
const PART: usize = 500;

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum StreamMessage<'a> {
    /// Rows of the snapshot that follows, for a client that asked for `parts`.
    Part {
        #[schema(value_type = Vec<Row>)]
        rows: &'a [&'a RawValue],
    },
    /// Everything, first of all, once the daemon is ready.
    Snapshot {
        revision: u64,
        daemon: &'a DaemonSummary,
        peers: &'a [PeerSummary],
        #[schema(value_type = Vec<Row>)]
        rows: Vec<&'a RawValue>,
    },
    /// Whole rows that are new or have changed, and the `card.key` of each that is gone.
    Changes {
        revision: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(nullable = false)]
        daemon: Option<&'a DaemonSummary>,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(nullable = false)]
        peers: Option<&'a [PeerSummary]>,
        #[schema(value_type = Vec<Row>)]
        rows: Vec<&'a RawValue>,
        removed: Vec<String>,
    },
    /// What has happened among agents, oldest first. Each names its kind in `event`.
    Mesh {
        #[schema(value_type = Vec<Object>)]
        events: Vec<mesh::Event>,
        /// How many others went by while the client was not reading.
        missed: u64,
    },
    /// Sent after 20 s of silence, since a page cannot see pings.
    Alive,
}

impl<'a> StreamMessage<'a> {
    fn bringing_up_to_date(sent: Option<&View>, view: &'a View) -> Option<Self> {
        let (revision, daemon, peers) = (view.revision, &view.own.summary, &view.peers[..]);
        match sent {
            None => Some(Self::Snapshot {
                revision,
                daemon,
                peers,
                rows: view.lines.rows(),
            }),
            Some(sent) if sent.revision == revision => None,
            Some(sent) => {
                let (rows, removed) = view.lines.changes_since(&sent.lines);
                Some(Self::Changes {
                    revision,
                    daemon: (sent.own.summary != *daemon).then_some(daemon),
                    peers: (sent.peers != peers).then_some(peers),
                    rows,
                    removed,
                })
            }
        }
    }
}

/// The mesh's next event, with those that have come since.
async fn mesh_events(receiver: &mut Receiver<mesh::Event>) -> Option<StreamMessage<'static>> {
    let (mut events, mut missed) = match receiver.recv().await {
        Ok(event) => (vec![event], 0),
        Err(RecvError::Lagged(count)) => (Vec::new(), count),
        Err(RecvError::Closed) => return None,
    };
    for _ in 0..receiver.len() {
        match receiver.try_recv() {
            Ok(event) => events.push(event),
            Err(TryRecvError::Lagged(count)) => missed += count,
            Err(_) => break,
        }
    }
    Some(StreamMessage::Mesh { events, missed })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct StreamQuery {
    /// With `false`, the board is left out, and an `alive` comes first.
    rows: Option<bool>,
    /// With `true`, all but 500 of a snapshot's rows come ahead of it, 500 at a time.
    parts: Option<bool>,
}

/// A WebSocket that keeps a client's copy of the board current.
#[utoipa::path(get, path = "/stream", params(StreamQuery), responses(
    (status = SWITCHING_PROTOCOLS, description = "Each text frame is one message", body = StreamMessage),
))]
pub(super) async fn stream(
    State(api): Shared,
    Extension(connections): Extension<Connections>,
    query: Result<Query<StreamQuery>, QueryRejection>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, ApiError> {
    let StreamQuery { rows, parts } = query?.0;
    Ok(accept(upgrade, connections, move |socket| {
        follow(socket, api, rows.unwrap_or(true), parts.unwrap_or(false))
    }))
}

/// Serves a WebSocket on which only the daemon speaks.
pub(super) fn accept<F: Future<Output = Option<()>> + Send + 'static>(
    upgrade: WebSocketUpgrade,
    connections: Connections,
    serve: impl FnOnce(WebSocket) -> F + Send + 'static,
) -> Response {
    accept_up_to(INCOMING_LIMIT, upgrade, connections, serve)
}

/// Serves a WebSocket whose client may send messages of `limit` bytes.
pub(super) fn accept_up_to<F: Future<Output = Option<()>> + Send + 'static>(
    limit: usize,
    upgrade: WebSocketUpgrade,
    connections: Connections,
    serve: impl FnOnce(WebSocket) -> F + Send + 'static,
) -> Response {
    let upgrade = upgrade
        .read_buffer_size(INCOMING_LIMIT)
        .max_frame_size(limit)
        .max_message_size(limit);
    // axum's own task would outlive the listener.
    upgrade.on_upgrade(async move |socket| {
        connections.spawn(async { serve(socket).await.unwrap_or_default() })
    })
}

/// What to tell a client whose message could not be read, if it was past the limit.
pub(super) fn too_large(error: axum::Error) -> Option<Message> {
    let error = error.into_inner().downcast::<tungstenite::Error>().ok()?;
    let tungstenite::Error::Capacity(CapacityError::MessageTooLong { max_size, .. }) = *error
    else {
        return None;
    };
    Some(Message::Close(Some(CloseFrame {
        code: close_code::SIZE,
        reason: format!("a message holds {} KiB at most", max_size >> 10).into(),
    })))
}

pub(super) async fn send(socket: &mut WebSocket, text: String) -> Option<()> {
    timeout(SEND_TIMEOUT, socket.send(Message::text(text)))
        .await
        .ok()?
        .ok()
}

/// Ends when the client goes away or stops reading.
async fn follow(
    mut socket: WebSocket,
    api: Arc<Api>,
    wants_rows: bool,
    wants_parts: bool,
) -> Option<()> {
    let mut overviews = api.control.subscribe();
    overviews.mark_changed();
    let mut peers = api.links.subscribe();
    let mut sent: Option<Arc<View>> = None;
    let mut events = api.mesh.events();
    if !wants_rows {
        // Ahead of any event, as it tells the client that none is missed from here on.
        let alive = serde_json::to_string(&StreamMessage::Alive).ok()?;
        send(&mut socket, alive).await?;
    }
    let mut quiet_until = Instant::now() + KEEP_ALIVE;
    loop {
        let change = async {
            tokio::select! {
                changed = overviews.changed() => changed,
                changed = peers.changed() => changed,
            }
        };
        let text = tokio::select! {
            changed = change, if wants_rows => {
                changed.ok()?;
                let view = api.view();
                if !view.own.overview.is_ready {
                    continue;
                }
                let mut message = StreamMessage::bringing_up_to_date(sent.as_deref(), &view);
                if wants_parts && let Some(StreamMessage::Snapshot { rows, .. }) = &mut message {
                    for rows in rows.split_off(rows.len().min(PART)).chunks(PART) {
                        send(&mut socket, serde_json::to_string(&StreamMessage::Part { rows }).ok()?).await?;
                    }
                }
                let text = message.map(|message| serde_json::to_string(&message));
                sent = Some(view);
                let Some(text) = text else { continue };
                text
            }
            message = mesh_events(&mut events), if sent.is_some() || !wants_rows => serde_json::to_string(&message?),
            () = sleep_until(quiet_until) => serde_json::to_string(&StreamMessage::Alive),
            incoming = socket.recv() => {
                let Err(error) = incoming? else { continue };
                return socket.send(too_large(error)?).await.ok();
            }
        };
        send(&mut socket, text.ok()?).await?;
        quiet_until = Instant::now() + KEEP_ALIVE;
    }
}
