//! Finding fibers: one by its name, or many by their words.

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fiber::search::Query;
use fiber::{Fiber, Store};
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use stores::{Hit, LocateError, Location};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::fibers::{FiberFeed, is_true};
use super::history::read_failed;
use crate::error::ApiError;
use crate::feed::Feed;
use crate::request::Params;
use crate::row::FileRow;

const USUAL_RESULTS: usize = 25;
const MOST_RESULTS: usize = 100;
const LONGEST_QUERY: usize = 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Detail {
    /// `true` adds `fiber.body`.
    body: Option<String>,
}

/// One fiber, as the only row of a feed. The feed is empty if there is no such fiber.
#[utoipa::path(get, path = "/fibers/{id}", params(
    ("id" = String, Path, description = "A ULID or an exact path id, whose slashes need no escaping"),
    Detail,
), responses(
    (status = OK, body = FiberFeed),
    (status = UNPROCESSABLE_ENTITY, description = "Its file is broken, or its ULID is in two", body = ApiError),
))]
pub(super) async fn fiber(
    State(api): Shared,
    id: Result<Path<String>, PathRejection>,
    detail: Params<Detail>,
) -> Result<Response, ApiError> {
    let Path(id) = id.map_err(|rejection| ApiError::bad_request(rejection.body_text()))?;
    let (feed, with_body) = (api.feeds.current(), is_true(detail?.body.as_deref()));
    let reading = api.control.on_site(move |_, index| {
        let row = match index.locate(&id) {
            Err(LocateError::NotFound(_)) => None,
            found => {
                let location = found.map_err(dispatch::Error::from)?;
                let row = read_row(&feed, &location, with_body).map_err(|error| {
                    ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "unreadable", error)
                })?;
                Some(to_raw_value(&row).map_err(read_failed)?)
            }
        };
        let rows = row.as_deref().into_iter().collect();
        Ok(Json(FiberFeed::new(&feed.overview, None, rows)).into_response())
    });
    reading.await?
}

fn read_row(feed: &Feed, location: &Location, with_body: bool) -> fiber::Result<Value> {
    let mut fiber = Fiber::read(&location.path, &location.id)?;
    let body = std::mem::take(&mut fiber.body);
    let report = Some(location.path.with_file_name("report.html")).filter(|path| path.is_file());
    let store = Store::open(&location.store)?;
    let mut row = json!(FileRow::new(
        &fiber,
        &location.store,
        store.root(),
        report.as_deref()
    ));
    // The file may be newer than the card, and its fields must go with its body.
    if let Some(mut card) = feed.row_at(&location.path) {
        let mut fields = row["fiber"].take();
        if let Some(resolved) = card.pointer("/fiber/shuttle/resolved")
            && let Some(Value::Object(block)) = fields.get_mut("shuttle")
        {
            block.insert("resolved".to_owned(), resolved.clone());
        }
        card["fiber"] = fields;
        row = card;
    }
    if with_body {
        row["fiber"]["body"] = body.into();
    }
    Ok(row)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct SearchQuery {
    /// Words that must all be there, in any case.
    q: Option<String>,
    /// 25 unless given, and at most 100.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct SearchResults {
    query: String,
    results: Vec<SearchResult>,
    /// The fibers that could not be read, a sentence each.
    errors: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct SearchResult {
    /// The path id.
    id: String,
    uid: Option<String>,
    name: String,
    status: Option<String>,
    created_at: Option<String>,
    closed_at: Option<String>,
    tempered: Option<bool>,
    /// Which of `name`, `id`, `outcome`, `tags` and `body` hold a word.
    #[serde(rename = "where")]
    fields: Vec<&'static str>,
    excerpt: String,
    /// 0 is the best.
    rank: usize,
}

impl From<Hit> for SearchResult {
    fn from(hit: Hit) -> Self {
        let (fiber, task) = (&hit.entry.fiber, &hit.entry.task);
        Self {
            id: fiber.id.clone(),
            uid: fiber.uid.clone(),
            name: fiber.name.clone(),
            status: fiber
                .status
                .as_ref()
                .map(|status| status.as_str().to_owned()),
            created_at: fiber.created_at.map(|time| time.timestamp.to_string()),
            closed_at: fiber.closed_at.map(|time| time.timestamp.to_string()),
            tempered: task.verdict,
            fields: hit.fields,
            excerpt: hit.excerpt,
            rank: hit.rank,
        }
    }
}

/// Searches this host's tasks, closed ones and bodies included.
#[utoipa::path(get, path = "/search", params(SearchQuery), responses(
    (status = OK, body = SearchResults),
    (status = BAD_REQUEST, body = ApiError),
))]
pub(super) async fn search(
    State(api): Shared,
    asked: Params<SearchQuery>,
) -> Result<Json<SearchResults>, ApiError> {
    let SearchQuery { q, limit } = asked?.0;
    let text = q.unwrap_or_default().trim().to_owned();
    if text.len() > LONGEST_QUERY {
        return Err(ApiError::bad_request(format_args!(
            "q may be {LONGEST_QUERY} bytes at most"
        )));
    }
    let query = Query::words(&text).map_err(ApiError::bad_request)?;
    let searching = api
        .control
        .on_site(move |site, index| index.search(&site.settings().host_id, &query));
    let (hits, errors) = searching.await?;
    let limit = limit.unwrap_or(USUAL_RESULTS).min(MOST_RESULTS);
    Ok(Json(SearchResults {
        query: text,
        results: hits.into_iter().take(limit).map(Into::into).collect(),
        errors: errors.iter().map(ToString::to_string).collect(),
    }))
}
