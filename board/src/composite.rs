//! Layers that add the peers' part to a route's answer, which is then this host's alone.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use fleet::{Answer, Link, Topic};
use serde_json::{Value, json};

use crate::Shared;

/// Each history's list, and the field that orders it.
const LISTS: [(&str, &str); 3] = [("records", "at"), ("files", "timestamp"), ("buckets", "m")];

/// Changes the JSON of a success, and leaves any other answer alone.
async fn amend(response: Response, change: impl FnOnce(&mut Value)) -> Response {
    amend_within(usize::MAX, response, change).await
}

/// The same for a peer's answer, which may be of any length.
pub(crate) async fn amend_within(
    limit: usize,
    response: Response,
    change: impl FnOnce(&mut Value),
) -> Response {
    if response.status() != StatusCode::OK {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let bytes = axum::body::to_bytes(body, limit).await.unwrap_or_default();
    let Ok(mut value @ Value::Object(_)) = serde_json::from_slice(&bytes) else {
        let failure = json!({"reason": "forward_failed", "error": "the answer is no JSON object"});
        return (StatusCode::BAD_GATEWAY, Json(failure)).into_response();
    };
    change(&mut value);
    head.headers.remove("content-length");
    (head, Json(value)).into_response()
}

/// How fresh a peer's cards are.
pub(crate) fn health(link: &Link) -> Value {
    json!({
        "kind": "remote",
        "stale": link.health.is_stale(),
        "last_polled_at": link.health.heard_at,
        "last_error": link.health.last_error,
    })
}

fn freshness(answer: &Answer) -> Value {
    json!({
        "kind": "remote",
        "stale": answer.is_stale(),
        "last_polled_at": answer.at,
        "last_error": answer.error,
    })
}

/// For `/<feed>/composite`: adds the items of each peer's `/<feed>`.
pub(crate) async fn with_histories(State(api): Shared, request: Request, next: Next) -> Response {
    let uri = request.uri();
    let path = uri.path().trim_end_matches("/composite");
    let query = uri
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    let path = format!("{}{path}{query}", crate::routes::PREFIX);
    let (own, answers) = tokio::join!(next.run(request), api.links.ask_all(&path, Topic::History));
    if answers.is_empty() {
        return own;
    }
    amend(own, |feed| {
        let Some((list, time)) = LISTS.into_iter().find(|(list, _)| feed[list].is_array()) else {
            return;
        };
        let mut items = take_items(feed.get_mut(list));
        for mut answer in answers {
            let host = answer.link.member.name.clone();
            feed["origins"][&host] = freshness(&answer);
            for mut item in take_items(answer.body.get_mut(list)) {
                if item[time].is_i64() {
                    item["host"] = host.as_str().into();
                    items.push(item);
                }
            }
        }
        items.sort_by_key(|item| item[time].as_i64());
        feed[list] = items.into();
    })
    .await
}

fn take_items(list: Option<&mut Value>) -> Vec<Value> {
    list.and_then(Value::as_array_mut)
        .map(std::mem::take)
        .unwrap_or_default()
}

/// For `/state/composite`.
pub(crate) async fn with_states(State(api): Shared, request: Request, next: Next) -> Response {
    let answers = api.links.ask_all("/api/v1/state", Topic::State).await;
    amend(next.run(request).await, |composite| {
        for answer in answers {
            let mut remote = freshness(&answer);
            remote["recovery"] = json!(api.fleet.recovery().report(&answer.link.member.name));
            remote["snapshot"] = answer.at.map(|_| answer.body).into();
            composite["remotes"][&answer.link.member.name] = remote;
        }
    })
    .await
}

/// For `/felt-stores`.
pub(crate) async fn with_stores(State(api): Shared, request: Request, next: Next) -> Response {
    amend(next.run(request).await, |lists| {
        for (host, link) in api.links.peers().iter() {
            let mut stores = link.feed.about.stores.clone();
            stores.shift_remove("expanded_felt_stores");
            stores.extend(health(link).as_object().cloned().unwrap_or_default());
            lists["origins"][host] = stores.into();
            lists["origins"][host]["host"] = host.as_str().into();
            lists["origins"][host]["display"] = link.member.display.as_str().into();
        }
    })
    .await
}
