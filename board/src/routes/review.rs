//! The review loop. A task is accepted as ever, by `/transition` or `/lifecycle`.

use axum::Json;
use axum::extract::State;
use dispatch::{Diff, LineComment, ReviewState};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::panel::{OneFiber, not_found};
use crate::error::ApiError;
use crate::request::{Body, Params};

/// All that a task has changed, by file and line: its worktree's branch, or else its commits.
#[utoipa::path(get, path = "/fiber/diff", params(OneFiber), responses((status = OK, body = Diff), (status = "4XX", body = ApiError)))]
pub(super) async fn diff(
    State(api): Shared,
    asked: Params<OneFiber>,
) -> Result<Json<Diff>, ApiError> {
    let reading = asked?
        .0
        .read(&api, |site, location| site.diff(&location.read()?));
    reading.await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct OneCommit {
    /// In full.
    sha: String,
}

/// What a commit in the ledger changed, by file and line. No other commit can be read.
#[utoipa::path(get, path = "/commits/diff", params(OneCommit), responses((status = OK, body = Diff), (status = "4XX", body = ApiError)))]
pub(super) async fn commit_diff(
    State(api): Shared,
    asked: Params<OneCommit>,
) -> Result<Json<Diff>, ApiError> {
    let sha = asked?.0.sha;
    let reading = api.control.on_site(move |site, _| {
        let rows = site.history().commits_by_prefix(&sha);
        let row = rows.into_iter().find(|row| row.sha == sha)?;
        Some(site.diff_of_commits(&[row]))
    });
    let unknown = || not_found("no agent on this host was seen to make that commit");
    Ok(Json(reading.await?.ok_or_else(unknown)??))
}

/// A task's unsent comments, and how far its worktree or its merge has come.
#[utoipa::path(get, path = "/fiber/review", params(OneFiber), responses((status = OK, body = ReviewState), (status = "4XX", body = ApiError)))]
pub(super) async fn review(
    State(api): Shared,
    asked: Params<OneFiber>,
) -> Result<Json<ReviewState>, ApiError> {
    let reading = asked?
        .0
        .read(&api, |site, location| site.review(&location.read()?));
    reading.await.map(Json)
}

#[derive(Deserialize, ToSchema)]
pub(super) struct CommentRequest {
    fiber_id: String,
    #[serde(flatten)]
    comment: LineComment,
}

/// Adds a comment on the diff or, given its `id`, rewords or deletes one.
#[utoipa::path(post, path = "/fiber/comment", request_body = CommentRequest, responses((status = OK, body = ReviewState), (status = "4XX", body = ApiError)))]
pub(super) async fn comment(
    State(api): Shared,
    Body(CommentRequest { fiber_id, comment }): Body<CommentRequest>,
) -> Result<Json<ReviewState>, ApiError> {
    let writing = api
        .control
        .request(&fiber_id, |site, location| site.comment(location, comment));
    Ok(Json(writing.await?))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct ChangesRequest {
    fiber_id: String,
    /// Needed if there are no comments.
    message: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ChangesRequested {
    summary: String,
}

/// Sends the comments to a fresh worker, which takes the place of any that runs.
#[utoipa::path(post, path = "/fiber/request-changes", request_body = ChangesRequest, responses((status = OK, body = ChangesRequested), (status = "4XX", body = ApiError)))]
pub(super) async fn request_changes(
    State(api): Shared,
    Body(ChangesRequest { fiber_id, message }): Body<ChangesRequest>,
) -> Result<Json<ChangesRequested>, ApiError> {
    let sending = api.control.request(&fiber_id, move |site, location| {
        site.request_changes(location, message.as_deref())
    });
    let summary = sending.await?.summary;
    Ok(Json(ChangesRequested { summary }))
}
