//! This host's worktrees, their projects' settings, and the commits that other hosts build on.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use config::WorktreeSettings;
use dispatch::{Error, Site, Work, WorktreeRow};
use serde::{Deserialize, Serialize};
use tokio_util::io::ReaderStream;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::panel::OneFiber;
use crate::Api;
use crate::error::ApiError;
use crate::request::{Body, Params};

#[derive(Serialize, ToSchema)]
pub(super) struct Worktrees {
    worktrees: Vec<WorktreeRow>,
}

async fn listing(api: &Api, cleans: bool) -> Result<Json<Worktrees>, ApiError> {
    let listing = api
        .control
        .on_site(move |site, index| site.worktrees(index, cleans));
    Ok(Json(Worktrees {
        worktrees: listing.await??,
    }))
}

/// This host's worktrees, with their disk use and what keeps each.
#[utoipa::path(get, path = "/worktrees", responses((status = OK, body = Worktrees)))]
pub(super) async fn worktrees(State(api): Shared) -> Result<Json<Worktrees>, ApiError> {
    listing(&api, false).await
}

/// Removes the worktrees that are merged and clean, and lists them with those that it kept.
#[utoipa::path(post, path = "/worktrees/clean", responses((status = OK, body = Worktrees)))]
pub(super) async fn clean(State(api): Shared) -> Result<Json<Worktrees>, ApiError> {
    listing(&api, true).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct OneProject {
    /// Any directory of the repository.
    dir: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(super) struct ProjectSettings {
    /// Any directory of the repository. In an answer, its top.
    dir: String,
    #[schema(value_type = ProjectSchema)]
    settings: WorktreeSettings,
}

/// How a repository's worktrees are set up, checked and merged.
#[derive(ToSchema)]
#[schema(as = Project)]
#[expect(dead_code, reason = "it describes `WorktreeSettings`")]
struct ProjectSchema {
    /// Run in each new worktree.
    setup: Option<String>,
    /// Paths to copy in from the user's checkout.
    copy: Vec<String>,
    /// Run on the merged result.
    check: Option<String>,
    /// To start from and merge into. Absent, it is the one that is checked out.
    branch: Option<String>,
    merge: bool,
    timeout_seconds: u32,
}

async fn on_project(
    api: &Api,
    dir: String,
    new: Option<WorktreeSettings>,
) -> Result<Json<ProjectSettings>, ApiError> {
    let work = move |site: &Site, _: &_| {
        let env = &site.settings().env;
        let top = site.repository(&dispatch::resolve_project_dir(env, &dir)?)?;
        let settings = match new {
            Some(new) => WorktreeSettings::update(env, &top, |old| {
                new.refuse_new_shell_syntax(old).map(|()| *old = new)
            })?,
            None => WorktreeSettings::load(env, &top)?,
        };
        Ok::<_, Error>(ProjectSettings {
            dir: top.display().to_string(),
            settings,
        })
    };
    Ok(Json(api.control.on_site(work).await??))
}

/// How a repository's worktrees are set up, checked and merged.
#[utoipa::path(get, path = "/project", params(OneProject), responses((status = OK, body = ProjectSettings), (status = "4XX", body = ApiError)))]
pub(super) async fn project(
    State(api): Shared,
    asked: Params<OneProject>,
) -> Result<Json<ProjectSettings>, ApiError> {
    on_project(&api, asked?.0.dir, None).await
}

/// Replaces a repository's settings. A command that changes must be plain words.
#[utoipa::path(post, path = "/project", request_body = ProjectSettings, responses((status = OK, body = ProjectSettings), (status = "4XX", body = ApiError)))]
pub(super) async fn set_project(
    State(api): Shared,
    Body(asked): Body<ProjectSettings>,
) -> Result<Json<ProjectSettings>, ApiError> {
    on_project(&api, asked.dir, Some(asked.settings)).await
}

/// The commit at which a task's work ends, or null if it has none here.
#[utoipa::path(get, path = "/fiber/work", params(OneFiber), responses((status = OK, body = Option<Work>), (status = "4XX", body = ApiError)))]
pub(super) async fn work(
    State(api): Shared,
    asked: Params<OneFiber>,
) -> Result<Json<Option<Work>>, ApiError> {
    let reading = asked?
        .0
        .read(&api, |site, location| site.work(&location.read()?));
    reading.await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Wanted {
    /// As `/fiber/work` gave it.
    commit: String,
    /// Commits that the caller has, with commas between.
    have: Option<String>,
}

/// A task's work, as a git bundle.
#[utoipa::path(get, path = "/fiber/bundle", params(OneFiber, Wanted), responses((status = OK, content_type = "application/octet-stream"), (status = "4XX", body = ApiError)))]
pub(super) async fn bundle(
    State(api): Shared,
    fiber: Params<OneFiber>,
    wanted: Params<Wanted>,
) -> Result<Response, ApiError> {
    let Wanted { commit, have } = wanted?.0;
    let have: Vec<_> = have
        .iter()
        .flat_map(|all| all.split(','))
        .map(str::to_owned)
        .collect();
    let making = fiber?.0.read(&api, move |site, location| {
        site.bundle(&location.read()?, &commit, &have)
    });
    let bytes = ReaderStream::with_capacity(tokio::fs::File::from_std(making.await?), 1 << 16);
    let kind = [("content-type", "application/octet-stream")];
    Ok((kind, axum::body::Body::from_stream(bytes)).into_response())
}
