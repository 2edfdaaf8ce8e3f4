//! What a schedule means, before anything is given it.

use axum::Json;
use jiff::Timestamp;
use lifecycle::{Schedule, ScheduleSpec};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::error::ApiError;
use crate::request::Params;

const RUNS_SHOWN: usize = 3;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ScheduleQuery {
    /// Five-field cron.
    expr: String,
    /// A time zone, such as `Europe/Paris`.
    tz: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct SchedulePreview {
    /// A sentence, such as "At 09:00, on Monday."
    words: String,
    /// Its next three runs. Empty for a date that never comes.
    next: Vec<i64>,
}

/// A schedule in words, with its next runs.
#[utoipa::path(get, path = "/schedule", params(ScheduleQuery), responses(
    (status = OK, body = SchedulePreview),
    (status = BAD_REQUEST, body = ApiError),
))]
pub(super) async fn preview(
    asked: Params<ScheduleQuery>,
) -> Result<Json<SchedulePreview>, ApiError> {
    let ScheduleQuery { expr, tz } = asked?.0;
    let schedule = Schedule::new(&ScheduleSpec { expr, tz }).map_err(ApiError::bad_request)?;
    let runs = schedule.runs_after(Timestamp::now()).take(RUNS_SHOWN);
    Ok(Json(SchedulePreview {
        words: schedule.words(),
        next: runs.map(Timestamp::as_millisecond).collect(),
    }))
}
