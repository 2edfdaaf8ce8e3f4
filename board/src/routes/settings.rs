//! The settings files, and the agents. A write is in force by the time that it is answered.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use config::{AgentRecord, Env, Expected, FileError, Registry, SettingsFile};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stores::Settings;
use utoipa::ToSchema;

use super::Shared;
use crate::Api;
use crate::error::ApiError;
use crate::request::{Body, given, nullable};
use crate::summary::as_text;

impl From<FileError> for ApiError {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Invalid { .. } => Self::new(StatusCode::BAD_REQUEST, "invalid", error),
            FileError::Changed { .. } => {
                Self::new(StatusCode::CONFLICT, "conflict", error).flagged()
            }
            FileError::Unreadable { .. } | FileError::Unwritable { .. } => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", error).flagged()
            }
        }
    }
}

/// Runs `write`, and returns once the daemon acts on what it wrote.
pub(super) async fn change<T: Send + 'static>(
    api: &Api,
    write: impl FnOnce(&Settings) -> Result<T, ApiError> + Send + 'static,
) -> Result<Json<T>, ApiError> {
    let written = api
        .control
        .on_site(|site, _| write(site.settings()))
        .await??;
    api.control.reload_settings().await?;
    Ok(Json(written))
}

/// The guard against overwriting another's edit.
#[derive(Deserialize, ToSchema)]
pub(super) struct Expectation {
    /// The `digest` that the file was read with, or null if there was none. Absent, anything goes.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<String>)]
    expected_digest: Option<Option<String>>,
}

