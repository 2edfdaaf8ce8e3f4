//! What a card's panel shows and edits.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dispatch::history::{CommitRow, Dialogue};
use dispatch::{Error, Site};
use fiber::links::{self, Web};
use fiber::{Draft, Fiber, Store};
use serde::{Deserialize, Serialize};
use stores::{Clash, Location, Wording};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::history::{read, read_failed};
use crate::Api;
use crate::error::ApiError;
use crate::request::{Body, Params};
use crate::row::feed_id;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct OneFiber {
    /// A ULID or an exact path id.
    fiber_id: String,
}

impl OneFiber {
    /// Unlike a request that writes, it does not wait for the dispatcher.
    pub(super) async fn read<T: Send + 'static>(
        self,
        api: &Api,
        work: impl FnOnce(&Site, &Location) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, ApiError> {
        let reading = api
            .control
            .on_site(move |site, index| work(site, &index.locate(&self.fiber_id)?));
        Ok(reading.await??)
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct FiberText {
    /// The path id.
    id: String,
    /// The directory of its file, where relative links start.
    dir: String,
    report_path: Option<String>,
    wording: Wording,
}

/// A fiber's text as it is on disk, in the form that `/fiber/revise` takes.
#[utoipa::path(get, path = "/fiber/text", params(OneFiber), responses((status = OK, body = FiberText), (status = "4XX", body = ApiError)))]
pub(super) async fn text(
    State(api): Shared,
    asked: Params<OneFiber>,
) -> Result<Json<FiberText>, ApiError> {
    let reading = asked?.0.read(&api, |_, Location { id, path, store }| {
        let report = Some(path.with_file_name("report.html")).filter(|path| path.is_file());
        Ok(FiberText {
            id: id.clone(),
            dir: path.parent().unwrap_or(store).display().to_string(),
            report_path: report.map(|path| path.display().to_string()),
            wording: Wording::of(&Draft::read(path, id)?),
        })
    });
    reading.await.map(Json)
}

#[derive(Deserialize, ToSchema)]
pub(super) struct ReviseRequest {
    fiber_id: String,
    /// What the editing began from.
    was: Wording,
    now: Wording,
}

/// Merges an edit with whatever else has changed in the fiber since it was read.
#[utoipa::path(post, path = "/fiber/revise", request_body = ReviseRequest, responses(
    (status = OK, body = Wording),
    (status = CONFLICT, description = "Nothing was written", body = Clash),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn revise(
    State(api): Shared,
    Body(ReviseRequest { fiber_id, was, now }): Body<ReviseRequest>,
) -> Result<Response, ApiError> {
    let revising = api.control.request(&fiber_id, move |_, location| {
        Ok(location.revise(&was, &now)?)
    });
    Ok(match revising.await? {
        Ok(wording) => Json(wording).into_response(),
        Err(clash) => (StatusCode::CONFLICT, Json(clash)).into_response(),
    })
}

#[derive(Serialize, ToSchema)]
struct Relative {
    /// What to send as `fiber_id`.
    address: String,
    name: String,
    status: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Relatives {
    /// Outermost first.
    ancestors: Vec<Relative>,
    children: Vec<Relative>,
    /// Where the body's links lead, by their targets. A broken link is left out.
    links: BTreeMap<String, Relative>,
    backlinks: Vec<Relative>,
}

/// A fiber's place in its store's tree, and the links from it and to it.
#[utoipa::path(get, path = "/fiber/relatives", params(OneFiber), responses((status = OK, body = Relatives), (status = "4XX", body = ApiError)))]
pub(super) async fn relatives(
    State(api): Shared,
    asked: Params<OneFiber>,
) -> Result<Json<Relatives>, ApiError> {
    let name = asked?.0.fiber_id;
    let reading = api.control.on_site(move |site, index| {
        let Location { id, path, store } = index.locate(&name)?;
        let body = Fiber::read(&path, &id)?.body;
        let cache = site.settings().env.paths().data_dir.join("cache");
        let store = Store::open(&store)?.with_cache_dir(Some(&cache));
        Ok::<_, Error>(index.with_web(&store, |web| relatives_of(web, &id, &body)))
    });
    Ok(Json(reading.await??))
}

impl From<Fiber> for Relative {
    fn from(fiber: Fiber) -> Self {
        Self {
            address: feed_id(&fiber),
            status: fiber.status.map(|status| status.as_str().to_owned()),
            name: if fiber.name.is_empty() {
                fiber.id
            } else {
                fiber.name
            },
        }
    }
}

fn relatives_of(web: &Web, id: &str, body: &str) -> Relatives {
    let (relative, follow) = (|id: &str| web.fiber(id).map(Relative::from), web.follower());
    let ancestors = id.match_indices('/').map(|(end, _)| &id[..end]);
    let links = links::in_body(body).into_iter().filter_map(|link| {
        let reached = relative(&follow(&link, id)?)?;
        Some((link.target, reached))
    });
    Relatives {
        ancestors: ancestors.filter_map(relative).collect(),
        children: web.children(id).map(Relative::from).collect(),
        links: links.collect(),
        backlinks: web.citers(id).into_iter().map(Relative::from).collect(),
    }
}

/// The commits that a fiber's workers were seen to make, oldest first.
#[utoipa::path(get, path = "/fiber/commits", params(OneFiber), responses((status = OK, body = Vec<CommitRow>), (status = "4XX", body = ApiError)))]
pub(super) async fn commits(
    State(api): Shared,
    asked: Params<OneFiber>,
) -> Result<Json<Vec<CommitRow>>, ApiError> {
    let reading = asked?.0.read(&api, |site, location| {
        Ok(site.history().commits_of(&location.read()?))
    });
    reading.await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct DialogueQuery {
    session: String,
}

/// The end of a session's transcript as a conversation, in one form for every harness.
#[utoipa::path(get, path = "/transcript/dialogue", params(DialogueQuery), responses((status = OK, body = Dialogue), (status = "4XX", body = ApiError)))]
pub(super) async fn dialogue(
    State(api): Shared,
    asked: Params<DialogueQuery>,
) -> Result<Json<Dialogue>, ApiError> {
    let session = asked?.0.session;
    let found = read(&api, move |history| history.dialogue(&session)).await?;
    let found = found.map_err(read_failed)?.map(Json);
    found.ok_or_else(|| not_found("this host has no transcript of that session"))
}

pub(super) fn not_found(reason: &str) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "not_found", reason)
}
