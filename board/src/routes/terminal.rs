//! A worker's terminal over a WebSocket. Its bytes go from tmux to the socket, through no actor.

use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use dispatch::{Shown, Terminal};
use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use utoipa::ToSchema;

use super::Shared;
use super::panel::OneFiber;
use super::stream::{KEEP_ALIVE, accept_up_to, too_large};
use crate::error::ApiError;
use crate::listener::Connections;
use crate::request::Params;

const INCOMING_LIMIT: usize = 256 << 10;
/// A client that is this many frames behind is dropped, so that it never holds the worker back.
const BACKLOG: usize = 512;
const FAREWELL: Duration = Duration::from_secs(1);

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TerminalMessage {
    /// The pane's size. The next binary frame draws all of it.
    Size { columns: u32, rows: u32 },
    /// Sent after 20 s of silence.
    Alive,
}

/// All but `keyboard` are ignored until the keyboard is taken, as are binary frames, which are keys.
#[derive(Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TerminalRequest {
    Keyboard { taken: bool },
    Paste { text: String },
    Resize { columns: u16, rows: u16 },
}

/// A WebSocket on the terminal of a fiber's live worker. It closes when the worker ends.
#[utoipa::path(get, path = "/terminal", params(OneFiber), responses(
    (status = SWITCHING_PROTOCOLS, description = "Binary frames are the terminal's bytes", content(
        (TerminalMessage = "application/json; from=daemon"),
        (TerminalRequest = "application/json; from=client"),
    )),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn terminal(
    State(api): Shared,
    Extension(connections): Extension<Connections>,
    asked: Params<OneFiber>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, ApiError> {
    let attaching = asked?
        .0
        .read(&api, |site, location| site.terminal(&location.read()?));
    let terminal = attaching.await?.ok_or_else(|| {
        let reason = "this fiber has no live worker in tmux on this host";
        ApiError::new(StatusCode::CONFLICT, "no_terminal", reason)
    })?;
    Ok(accept_up_to(
        INCOMING_LIMIT,
        upgrade,
        connections,
        |socket| serve(socket, terminal),
    ))
}

async fn serve(socket: WebSocket, mut terminal: Terminal) -> Option<()> {
    let (mut outgoing, mut incoming) = socket.split();
    let (queue, mut queued) = mpsc::channel(BACKLOG);
    let writing = async {
        loop {
            let message = queued.recv().await?;
            let is_last = matches!(message, Message::Close(_));
            outgoing.send(message).await.ok().filter(|()| !is_last)?;
        }
    };
    let tell = |message: TerminalMessage| {
        let text = serde_json::to_string(&message).ok()?;
        queue.try_send(Message::text(text)).ok()
    };
    let reading = async {
        let mut has_keyboard = false;
        loop {
            tokio::select! {
                shown = terminal.next() => {
                    let bytes = match shown? {
                        Shown::Ready => continue,
                        Shown::Output(bytes) => bytes,
                        Shown::Screen { columns, rows, bytes } => {
                            tell(TerminalMessage::Size { columns, rows })?;
                            bytes
                        }
                    };
                    queue.try_send(Message::binary(bytes)).ok()?;
                    // Lets a burst be written as it is read.
                    tokio::task::yield_now().await;
                }
                message = incoming.next(), if !terminal.is_busy() => match message? {
                    Ok(message) => obey(message, &mut terminal, &mut has_keyboard)?,
                    Err(error) => {
                        queue.try_send(too_large(error)?).ok()?;
                        // The writer ends with that, unless the client no longer reads.
                        tokio::time::sleep(FAREWELL).await;
                        return None;
                    }
                },
                () = tokio::time::sleep(KEEP_ALIVE) => tell(TerminalMessage::Alive)?,
            }
        }
    };
    tokio::select! {
        ended = writing => ended,
        ended = reading => ended,
    }
}

fn obey(message: Message, terminal: &mut Terminal, has_keyboard: &mut bool) -> Option<()> {
    match message {
        Message::Binary(keys) if *has_keyboard => terminal.type_keys(&keys),
        Message::Text(text) => match serde_json::from_str(&text).ok()? {
            TerminalRequest::Keyboard { taken } => *has_keyboard = taken,
            _ if !*has_keyboard => {}
            TerminalRequest::Paste { text } => terminal.paste(&text),
            TerminalRequest::Resize { columns, rows } => terminal.resize(columns, rows),
        },
        _ => {}
    }
    Some(())
}
