//! The ledgers. Each feed is this host's, and has a composite whose items say which host they are from.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dispatch::history::{Bucket, CommitRow, History, RunRow, SentFile, SessionRow, Window};
use lifecycle::Key;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::Api;
use crate::error::ApiError;
use crate::request::Params;

const MOST_DAYS: i64 = 120;

type Reply = Result<Response, ApiError>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Span {
    since_ms: Option<i64>,
    until_ms: Option<i64>,
}

impl From<Span> for Window {
    fn from(span: Span) -> Self {
        Self {
            since: span.since_ms,
            until: span.until_ms,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Owner {
    /// Only this fiber's: its ULID or its path id.
    uid: Option<String>,
}

impl Owner {
    /// A ULID need not be in any store, as history outlives a fiber.
    pub(super) fn key(&self, api: &Api) -> Option<Key> {
        let name = self.uid.as_ref().filter(|name| !name.is_empty())?;
        let overview = api.control.overview();
        let named = overview.cards.iter().find(|card| card.task().id == *name);
        Some(named.map_or_else(|| Key::of_uid(name), |card| card.task().key.clone()))
    }
}

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Period {
    pub(super) from_ms: i64,
    /// At most 120 days later.
    pub(super) to_ms: i64,
}

impl Period {
    pub(super) fn checked(self) -> Result<Self, ApiError> {
        if (0..=MOST_DAYS * 86_400_000).contains(&self.to_ms.saturating_sub(self.from_ms)) {
            return Ok(self);
        }
        Err(ApiError::bad_request(format!(
            "to_ms must be from 0 to {MOST_DAYS} days after from_ms"
        )))
    }
}

impl From<Period> for Window {
    fn from(period: Period) -> Self {
        Self {
            since: Some(period.from_ms),
            until: Some(period.to_ms),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct HistoryOrigin {
    /// `local` or `remote`.
    kind: &'static str,
    stale: bool,
}

/// What every feed's reply has.
#[derive(Serialize, ToSchema)]
struct HistorySource {
    host: String,
    /// In a composite, each host that was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    origins: Option<BTreeMap<String, HistoryOrigin>>,
}

#[derive(Serialize, ToSchema)]
struct Hosted<T> {
    #[serde(flatten)]
    item: T,
    /// In a composite, the host that it is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    host: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Local,
    Composite,
}

impl HistorySource {
    fn new(history: &History, reach: Reach) -> Self {
        let host = history.host();
        let local = || {
            [(
                host.clone(),
                HistoryOrigin {
                    kind: "local",
                    stale: false,
                },
            )]
            .into()
        };
        Self {
            origins: (reach == Reach::Composite).then(local),
            host,
        }
    }

    fn hosted<T>(&self, items: Vec<T>) -> Vec<Hosted<T>> {
        let host = self.origins.is_some().then(|| self.host.clone());
        items
            .into_iter()
            .map(|item| Hosted {
                item,
                host: host.clone(),
            })
            .collect()
    }
}

#[derive(Serialize, ToSchema)]
struct SessionFeed {
    #[serde(flatten)]
    source: HistorySource,
    records: Vec<SessionRow>,
}

#[derive(Serialize, ToSchema)]
struct RunFeed {
    #[serde(flatten)]
    source: HistorySource,
    records: Vec<RunRow>,
}

#[derive(Serialize, ToSchema)]
struct CommitFeed {
    #[serde(flatten)]
    source: HistorySource,
    records: Vec<Hosted<CommitRow>>,
}

#[derive(Serialize, ToSchema)]
struct SentFileFeed {
    #[serde(flatten)]
    source: HistorySource,
    files: Vec<Hosted<SentFile>>,
}

#[derive(Serialize, ToSchema)]
struct ActivityFeed {
    #[serde(flatten)]
    source: HistorySource,
    from_ms: i64,
    to_ms: i64,
    buckets: Vec<Hosted<Bucket>>,
}

/// Reads the files away from the threads that serve.
pub(super) async fn read<T: Send + 'static>(
    api: &Api,
    work: impl FnOnce(&History) -> T + Send + 'static,
) -> Result<T, ApiError> {
    let site = api.control.site();
    tokio::task::spawn_blocking(move || work(site.history()))
        .await
        .map_err(read_failed)
}

pub(super) fn read_failed(error: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "read_failed", error)
}

async fn feed<T: Serialize>(
    api: &Api,
    reach: Reach,
    work: impl FnOnce(&History, HistorySource) -> T + Send + 'static,
) -> Reply {
    read(api, move |history| {
        Json(work(history, HistorySource::new(history, reach))).into_response()
    })
    .await
}

async fn session_feed(api: &Api, reach: Reach, span: Params<Span>, owner: Params<Owner>) -> Reply {
    let (window, key) = (span?.0.into(), owner?.key(api));
    feed(api, reach, move |history, source| {
        let mut records = history.sessions(window, key.as_ref());
        for row in &mut records {
            row.host.get_or_insert_with(|| source.host.clone());
        }
        SessionFeed { source, records }
    })
    .await
}

async fn commit_feed(api: &Api, reach: Reach, span: Params<Span>) -> Reply {
    let window = span?.0.into();
    feed(api, reach, move |history, source| CommitFeed {
        records: source.hosted(history.commits(window)),
        source,
    })
    .await
}

async fn sent_file_feed(api: &Api, reach: Reach, span: Params<Span>) -> Reply {
    let window = span?.0.into();
    feed(api, reach, move |history, source| SentFileFeed {
        files: source.hosted(history.sent_files(window)),
        source,
    })
    .await
}

async fn activity_feed(api: &Api, reach: Reach, period: Params<Period>) -> Reply {
    let period @ Period { from_ms, to_ms } = period?.0.checked()?;
    feed(api, reach, move |history, source| ActivityFeed {
        buckets: source.hosted(history.activity(period.into())),
        source,
        from_ms,
        to_ms,
    })
    .await
}

/// Which session each run was in, oldest first.
#[utoipa::path(get, path = "/sessions", params(Span, Owner), responses((status = OK, body = SessionFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn sessions(
    State(api): Shared,
    span: Params<Span>,
    owner: Params<Owner>,
) -> Reply {
    session_feed(&api, Reach::Local, span, owner).await
}

/// `/sessions`, for every host of the board.
#[utoipa::path(get, path = "/sessions/composite", params(Span, Owner), responses((status = OK, body = SessionFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn sessions_composite(
    State(api): Shared,
    span: Params<Span>,
    owner: Params<Owner>,
) -> Reply {
    session_feed(&api, Reach::Composite, span, owner).await
}

/// The runs that have ended, oldest first, with how each ended and what it used.
#[utoipa::path(get, path = "/runs", params(Span, Owner), responses((status = OK, body = RunFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn runs(State(api): Shared, span: Params<Span>, owner: Params<Owner>) -> Reply {
    let (window, key) = (span?.0.into(), owner?.key(&api));
    feed(&api, Reach::Local, move |history, source| RunFeed {
        source,
        records: history.runs(window, key.as_ref()),
    })
    .await
}

/// The commits that agents have made, oldest first.
#[utoipa::path(get, path = "/commits", params(Span), responses((status = OK, body = CommitFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn commits(State(api): Shared, span: Params<Span>) -> Reply {
    commit_feed(&api, Reach::Local, span).await
}

