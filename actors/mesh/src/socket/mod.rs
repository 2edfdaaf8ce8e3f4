//! `agent.sock`: one JSON object a line. The kernel says who is at the other end.
//!
//! A connection that opens with `register` is an adapter's, and speaks `transit-agent/1`. One that
//! opens with `hello` is a [`Client`]'s, and gets one answer to each request.

mod adapter;
mod client;
mod request;
mod spool;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use config::Paths;
use dispatch::ProcessId;
use futures_util::StreamExt;
use runtime::{Child, Failure};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

pub use self::client::Client;
pub use self::request::{EncodedFile, Request};
use self::spool::Drain;
pub use self::spool::Spooled;
use crate::Mesh;
use crate::origin::PARENT_LIMIT;

const PROTOCOL: u32 = 1;
const FRAME_LIMIT: usize = 1 << 20;
/// Room for a message's attachments, in base64.
const REQUEST_LIMIT: usize = 32 << 20;
const CONNECTION_LIMIT: usize = 512;
const FIRST_FRAME: Duration = Duration::from_secs(10);
/// How long a client keeps its connection without a whole request. Ours then opens another.
const IDLE: Duration = Duration::from_secs(30);
/// How long a peer may leave a frame unread, or a ping unanswered.
const PATIENCE: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

struct Reader(FramedRead<OwnedReadHalf, AnyDelimiterCodec>);
struct Writer(OwnedWriteHalf);

fn lines(limit: usize) -> AnyDelimiterCodec {
    AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), limit)
}

fn split(stream: UnixStream, limit: usize) -> (Reader, Writer) {
    let (reader, writer) = stream.into_split();
    (
        Reader(FramedRead::with_capacity(reader, lines(limit), 1024)),
        Writer(writer),
    )
}

impl Reader {
    /// `None` at the end of the connection, which a line past the limit brings after its error.
    async fn next<T: serde::de::DeserializeOwned>(&mut self) -> Option<serde_json::Result<T>> {
        let line = match self.0.next().await? {
            Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => {
                let limit = self.0.decoder().max_length() >> 20;
                let cause = format_args!("a line holds {limit} MiB at most");
                return Some(Err(serde::de::Error::custom(cause)));
            }
            line => line.ok()?,
        };
        // A large frame must not leave its buffer behind.
        if line.len() > FRAME_LIMIT && self.0.read_buffer().is_empty() {
            std::mem::take(self.0.read_buffer_mut());
        }
        Some(serde_json::from_slice(&line))
    }
}

impl Writer {
    /// `None` if the peer is gone, or does not read.
    async fn send(&mut self, frame: &impl Serialize) -> Option<()> {
        let mut line = serde_json::to_vec(frame).ok()?;
        line.push(b'\n');
        timeout(PATIENCE, self.0.write_all(&line)).await.ok()?.ok()
    }

    async fn turn_away(&mut self, code: &str, error: &str) -> Option<()> {
        self.send(&json!({"t": "register_err", "code": code, "error": error}))
            .await
    }
}

fn bind(paths: &Paths) -> Result<std::os::unix::net::UnixListener, Failure> {
    let path = paths.agent_socket();
    if !path.starts_with(&paths.data_dir) {
        return Ok(fleet::bind_unix_socket(&path)?);
    }
    // The data directory is closed to others, and this daemon holds its lock.
    std::fs::remove_file(&path).ok();
    let listener = std::os::unix::net::UnixListener::bind(&path)
        .map_err(|error| format!("cannot listen on {}: {error}", path.display()))?;
    std::fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

impl Mesh {
    pub(crate) fn socket(&self) -> Child {
        let mesh = self.clone();
        Child::task("socket", move |tasks| {
            let paths = mesh.control().settings().current().env.paths();
            // Bound here, so that it is there by the time that the tree has started.
            let (mesh, bound) = (mesh.clone(), bind(&paths));
            async move {
                let listener = bound?;
                listener.set_nonblocking(true)?;
                let listener = UnixListener::from_std(listener)?;
                let drain = Arc::new(Drain::new(mesh.clone(), &paths));
                tasks.spawn(drain.clone().keep_empty());
                let most = fleet::descriptors::share(CONNECTION_LIMIT);
                let seats = Arc::new(Semaphore::new(most));
                loop {
                    let Ok((stream, _)) = listener.accept().await else {
                        tokio::time::sleep(ACCEPT_RETRY).await;
                        continue;
                    };
                    let (mesh, drain, seat) = (
                        mesh.clone(),
                        drain.clone(),
                        seats.clone().try_acquire_owned(),
                    );
                    let Ok(seat) = seat else {
                        // Here and now, so that a flood holds no descriptors. A new socket takes a line at once.
                        refuse(stream, most).await;
                        continue;
                    };
                    tasks.spawn(async move {
                        serve(&mesh, &drain, stream).await;
                        drop(seat);
                    });
                }
            }
        })
    }
}

async fn refuse(stream: UnixStream, most: usize) -> Option<()> {
    let cause = format!("the daemon has {most} connections from agents, which is the most");
    Writer(stream.into_split().1)
        .turn_away("busy", &cause)
        .await
}

async fn serve(mesh: &Mesh, drain: &Drain, stream: UnixStream) -> Option<()> {
    let peer = stream
        .peer_cred()
        .ok()
        .filter(|peer| peer.uid() == nix::unistd::geteuid().as_raw())?;
    let lineage = ProcessId::lineage(peer.pid()?, PARENT_LIMIT);
    // With no descriptor left to look it up, an agent would pass for the operator.
    if lineage.is_empty() && peer.pid()? > 0 {
        return None;
    }
    let (mut reader, mut writer) = split(stream, FRAME_LIMIT);
    let Ok(Some(Ok(first))) = timeout(FIRST_FRAME, reader.next::<Value>()).await else {
        return writer
            .turn_away(
                "bad_request",
                "open with one JSON object of up to 1 MiB on a line, within 10 s",
            )
            .await;
    };
    match first["t"].as_str() {
        Some("register" | "hello") if first["proto"] != PROTOCOL => {
            writer
                .turn_away(
                    "unsupported_proto",
                    &format!(
                        "this daemon speaks version {PROTOCOL}; restart whichever side is older"
                    ),
                )
                .await
        }
        Some("register") => {
            adapter::serve(mesh, lineage.into_iter().next()?, first, reader, writer).await
        }
        Some("hello") => {
            *reader.0.decoder_mut() = lines(REQUEST_LIMIT);
            let origin = crate::Origin {
                lineage,
                thread: None,
                cwd: first["cwd"].as_str().map(Into::into),
            };
            request::serve(mesh, drain, origin, reader, writer).await
        }
        _ => {
            writer
                .turn_away("register_required", "the first frame must be register")
                .await
        }
    }
}
