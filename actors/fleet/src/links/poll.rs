//! Listening to an upstream daemon, by asking it again and again.

use std::time::Duration;

use http::header::{ETAG, IF_NONE_MATCH};
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::Bytes;
use lifecycle::{Claim, Key};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::feed::FEED_LIMIT;
use super::link::{FEED_TIMEOUT, Listener};
use super::{About, LinkMessage, PeerFeed, Transport};
use crate::{Limits, RequestError};

/// After this many the WebSocket is tried again, as the peer may have been upgraded.
const POLLS: usize = 120;
const STATE_LIMIT: usize = 4 << 20;

#[derive(Deserialize)]
struct OwnerFeed<'a> {
    host: String,
    #[serde(default)]
    cache: Cache,
    #[serde(default)]
    stores: Map<String, Value>,
    #[serde(borrow)]
    fibers: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cache {
    state: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    build: Map<String, Value>,
    max_concurrent: usize,
    eligible: Vec<Running>,
    pending_launch: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Running {
    uid: Option<String>,
}

pub(super) async fn listen(listener: &Listener) -> Result<(), String> {
    let (member, dialer) = (&listener.member, listener.dialer());
    let (mut asked, mut etag) = (listener.asked(), None::<HeaderValue>);
    let limits = |time: Duration, reply_bytes| Limits { time, reply_bytes };
    for _ in 0..POLLS {
        let ticket = *asked.borrow_and_update();
        let mut request = Request::new(Bytes::new());
        *request.uri_mut() = http::Uri::from_static("/api/v1/fibers?shuttle=true");
        request
            .headers_mut()
            .extend(etag.clone().map(|etag| (IF_NONE_MATCH, etag)));
        let patience = member.polling.timeout();
        let (state, reply) = tokio::join!(
            dialer.get(&member.url, "/api/v1/state", limits(patience, STATE_LIMIT)),
            dialer.request(
                &member.url,
                request,
                limits(patience.max(FEED_TIMEOUT), FEED_LIMIT)
            ),
        );
        let reply = reply.map_err(|error| error.to_string())?;
        let rows = match reply.status() {
            StatusCode::NOT_MODIFIED if etag.is_some() => None,
            _ => {
                etag = reply.headers().get(ETAG).cloned();
                Some(success(Ok(reply))?)
            }
        };
        let state = success(state).ok();
        let read = move |host: &str, old: &PeerFeed| Ok((read(host, old, rows, state)?, ()));
        listener.hear(Transport::Polled, read).await?;
        listener.answer(ticket);
        tokio::select! {
            () = tokio::time::sleep(member.polling.interval()) => {}
            _ = asked.changed() => {}
        }
    }
    Ok(())
}

/// The body of a success, or the peer's own account of a failure.
pub(super) fn success(reply: Result<Response<Bytes>, RequestError>) -> Result<Bytes, String> {
    #[derive(Deserialize)]
    struct Refusal {
        reason: String,
    }
    let (head, body) = reply.map_err(|error| error.to_string())?.into_parts();
    if head.status == StatusCode::OK {
        return Ok(body);
    }
    let reason = serde_json::from_slice(&body).map(|Refusal { reason }| format!(": {reason:.200}"));
    Err(format!(
        "it answered {}{}",
        head.status,
        reason.unwrap_or_default()
    ))
}

/// A `/state` that is late or unreadable leaves what the last one said.
fn read(
    host: &str,
    old: &PeerFeed,
    rows: Option<Bytes>,
    state: Option<Bytes>,
) -> Result<Option<PeerFeed>, String> {
    let (mut message, mut about) = (LinkMessage::default(), old.about.clone());
    if let Some(rows) = &rows {
        let feed: OwnerFeed<'_> =
            serde_json::from_slice(rows).map_err(|error| format!("it sent nonsense: {error}"))?;
        if feed.cache.state == "cold" && feed.fibers.is_empty() {
            return Err("it has yet to read its stores".to_owned());
        }
        (about.cache_state, about.stores) = (feed.cache.state, feed.stores);
        (message.host, message.rows) = (Some(feed.host), feed.fibers);
    }
    if let Some(state) = state.and_then(|state| serde_json::from_slice::<State>(&state).ok()) {
        let running = Claim {
            is_running: true,
            ..Claim::default()
        };
        let uids = state.eligible.iter().filter_map(|run| run.uid.as_deref());
        about = About {
            runs: uids.map(|uid| (Key::of_uid(uid), running)).collect(),
            build: state.build,
            workers: state.eligible.len(),
            max_workers: state.max_concurrent,
            quarantined: state.pending_launch.len(),
            ..about
        };
    }
    message.about = (about != old.about).then_some(about);
    message
        .has_news()
        .then(|| old.after(host, message))
        .transpose()
}
