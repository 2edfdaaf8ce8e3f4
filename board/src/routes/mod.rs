//! The routes under `/api/v1`, and their description.

mod fibers;
mod history;
mod state;
mod stream;
mod threads;
mod transcripts;
mod tree;
mod verbs;
mod version;
mod workers;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::BODY_LIMIT;
use crate::{Api, guard, page};

const PREFIX: &str = "/api/v1";

type Shared = State<Arc<Api>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "shuttle", description = "Numeric times are epoch milliseconds. Ignore unknown fields."),
    servers((url = "/api/v1"))
)]
struct Description;

/// The routes that answer while the stores are still being read.
fn from_boot() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(version::version))
        .routes(routes!(stream::stream))
        .routes(routes!(history::sessions))
        .routes(routes!(tree::tree))
        .routes(routes!(tree::kill_actor))
}

fn reads() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(state::state))
        .routes(routes!(history::sessions_composite))
        .routes(routes!(history::runs))
        .routes(routes!(history::commits))
        .routes(routes!(history::commits_composite))
        .routes(routes!(history::sent_files))
        .routes(routes!(history::all_sent_files))
        .routes(routes!(history::sent_files_composite))
        .routes(routes!(history::activity))
        .routes(routes!(history::activity_composite))
        .routes(routes!(transcripts::transcript))
        .routes(routes!(transcripts::raw_transcript))
        .routes(routes!(transcripts::links))
        .routes(routes!(fibers::fibers))
        .routes(routes!(fibers::composite))
        .routes(routes!(threads::thread))
        .routes(routes!(threads::thread_stream))
}

fn writes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(workers::transition))
        .routes(routes!(workers::dispatch))
        .routes(routes!(workers::kill))
        .routes(routes!(workers::release))
        .routes(routes!(verbs::lifecycle))
        .routes(routes!(threads::reply))
        .routes(routes!(threads::approve))
        .routes(routes!(threads::interrupt))
}

/// The OpenAPI description that `/api/v1/openapi.json` serves.
pub fn openapi() -> utoipa::openapi::OpenApi {
    OpenApiRouter::with_openapi(Description::openapi())
        .merge(from_boot())
        .merge(reads())
        .merge(writes())
        .into_openapi()
}

pub(crate) fn router(api: Arc<Api>) -> Router {
    let writes = Router::from(writes()).route_layer(from_fn_with_state(api.clone(), tell_revision));
    let once_ready = writes
        .merge(reads())
        .route_layer(from_fn_with_state(api.clone(), require_ready));
    let routes = once_ready
        .merge(from_boot())
        .route("/openapi.json", get(async || Json(openapi())));
    Router::new()
        .nest(PREFIX, routes)
        .fallback(page::serve)
        .method_not_allowed_fallback(page::serve)
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(from_fn_with_state(api.bound.host.class, guard::guard))
        .with_state(api)
}

async fn require_ready(State(api): Shared, request: Request, next: Next) -> Response {
    if api.control.overview().is_ready {
        return next.run(request).await;
    }
    (
        StatusCode::SERVICE_UNAVAILABLE,
        Json(json!({"error": "booting", "ready": false})),
    )
        .into_response()
}

/// Tells the writer by which revision the stream will show its write.
async fn tell_revision(State(api): Shared, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    response
        .headers_mut()
        .insert("x-shuttle-revision", api.feeds.current().revision.into());
    response
}
