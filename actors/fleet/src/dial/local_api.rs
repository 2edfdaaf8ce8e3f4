//! tailscaled's LocalAPI, which is HTTP on a Unix socket.

use std::io;
use std::path::Path;
use std::time::Duration;

use config::Authority;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, UPGRADE};
use http::{Request, Response, StatusCode, request};
use hyper::body::{Bytes, Incoming};
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;

use super::{PeerStream, upgraded};
use crate::client::{exchange, read_whole};
use crate::{Limits, RequestError};

const EXPLANATION: Limits = Limits {
    time: Duration::from_secs(1),
    reply_bytes: 1024,
};

/// The tailnet's status, as JSON.
pub(crate) async fn status(socket: &Path, limits: Limits) -> io::Result<Bytes> {
    let reply = send(socket, Request::get("/localapi/v0/status"));
    match read_whole(reply, limits).await {
        Ok(reply) if reply.status() == StatusCode::OK => Ok(reply.into_body()),
        Ok(reply) => Err(failure(socket, reply.status())),
        Err(error) => Err(failure(socket, error)),
    }
}

/// Gets a route's JSON, or `None` for a 404.
pub(crate) async fn look_up<T: DeserializeOwned>(
    socket: &Path,
    route: &str,
    limits: Limits,
) -> io::Result<Option<T>> {
    let reply = send(socket, Request::get(format!("/localapi/v0/{route}")));
    let reply = read_whole(reply, limits).await.map_err(io::Error::other)?;
    match reply.status() {
        StatusCode::OK => Ok(Some(serde_json::from_slice(reply.body())?)),
        StatusCode::NOT_FOUND => Ok(None),
        status => Err(io::Error::other(format!("it answers {status}"))),
    }
}

/// Has tailscaled connect to a node.
pub(super) async fn dial(socket: &Path, to: &Authority) -> io::Result<PeerStream> {
    let request = Request::post("/localapi/v0/dial")
        // tailscaled accepts this value only in lower case.
        .header(CONNECTION, "upgrade")
        .header(UPGRADE, "ts-dial")
        .header("dial-host", &to.host)
        .header("dial-port", to.port)
        .header("dial-network", "tcp")
        .header(CONTENT_LENGTH, 0);
    let reply = send(socket, request).await;
    let reply = reply.map_err(|error| failure(socket, error))?;
    match reply.status() {
        StatusCode::SWITCHING_PROTOCOLS => upgraded(reply).await,
        // This invites us to dial the address ourselves, outside the tailnet.
        StatusCode::OK => Err(failure(socket, format!("{to} is not on the tailnet"))),
        status => {
            let body = read_whole(async { Ok(reply) }, EXPLANATION).await;
            let body = body.map(Response::into_body).unwrap_or_default();
            let cause = String::from_utf8_lossy(&body).replace(char::is_control, " ");
            Err(failure(socket, format!("{status}: {}", cause.trim())))
        }
    }
}

async fn send(
    socket: &Path,
    request: request::Builder,
) -> Result<Response<Incoming>, RequestError> {
    let request = request
        .header(HOST, "local-tailscaled.sock")
        .header("sec-tailscale", "localapi")
        .body(Bytes::new())
        .map_err(|error| RequestError::Broken(error.into()))?;
    let stream = UnixStream::connect(socket).await;
    exchange(stream.map_err(RequestError::Connect)?, request).await
}

fn failure(socket: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("tailscaled at {}: {cause}", socket.display()))
}
