//! Leaving a host unattended: what it will start, what it used, what happened, and its limits.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use config::{HostConfig, HostErrorKind, Limits};
use dispatch::report::{Agenda, Digest, Usage};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::history::Owner;
use crate::error::ApiError;
use crate::request::{Body, Params};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Since {
    since_ms: Option<i64>,
}

impl Since {
    fn or_last(&self, hours: i64) -> Result<Timestamp, ApiError> {
        let time = match self.since_ms {
            Some(millisecond) => Timestamp::from_millisecond(millisecond),
            None => Timestamp::now().checked_sub(SignedDuration::from_hours(hours)),
        };
        time.map_err(|_| ApiError::bad_request("since_ms is not a time in epoch milliseconds"))
    }
}

/// The host's tasks in the order in which they would start, with what each waits for.
#[utoipa::path(get, path = "/plan", responses((status = OK, body = Agenda)))]
pub(super) async fn plan(State(api): Shared) -> Json<Agenda> {
    Json(api.control.overview().agenda())
}

/// What the host's runs have used, by day, agent and fiber. The default is the last 7 days.
#[utoipa::path(get, path = "/usage", params(Since, Owner), responses((status = OK, body = Usage), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn usage(
    State(api): Shared,
    since: Params<Since>,
    owner: Params<Owner>,
) -> Result<Json<Usage>, ApiError> {
    let (since, key, overview) = (
        since?.or_last(7 * 24)?,
        owner?.key(&api),
        api.control.overview(),
    );
    let usage = api
        .control
        .on_site(move |site, _| site.usage(&overview, since, key.as_ref()));
    Ok(Json(usage.await?))
}

/// What finished, needs a decision or failed on the host, and what it used. The default is the last 24 hours.
#[utoipa::path(get, path = "/digest", params(Since), responses((status = OK, body = Digest), (status = BAD_REQUEST, body = ApiError)))]
pub(super) async fn digest(
    State(api): Shared,
    since: Params<Since>,
) -> Result<Json<Digest>, ApiError> {
    let (since, overview) = (since?.or_last(24)?, api.control.overview());
    let digest = api
        .control
        .on_site(move |site, _| site.digest(&overview, since));
    Ok(Json(digest.await?))
}

/// The limits in `host.json`. In a request, what is absent stays as it is and null removes a key.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LimitKeys {
    max_workers: Option<usize>,
    /// By directory, with `*` for any other.
    max_workers_per_project: Option<BTreeMap<String, usize>>,
    /// By agent, with `*` for any other.
    max_workers_per_agent: Option<BTreeMap<String, usize>>,
    max_idle_workers: Option<usize>,
    max_in_review: Option<usize>,
    /// Such as `22:00-07:00, 12:00-13:00`.
    hours: Option<String>,
    /// Such as `5M tokens, 8h, 40 runs`.
    daily_budget: Option<String>,
    /// Such as `2m`.
    idle_after: Option<String>,
    stall_after: Option<String>,
    /// By agent: what a million tokens of `input`, `output`, `cache_read` and `cache_write` cost.
    prices: Option<BTreeMap<String, BTreeMap<String, f64>>>,
    notify_command: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct HostLimits {
    host: String,
    /// As they are in force, with the defaults.
    limits: LimitKeys,
}

impl HostLimits {
    fn new(host: &str, limits: &Limits) -> Result<Self, ApiError> {
        Ok(Self {
            host: host.to_owned(),
            limits: serde_json::from_value(limits.to_keys().into())
                .map_err(super::history::read_failed)?,
        })
    }
}

/// The host's caps, hours, daily budget, prices and notification command.
#[utoipa::path(get, path = "/limits", responses((status = OK, body = HostLimits)))]
pub(super) async fn limits(State(api): Shared) -> Result<Json<HostLimits>, ApiError> {
    let settings = api.control.settings().current();
    HostLimits::new(&settings.host_id, &settings.host.limits).map(Json)
}

#[derive(Deserialize, ToSchema)]
pub(super) struct LimitsRequest {
    #[schema(value_type = LimitKeys)]
    limits: Map<String, Value>,
}

/// Sets or removes limits, and keeps the rest of `host.json`.
#[utoipa::path(post, path = "/limits", request_body = LimitsRequest, responses(
    (status = OK, body = HostLimits),
    (status = BAD_REQUEST, body = ApiError),
))]
pub(super) async fn set_limits(
    State(api): Shared,
    Body(request): Body<LimitsRequest>,
) -> Result<Json<HostLimits>, ApiError> {
    super::settings::change(&api, move |settings| {
        HostConfig::refuse_new_shell_syntax(&settings.env, &request.limits)
            .map_err(ApiError::bad_request)?;
        let saved =
            HostConfig::save_limits(&settings.env, request.limits).map_err(
                |error| match error.kind {
                    HostErrorKind::Unreadable => super::history::read_failed(error),
                    _ => ApiError::bad_request(error),
                },
            )?;
        HostLimits::new(&settings.host_id, &saved.limits)
    })
    .await
}