impl From<Expectation> for Expected {
    fn from(expectation: Expectation) -> Self {
        match expectation.expected_digest {
            None => Self::Anything,
            Some(None) => Self::NoFile,
            Some(Some(digest)) => Self::Digest(digest),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct SettingsFileRow {
    /// `stores`, `projects`, `agents`, `remotes` or `host`.
    id: &'static str,
    path: String,
    exists: bool,
    size: u64,
    #[schema(value_type = Option<String>)]
    updated_at: Option<Timestamp>,
    /// The variable that the daemon goes by in place of this file.
    #[serde(skip_serializing_if = "Option::is_none")]
    overridden_by: Option<&'static str>,
}

impl SettingsFileRow {
    fn of(file: SettingsFile, env: &Env) -> Self {
        let path = file.path(env);
        let metadata = path.metadata().ok();
        Self {
            id: file.id(),
            path: path.to_string_lossy().into_owned(),
            exists: metadata.is_some(),
            size: metadata.as_ref().map_or(0, std::fs::Metadata::len),
            updated_at: metadata.and_then(|facts| facts.modified().ok()?.try_into().ok()),
            overridden_by: match file {
                SettingsFile::Dirs(list) if list.is_overridden(env) => Some(list.variable()),
                _ => None,
            },
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct SettingsFiles {
    host: String,
    files: Vec<SettingsFileRow>,
}

/// The settings files.
#[utoipa::path(get, path = "/config", responses((status = OK, body = SettingsFiles)))]
pub(super) async fn files(State(api): Shared) -> Result<Json<SettingsFiles>, ApiError> {
    let listing = api.control.on_site(|site, _| {
        let Settings { env, host_id, .. } = site.settings();
        SettingsFiles {
            host: host_id.clone(),
            files: SettingsFile::ALL
                .map(|file| SettingsFileRow::of(file, env))
                .into(),
        }
    });
    Ok(Json(listing.await?))
}

#[derive(Serialize, ToSchema)]
pub(super) struct SettingsText {
    ok: bool,
    host: String,
    #[serde(flatten)]
    row: SettingsFileRow,
    text: String,
    /// Null if there is no file.
    digest: Option<String>,
    /// For `stores` and `projects`, the directories in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    entries: Option<Vec<String>>,
}

impl SettingsText {
    fn read(
        file: SettingsFile,
        Settings { env, host_id, .. }: &Settings,
    ) -> Result<Self, ApiError> {
        let text = file.read(env)?;
        Ok(Self {
            ok: true,
            host: host_id.clone(),
            row: SettingsFileRow::of(file, env),
            digest: text.as_deref().map(SettingsFile::digest),
            text: text.unwrap_or_default(),
            entries: match file {
                SettingsFile::Dirs(list) => Some(as_text(&list.load(env).unwrap_or_default())),
                _ => None,
            },
        })
    }
}

fn file_called(id: &str) -> Result<SettingsFile, ApiError> {
    let found = SettingsFile::ALL.into_iter().find(|file| file.id() == id);
    found.ok_or_else(|| {
        let ids = SettingsFile::ALL.map(SettingsFile::id).join(", ");
        ApiError::bad_request(format_args!(
            "there is no settings file {id:?}; use one of {ids}"
        ))
    })
}

/// One settings file, as text.
#[utoipa::path(get, path = "/config/{id}", params(("id" = String, Path)), responses(
    (status = OK, body = SettingsText),
    (status = BAD_REQUEST, body = ApiError),
))]
pub(super) async fn read_file(
    State(api): Shared,
    Path(id): Path<String>,
) -> Result<Json<SettingsText>, ApiError> {
    let file = file_called(&id)?;
    let reading = api
        .control
        .on_site(move |site, _| SettingsText::read(file, site.settings()));
    reading.await?.map(Json)
}

#[derive(Deserialize, ToSchema)]
pub(super) struct SettingsWrite {
    /// Stored as it is sent. Empty removes the file.
    text: String,
    #[serde(flatten)]
    expectation: Expectation,
}

/// Replaces a settings file, if the text would load.
#[utoipa::path(post, path = "/config/{id}", params(("id" = String, Path)), request_body = SettingsWrite, responses(
    (status = OK, body = SettingsText),
    (status = BAD_REQUEST, body = ApiError),
    (status = CONFLICT, description = "With `conflict: true`", body = ApiError),
    (status = SERVICE_UNAVAILABLE, description = "With `unavailable: true`", body = ApiError),
))]
pub(super) async fn write_file(
    State(api): Shared,
    Path(id): Path<String>,
    Body(request): Body<SettingsWrite>,
) -> Result<Json<SettingsText>, ApiError> {
    let file = file_called(&id)?;
    change(&api, move |settings| {
        file.write(&settings.env, &request.text, &request.expectation.into())?;
        SettingsText::read(file, settings)
    })
    .await
}

/// The agents in force, as `shuttle agents -j` gives them.
#[utoipa::path(get, path = "/agents", responses((status = OK, body = Vec<Object>)))]
pub(super) async fn agents(State(api): Shared) -> Json<Vec<AgentRecord>> {
    Json(api.control.settings().current().agents.records().to_vec())
}

#[derive(Deserialize, ToSchema)]
pub(super) struct EffortRequest {
    /// An agent's id or alias.
    id: String,
    /// Null goes back to the effort in its record.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    effort: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct EffortSet {
    ok: bool,
    host: String,
    /// The base agent's record, as it now stands.
    #[schema(value_type = Object)]
    agent: AgentRecord,
}

/// Sets an agent's default effort.
#[utoipa::path(post, path = "/agents/effort", request_body = EffortRequest, responses(
    (status = OK, body = EffortSet),
    (status = BAD_REQUEST, body = ApiError),
))]
pub(super) async fn set_effort(
    State(api): Shared,
    Body(EffortRequest { id, effort }): Body<EffortRequest>,
) -> Result<Json<EffortSet>, ApiError> {
    change(&api, move |settings| {
        Ok(EffortSet {
            ok: true,
            host: settings.host_id.clone(),
            agent: Registry::save_default_effort(&settings.env, &id, given(effort).as_deref())?,
        })
    })
    .await
}
