//! The two lists of directories: the stores that the daemon runs, and the projects that it offers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use config::{DirList, Env};
use fiber::Store;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use super::fibers::StoreList;
use super::settings::{Expectation, change};
use crate::error::ApiError;
use crate::request::Body;
use crate::summary::as_text;

#[derive(Serialize, ToSchema)]
struct StoreLists<'a> {
    host: &'a str,
    origins: BTreeMap<String, StoreList<'a>>,
}

/// Each host's stores and projects.
#[utoipa::path(get, path = "/felt-stores", responses((status = OK, body = StoreLists)))]
pub(super) async fn stores(State(api): Shared) -> Response {
    let overview = api.control.overview();
    let host = &overview.settings.host_id;
    let origins = [(host.clone(), StoreList::of(&overview))].into();
    Json(StoreLists { host, origins }).into_response()
}

/// A write to a file that is not in force would seem to work, and do nothing.
fn require_in_force(list: DirList, env: &Env) -> Result<(), ApiError> {
    if !list.is_overridden(env) {
        return Ok(());
    }
    let variable = list.variable();
    let reason = format!("{variable} is set, and replaces this list; start the daemon without it");
    Err(ApiError::new(StatusCode::CONFLICT, "overridden", reason))
}

/// A directory that is listed already may be away for now, such as on a disk that is unplugged.
fn directory(env: &Env, typed: &str, listed: &[PathBuf]) -> Result<PathBuf, ApiError> {
    let dir: PathBuf = env.expand_home(typed.trim()).components().collect();
    match dir.is_absolute() && (listed.contains(&dir) || dir.is_dir()) {
        true => Ok(dir),
        false => Err(ApiError::bad_request(format_args!(
            "{typed:?} is not the absolute path of a directory"
        ))),
    }
}

fn replace(
    list: DirList,
    env: &Env,
    typed: &[String],
    expectation: Expectation,
) -> Result<Vec<String>, ApiError> {
    require_in_force(list, env)?;
    let (listed, mut dirs) = (list.load(env)?, Vec::new());
    for typed in typed.iter().filter(|typed| !typed.trim().is_empty()) {
        let dir = directory(env, typed, &listed)?;
        dirs.extend(Some(dir).filter(|dir| !dirs.contains(dir)));
    }
    list.save(env, &dirs, &expectation.into())?;
    Ok(as_text(&dirs))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct StoresRequest {
    felt_stores: Vec<String>,
    #[serde(flatten)]
    expectation: Expectation,
}

#[derive(Serialize, ToSchema)]
pub(super) struct StoresSet {
    ok: bool,
    host: String,
    felt_stores: Vec<String>,
    #[schema(value_type = String)]
    persisted_at: Timestamp,
}

/// Replaces the list of stores. The armed fibers of a new one begin to run.
#[utoipa::path(post, path = "/felt-stores", request_body = StoresRequest, responses(
    (status = OK, body = StoresSet),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn set_stores(
    State(api): Shared,
    Body(StoresRequest {
        felt_stores,
        expectation,
    }): Body<StoresRequest>,
) -> Result<Json<StoresSet>, ApiError> {
    change(&api, move |settings| {
        Ok(StoresSet {
            ok: true,
            host: settings.host_id.clone(),
            felt_stores: replace(DirList::Stores, &settings.env, &felt_stores, expectation)?,
            persisted_at: Timestamp::now(),
        })
    })
    .await
}

#[derive(Deserialize, ToSchema)]
pub(super) struct ProjectsRequest {
    /// A directory to add. It is given a store if it has none.
    path: Option<String>,
    /// In place of that, the whole list.
    projects: Option<Vec<String>>,
    #[serde(flatten)]
    expectation: Expectation,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ProjectsSet {
    ok: bool,
    host: String,
    projects: Vec<String>,
    #[serde(flatten)]
    added: Option<AddedProject>,
}

#[derive(Serialize, ToSchema)]
struct AddedProject {
    path: String,
    /// False if it was listed already.
    registered: bool,
    /// False if it had a store already.
    initialized: bool,
}

fn add_project(env: &Env, typed: &str) -> Result<AddedProject, ApiError> {
    require_in_force(DirList::Projects, env)?;
    let dir = directory(env, typed, &[])?;
    let initialized = Store::open(&dir).is_err();
    Store::init(&dir).map_err(ApiError::bad_request)?;
    Ok(AddedProject {
        registered: DirList::Projects.add(env, &dir)?,
        initialized,
        path: dir.to_string_lossy().into_owned(),
    })
}

/// Adds a project, or replaces the list of them.
#[utoipa::path(post, path = "/projects", request_body = ProjectsRequest, responses(
    (status = OK, body = ProjectsSet),
    (status = "4XX", body = ApiError),
))]
pub(super) async fn set_projects(
    State(api): Shared,
    Body(request): Body<ProjectsRequest>,
) -> Result<Json<ProjectsSet>, ApiError> {
    change(&api, move |settings| {
        let env = &settings.env;
        let added = match (request.path, request.projects) {
            (Some(path), None) => Some(add_project(env, &path)?),
            (None, Some(list)) => {
                replace(DirList::Projects, env, &list, request.expectation).map(|_| None)?
            }
            _ => return Err(ApiError::bad_request("give either path or projects")),
        };
        Ok(ProjectsSet {
            ok: true,
            host: settings.host_id.clone(),
            projects: as_text(&DirList::Projects.load(env)?),
            added,
        })
    })
    .await
}
