//! Which host a request is for, by its `origin`, and which callers may act as this host's user.

use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use serde::Deserialize;

use crate::Api;
use crate::error::{ApiError, read_body};

type Shared = State<std::sync::Arc<Api>>;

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

/// The request as it came, and the host that it names if that is not this one.
async fn other_host(api: &Api, request: Request) -> Result<(Request, Option<String>), ApiError> {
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
    Ok((
        Request::from_parts(head, bytes.into()),
        origin.filter(|origin| !api.is_here(origin)),
    ))
}

/// For routes about a fiber or file, which can tell for themselves whether it is this host's.
pub(crate) async fn for_owner(
    State(api): Shared,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let (request, other) = other_host(&api, request).await?;
    if let Some(origin) = other {
        tracing::warn!(
            ?origin,
            "a request names an unknown host, and is handled here"
        );
    }
    Ok(next.run(request).await)
}

/// For routes about a host, where acting on the wrong one would go unnoticed.
pub(crate) async fn for_host(
    State(api): Shared,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    match other_host(&api, request).await? {
        (request, None) => Ok(next.run(request).await),
        (_, Some(origin)) => Err(unknown_host(&api, &origin)),
    }
}

pub(crate) fn unknown_host(api: &Api, name: &str) -> ApiError {
    let host = &api.control.overview().settings.host_id;
    ApiError::bad_request(format!("this daemon is {host}, and knows no host {name:?}"))
}

/// Settings say what programs are run, and a dialog opens on this host's screen.
pub(crate) async fn local_callers_only(request: Request, next: Next) -> Result<Response, ApiError> {
    if fleet::is_relayed(request.headers()) {
        let reason = "this can be done only on the daemon's own host, and not through a proxy";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "local_only", reason));
    }
    Ok(next.run(request).await)
}
