//! The routes under `/api/v1`, and their description.

mod capture;
mod connectors;
mod content;
mod deliver;
mod desktop;
mod dirs;
mod fibers;
mod files;
mod history;
mod hosts;
mod link;
mod lookup;
mod mesh_hosts;
mod messages;
mod messaging;
mod moves;
mod overnight;
mod panel;
mod peers;
mod remotes;
mod review;
mod schedule;
mod settings;
mod state;
mod stream;
mod terminal;
mod threads;
mod timeline;
mod transcripts;
mod tree;
mod verbs;
mod version;
mod workers;
mod worktrees;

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

pub(crate) use self::files::sandbox;
pub(crate) use self::mesh_hosts::accept_link;
pub(crate) use self::verbs::refusal_for_upstream;
pub(crate) use self::workers::classify;
use crate::request::BODY_LIMIT;
use crate::{Api, Shared, composite, guard, metrics, origin, page, whereabouts};

pub(crate) const PREFIX: &str = "/api/v1";

type Routes = OpenApiRouter<Arc<Api>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "shuttle", description = "Numeric times are epoch milliseconds. Ignore unknown fields."),
    paths(lookup::fiber),
    servers((url = "/api/v1"))
)]
struct Description;

/// The routes that answer while the stores are still being read.
fn from_boot() -> Routes {
    OpenApiRouter::new()
        .routes(routes!(version::version))
        .routes(routes!(stream::stream))
        .routes(routes!(history::sessions))
        .routes(routes!(peers::peers))
        .routes(routes!(messages::message))
        .routes(routes!(messages::message_with_files))
        .routes(routes!(tree::kill_actor))
}

/// The routes that this host always answers itself.
fn of_this_host() -> Routes {
    OpenApiRouter::new()
        .routes(routes!(state::state))
        .routes(routes!(link::link))
        .routes(routes!(mesh_hosts::link))
        .routes(routes!(mesh_hosts::enrol))
        .routes(routes!(lookup::search))
        .routes(routes!(schedule::preview))
        .routes(routes!(history::commits))
        .routes(routes!(history::all_sent_files))
        .routes(routes!(history::activity))
        .routes(routes!(fibers::composite))
        .routes(routes!(desktop::attach))
}

fn workers_files() -> Routes {
    OpenApiRouter::new()
        .routes(routes!(files::file))
        .routes(routes!(files::file_info))
}

/// The routes that go to the host that `origin` names, and stay here if it is unknown.
///
/// Each is about a fiber or a file that is here already, and refuses one that another host owns.
fn of_owner() -> Routes {
    OpenApiRouter::new()
        .routes(routes!(workers::transition))
        .routes(routes!(moves::stack))
        .routes(routes!(moves::undo))
        .routes(routes!(workers::dispatch))
        .routes(routes!(workers::kill))
        .routes(routes!(verbs::lifecycle))
        .routes(routes!(capture::claim))
        .routes(routes!(deliver::deliver))
        .routes(routes!(messaging::of_fiber))
        .routes(routes!(content::edit))
        .routes(routes!(content::nest))
        .routes(routes!(history::sent_files))
        .routes(routes!(history::runs))
        .routes(routes!(panel::text))
        .routes(routes!(panel::revise))
        .routes(routes!(panel::relatives))
        .routes(routes!(panel::commits))
        .routes(routes!(panel::patch))
        .routes(routes!(panel::dialogue))
        .routes(routes!(review::diff))
        .routes(routes!(review::review))
        .routes(routes!(review::comment))
        .routes(routes!(review::request_changes))
        .routes(routes!(worktrees::work))
        .routes(routes!(worktrees::bundle))
        .routes(routes!(terminal::terminal))
        .routes(routes!(threads::output))
        .routes(routes!(threads::thread))
        .routes(routes!(threads::thread_stream))
        .routes(routes!(threads::reply))
        .routes(routes!(threads::approve))
        .routes(routes!(threads::interrupt))
}

/// The routes that go to the host that `origin` names, and refuse one that is unknown.
fn of_host() -> Routes {
    OpenApiRouter::new()
        .routes(routes!(capture::capture))
        .routes(routes!(content::create))
        .routes(routes!(desktop::resume))
        .routes(routes!(workers::release))
        .routes(routes!(remotes::reset))
        .routes(routes!(fibers::fibers))
        .routes(routes!(hosts::hosts))
        .routes(routes!(mesh_hosts::hosts))
        .routes(routes!(mesh_hosts::trace))
        .routes(routes!(mesh_hosts::reconcile))
        .routes(routes!(mesh_hosts::invite))
        .routes(routes!(mesh_hosts::join))
        .routes(routes!(mesh_hosts::revoke))
        .routes(routes!(mesh_hosts::leave))
        .routes(routes!(mesh_hosts::move_home))
        .routes(routes!(timeline::timeline))
        .routes(routes!(overnight::plan))
        .routes(routes!(overnight::usage))
        .routes(routes!(overnight::digest))
        .routes(routes!(overnight::limits))
        .routes(routes!(messaging::status))
        .routes(routes!(messaging::pause))
        .routes(routes!(messaging::agents))
        .routes(routes!(messaging::rooms, messaging::create_room))
        .routes(routes!(messaging::claims))
        .routes(routes!(messaging::release_claim))
        .routes(routes!(messaging::findings))
        .routes(routes!(messaging::records, messaging::send))
        .routes(routes!(messaging::mark_seen))
        .routes(routes!(messaging::requeue))
        .routes(routes!(settings::files))
        .routes(routes!(settings::read_file))
        .routes(routes!(settings::agents))
        .routes(routes!(connectors::list_connectors))
        .routes(routes!(connectors::reload_connectors))
        .routes(routes!(connectors::pause_connector))
        .routes(routes!(connectors::connector_deliveries))
        .routes(routes!(connectors::retry_reply))
        .routes(routes!(worktrees::worktrees))
        .routes(routes!(worktrees::clean))
        .routes(routes!(worktrees::project))
}

