//! Passing a request on to a member of the fleet, for one hop.

use std::io;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{self, HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use config::Member;
use fleet::{Limits, RequestError};
use futures_util::{StreamExt, stream};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout_at};

use crate::Api;
use crate::listener::Connections;
use crate::request::BODY_LIMIT;
use crate::routes::{PREFIX, sandbox};

/// No other header crosses, so a peer sets no cookie, policy or redirect on this host's origin.
const REQUEST_HEADERS: [&str; 2] = ["content-type", "if-none-match"];
const REPLY_HEADERS: [&str; 6] = [
    "content-type",
    "content-length",
    "etag",
    "last-modified",
    "x-transcript-byte-count",
    "x-transcript-sha256",
];
const UPGRADE_HEADERS: [&str; 5] = [
    "connection",
    "upgrade",
    "sec-websocket-key",
    "sec-websocket-version",
    "sec-websocket-accept",
];

/// The longer times are for routes that run programs, or carry much.
fn patience(path: &str) -> Duration {
    Duration::from_secs(match path {
        "/transcript" | "/transcript/raw" | "/worktrees" | "/worktrees/clean" => 300,
        "/fleet/remotes" | "/tunnels" | "/choose-folder" => 90,
        _ => 30,
    })
}

/// A request that is on its way to a peer.
pub(crate) struct Hop {
    head: Parts,
    query: Vec<(String, String)>,
    body: Bytes,
}

impl Hop {
    /// Without its `origin`, the peer cannot pass it on again.
    pub(crate) fn new(head: Parts, body: Bytes) -> Self {
        let mut query = query_of(&head.uri);
        query.retain(|(name, _)| name != "origin");
        let body = match serde_json::from_slice::<Map<String, Value>>(&body) {
            Ok(mut fields) => {
                fields.shift_remove("origin");
                Value::Object(fields).to_string().into()
            }
            Err(_) => body,
        };
        Self { head, query, body }
    }

    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.query.retain(|(other, _)| other != name);
        self.query.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The peer's answer, or 502.
    pub(crate) async fn relay(self, api: &Api, to: &Member) -> Response {
        let is_write = self.head.method != Method::GET;
        let relayed = self.try_relay(api, to).await;
        relayed.unwrap_or_else(|error| forward_failed(to, is_write, &error))
    }

    pub(crate) async fn try_relay(self, api: &Api, to: &Member) -> Result<Response, RequestError> {
        let (dialer, time) = (api.fleet.dialer(), patience(self.head.uri.path()));
        let request = self
            .request()
            .map_err(|error| RequestError::Broken(error.into()))?;
        let (head, body) = if self.head.method == Method::GET {
            let deadline = Instant::now() + time;
            let reply = timeout_at(deadline, dialer.send(&to.url, request)).await;
            let reply = reply.map_err(|_| RequestError::Timeout(time))??;
            if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
                return self.join(reply).await;
            }
            let (head, body) = reply.into_parts();
            (head, until(deadline, body))
        } else {
            let limits = Limits {
                time,
                reply_bytes: BODY_LIMIT,
            };
            let (head, body) = dialer.request(&to.url, request, limits).await?.into_parts();
            if head.status.is_success() {
                // The next read of a feed must show the write.
                api.links.catch_up(&to.name).await;
            }
            (head, body.into())
        };
        let headers = pick(&head.headers, &REPLY_HEADERS);
        Ok(sandbox(api, (head.status, headers, body).into_response()))
    }

    /// The path below the API's prefix, with the query.
    pub(crate) fn target(&self) -> String {
        let (path, mut query) = (
            self.head.uri.path(),
            form_urlencoded::Serializer::new(String::new()),
        );
        match self.query.is_empty() {
            true => path.to_owned(),
            false => format!("{path}?{}", query.extend_pairs(&self.query).finish()),
        }
    }

    fn request(&self) -> http::Result<http::Request<Bytes>> {
        let target = format!("{PREFIX}{}", self.target());
        let request = http::Request::builder()
            .method(&self.head.method)
            .uri(target);
        let mut request = request.body(self.body.clone())?;
        *request.headers_mut() = pick(&self.head.headers, &REQUEST_HEADERS);
        if self.head.headers.contains_key("sec-websocket-key") {
            (request.headers_mut()).extend(pick(&self.head.headers, &UPGRADE_HEADERS));
        }
        Ok(request)
    }

    /// Joins the caller's WebSocket to the peer's.
    async fn join(mut self, reply: http::Response<Incoming>) -> Result<Response, RequestError> {
        let extensions = &mut self.head.extensions;
        let (near, connections) = (extensions.remove::<OnUpgrade>())
            .zip(extensions.remove::<Connections>())
            .ok_or_else(|| RequestError::Broken("it switched protocols unasked".into()))?;
        let headers = pick(reply.headers(), &UPGRADE_HEADERS);
        connections.spawn(async {
            if let Ok((near, far)) = tokio::try_join!(near, hyper::upgrade::on(reply)) {
                let (mut near, mut far) = (TokioIo::new(near), TokioIo::new(far));
                tokio::io::copy_bidirectional(&mut near, &mut far)
                    .await
                    .ok();
            }
        });
        Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
    }
}

pub(crate) fn forward_failed(to: &Member, is_write: bool, error: &RequestError) -> Response {
    let name = &to.name;
    let message = match error {
        RequestError::Connect(_) => {
            format!("{name} is out of reach ({error}), so nothing was done")
        }
        _ if is_write => format!("{name} may have done this, but did not say ({error})"),
        _ => format!("{name} did not answer ({error})"),
    };
    let failure = json!({
        "reason": "forward_failed",
        "origin": name,
        "error": error.to_string(),
        "message": format!("{message}; `shuttle fleet` shows its health"),
    });
    (StatusCode::BAD_GATEWAY, Json(failure)).into_response()
}

pub(crate) fn query_of(uri: &Uri) -> Vec<(String, String)> {
    let query = uri.query().unwrap_or_default();
    form_urlencoded::parse(query.as_bytes())
        .into_owned()
        .collect()
}

fn pick(headers: &HeaderMap, names: &[&str]) -> HeaderMap {
    let picked = headers
        .iter()
        .filter(|(name, _)| names.contains(&name.as_str()));
    picked
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// The body as it arrives. At the deadline it fails, so that a part is not taken for the whole.
fn until(deadline: Instant, body: Incoming) -> Body {
    let chunks = Body::new(body).into_data_stream();
    Body::from_stream(stream::try_unfold(chunks, move |mut chunks| async move {
        match timeout_at(deadline, chunks.next()).await {
            Ok(chunk) if Instant::now() < deadline => {
                let chunk = chunk.transpose().map_err(io::Error::other)?;
                Ok(chunk.map(|chunk| (chunk, chunks)))
            }
            _ => Err(io::Error::from(io::ErrorKind::TimedOut)),
        }
    }))
}
