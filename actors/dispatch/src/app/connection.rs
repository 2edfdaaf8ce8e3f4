//! One WebSocket to the App Server, and the JSON-RPC on it.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::UnixStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

/// How long the server has for one answer.
const PATIENCE: Duration = Duration::from_secs(15);
const READ_BUFFER: usize = 8 * 1024;
/// A long turn's history comes as one message.
const MESSAGE_LIMIT: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum AppError {
    #[error(
        "no Codex App Server listens at {} ({cause}); start one with `codex app-server daemon start`",
        socket.display()
    )]
    Absent { socket: PathBuf, cause: io::Error },
    /// The request may or may not have been carried out.
    #[error("the connection to the Codex App Server failed ({0})")]
    Transport(String),
    /// The server has no such thread, or has archived it.
    #[error("the Codex App Server cannot open the thread ({0})")]
    Gone(String),
    #[error("the Codex App Server refused: {0}")]
    Refused(String),
    /// The thread's settings are in a later format.
    #[error("{0}")]
    Newer(String),
}

impl AppError {
    pub(super) fn transport(cause: impl Display) -> Self {
        Self::Transport(cause.to_string())
    }

    pub(super) fn absent(socket: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Absent {
            socket: socket.to_owned(),
            cause,
        }
    }
}

/// A notification from the server, or with an `id`, a request of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    pub method: String,
    #[serde(default)]
    pub params: Value,
}

pub(super) struct Connection {
    socket: WebSocketStream<UnixStream>,
    last_id: u64,
    /// Events that came while an answer was awaited.
    pub(super) backlog: VecDeque<Event>,
}

impl Connection {
    pub(super) async fn open(path: &Path) -> Result<Self, AppError> {
        let connect = async {
            // The path is a link, and may itself be too long for a socket's address.
            let real = path.canonicalize().map_err(AppError::absent(path))?;
            let stream = UnixStream::connect(real).await;
            let stream = stream.map_err(AppError::absent(path))?;
            let config = WebSocketConfig::default()
                .read_buffer_size(READ_BUFFER)
                .max_frame_size(Some(MESSAGE_LIMIT))
                .max_message_size(Some(MESSAGE_LIMIT));
            tokio_tungstenite::client_async_with_config("ws://localhost/", stream, Some(config))
                .await
                .map_err(AppError::transport)
        };
        let mut connection = Self {
            socket: patiently(connect).await?.0,
            last_id: 0,
            backlog: VecDeque::new(),
        };
        let hello = json!({
            "clientInfo": {"name": "shuttle", "version": env!("CARGO_PKG_VERSION")},
            // For ending background terminals.
            "capabilities": {"experimentalApi": true},
        });
        connection.call("initialize", hello).await?;
        connection.send(json!({"method": "initialized"})).await?;
        Ok(connection)
    }

    pub(super) async fn call(&mut self, method: &str, params: Value) -> Result<Value, AppError> {
        self.last_id += 1;
        let id = self.last_id;
        self.send(json!({"id": id, "method": method, "params": params}))
            .await?;
        let mut answer = patiently(async {
            loop {
                match self.receive().await? {
                    Some(answer) if answer["id"] == id => return Ok(answer),
                    _ => {}
                }
            }
        })
        .await?;
        if let Some(error) = answer.get("error") {
            let message = error["message"].as_str().unwrap_or("no reason given");
            return Err(AppError::Refused(message.to_owned()));
        }
        Ok(answer["result"].take())
    }

    pub(super) async fn send(&mut self, message: Value) -> Result<(), AppError> {
        let sent = self.socket.send(Message::text(message.to_string()));
        patiently(async { sent.await.map_err(AppError::transport) }).await
    }

    /// Waits for as long as it takes. It is safe to cancel.
    pub(super) async fn next_event(&mut self) -> Result<Event, AppError> {
        loop {
            if let Some(event) = self.backlog.pop_front() {
                return Ok(event);
            }
            self.receive().await?;
        }
    }

    /// Reads one frame. An answer is returned, and an event joins the backlog.
    async fn receive(&mut self) -> Result<Option<Value>, AppError> {
        let frame = self.socket.next().await;
        let frame = frame.ok_or_else(|| AppError::transport("the server closed it"))?;
        let Message::Text(text) = frame.map_err(AppError::transport)? else {
            return Ok(None);
        };
        let message: Value = serde_json::from_str(&text).map_err(AppError::transport)?;
        if message.get("method").is_none() {
            return Ok(Some(message));
        }
        let event = serde_json::from_value(message).map_err(AppError::transport)?;
        self.backlog.push_back(event);
        Ok(None)
    }
}

pub(super) async fn patiently<T>(
    exchange: impl Future<Output = Result<T, AppError>>,
) -> Result<T, AppError> {
    let silence = |_| AppError::transport(format_args!("no answer in {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, exchange)
        .await
        .map_err(silence)?
}