/// `/commits`, for every host of the board.
#[utoipa::path(get, path = "/commits/composite", params(Span), responses((status = OK, body = CommitFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn commits_composite(State(api): Shared, span: Params<Span>) -> Reply {
    commit_feed(&api, Reach::Composite, span).await
}

/// The last 50 files that were sent for one fiber, newest first. `uid` is required.
#[utoipa::path(get, path = "/sent-files", params(Owner), responses((status = OK, body = SentFileFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn sent_files(State(api): Shared, owner: Params<Owner>) -> Reply {
    let key = owner?
        .key(&api)
        .ok_or_else(|| ApiError::bad_request("name a fiber with uid, or ask /sent-files/all"))?;
    feed(&api, Reach::Local, move |history, source| SentFileFeed {
        files: source.hosted(history.files_sent_for(&key)),
        source,
    })
    .await
}

/// Every file that was sent, oldest first.
#[utoipa::path(get, path = "/sent-files/all", params(Span), responses((status = OK, body = SentFileFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn all_sent_files(State(api): Shared, span: Params<Span>) -> Reply {
    sent_file_feed(&api, Reach::Local, span).await
}

/// `/sent-files/all`, for every host of the board.
#[utoipa::path(get, path = "/sent-files/all/composite", params(Span), responses((status = OK, body = SentFileFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn sent_files_composite(State(api): Shared, span: Params<Span>) -> Reply {
    sent_file_feed(&api, Reach::Composite, span).await
}

/// The agents' events, counted by the minute.
#[utoipa::path(get, path = "/activity", params(Period), responses((status = OK, body = ActivityFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn activity(State(api): Shared, period: Params<Period>) -> Reply {
    activity_feed(&api, Reach::Local, period).await
}

/// `/activity`, for every host of the board.
#[utoipa::path(get, path = "/activity/composite", params(Period), responses((status = OK, body = ActivityFeed), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn activity_composite(State(api): Shared, period: Params<Period>) -> Reply {
    activity_feed(&api, Reach::Composite, period).await
}
