//! Which host a request is for, by its `origin`, and which callers may act as this host's user.

use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use serde::Deserialize;

use crate::error::ApiError;
use crate::relay::Hop;
use crate::request::read_body;
use crate::{Api, Shared};

#[derive(Default, Deserialize)]
struct Addressed {
    origin: Option<String>,
}

impl Api {
    /// Whether a request that names `host` means this one.
    pub(crate) fn is_here(&self, host: &str) -> bool {
        ["", "local", &self.control.overview().settings.host_id].contains(&host.trim())
    }
}

enum Routed {
    Here(Request),
    /// It names no host of the fleet.
    Unknown(Request, String),
    Answered(Response),
}

/// Passes a request on if it names a member of the fleet.
async fn route(api: &Api, request: Request) -> Result<Routed, ApiError> {
    let (head, body) = request.into_parts();
    let bytes = read_body(Request::from_parts(head.clone(), body)).await?;
    // What is wrong with the rest of a request is for its route to say.
    let addressed = match bytes.is_empty() {
        true => Query::try_from_uri(&head.uri)
            .ok()
            .map(|Query(query)| query),
        false => serde_json::from_slice::<Addressed>(&bytes).ok(),
    };
    let origin = addressed.unwrap_or_default().origin;
    let Some(origin) = origin.filter(|origin| !api.is_here(origin)) else {
        return Ok(Routed::Here(Request::from_parts(head, bytes.into())));
    };
    let path = head.uri.path();
    if let Some(refusal) = crate::routes::refusal_for_upstream(api, origin.trim(), path, &bytes) {
        return Ok(Routed::Answered(refusal));
    }
    Ok(match api.fleet.member(origin.trim()) {
        Some(member) => Routed::Answered(Hop::new(head, bytes).relay(api, &member).await),
        None => Routed::Unknown(Request::from_parts(head, bytes.into()), origin),
    })
}

/// For routes about a fiber or file, which can tell for themselves whether it is this host's.
pub(crate) async fn for_owner(
    State(api): Shared,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    Ok(match route(&api, request).await? {
        Routed::Here(request) => next.run(request).await,
        Routed::Unknown(request, origin) => {
            tracing::warn!(
                ?origin,
                "a request names an unknown host, and is handled here"
            );
            next.run(request).await
        }
        Routed::Answered(response) => response,
    })
}

/// For routes about a host, where acting on the wrong one would go unnoticed.
pub(crate) async fn for_host(
    State(api): Shared,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    match route(&api, request).await? {
        Routed::Here(request) => Ok(next.run(request).await),
        Routed::Unknown(_, origin) => Err(unknown_host(&api, &origin)),
        Routed::Answered(response) => Ok(response),
    }
}

pub(crate) fn unknown_host(api: &Api, name: &str) -> ApiError {
    let host = &api.control.overview().settings.host_id;
    ApiError::bad_request(format!("this daemon is {host}, and knows no host {name:?}"))
}

/// Settings say what programs are run, and a dialog opens on this host's screen.
pub(crate) async fn local_callers_only(
    State(api): Shared,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let is_allowed = api
        .control
        .settings()
        .current()
        .host
        .admission
        .settings_from_peers;
    if fleet::is_relayed(request.headers()) && !is_allowed {
        let reason = "this can be done only on the daemon's own host, unless its host.json sets \"settings_from_peers\"";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "local_only", reason));
    }
    Ok(next.run(request).await)
}
