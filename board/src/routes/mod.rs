//! The routes under `/api/v1`, and their description.

mod capture;
mod content;
mod desktop;
mod dirs;
mod fibers;
mod files;
mod history;
mod lookup;
mod remotes;
mod settings;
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
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::workers::classify;
use crate::error::BODY_LIMIT;
use crate::{Api, guard, origin, page};

const PREFIX: &str = "/api/v1";

type Shared = State<Arc<Api>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "shuttle", description = "Numeric times are epoch milliseconds. Ignore unknown fields."),
    paths(lookup::fiber),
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
        .routes(routes!(state::state_composite))
        .routes(routes!(lookup::search))
        .routes(routes!(dirs::stores))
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
        .routes(routes!(verbs::lifecycle))
        .routes(routes!(capture::capture))
        .routes(routes!(capture::claim))
        .routes(routes!(capture::deliver))
        .routes(routes!(content::edit))
        .routes(routes!(content::nest))
        .routes(routes!(content::create))
        .routes(routes!(desktop::resume))
        .routes(routes!(desktop::attach))
        .routes(routes!(threads::reply))
        .routes(routes!(threads::approve))
        .routes(routes!(threads::interrupt))
}

fn files() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(files::file))
        .routes(routes!(files::file_info))
}

/// The routes that are about this host, and refuse an `origin` that names another.
fn of_host() -> OpenApiRouter<Arc<Api>> {
    let local_only = OpenApiRouter::new()
        .routes(routes!(settings::write_file))
        .routes(routes!(settings::set_effort))
        .routes(routes!(dirs::set_stores))
        .routes(routes!(dirs::set_projects))
        .routes(routes!(remotes::edit_remote))
        .routes(routes!(remotes::tunnels))
        .routes(routes!(desktop::choose_folder))
        .route_layer(from_fn(origin::local_callers_only));
    OpenApiRouter::new()
        .routes(routes!(workers::release))
        .routes(routes!(remotes::reset))
        .routes(routes!(settings::files))
        .routes(routes!(settings::read_file))
        .routes(routes!(settings::agents))
        .merge(local_only)
}

/// The OpenAPI description that `/api/v1/openapi.json` serves.
pub fn openapi() -> utoipa::openapi::OpenApi {
    OpenApiRouter::with_openapi(Description::openapi())
        .merge(from_boot())
        .merge(reads())
        .merge(writes())
        .merge(files())
        .merge(of_host())
        .into_openapi()
}

pub(crate) fn router(api: Arc<Api>) -> Router {
    let of_owner = Router::from(writes().merge(files().route_layer(map_response(files::sandbox))))
        .route("/fibers/{*id}", get(lookup::fiber))
        .route_layer(from_fn_with_state(api.clone(), origin::for_owner));
    let once_ready = Router::from(of_host())
        .route_layer(from_fn_with_state(api.clone(), origin::for_host))
        .merge(of_owner)
        .route_layer(from_fn_with_state(api.clone(), tell_revision))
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
        .layer(from_fn_with_state(api.clone(), guard::guard))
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
