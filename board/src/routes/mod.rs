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
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use axum::{Json, Router};
use serde_json::json;
use utoipa::openapi::HttpMethod;
use utoipa::{OpenApi, Path};

pub(crate) use self::files::sandbox;
pub(crate) use self::mesh_hosts::accept_link;
pub(crate) use self::verbs::refusal_for_upstream;
pub(crate) use self::workers::classify;
use crate::request::BODY_LIMIT;
use crate::{Api, Shared, composite, guard, metrics, origin, page, whereabouts};

pub(crate) const PREFIX: &str = "/api/v1";
/// What [`openapi`] makes. Served from the file, it keeps the code that describes out of the program.
const DESCRIPTION: &str = include_str!("../../openapi.json");

type Routes = Router<Arc<Api>>;

/// Makes a function for each group of handlers, and one description of them all.
macro_rules! groups {
    ($($(#[$doc:meta])* $group:ident: [$($module:ident::$handler:ident),+ $(,)?])+) => {
        $(
            $(#[$doc])*
            fn $group() -> Routes {
                let mut routes = Routes::new();
                $({
                    type Described = pastey::paste!($module::[<__path_ $handler>]);
                    let handler = on(filter(&Described::methods()), $module::$handler);
                    routes = routes.route(&Described::path(), handler);
                })+
                routes
            }
        )+

        #[derive(OpenApi)]
        #[openapi(
            info(title = "shuttle", description = "Numeric times are epoch milliseconds. Ignore unknown fields."),
            paths(lookup::fiber, $($($module::$handler),+),+),
            servers((url = "/api/v1"))
        )]
        struct Description;
    };
}

// A route's path and method are those of its `utoipa::path`.
groups! {
    /// The routes that answer while the stores are still being read.
    from_boot: [
        version::version,
        stream::stream,
        history::sessions,
        peers::peers,
        messages::message,
        messages::message_with_files,
        tree::kill_actor,
    ]

    /// The routes that this host always answers itself.
    of_this_host: [
        state::state,
        link::link,
        mesh_hosts::link,
        mesh_hosts::enrol,
        lookup::search,
        schedule::preview,
        history::commits,
        history::all_sent_files,
        history::activity,
        fibers::composite,
        desktop::attach,
    ]

    workers_files: [files::file, files::file_info]

    /// The routes that go to the host that `origin` names, and stay here if it is unknown.
    ///
    /// Each is about a fiber or a file that is here already, and refuses one that another host owns.
    of_owner: [
        workers::transition,
        moves::stack,
        moves::undo,
        workers::dispatch,
        workers::kill,
        verbs::lifecycle,
        capture::claim,
        deliver::deliver,
        messaging::of_fiber,
        content::edit,
        content::nest,
        history::sent_files,
        history::runs,
        panel::text,
        panel::revise,
        panel::relatives,
        panel::commits,
        panel::dialogue,
        review::diff,
        review::commit_diff,
        review::review,
        review::comment,
        review::request_changes,
        worktrees::work,
        worktrees::bundle,
        terminal::terminal,
        threads::output,
        threads::thread,
        threads::thread_stream,
        threads::reply,
        threads::approve,
        threads::interrupt,
    ]

    /// The routes that go to the host that `origin` names, and refuse one that is unknown.
    of_host: [
        capture::capture,
        content::create,
        desktop::resume,
        workers::release,
        remotes::reset,
        fibers::fibers,
        hosts::hosts,
        mesh_hosts::hosts,
        mesh_hosts::trace,
        mesh_hosts::reconcile,
        mesh_hosts::invite,
        mesh_hosts::join,
        mesh_hosts::revoke,
        mesh_hosts::leave,
        mesh_hosts::move_home,
        timeline::timeline,
        overnight::plan,
        overnight::usage,
        overnight::digest,
        overnight::limits,
        messaging::status,
        messaging::pause,
        messaging::agents,
        messaging::rooms,
        messaging::create_room,
        messaging::claims,
        messaging::release_claim,
        messaging::findings,
        messaging::records,
        messaging::send,
        messaging::mark_seen,
        messaging::requeue,
        settings::files,
        settings::read_file,
        settings::agents,
        connectors::list_connectors,
        connectors::reload_connectors,
        connectors::pause_connector,
        connectors::connector_deliveries,
        connectors::retry_reply,
        worktrees::worktrees,
        worktrees::clean,
        worktrees::project,
    ]

    /// The same, for callers on this host alone, whichever host they name.
    of_host_for_local_callers: [
        overnight::set_limits,
        settings::write_file,
        settings::set_effort,
        dirs::set_stores,
        dirs::set_projects,
        worktrees::set_project,
        remotes::edit_remote,
        remotes::tunnels,
        desktop::choose_folder,
    ]

    /// The routes that go to the host that ran a session.
    of_session: [
        transcripts::transcript,
        transcripts::raw_transcript,
        transcripts::links,
    ]

    histories: [
        history::sessions_composite,
        history::commits_composite,
        history::sent_files_composite,
        history::activity_composite,
    ]

    trees: [tree::tree]

    states: [state::state_composite]

    store_lists: [dirs::stores]
}

fn filter(methods: &[HttpMethod]) -> MethodFilter {
    match methods {
        [HttpMethod::Get] => MethodFilter::GET,
        [HttpMethod::Post] => MethodFilter::POST,
        _ => unreachable!("every route is one GET or one POST"),
    }
}

/// The OpenAPI description, from which a test writes `openapi.json`.
pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut description = Description::openapi();
    // utoipa tags each route with the name of its module, which means nothing to a caller.
    for item in description.paths.paths.values_mut() {
        for operation in item.get.iter_mut().chain(&mut item.post) {
            operation.tags = None;
        }
    }
    description
}

pub(crate) fn router(api: Arc<Api>) -> Router {
    // Each layer is a function of a type of its own.
    macro_rules! through {
        ($routes:expr, $layer:expr) => {
            $routes.route_layer(from_fn_with_state(api.clone(), $layer))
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
        .route("/openapi.json", get(description));
    Router::new()
        .nest(PREFIX, routes)
        .route("/metrics", get(metrics::serve))
        .fallback(page::serve)
        .method_not_allowed_fallback(page::serve)
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(from_fn_with_state(api.clone(), guard::guard))
        .with_state(api)
}

async fn description() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], DESCRIPTION)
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