/// The same, for callers on this host alone, whichever host they name.
fn of_host_for_local_callers() -> Routes {
    OpenApiRouter::new()
        .routes(routes!(overnight::set_limits))
        .routes(routes!(settings::write_file))
        .routes(routes!(settings::set_effort))
        .routes(routes!(dirs::set_stores))
        .routes(routes!(dirs::set_projects))
        .routes(routes!(worktrees::set_project))
        .routes(routes!(remotes::edit_remote))
        .routes(routes!(remotes::tunnels))
        .routes(routes!(desktop::choose_folder))
}

/// The routes that go to the host that ran a session.
fn of_session() -> Routes {
    OpenApiRouter::new()
        .routes(routes!(transcripts::transcript))
        .routes(routes!(transcripts::raw_transcript))
        .routes(routes!(transcripts::links))
}

fn histories() -> Routes {
    OpenApiRouter::new()
        .routes(routes!(history::sessions_composite))
        .routes(routes!(history::commits_composite))
        .routes(routes!(history::sent_files_composite))
        .routes(routes!(history::activity_composite))
}

fn trees() -> Routes {
    OpenApiRouter::new().routes(routes!(tree::tree))
}

fn states() -> Routes {
    OpenApiRouter::new().routes(routes!(state::state_composite))
}

fn store_lists() -> Routes {
    OpenApiRouter::new().routes(routes!(dirs::stores))
}

/// The OpenAPI description that `/api/v1/openapi.json` serves.
pub fn openapi() -> utoipa::openapi::OpenApi {
    let groups = [
        from_boot,
        of_this_host,
        workers_files,
        of_owner,
        of_host,
        of_host_for_local_callers,
        of_session,
        histories,
        states,
        trees,
        store_lists,
    ];
    let description = OpenApiRouter::with_openapi(Description::openapi());
    let all = groups
        .iter()
        .fold(description, |all, group| all.merge(group()));
    all.into_openapi()
}

pub(crate) fn router(api: Arc<Api>) -> Router {
    // Each layer is a function of a type of its own.
    macro_rules! through {
        ($routes:expr, $layer:expr) => {
            Router::from($routes).route_layer(from_fn_with_state(api.clone(), $layer))
        };
    }
    let one_fiber = Router::new().route("/fibers/{*id}", get(lookup::fiber));
    let one_fiber = through!(one_fiber, whereabouts::for_fiber);
    let for_local_callers = through!(of_host_for_local_callers(), origin::for_host);
    let files = through!(workers_files(), in_sandbox);
    let addressed = through!(one_fiber.merge(files).merge(of_owner()), origin::for_owner)
        .merge(through!(of_host(), origin::for_host))
        .merge(through!(for_local_callers, origin::local_callers_only));
    let once_ready = through!(addressed, tell_revision)
        .merge(of_this_host())
        .merge(through!(of_session(), whereabouts::for_session))
        .merge(through!(histories(), composite::with_histories))
        .merge(through!(states(), composite::with_states))
        .merge(through!(store_lists(), composite::with_stores));
    let routes = through!(once_ready, require_ready)
        .merge(from_boot())
        .merge(through!(trees(), origin::for_host))
        .route("/openapi.json", get(async || Json(openapi())));
    Router::new()
        .nest(PREFIX, routes)
        .route("/metrics", get(metrics::serve))
        .fallback(page::serve)
        .method_not_allowed_fallback(page::serve)
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(from_fn_with_state(api.clone(), guard::guard))
        .with_state(api)
}

async fn in_sandbox(State(api): Shared, request: Request, next: Next) -> Response {
    sandbox(&api, next.run(request).await)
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

/// Tells the writer by which revision the stream will show its write. A reader has no rows written for it.
async fn tell_revision(State(api): Shared, request: Request, next: Next) -> Response {
    let is_read = request.method().is_safe();
    let mut response = next.run(request).await;
    let revision = match is_read {
        true => api.views.last_revision(),
        false => api.view().revision,
    };
    (response.headers_mut()).insert("x-shuttle-revision", revision.into());
    response
}
