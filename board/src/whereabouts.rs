//! Layers for reads that name no `origin`, and go to whichever host has the fiber or the session.

use std::sync::Arc;

use axum::RequestExt;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use config::Member;
use serde_json::Value;
use tokio::time::timeout;

use crate::composite::amend_within;
use crate::relay::{Hop, query_of};
use crate::request::BODY_LIMIT;
use crate::{Api, Shared};

fn parameter(request: &Request, name: &str) -> Option<String> {
    let mut query = query_of(request.uri()).into_iter();
    query.find_map(|(key, value)| (key == name && !value.is_empty()).then_some(value))
}

/// For `/fibers/<id>`: the owner's copy is the true one, and this host's stands in while it is away or slow.
pub(crate) async fn for_fiber(State(api): Shared, mut request: Request, next: Next) -> Response {
    let id = request.extract_parts::<axum::extract::Path<String>>().await;
    let owner = (id.ok().filter(|_| parameter(&request, "routed").is_none()))
        .and_then(|id| owner_of(&api, &id));
    let (head, body) = request.into_parts();
    if let Some(owner) = owner {
        let hop = Hop::new(head.clone(), Bytes::new()).with("routed", "1");
        if let Ok(Ok(reply)) = timeout(owner.polling.timeout(), hop.try_relay(&api, &owner)).await {
            return reply;
        }
    }
    next.run(Request::from_parts(head, body)).await
}

/// A member that is heard from, and has a card for the fiber.
fn owner_of(api: &Api, id: &str) -> Option<Member> {
    let (overview, key) = (api.control.overview(), lifecycle::Key::of_uid(id));
    let mut tasks = overview.cards.iter().map(dispatch::Card::task);
    let copy = tasks.find(|task| task.key == key || task.id == id);
    let uid = copy.map_or(&key, |task| &task.key);
    let peers = api.links.peers();
    let link = peers.values().find(|link| {
        let is_named = copy.is_none_or(|task| task.host() == Some(&link.member.name));
        let is_it = |row: &Arc<fleet::PeerRow>| row.claim.is_owned && row.uid.as_ref() == Some(uid);
        let has_no_uid = copy.is_some() && uid.ulid().is_none();
        is_named && !link.health.is_stale() && (has_no_uid || link.feed.rows.values().any(is_it))
    })?;
    Some(Member::clone(&link.member))
}

/// For the routes about sessions: `host` says where, and by default the ledgers do.
///
/// When that host cannot be reached, the route itself says so.
pub(crate) async fn for_session(State(api): Shared, request: Request, next: Next) -> Response {
    let host = match (parameter(&request, "host"), parameter(&request, "session")) {
        (None, Some(session)) => host_of(&api, session).await,
        (host, _) => host,
    };
    let Some(member) = host.and_then(|host| api.fleet.member(&host)) else {
        return next.run(request).await;
    };
    let (mut head, body) = request.into_parts();
    let hop = Hop::new(head.clone(), Bytes::new()).with("host", "local");
    match hop.try_relay(&api, &member).await {
        Ok(reply) if head.uri.path().ends_with("/raw") => return reply,
        Ok(reply) if reply.status() == StatusCode::OK => {
            return amend_within(BODY_LIMIT, reply, |answer| as_remote(answer, &member.name)).await;
        }
        _ => {}
    }
    let target = Hop::new(head.clone(), Bytes::new())
        .with("host", &member.name)
        .target();
    head.uri = target.parse().unwrap_or(head.uri);
    next.run(Request::from_parts(head, body)).await
}

/// The peer whose ledger has the session, unless this host's has it as its own.
async fn host_of(api: &Api, session: String) -> Option<String> {
    if api.fleet.members().is_empty() {
        return None;
    }
    let (site, id) = (api.control.site(), session.clone());
    let row = tokio::task::spawn_blocking(move || site.history().session(&id)).await;
    if let Some(row) = row.ok().flatten() {
        return row.host;
    }
    let answers = api
        .links
        .ask_all("/api/v1/sessions", fleet::Topic::History)
        .await;
    let has_it = |answer: &&fleet::Answer| {
        let records = answer.body.get("records").and_then(Value::as_array);
        records
            .into_iter()
            .flatten()
            .any(|row| row["session"] == *session)
    };
    Some(answers.iter().find(has_it)?.link.member.name.clone())
}

/// Turns a receipt or a list of links, as its host gave it, into what it means here.
fn as_remote(answer: &mut Value, host: &str) {
    let translate = |item: &mut Value| {
        if item["availability"] == "available_local" {
            item["availability"] = "available_remote".into();
        }
        let is_vendors = |url: &str| url.starts_with("https://claude.ai/");
        if let Some(url) = item
            .get_mut("url")
            .filter(|url| !url.as_str().is_some_and(is_vendors))
        {
            *url = Value::Null;
        }
    };
    answer["host"] = host.into();
    translate(answer);
    let links = answer.get_mut("links").and_then(Value::as_array_mut);
    links.into_iter().flatten().for_each(translate);
}
