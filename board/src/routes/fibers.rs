//! The feeds, for clients that poll.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::header::IF_NONE_MATCH;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use config::DirList;
use dispatch::{FolderDialog, Overview};
use fiber::{Fiber, Store};
use fleet::Link;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::error::ApiError;
use crate::row::{FileRow, Row};
use crate::summary::{Cache, as_text};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Selection {
    /// `true` for this host's cards. Otherwise every fiber of every store, with no `origin`, `runtime` or `card`.
    shuttle: Option<String>,
    /// `true` adds `fiber.body`, when every fiber is listed.
    body: Option<String>,
}

pub(super) fn is_true(value: Option<&str>) -> bool {
    matches!(value, Some("1" | "true"))
}

#[derive(Serialize, ToSchema)]
pub(super) struct FiberFeed<'a> {
    host: &'a str,
    felt_stores: Vec<String>,
    #[schema(value_type = String)]
    generated_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache: Option<Cache>,
    stores: StoreList<'a>,
    #[schema(value_type = Vec<Row>)]
    fibers: Vec<&'a RawValue>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct StoreList<'a> {
    kind: &'static str,
    host: &'a str,
    stale: bool,
    felt_stores: Vec<String>,
    /// With the stores that those link to.
    expanded_felt_stores: Vec<String>,
    projects: Vec<String>,
    native_folder_picker: bool,
}

impl<'a> StoreList<'a> {
    pub(super) fn of(overview: &'a Overview) -> Self {
        let settings = &overview.settings;
        Self {
            kind: "local",
            host: &settings.host_id,
            stale: false,
            felt_stores: as_text(&settings.stores),
            expanded_felt_stores: as_text(overview.index.dirs()),
            projects: as_text(&DirList::Projects.load(&settings.env).unwrap_or_default()),
            native_folder_picker: FolderDialog::find(&settings.env).is_some(),
        }
    }
}

impl<'a> FiberFeed<'a> {
    pub(super) fn new(
        overview: &'a Overview,
        cache: Option<Cache>,
        fibers: Vec<&'a RawValue>,
    ) -> Self {
        let settings = &overview.settings;
        Self {
            host: &settings.host_id,
            felt_stores: as_text(&settings.stores),
            generated_at: Timestamp::now(),
            cache,
            stores: StoreList::of(overview),
            fibers,
        }
    }
}

/// This host's fibers.
#[utoipa::path(get, path = "/fibers", params(Selection), responses(
    (status = OK, body = FiberFeed),
    (status = NOT_MODIFIED, description = "With `shuttle=true`, the rows still match `If-None-Match`"),
))]
pub(super) async fn fibers(
    State(api): Shared,
    selection: Result<Query<Selection>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let Query(selection) = selection?;
    if !is_true(selection.shuttle.as_deref()) {
        let (overview, with_body) = (api.control.overview(), is_true(selection.body.as_deref()));
        let reading = tokio::task::spawn_blocking(move || every_fiber(&overview, with_body)).await;
        return reading.map_err(|error| {
            ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "read_failed", error)
        });
    }
    let feed = api.feeds.current();
    let (etag, cache) = (
        format!("\"{:016x}\"", feed.digest),
        Cache::of(&feed.overview),
    );
    let is_known = has_etag(&headers, &etag);
    let headers = [
        ("etag", etag),
        ("x-shuttle-cache", json!(cache).to_string()),
    ];
    if is_known {
        return Ok((StatusCode::NOT_MODIFIED, headers).into_response());
    }
    Ok((
        headers,
        Json(FiberFeed::new(
            &feed.overview,
            Some(cache),
            feed.owned().map(|row| &*row.json).collect(),
        )),
    )
        .into_response())
}

pub(super) fn has_etag(headers: &HeaderMap, etag: &str) -> bool {
    let known = headers
        .get(IF_NONE_MATCH)
        .and_then(|tags| tags.to_str().ok());
    known
        .unwrap_or_default()
        .split(',')
        .any(|tag| tag.trim().trim_start_matches("W/") == etag)
}

/// Reads the stores now, leaving out what cannot be read.
fn every_fiber(overview: &Overview, with_body: bool) -> Response {
    let cache = overview.settings.env.paths().data_dir.join("cache");
    let read_store = |dir: &PathBuf| {
        let Ok(store) = Store::open(dir) else {
            return Vec::new();
        };
        stores::own_fibers(&store.with_cache_dir(Some(&cache)), |entry, root| {
            read_row(entry, dir, root, with_body)
        })
    };
    let rows: Vec<_> = overview.index.dirs().iter().flat_map(read_store).collect();
    Json(FiberFeed::new(
        overview,
        None,
        rows.iter().map(Box::as_ref).collect(),
    ))
    .into_response()
}

fn read_row(
    entry: fiber::Entry,
    store: &Path,
    root: &Path,
    with_body: bool,
) -> Option<Box<RawValue>> {
    let fiber::Entry { fiber, file, .. } = entry;
    let fiber = match with_body {
        true => Fiber::read(&file.path, &file.id).ok()?,
        false => fiber,
    };
    let report = file
        .has_report
        .then(|| file.path.with_file_name("report.html"));
    to_raw_value(&FileRow::new(&fiber, store, root, report.as_deref())).ok()
}

#[derive(Serialize, ToSchema)]
struct Composite<'a> {
    host: &'a str,
    #[schema(value_type = String)]
    generated_at: Timestamp,
    #[schema(value_type = Vec<Row>)]
    fibers: Vec<&'a RawValue>,
    origins: BTreeMap<String, Origin>,
}

#[derive(Serialize, ToSchema)]
struct Origin {
    /// `local` or `remote`.
    kind: &'static str,
    stale: bool,
    fiber_count: usize,
    #[schema(value_type = Object)]
    cache: Value,
    /// When a remote was last heard from.
    #[schema(value_type = Option<String>)]
    last_polled_at: Option<Timestamp>,
    last_error: Option<String>,
}

/// Every card of every host, with the host that each came from. A uid may come from several.
#[utoipa::path(get, path = "/fibers/composite", responses((status = OK, body = Composite)))]
pub(super) async fn composite(State(api): Shared) -> Response {
    let (feed, peers) = (api.feeds.current(), api.links.peers());
    let (host, mut fibers, cache) = (
        &feed.overview.settings.host_id,
        feed.rows(),
        Cache::of(&feed.overview),
    );
    let local = Origin {
        kind: "local",
        stale: cache.is_stale(),
        fiber_count: fibers.len(),
        cache: json!(cache),
        last_polled_at: None,
        last_error: None,
    };
    let mut origins = BTreeMap::from([(host.clone(), local)]);
    for (name, Link { health, feed, .. }) in peers.iter() {
        fibers.extend(feed.rows.values().map(|row| &*row.json));
        let remote = Origin {
            kind: "remote",
            stale: health.is_stale(),
            fiber_count: feed.rows.len(),
            cache: json!({"state": feed.about.cache_state, "entries": feed.rows.len()}),
            last_polled_at: health.heard_at,
            last_error: health.last_error.clone(),
        };
        origins.insert(name.clone(), remote);
    }
    Json(Composite {
        host,
        generated_at: Timestamp::now(),
        fibers,
        origins,
    })
    .into_response()
}
